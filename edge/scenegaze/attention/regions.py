"""Who is inside a polygon drawn on the picture."""

from collections.abc import Sequence

import cv2
import numpy as np

from scenegaze.attention.settings import Mask


def masked(masks: Sequence[Mask], box: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """(N,) whether each box lies in a mask from head to foot, unlike someone in front of it."""
    outlines = [(np.array(mask.polygon) * size).astype(np.float32) for mask in masks]
    return np.array(
        [
            any(
                all(cv2.pointPolygonTest(o, (x + w / 2, y + k * h), False) >= 0 for k in (0.1, 0.9))
                for o in outlines
            )
            for x, y, w, h in box.tolist()
        ],
        bool,
    )
