"""Whether the picture has colour, or is black, from a thumbnail that is taken every second."""

from typing import NamedTuple

import cv2
import numpy as np

from scenegaze.view.fingerprint import fingerprint
from scenegaze.view.shift import thumbnail
from scenegaze.vision.background import Background

_TINT = 6  # grey levels by which a channel must stray to count as colour
_GREY_SHARE, _COLOUR_SHARE = 0.001, 0.004
_BLACK = 20  # the detectors find few people or none in a picture that is darker
_LETTERING = 0.03  # of a picture: the time and the name that a camera writes on it
_SAMPLE_S = 1.0


def coloured_share(thumb: np.ndarray) -> float:
    """The part that has a colour other than the one tint that infrared leaves on everything."""
    mean = np.array(cv2.mean(thumb)[:3]) + 1
    balance = np.diag(mean.mean() / mean)
    stray = cv2.transform(thumb.astype(np.float32), [[1, -1, 0], [0, -1, 1]] @ balance)
    return int(np.count_nonzero(np.abs(stray) > _TINT)) / stray.size  # or `grey` cannot be packed


def is_black(thumb: np.ndarray) -> bool:
    return bool(np.count_nonzero(thumb > _BLACK) < _LETTERING * thumb.size)


class ViewSample(NamedTuple):
    """The whole picture at one time, as far as the view's monitor needs it."""

    t: float
    size: tuple[int, int]
    thumbnail: np.ndarray
    fingerprint: np.ndarray | None  # the background's, in every other sample
    grey: bool


class PeriodicSampler:
    """`grey` is whether the latest sample had no colour."""

    def __init__(self) -> None:
        self.grey = False
        self._t, self._count = -np.inf, 0

    def take(self, t: float, background: Background) -> ViewSample | None:
        """A sample, if one is due."""
        if t - self._t < _SAMPLE_S - 1e-6:
            return None
        self._t, self._count, thumb = t, self._count + 1, thumbnail(background.now)
        self.grey = coloured_share(thumb) < (_COLOUR_SHARE if self.grey else _GREY_SHARE)
        edges = fingerprint(background) if self._count % 2 else None
        return ViewSample(t, background.size, thumb, edges, self.grey)
