"""A frame's way from the source to final directions."""
