"""Polygons that are drawn on the picture, and the people whom masks hide."""

from collections.abc import Sequence

import cv2
import numpy as np

from scenegaze.config.shapes import Mask, Polygon


def outline_px(polygon: Polygon, size: tuple[int, int]) -> np.ndarray:
    return (np.array(polygon) * size).astype(np.float32)


def is_inside(outline: np.ndarray, x: float, y: float) -> bool:
    return cv2.pointPolygonTest(outline, (x, y), False) >= 0


def masked(masks: Sequence[Mask], box: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """(N,) whether each box lies in a mask from head to foot, unlike someone in front of it."""
    outlines = [outline_px(mask.polygon, size) for mask in masks]
    return np.array(
        [
            any(all(is_inside(o, x + w / 2, y + k * h) for k in (0.1, 0.9)) for o in outlines)
            for x, y, w, h in box.tolist()
        ],
        bool,
    )
