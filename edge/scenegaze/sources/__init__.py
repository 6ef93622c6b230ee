"""Where frames come from: files, which lose none, and cameras, which never end."""
