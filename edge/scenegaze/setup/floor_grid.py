"""The floor's metres as lines in the picture, by which to judge the calibration."""

import numpy as np

from scenegaze.geometry.camera import Camera

_SAMPLES = 160  # along a line, which a wide lens bends
_FARTHEST = 4  # camera heights; beyond, the lines would run together


def floor_grid(camera: Camera, size: tuple[int, int]) -> tuple[int, list[list[list[float]]]]:
    """The side of a square in metres, and lines of points in fractions of the picture."""
    across = np.linspace(0, 1, 41)
    seen = camera.floor(np.stack(np.meshgrid(across, across), -1) * size, size).reshape(-1, 2)
    distance = np.hypot(*seen.T)
    if np.isnan(distance).all():
        return 1, []
    seen = seen[distance <= max(_FARTHEST * camera.height_m, 3 * np.nanmin(distance))]
    step = next((m for m in (1, 2, 5, 10, 20) if np.ptp(seen[:, 1]) / m <= 40), 50)
    low, high = np.floor(seen.min(0) / step) * step, np.ceil(seen.max(0) / step) * step
    lines = []
    for axis in (0, 1):
        for at in np.arange(low[axis], high[axis] + step / 2, step):
            places = np.linspace(low, high, _SAMPLES)
            places[:, axis] = at
            points = camera.project(places, size) / size
            inside = (np.abs(points - 0.5) < 0.75).all(1)
            for run in np.split(np.arange(_SAMPLES), np.flatnonzero(np.diff(inside)) + 1):
                if inside[run[0]] and len(run) > 1:
                    lines.append(points[[*run[:-1:6], run[-1]]].round(4).tolist())
    return step, lines
