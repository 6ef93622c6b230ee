"""Cuts heads, and other windows, out of a frame. The frame's edge pixels repeat outside it."""

import numpy as np

from scenegaze.vision import _crop

CROP_SIDE = 32
HEAD_SHAPE = (CROP_SIDE, CROP_SIDE, 3)
HEAD_SHARE = 2 / 3  # of a crop's side
# A patch is a crop with its surroundings: it is in the middle of the top square, above the chest.
PATCH_SHAPE = (96, 64, 3)
_MOST_SAMPLES = 3


def window(
    frame: np.ndarray,
    x: float,
    y: float,
    pitch: float,
    side: int,
    most_samples: int = _MOST_SAMPLES,
) -> np.ndarray:
    """(side, side, 3) round the point x, y, at `pitch` of the frame's pixels to each of its own."""
    out = np.empty((1, side, side, 3), np.uint8)
    _crop.windows(np.ascontiguousarray(frame), np.array([[x, y, pitch]], float), most_samples, out)
    return out[0]


def cut(
    frame: np.ndarray, head: np.ndarray, shape: tuple[int, int, int] = HEAD_SHAPE, wider: float = 1
) -> np.ndarray:
    """Crops or patches of (N, 4) heads, all at one scale, or at one that is `wider`."""
    to_places = [[1, 0, 0], [0, 1, 0], [0.5, 0, 0], [0, 0.5, wider / HEAD_SHARE / CROP_SIDE]]
    out = np.empty((len(head), *shape), np.uint8)
    _crop.windows(frame, head @ to_places, _MOST_SAMPLES, out)
    return out


def crops_in(patches: np.ndarray) -> np.ndarray:
    """A view of the crop in each patch. Crops are given back as they are."""
    margin = (patches.shape[2] - CROP_SIDE) // 2
    return patches[:, margin : margin + CROP_SIDE, margin : margin + CROP_SIDE]


def as_patches(pictures: np.ndarray) -> np.ndarray:
    """Crops or square patches, with their edges repeated to fill a patch."""
    margin = (PATCH_SHAPE[1] - pictures.shape[2]) // 2
    below = PATCH_SHAPE[0] - pictures.shape[1] - margin
    if not below:
        return pictures
    return np.pad(pictures, ((0, 0), (margin, below), (margin, margin), (0, 0)), "edge")
