"""A scene's finder, which the general detector checks now and then, and replaces while it fails."""

import logging
import math

import cv2
import numpy as np

from scenegaze.geometry.boxes import corners, iou
from scenegaze.vision.background import Background
from scenegaze.vision.detector import Detections, Detector, PeopleSearch
from scenegaze.vision.finder import Finder, FinderRunner, brightness

log = logging.getLogger(__name__)

_FINDER_S = 0.19  # between its runs
_BACKGROUND_S = 1.9  # only the checks and the view's monitor need the background
_CHECK_S, _DOUBT_S = 30.0, 1.9  # between checks, and while they tell too little or disagree
_DOUBT_CHECKS = 3  # after a start or a change of light
_LIGHT_CHANGE = 1.4  # in brightness, since the last check
_SURE, _WEAK = 0.65, 0.05  # what one is sure of, the other must find at least weakly
_SAME_IOU = 0.3
_CHANGED = 0.2  # the foreground in a box that is no mannequin's
_MEMORY = 0.7  # of a check's counts, at each later one that sees somebody
_TRUST = 4.0  # people on whom the two are taken to have agreed, before any check
_TO_RETURN = 3.0  # people on whom they must agree before the finder counts again
# The share of the general detector's people that the finder must find, and the other way round.
_LEAST_SHARES, _RETURN_MARGIN = np.array([0.75, 0.55]), 0.1


class CheckedFinder:
    """`in_use` is whether the finder is the one that counts."""

    def __init__(self, finder: Finder, general: PeopleSearch, threads: int) -> None:
        self.name, self.general, self.in_use = general.name, general, True
        self._runner, self._width = FinderRunner(finder, threads), finder.size[0]
        self._counts = np.zeros((2, 2))  # agreed and all, of each one's sure people
        self._checked_t, self._brightness, self._doubts = -math.inf, 0.0, 0

    @property
    def interval_s(self) -> float:
        return _FINDER_S if self.in_use else self.general.interval_s

    @property
    def background_s(self) -> float:
        return _BACKGROUND_S if self.in_use else 0.0

    def detect(
        self, t: float, frame: np.ndarray, background: Background, expected: np.ndarray
    ) -> Detections:
        found, light = None, brightness(frame)
        if self._is_due(t) and background.t == t:
            self._checked_t = t
            self._check(frame, background, found := self._runner.find(frame))
        if not 1 / _LIGHT_CHANGE < self._brightness / light < _LIGHT_CHANGE:
            self._checked_t, self._brightness = max(self._checked_t, t - _DOUBT_S / 2), light
            self._doubts = _DOUBT_CHECKS
        if self.in_use:
            return found or self._runner.find(frame)
        return self.general.detect(t, frame, background, expected)

    def _is_due(self, t: float) -> bool:
        return self._brightness > 0 and t - self._checked_t >= (
            _DOUBT_S if self._doubts else _CHECK_S
        )

    def _check(self, frame: np.ndarray, background: Background, found: Detections) -> None:
        general = self.general.find_people(frame, self._width / frame.shape[1], _WEAK)
        same = iou(general.box, found.box) > _SAME_IOU
        wanted = (general.score > _SURE) & _differs(background, general.box)
        agreed = same[wanted].any(1), same[:, found.score > _SURE].any(0)
        counts = np.array([(part.sum(), part.size) for part in agreed])
        self._counts = np.where(counts[:, 1:], _MEMORY, 1) * self._counts + counts
        agreeing, seen = self._counts.T
        shares = (
            (agreeing + _TRUST) / (seen + _TRUST)
            if self.in_use
            else agreeing / np.maximum(seen, _TO_RETURN)
        )
        in_use = bool((shares >= _LEAST_SHARES + _RETURN_MARGIN * (not self.in_use)).all())
        fails_now = (counts[:, 0] < _LEAST_SHARES * counts[:, 1] - 0.5).any()
        self._doubts = max(self._doubts - 1, int(in_use and fails_now))
        if in_use != self.in_use:
            self.in_use = in_use
            if in_use:
                log.info("the scene's finder is counting again")
            else:
                log.warning(
                    "the general detector is counting, because the scene's finder fails in this "
                    "light or layout; if that lasts, train on new footage"
                )


def with_finder(general: Detector, finder: Finder | None, threads: int) -> CheckedFinder | None:
    """None without a finder, or without a general detector that can check it."""
    if finder and isinstance(general, PeopleSearch):
        return CheckedFinder(finder, general, threads)
    return None


def _differs(background: Background, box: np.ndarray) -> np.ndarray:
    parts = corners(box / background.step).astype(int).tolist()
    means = [
        cv2.mean(background.foreground[y0 : y1 + 1, x0 : x1 + 1])[0] for x0, y0, x1, y1 in parts
    ]
    return np.array(means) > 255 * _CHANGED
