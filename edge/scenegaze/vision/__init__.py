"""From a frame to tracked people and their heads."""
