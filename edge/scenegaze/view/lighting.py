"""A sample of the whole picture, taken every second, and whether it shows anything at all."""

from typing import NamedTuple

import cv2
import numpy as np

from scenegaze.view.colour import has_colour
from scenegaze.view.fingerprint import fingerprint
from scenegaze.view.shift import thumbnail
from scenegaze.vision.background import Background

_SAMPLE_S = 1.0
_BLACK_LEVEL = 20  # the detectors find few people or none in a picture that is darker
_LETTERING_SHARE = 0.03  # of a picture: the time and the name that a camera writes on it
_DARK_LEVEL = 50  # a blank picture that is darker may be an unlit room
# An edge is a step in brightness of this many levels, plus this share of the mean level.
_EDGE_LEVELS, _EDGE_SHARE = 3, 1 / 64
# Heavy lettering gave edges in up to 0.11 of a plain picture, and the barest real room in 0.58.
_BLANK_SHARE = 0.13


def is_blank(thumb: np.ndarray) -> bool:
    """Whether it has next to no edges, like a covered lens or a "no signal" screen."""
    light = cv2.blur(cv2.cvtColor(thumb, cv2.COLOR_BGR2GRAY), (3, 3))
    steps = cv2.morphologyEx(light, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    edges = np.count_nonzero(steps > _EDGE_LEVELS + _EDGE_SHARE * cv2.mean(light)[0])
    return bool(edges < _BLANK_SHARE * steps.size)


def is_black(thumb: np.ndarray) -> bool:
    if np.count_nonzero(thumb > _BLACK_LEVEL) < _LETTERING_SHARE * thumb.size:
        return True
    return max(cv2.mean(thumb)) < _DARK_LEVEL and is_blank(thumb)


class ViewSample(NamedTuple):
    """The whole picture at one time. Its pixels are held in memory only."""

    t: float
    size: tuple[int, int]  # of the frame
    picture: np.ndarray  # the frame in its own shape, about 300 pixels wide
    thumbnail: np.ndarray
    fingerprint: np.ndarray | None  # the background's, in every other sample
    grey: bool


class PeriodicSampler:
    """`grey` is whether the latest sample had no colour."""

    def __init__(self) -> None:
        self.grey = False
        self._t, self._count = -np.inf, 0

    def take(self, t: float, background: Background) -> ViewSample | None:
        """A sample, if one is due and the background has seen a frame since the last."""
        if t - self._t < _SAMPLE_S - 1e-6 or background.t <= self._t > -np.inf:
            return None
        self._t, self._count, thumb = t, self._count + 1, thumbnail(background.now)
        self.grey = not has_colour(thumb, background.small, self.grey)
        edges = fingerprint(background) if self._count % 2 else None
        return ViewSample(t, background.size, background.now.copy(), thumb, edges, self.grey)
