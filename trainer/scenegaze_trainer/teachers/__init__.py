"""Slow models that label what a board has seen, and the PyTorch that trains its networks."""
