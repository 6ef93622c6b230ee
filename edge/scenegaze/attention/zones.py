"""Which zones a person stands in."""

from collections.abc import Sequence

import numpy as np

from scenegaze.config.shapes import Zone
from scenegaze.geometry.camera import Camera
from scenegaze.records import Box
from scenegaze.vision.masks import is_inside, outline_px

Outlines = list[tuple[Zone, np.ndarray]]

_SQUAT = 2.3  # a box that is fewer widths tall may end at a counter, and not at the feet


def _holding(outlines: Outlines, x: float, y: float) -> dict[str, Zone]:
    return {zone.name: zone for zone, outline in outlines if is_inside(outline, x, y)}


class Zones:
    def __init__(self, zones: Sequence[Zone], camera: Camera, size: tuple[int, int]) -> None:
        self._drawn = [(zone, outline_px(zone.polygon, size)) for zone in zones]
        floors = [(z, camera.floor(drawn, size).astype(np.float32)) for z, drawn in self._drawn]
        self._on_floor = [(zone, floor) for zone, floor in floors if not np.isnan(floor).any()]

    def holding(self, box: Box, place_m: Sequence[float]) -> dict[str, Zone]:
        """The zones that a person stands in. Behind a counter, that is where their feet must be
        or, failing that, where they are cut off."""
        x, y, w, h = box
        hidden = h < _SQUAT * w and _holding(self._on_floor, *place_m)
        return hidden or _holding(self._drawn, x + w / 2, y + 0.98 * h)
