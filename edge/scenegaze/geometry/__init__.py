"""Angles, boxes, and the camera model that puts people on the floor."""
