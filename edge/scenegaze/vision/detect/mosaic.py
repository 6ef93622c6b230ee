"""Packs the parts of a frame that may hold people into one small picture for the network.

A network's cost follows its input's area, and most of a fixed camera's frame is empty. Each part is
also scaled on its own, so far people get more pixels, and near ones fewer, than in a whole frame.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from scenegaze.geometry.boxes import clipped, corners, padded

STRIDE = 32  # the network's input is a multiple of this
# People who fill more of the frame keep more pixels, whatever its resolution, because they are the
# ones who hide each other.
_NEAR_POWER, _WIDTH_PX = 0.4, 768
_GAP_PX = 4
_MAX_TILES = 256
FILL = 114  # the grey that YOLO models are trained to ignore


@dataclass(frozen=True, eq=False)
class Mosaic:
    """Tile i is the frame's `source[i]`, drawn at `place[i]`; both as integer corners."""

    source: np.ndarray
    place: np.ndarray
    size: tuple[int, int]

    @property
    def area(self) -> int:
        return self.size[0] * self.size[1]

    def draw(self, frame: np.ndarray, size: tuple[int, int]) -> np.ndarray:
        canvas = np.full((size[1], size[0], *frame.shape[2:]), FILL, np.uint8)
        for (x0, y0, x1, y1), (u0, v0, u1, v1) in zip(
            self.source.tolist(), self.place.tolist(), strict=True
        ):
            canvas[v0:v1, u0:u1] = cv2.resize(frame[y0:y1, x0:x1], (u1 - u0, v1 - v0))
        return canvas

    def to_frame(self, ltrb: np.ndarray, size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
        """Canvas corners as frame corners, and whether each box is whole: inside one tile, and
        not cut by a side of that tile other than the frame's own edge."""
        centre = (ltrb[:, None, :2] + ltrb[:, None, 2:]) / 2
        inside = ((self.place[:, :2] <= centre) & (centre < self.place[:, 2:])).all(2)
        source, place = self.source[inside.argmax(1)], self.place[inside.argmax(1)]
        zoom = (source[:, 2:] - source[:, :2]) / (place[:, 2:] - place[:, :2])
        clearance = (ltrb - place) * (1, 1, -1, -1)
        whole = ((clearance > 1) | (source == (0, 0, *size))).all(1) & inside.any(1)
        return source + (ltrb - place) * np.tile(zoom, 2), whole


def _round_up(pixels: float) -> int:
    return -int(-pixels // STRIDE) * STRIDE


def whole_frame(size: tuple[int, int], canvas: tuple[int, int]) -> Mosaic:
    """All of the frame, as large as fits in `canvas`."""
    zoom = min(canvas[0] / size[0], canvas[1] / size[1])
    width, height = (max(1, round(side * zoom)) for side in size)
    return Mosaic(
        np.array([[0, 0, *size]]),
        np.array([[0, 0, width, height]]),
        (_round_up(width), _round_up(height)),
    )


def around(
    people: np.ndarray,
    size: tuple[int, int],
    canvas: tuple[int, int],
    fixed: bool,
    person_px: float,
) -> Mosaic:
    """Tiles round boxes that may be people, within the area of `canvas`, or if `fixed`, within
    `canvas` itself. People taller than `person_px` are scaled down."""
    height = np.maximum(people[:, 3:], 1.5 * people[:, 2:3].clip(max=people[:, 3:]))
    regions = corners(clipped(padded(people, height * (0.22, 0.16) + 2), size))
    zooms = person_px / height[:, 0]
    nearness = np.clip(min(1, _WIDTH_PX / max(size)) / zooms, 1, None)
    zooms = np.minimum(zooms * np.minimum(nearness**_NEAR_POWER, 2), 1)
    tiles = _merge(np.column_stack([regions, zooms])[:_MAX_TILES].tolist())
    source = np.array([tile[:4] for tile in tiles]).round().astype(int)
    sides = (source[:, 2:] - source[:, :2]) * np.array([tile[4:] for tile in tiles])
    sides *= min(1, np.sqrt(0.8 * canvas[0] * canvas[1] / sides.prod(1).sum()))
    if not fixed:
        row = (sides[:, 0] + _GAP_PX).sum()
        widths = {
            _round_up(max(sides[:, 0].max(), row / shelves)) for shelves in (1, 1.7, 2.6, 4, 6)
        }
        return min((_pack(source, sides, width) for width in sorted(widths)), key=lambda m: m.area)
    sides *= min(1, (canvas / sides).min())
    while (packed := _pack(source, sides, canvas[0])).size[1] > canvas[1]:
        sides *= 0.9
    return packed


def _merge(regions: list[list[float]]) -> list[list[float]]:
    """Joins regions (corners and zoom) wherever one tile costs no more than two."""

    def cost(r: list[float]) -> float:
        return ((r[2] - r[0]) * r[4] + _GAP_PX) * ((r[3] - r[1]) * r[4] + _GAP_PX)

    tiles: list[list[float]] = []
    while regions:
        a = regions.pop()
        for b in tiles:
            if a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]:
                both = [*map(min, a[:2], b[:2]), *map(max, a[2:], b[2:])]
                if cost(both) <= 1.1 * (cost(a) + cost(b)):
                    tiles.remove(b)
                    regions.append(both)
                    break
        else:
            tiles.append(a)
    return tiles


def _pack(source: np.ndarray, sides: np.ndarray, width: int) -> Mosaic:
    """On shelves, tallest tile first."""
    order = np.argsort(-sides[:, 1], kind="stable")
    x = y = bottom = 0
    place = []
    for w, h in np.maximum(sides[order].astype(int), 1).tolist():
        if x + w > width:
            x, y = 0, bottom + _GAP_PX
        place.append((x, y, x + w, y + h))
        x, bottom = x + w + _GAP_PX, max(bottom, y + h)
    return Mosaic(source[order], np.array(place), (width, _round_up(bottom)))
