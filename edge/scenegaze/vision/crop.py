"""Cuts a square out of a frame, at any scale."""

import cv2
import numpy as np

CROP_SIDE = 32
HEAD_SHAPE = (CROP_SIDE, CROP_SIDE, 3)
HEAD_SHARE = 2 / 3  # of a crop's side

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


def cut(frame: np.ndarray, head: np.ndarray, side: int = CROP_SIDE) -> np.ndarray:
    """(N, side, side, 3) crops centred on the heads, all at one scale: a larger side shows more
    of the surroundings. The frame's edge pixels repeat outside it."""
    crops = np.empty((len(head), side, side, 3), np.uint8)
    for crop, (x, y, w, h) in zip(crops, head.tolist(), strict=True):
        crop[:] = window(frame, x + w / 2, y + h / 2, h / HEAD_SHARE / CROP_SIDE, side)
    return crops
