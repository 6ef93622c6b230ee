"""The pinhole camera. World axes are metres right, forward and up from the point under it."""

import math

import numpy as np


class Camera:
    """Pixel `i` covers `[i, i + 1)`, so the principal point is exactly `size / 2`."""

    def __init__(self, size: tuple[int, int], height_m: float, tilt_deg: float, hfov_deg: float):
        sin, cos = math.sin(math.radians(tilt_deg)), math.cos(math.radians(tilt_deg))
        self.size = np.array(size)
        self.position = np.array([0.0, 0.0, height_m])
        self.focal_px = size[0] / 2 / math.tan(math.radians(hfov_deg) / 2)
        self.axes = np.array([[1, 0, 0], [0, -sin, -cos], [0, cos, -sin]])  # right, down, ahead

    def project(self, points: np.ndarray) -> np.ndarray:
        """World points (..., 3) to pixels (..., 2)."""
        local = (points - self.position) @ self.axes.T
        # The floor on depth throws points behind the camera far outside the frame.
        return self.focal_px * local[..., :2] / np.maximum(local[..., 2:], 0.05) + self.size / 2

    def project_axes(self, centres: np.ndarray, axes: np.ndarray) -> np.ndarray:
        """Short world vectors (..., K, 3) at `centres` (..., 3) to pixel vectors (..., K, 2)."""
        centres = centres[..., None, :]
        return (self.project(centres + axes) - self.project(centres - axes)) / 2

    def rays(self, pixels: np.ndarray) -> np.ndarray:
        """Pixels (..., 2) to world directions (..., 3), not normalised."""
        return ((pixels - self.size / 2) / self.focal_px) @ self.axes[:2] + self.axes[2]
