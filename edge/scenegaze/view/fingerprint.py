"""Tells one camera's view from another's, without keeping a picture of it.

The fingerprint is the prevailing direction of the background's edges in 16x12 cells. It does not
depend on brightness, and a cell is far too coarse to show a person.
"""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from msgspec import UNSET, UnsetType
from numpy.lib.stride_tricks import sliding_window_view

from scenegaze.base.errors import require, require_array
from scenegaze.base.limits import MAX_SIDE_PX, MIN_SIDE_PX
from scenegaze.vision.background import Background

GRID = (12, 16)
SAME_VIEW = 0.55  # the least similarity of two fingerprints of one view
_REACH = 4  # in cells: the largest shift that is looked for
_CELL_PX = 10
_FAINT = 0.02  # in log-brightness a pixel; weaker edges are as likely to be noise
_MIN_CELLS = 12
_DARK = 16  # grey levels below this are mostly sensor noise
# On the fingerprint's scale, on which 127 is a cell whose edges all run one way.
_CLEAR_CELL, _COMPARABLE_CELL, _EQUAL_WITHIN = 30, 25, 15
_COMMON_SHARE = 0.8  # of the mean direction, which is taken out before views are compared
_SHAPE_TOLERANCE = 0.02  # in width over height


def fingerprint(background: Background) -> np.ndarray:
    """(12, 16, 2) int8: cosine and sine of twice the edge direction, scaled by how clear it is.
    Cells that are dark, or where people have always hidden the background, are 0."""
    size = GRID[1] * _CELL_PX, GRID[0] * _CELL_PX
    grey = cv2.resize(
        cv2.cvtColor(background.small, cv2.COLOR_BGR2GRAY), size, interpolation=cv2.INTER_AREA
    )
    light = cv2.GaussianBlur(np.log(grey + np.float32(20)), (0, 0), 1.2)
    dx, dy = (cv2.Sobel(light, -1, i, 1 - i, scale=1 / 8) for i in (1, 0))
    known = cv2.resize(cv2.erode(background.known, np.ones((7, 7))), size) == 255
    known &= cv2.blur(grey, (9, 9)) >= _DARK
    strength = np.hypot(dx, dy)
    tensor = np.dstack([dx * dx - dy * dy, 2 * dx * dy, strength**2])
    tensor *= (known / (strength + np.float32(_FAINT)))[..., None]
    cells = cv2.resize(tensor, GRID[::-1], interpolation=cv2.INTER_AREA)
    return np.round(127 * cells[..., :2] / (cells[..., 2:] + _FAINT / 10)).astype(np.int8)


def similarity(a: np.ndarray, b: np.ndarray) -> float | None:
    """1 for the same view and about 0 for another. None if too little shows, as in the dark."""
    clear_a, clear_b = (np.abs(v.astype(int)).sum(2) > _CLEAR_CELL for v in (a, b))
    if min(clear_a.sum(), clear_b.sum()) < _MIN_CELLS:
        return None
    cells = (clear_a | clear_b) & a.any(2) & b.any(2)
    if cells.sum() < _MIN_CELLS:
        return None
    # Most places are full of level and upright edges; only their layout tells places apart.
    u, v = (x[cells] - _COMMON_SHARE * x[cells].mean(0) for x in (a, b))
    return float((u * v).sum() / np.sqrt((u * u).sum() * (v * v).sum()))


def steadiness(a: np.ndarray, b: np.ndarray) -> float:
    """The share of cells that are all but equal in place, less the most at any shift. Above 0.15
    the camera has stayed put, even if much of the scene is new; below -0.2 it has turned."""
    u, v = (x.astype(np.float32).view(np.complex64)[..., 0] for x in (a, b))
    shifted = sliding_window_view(np.pad(v, _REACH), GRID)
    judged = (np.abs(u) > _COMPARABLE_CELL) & (shifted != 0)
    equal = (judged & (np.abs(shifted - u) < _EQUAL_WITHIN)).sum((2, 3))
    share = equal / np.maximum(judged.sum((2, 3)), 3 * _MIN_CELLS)
    in_place, share[_REACH, _REACH] = share[_REACH, _REACH], 0
    return float(in_place - share.max())


def shows_image_circle(picture: np.ndarray) -> bool:
    """Whether the picture is a fisheye's: a bright disc that ends sharply in black corners."""
    lit = (picture.max(2) > _DARK).astype(np.uint8)
    outlines, _ = cv2.findContours(lit, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    if not outlines or lit[[1, 1, -2, -2], [1, -2, 1, -2]].any():
        return False
    (x, y), radius = cv2.minEnclosingCircle(max(outlines, key=len))
    rows, columns = np.indices(lit.shape)
    reach = np.hypot(columns - x, rows - y) / max(radius, 1)
    rim, outside = picture[(reach > 0.9) & (reach < 0.96)], lit[reach > 1.02]
    large = radius > 0.4 * min(lit.shape) and len(outside) > 0.08 * lit.size
    return bool(large and outside.mean() < 0.02 and np.percentile(rim.max(1), 25) > 3 * _DARK)


@dataclass(frozen=True, eq=False)
class View:
    """A named camera, its frames' width and height, and what it sees."""

    camera: str
    size: tuple[int, int]
    fingerprint: np.ndarray
    grey: bool | UnsetType = UNSET  # stored only if true

    def __post_init__(self) -> None:
        require_array("fingerprint", self.fingerprint, np.int8, (*GRID, 2))
        require(
            min(self.size) >= MIN_SIDE_PX and max(self.size) <= MAX_SIDE_PX,
            "the frame size is out of range",
        )

    def shows(self, other: "View") -> bool:
        """Whether the two are clearly of one view."""
        likeness = similarity(self.fingerprint, other.fingerprint) or 0
        return self.same_shape(other.size) and likeness >= SAME_VIEW

    def turned(self, turn_deg: int) -> "View":
        """About what the camera would show if its picture were turned clockwise by 90, 180 or
        270 degrees."""
        cells = np.rot90(self.fingerprint, -turn_deg // 90)
        if turn_deg == 180:
            return replace(self, fingerprint=cells.copy())
        across = cv2.resize(-cells.astype(np.float32), GRID[::-1])  # each edge is now across
        return replace(self, size=self.size[::-1], fingerprint=across.astype(np.int8))

    def turn_to(self, other: "View") -> int:
        """The clockwise turn, in degrees, without which this view would not show `other`; or 0."""
        if self.shows(other):
            return 0
        shown = [(turn, self.turned(turn)) for turn in (90, 180, 270)]
        likeness = {
            turn: similarity(view.fingerprint, other.fingerprint) or 0
            for turn, view in shown
            if view.shows(other)
        }
        return max(likeness, key=likeness.__getitem__, default=0)

    def same_shape(self, size: tuple[int, int]) -> bool:
        """Whether frames of `size` could be this picture at another resolution."""
        return abs(self.size[0] * size[1] / (self.size[1] * size[0]) - 1) < _SHAPE_TOLERANCE
