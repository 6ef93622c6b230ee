"""Who is inside a polygon drawn on the picture."""

from collections.abc import Sequence

import cv2
import numpy as np

from scenegaze.attention.settings import Mask, Polygon, Zone
from scenegaze.camera import Camera
from scenegaze.records import Box

Outlines = list[tuple[Zone, np.ndarray]]

_SQUAT = 2.3  # a box that is fewer widths tall may end at a counter, and not at the feet


def _outline(polygon: Polygon, size: tuple[int, int]) -> np.ndarray:
    return (np.array(polygon) * size).astype(np.float32)


def _inside(outline: np.ndarray, x: float, y: float) -> bool:
    return cv2.pointPolygonTest(outline, (x, y), False) >= 0


def masked(masks: Sequence[Mask], box: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """(N,) whether each box lies in a mask from head to foot, unlike someone in front of it."""
    outlines = [_outline(mask.polygon, size) for mask in masks]
    return np.array(
        [
            any(all(_inside(o, x + w / 2, y + k * h) for k in (0.1, 0.9)) for o in outlines)
            for x, y, w, h in box.tolist()
        ],
        bool,
    )


def _holding(outlines: Outlines, x: float, y: float) -> list[Zone]:
    return [zone for zone, outline in outlines if _inside(outline, x, y)]


class Zones:
    def __init__(self, zones: Sequence[Zone], camera: Camera, size: tuple[int, int]) -> None:
        self._drawn = [(zone, _outline(zone.polygon, size)) for zone in zones]
        floors = [(z, camera.floor(drawn, size).astype(np.float32)) for z, drawn in self._drawn]
        self._on_floor = [(zone, floor) for zone, floor in floors if not np.isnan(floor).any()]

    def holding(self, box: Box, place_m: np.ndarray) -> list[Zone]:
        """The zones that a person stands in. Behind a counter, that is where their feet must be
        or, failing that, where they are cut off."""
        x, y, w, h = box
        hidden = h < _SQUAT * w and _holding(self._on_floor, *place_m.tolist())
        return hidden or _holding(self._drawn, x + w / 2, y + 0.98 * h)
