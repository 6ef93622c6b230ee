"""Whether the camera still shows the view that it was set up for."""
