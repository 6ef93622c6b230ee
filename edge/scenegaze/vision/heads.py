"""Finds each tracked person's head.

The box says roughly where the head is. A head-and-shoulders outline is then matched, round that
place, to what differs from the background, so it works alike from the front and from behind.
"""

from dataclasses import dataclass

import numpy as np

from scenegaze.geometry.boxes import centres, cut_off, legs_cut_off
from scenegaze.vision import _vision

CROP_METHOD = "outline-1"

_HEAD_SHARE_OF_BODY, _BLUR_PX = 0.13, 3  # blur makes small heads look larger
_DROP = 0.4  # of the head's centre below the top of the box, in head heights
_SLIMNESS = 2.9  # a person's height over their width
_CELLS = 10  # a head's height in the template
_ASPECT = 0.82  # its width over its height
_SEARCH_S = 0.06  # on faster cameras, heads move with their boxes between searches
_WEIGHT = 900  # of a whole template: as much as the kernel's 16-bit sums can hold
# What a squared cell costs against a perfect outline's 1: from where the box suggests, in x and
# y, and from where the head was a tenth of a second ago.
_STRAY_COST, _JUMP_COST = (0.005, 0.012), 0.004


@dataclass(frozen=True)
class Method:
    """How heads were found and cut. Bundles and recordings name it, because a forest only knows
    crops that are made its way."""

    detector: str
    crop: str = CROP_METHOD


def _template() -> np.ndarray:
    """Rows of (cue, row, column, weight), for a head in the middle of the template."""
    y, x = (np.indices((_vision.TEMPLATE_SPAN,) * 2) - (_vision.TEMPLATE_SPAN - 1) / 2) / _CELLS
    radius = np.hypot(x / (_ASPECT / 2), y / 0.5)
    head = (radius > 0.55) & (radius < 1) & (y < 0.3)
    air = (radius > 1.1) & (radius < 1.5) & (y < 0.25)
    neck = (y > 0.3) & (np.abs(x) < 0.25)
    rim = np.maximum(0, 1 - np.abs(radius - 1) / 0.2) * (y < 0.25)
    upright = (x / _ASPECT) ** 2 / ((x / _ASPECT) ** 2 + y**2)
    weights = np.stack(
        [
            head / head.sum() - 1.3 * air / air.sum() + 0.3 * neck / neck.sum(),
            0.4 * rim * (upright > 0.4) / rim.sum(),
            0.4 * rim * (upright < 0.6) / rim.sum(),
        ]
    )
    weights = np.round(weights * _WEIGHT)
    return np.column_stack([np.argwhere(weights), weights[weights != 0]]).astype(np.int16, "C")


def statures_px(box: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """How tall people would be if all of them showed. Width tells, when the legs do not."""
    return np.maximum(
        box[:, 3],
        box[:, 2] * np.where(cut_off(box, size)[:, 3] | legs_cut_off(box, size), _SLIMNESS, 1.7),
    )


def bodies_under(head: np.ndarray) -> np.ndarray:
    """The boxes of people who would have these heads."""
    stature = np.maximum(head[:, 3] - _BLUR_PX, 1) / _HEAD_SHARE_OF_BODY
    x, y = centres(head).T
    width = stature / _SLIMNESS
    return np.column_stack([x - width / 2, y - _DROP * head[:, 3], width, stature])


def head_heights_px(stature_px: np.ndarray) -> np.ndarray:
    return _HEAD_SHARE_OF_BODY * stature_px + _BLUR_PX


def tops_of(box: np.ndarray, height: np.ndarray) -> np.ndarray:
    """Where people's boxes suggest that the centres of heads of this height are."""
    return np.column_stack([box[:, 0] + box[:, 2] / 2, box[:, 1] + _DROP * height])


def head_boxes(centre: np.ndarray, height: np.ndarray) -> np.ndarray:
    sides = height[:, None] * (_ASPECT, 1)
    return np.concatenate([centre - sides / 2, sides], 1)


class HeadFinder:
    def __init__(self) -> None:
        self._taps = _template()
        self._t = -np.inf  # of the last search
        self._offsets: dict[int, tuple[float, float]] = {}  # from where the box suggests, in cells

    def find(
        self,
        t: float,
        frame: np.ndarray,
        background: np.ndarray,
        ids: list[int],
        box: np.ndarray,
        height: np.ndarray,
    ) -> np.ndarray:
        """The boxes of heads that are `height` tall, at the top of the people's boxes."""
        if not ids:
            return box
        cell = height[:, None] / _CELLS
        guess = tops_of(box, height)
        offsets = np.array([self._offsets.get(i, (0, 0)) for i in ids], float)
        if t - self._t >= _SEARCH_S:
            patches, jump_cost = np.hstack([guess, cell]), _JUMP_COST * 0.1 / (t - self._t)
            costs = *_STRAY_COST, jump_cost, 1 / (16 * _WEIGHT)
            _vision.find_heads(frame, background, patches, self._taps, *costs, offsets)
            self._t, self._offsets = t, dict(zip(ids, offsets.tolist(), strict=True))
        return head_boxes(guess + offsets * cell, height)


def in_sight(head: np.ndarray, box: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """False for a head that is outside the frame, or behind someone nearer."""
    centre = centres(head)
    margin = 0.35 * head[:, 2:]
    framed = ((centre > margin) & (centre < size - margin)).all(1)
    feet = box[:, 1] + box[:, 3]
    behind = (
        (np.abs(centre[:, :1] - centres(box)[:, 0]) < 0.3 * box[:, 2])
        & (box[:, 1] < centre[:, 1:])
        & (feet[:, None] < feet)
        & (centre[:, 1:] < feet)
    )
    return framed & (box[:, 1] > 1) & ~behind.any(1)
