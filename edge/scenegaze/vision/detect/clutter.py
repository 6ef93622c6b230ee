"""A small network can miss people who stand before a busy background, such as stocked shelves.

Fading the background brings them out, but where it is plain, that only spoils their boxes. So now
and then a frame is searched both ways, and the scene keeps the way that finds more people.
"""

from dataclasses import replace

import cv2
import numpy as np

from scenegaze.geometry.boxes import corners
from scenegaze.vision.background import Background
from scenegaze.vision.detect.mosaic import FILL, Mosaic

_CONTRAST = 0.25  # what a faded background keeps
_ABSORBED = 0.4  # a person's box with less foreground than this is not faded
_TRIAL_S, _REST_S = 2.0, 0.2  # between trials, and more for each person in the tally
_OVERLOOKED = 0.25  # a trial is worth its cost when this share of the foreground is nobody's
_MEMORY = 0.98  # of a trial's weight, at each later one
_GAIN, _LEAD = 1.03, 1.5  # fading must find this many times as much, and this much more


def faded(
    canvas: np.ndarray, plan: Mosaic, background: Background, expected: np.ndarray
) -> np.ndarray:
    """The canvas that `plan` drew, greyed wherever it is known to show only the background."""
    kept = cv2.dilate(background.foreground, np.ones((3, 3))) | ~background.known
    # Someone who stood unfound for a while has become a part of the background.
    for left, top, right, bottom in corners(expected / background.step).clip(0).astype(int):
        inside = kept[top : bottom + 1, left : right + 1]
        if np.count_nonzero(inside) < _ABSORBED * inside.size:
            inside[:] = 255
    last = np.array(kept.shape[::-1]) - 1
    source = np.round(plan.source / background.step).astype(int)
    source[:, :2] = np.minimum(source[:, :2], last)
    source[:, 2:] = np.maximum(source[:, 2:], source[:, :2] + 1)
    kept = replace(plan, source=source).draw(kept, (canvas.shape[1], canvas.shape[0]))
    weight = kept * np.float32((1 - _CONTRAST) / 255) + np.float32(_CONTRAST)
    return cv2.blendLinear(canvas, np.full_like(canvas, FILL), weight, 1 - weight)


class Trials:
    def __init__(self) -> None:
        self.fading = False
        self._t, self._plain, self._faded = -np.inf, 0.0, 0.0

    def due(self, t: float, overlooked: float) -> bool:
        """`overlooked` is the share of the foreground that no track explains."""
        rested = t - self._t >= _TRIAL_S + _REST_S * self._plain
        return rested and (self.fading or overlooked > _OVERLOOKED)

    def add(self, t: float, plain: float, faded: float) -> None:
        """The summed scores of the people who were found in one frame, each way."""
        self._t = t
        self._plain, self._faded = _MEMORY * self._plain + plain, _MEMORY * self._faded + faded
        # Once chosen, fading is kept for as long as it finds more at all.
        needed = self._plain if self.fading else _GAIN * self._plain + _LEAD
        self.fading = self._faded > needed
