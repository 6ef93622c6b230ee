"""Learns a scene's own finder of heads from whole frames."""
