"""Packs the parts of a frame that may hold people into one small picture for the network.

A network's cost follows its input's area, and most of a fixed camera's frame is empty. Each part is
also scaled on its own, so far people get more pixels, and near ones fewer, than in a whole frame.
"""

import itertools
import math
from dataclasses import dataclass

import cv2
import numpy as np

from scenegaze.geometry.boxes import clipped, corners, padded

STRIDE = 32  # the network's input is a multiple of this
# People who fill more of the frame keep more pixels, whatever its resolution, because they are the
# ones who hide each other.
_NEAR_POWER, _WIDTH_PX = 0.4, 768
_GAP_PX = 4
_OVERLAP = 0.25  # of neighbouring parts of a frame, so that small people are whole in one
FILL = 114  # the grey that YOLO models are trained to ignore


@dataclass(frozen=True, eq=False)
class Mosaic:
    """Tile i is the frame's `source[i]`, drawn at `place[i]`; both as integer corners."""

    source: np.ndarray
    place: np.ndarray
    size: tuple[int, int]

    def draw(self, frame: np.ndarray, size: tuple[int, int]) -> np.ndarray:
        canvas = np.full((size[1], size[0], *frame.shape[2:]), FILL, np.uint8)
        for (x0, y0, x1, y1), (u0, v0, u1, v1) in zip(
            self.source.tolist(), self.place.tolist(), strict=True
        ):
            way = cv2.INTER_CUBIC if u1 - u0 > 1.1 * (x1 - x0) else cv2.INTER_LINEAR
            canvas[v0:v1, u0:u1] = cv2.resize(
                frame[y0:y1, x0:x1], (u1 - u0, v1 - v0), None, 0, 0, way
            )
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


def cover(size: tuple[int, int], zoom: float, canvas: tuple[int, int]) -> list[Mosaic]:
    """All of the frame at `zoom`, in as few overlapping parts as fit in `canvas`."""
    spans = []
    for side, most in zip(size, canvas, strict=True):
        parts = math.ceil((side * zoom / most - _OVERLAP) / (1 - _OVERLAP) - 1e-3) or 1
        length = side / (max(parts, 1) * (1 - _OVERLAP) + _OVERLAP)
        starts = np.linspace(0, side - length, max(parts, 1))
        pixels = min(max(1, round(length * zoom)), most)
        spans.append([(round(start), round(start + length), pixels) for start in starts.tolist()])
    return [
        Mosaic(np.array([[x0, y0, x1, y1]]), np.array([[0, 0, w, h]]), (_round_up(w), _round_up(h)))
        for (x0, x1, w), (y0, y1, h) in itertools.product(*spans)
    ]


def around(
    people: np.ndarray,
    size: tuple[int, int],
    canvas: tuple[int, int],
    fixed: bool,
    person_px: float,
) -> list[Mosaic]:
    """Tiles round boxes that may be people, on as many canvases as they need. Unless those are
    `fixed`, they are made as small as can be. People taller than `person_px` are scaled down."""
    height = np.maximum(people[:, 3:], 1.5 * people[:, 2:3].clip(max=people[:, 3:]))
    regions = corners(clipped(padded(people, height * (0.22, 0.16) + 2), size))
    zooms = person_px / height[:, 0]
    nearness = np.clip(min(1, _WIDTH_PX / max(size)) / zooms, 1, None)
    zooms = np.minimum(zooms * np.minimum(nearness**_NEAR_POWER, 2), 1)
    tiles = _merge(np.column_stack([regions, zooms]).tolist(), canvas)
    source = np.array([tile[:4] for tile in tiles]).round().astype(int)
    sides = (source[:, 2:] - source[:, :2]) * np.array([tile[4:] for tile in tiles])
    sides *= np.minimum(1, (canvas / sides).min(1, keepdims=True))
    row = (sides[:, 0] + _GAP_PX).sum()
    widths = {_round_up(max(sides[:, 0].max(), row / shelves)) for shelves in (1, 1.7, 2.6, 4, 6)}
    widths = {canvas[0]} if fixed else {min(width, canvas[0]) for width in widths}
    return min((_pack(source, sides, (width, canvas[1])) for width in sorted(widths)), key=area)


def area(plans: list[Mosaic]) -> int:
    return sum(plan.size[0] * plan.size[1] for plan in plans)


def _merge(regions: list[list[float]], canvas: tuple[int, int]) -> list[list[float]]:
    """Joins regions (corners and zoom) wherever one tile costs no more than two."""

    def cost(r: list[float]) -> float:
        return ((r[2] - r[0]) * r[4] + _GAP_PX) * ((r[3] - r[1]) * r[4] + _GAP_PX)

    tiles: list[list[float]] = []
    while regions:
        a = regions.pop()
        for b in tiles:
            if a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]:
                both = [*map(min, a[:2], b[:2]), *map(max, a[2:], b[2:])]
                fits = all((both[k + 2] - both[k]) * both[4] <= canvas[k] for k in (0, 1))
                if fits and cost(both) <= 1.1 * (cost(a) + cost(b)):
                    tiles.remove(b)
                    regions.append(both)
                    break
        else:
            tiles.append(a)
    return tiles


def _pack(source: np.ndarray, sides: np.ndarray, canvas: tuple[int, int]) -> list[Mosaic]:
    """On shelves, tallest tile first."""
    order = np.argsort(-sides[:, 1], kind="stable")
    x = y = bottom = 0
    place, firsts = list[tuple[int, ...]](), list[int]()
    for w, h in np.maximum(sides[order].astype(int), 1).tolist():
        if x + w > canvas[0]:
            x, y = 0, bottom + _GAP_PX
        if y + h > canvas[1]:
            x = y = bottom = 0
            firsts.append(len(place))
        place.append((x, y, x + w, y + h))
        x, bottom = x + w + _GAP_PX, max(bottom, y + h)
    parts = zip(np.split(source[order], firsts), np.split(np.array(place), firsts), strict=True)
    return [Mosaic(*part, (canvas[0], _round_up(part[1][:, 3].max()))) for part in parts]
