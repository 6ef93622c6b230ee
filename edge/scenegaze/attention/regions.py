"""Who is inside a polygon drawn on the picture."""

from collections.abc import Sequence

import cv2
import numpy as np

from scenegaze.attention.settings import Mask, Polygon, Zone
from scenegaze.moment import Moment

_HIDDEN = 0.25  # of a box's height: feet that much below its end are behind something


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


class Zones:
    def __init__(self, zones: Sequence[Zone], size: tuple[int, int]) -> None:
        self._outlines = [(zone, _outline(zone.polygon, size)) for zone in zones]

    def _at(self, x: float, y: float) -> list[Zone]:
        return [zone for zone, outline in self._outlines if _inside(outline, x, y)]

    def holding(self, moment: Moment) -> list[list[Zone]]:
        """The zones that each person stands in. Behind a counter, that is where their feet must
        be or, failing that, where they are cut off."""
        if not self._outlines:
            return [[]] * len(moment.id)
        feet = moment.camera.project(moment.place_m, moment.size).tolist()
        lowest = moment.size[1] - 1
        return [
            (foot_y > y + h * (1 + _HIDDEN) and self._at(foot_x, min(foot_y, lowest)))
            or self._at(x + w / 2, min(y + 0.98 * h, lowest))
            for (x, y, w, h), (foot_x, foot_y) in zip(moment.box.tolist(), feet, strict=True)
        ]
