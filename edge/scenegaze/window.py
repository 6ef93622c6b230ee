"""Cuts a square out of a frame, at any scale."""

import cv2
import numpy as np

_FLAGS = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP


def window(
    frame: np.ndarray, x: float, y: float, pitch: float, side: int, most_samples: int = 3
) -> np.ndarray:
    """(side, side, 3) round the point x, y, at `pitch` of the frame's pixels to each of its own.
    The frame's edge pixels repeat outside it."""
    samples = min(most_samples, int(pitch + 0.7)) or 1  # a large thing is averaged, or it aliases
    step, fine = pitch / samples, side * samples
    origin = -0.5 - step * (fine - 1) / 2
    to_frame = np.array([[step, 0, x + origin], [0, step, y + origin]])
    patch = cv2.warpAffine(frame, to_frame, (fine, fine), None, _FLAGS, cv2.BORDER_REPLICATE)
    return cv2.resize(patch, (side, side), interpolation=cv2.INTER_AREA)
