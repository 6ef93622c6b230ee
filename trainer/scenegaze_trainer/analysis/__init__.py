"""`analyze`: from videos to a folder of results. It needs the trainer's libraries only to learn."""
