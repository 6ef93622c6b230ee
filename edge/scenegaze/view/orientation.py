"""Whether the picture is the right way up, judged by the people in it.

A turn is the clockwise rotation, in degrees, that would put the picture right.
"""

from collections import deque

import cv2
import numpy as np

from scenegaze.config.source import PictureConfig
from scenegaze.view.lighting import ViewSample
from scenegaze.vision.detector import PeopleSearch

Turns = tuple[int, ...]  # the right turn is one of these; none while there is too little to go on
UPRIGHT: Turns = (0,)

_CHANGE_LEVELS = 20  # between two samples, where something has moved

# For a network. The figures were chosen on seven real clips, each turned four ways.
_SCORE_POWER = 4  # an upside-down person often scores 0.7, but seldom 0.8
_LEAD, _LEAD_RATIO = 1.0, 1.25  # of the best turn's evidence over the next best's
_MEMORY = 0.85  # of the evidence so far, at each search that finds somebody
_MOVING_SHARE = 0.02  # of a box; posters and sleepers are not evidence
_BACK_OFF, _LONGEST_WAIT_S = 1.2, 60.0  # searches grow rarer, as each costs up to four passes

# For silhouettes, chosen on the same clips. Lengths are in the pixels of a sample's picture.
_MIN_LENGTH, _MIN_BREADTH, _MIN_FILL, _MIN_SLIMNESS = 12, 4, 0.35, 1.5
_ENOUGH, _KEPT = 30, 200  # silhouettes
_SIDEWAYS_RATIO = 4  # of wide silhouettes to tall ones
# The least correlation of size with position that counts. On upright clips it was never below
# -0.40 for 30 silhouettes, or -0.21 for 100.
_PERSPECTIVE, _STANDARD_ERRORS = 0.35, 3.4


def advice(turns: Turns, picture: PictureConfig) -> str:
    """The setting that mends it, given the settings that the picture came through."""
    sign = -1 if picture.mirror else 1  # the mirror comes after the turn
    values = sorted((picture.rotate_deg + sign * turn) % 360 for turn in turns)
    how = "upside down" if turns == (180,) else "turned"
    return (
        f"the picture is {how}; set rotate_deg = {' or '.join(map(str, values))} under [picture] "
        "in the config"
    )


def _turned(picture: np.ndarray, turn: int) -> np.ndarray:
    return cv2.rotate(picture, turn // 90 - 1) if turn else picture


class _ByNetwork:
    """A person detector is surest of people who are upright, so it is shown all four turns."""

    def __init__(self, finder: PeopleSearch) -> None:
        self._finder, self._evidence = finder, np.zeros(4)
        self._beaten = np.zeros(4, bool)  # by the best; of those, only upright is tried again
        self._due_t, self._wait_s = -np.inf, 0.5

    def add(self, sample: ViewSample, changed: np.ndarray) -> Turns:
        if sample.t >= self._due_t and cv2.countNonZero(changed) >= _MIN_LENGTH * _MIN_BREADTH:
            self._wait_s = min(self._wait_s * _BACK_OFF, _LONGEST_WAIT_S)
            self._due_t = sample.t + self._wait_s
            found = [
                0 if turn and beaten else self._search(sample.picture, changed, turn)
                for turn, beaten in zip(range(0, 360, 90), self._beaten, strict=True)
            ]
            if any(found):
                self._evidence = _MEMORY * self._evidence + found
        best = self._evidence.max()
        rivals = best < _LEAD_RATIO * self._evidence
        self._beaten = ~rivals & (best - self._evidence >= _LEAD)
        if self._beaten[0]:
            return tuple(90 * int(quarters) for quarters in np.flatnonzero(rivals))
        return UPRIGHT if self._beaten[1:].all() else ()

    def _search(self, picture: np.ndarray, changed: np.ndarray, turn: int) -> float:
        boxes, scores, _ = self._finder.find_people(_turned(picture, turn))
        changed, evidence = _turned(changed, turn), 0.0
        for (x, y, w, h), score in zip(boxes.clip(0).astype(int), scores, strict=True):
            if np.count_nonzero(changed[y : y + h, x : x + w]) > _MOVING_SHARE * w * h:
                evidence += float(score) ** _SCORE_POWER
        return evidence


class _BySilhouettes:
    """Needs no model. Walkers are taller than wide and, from above, larger lower in the picture.
    So it can tell upside down from upright only where the camera looks down on the floor."""

    def __init__(self) -> None:
        self._changed: np.ndarray | None = None
        self._last_centres = np.empty((0, 2))
        # Whether each is wide, its length, and its centre along that axis.
        self._shapes: deque[tuple[bool, float, float]] = deque(maxlen=_KEPT)

    def add(self, sample: ViewSample, changed: np.ndarray) -> Turns:
        before, self._changed = self._changed, changed
        if before is not None:
            self._measure(before & changed)  # what was there in the middle sample only
        shapes = np.array(self._shapes, float).reshape(-1, 3)
        wide, tall = shapes[shapes[:, 0] == 1], shapes[shapes[:, 0] == 0]
        if len(wide) >= max(_ENOUGH, _SIDEWAYS_RATIO * len(tall)):
            return {1: (90,), -1: (270,), 0: (90, 270)}[self._growth(wide)]
        if len(tall) < _ENOUGH:
            return ()
        growth = self._growth(tall)
        if growth < 0:
            return (180,)
        return UPRIGHT if growth or len(shapes) == _KEPT else ()

    def _measure(self, mask: np.ndarray) -> None:
        mask = cv2.morphologyEx(cv2.medianBlur(mask, 3), cv2.MORPH_CLOSE, np.ones((3, 3)))
        blobs = cv2.connectedComponentsWithStats(mask)[2][1:]
        corner, sides, area = blobs[:, :2], blobs[:, 2:4], blobs[:, 4]
        length, breadth, centres = sides.max(1), sides.min(1), corner + sides / 2
        whole = (corner > 0).all(1) & (corner + sides < mask.shape[::-1]).all(1)
        large = (length >= _MIN_LENGTH) & (breadth >= _MIN_BREADTH)
        slim = (length > _MIN_SLIMNESS * breadth) & (area > _MIN_FILL * length * breadth)
        for i in np.flatnonzero(whole & large & slim):
            wide = sides[i, 0] > sides[i, 1]
            # Traffic is wide too, but it goes further than its own length in a second.
            if not wide or (np.hypot(*(self._last_centres - centres[i]).T) < length[i]).any():
                self._shapes.append((wide, length[i], centres[i, 0 if wide else 1]))
        self._last_centres = centres[large]

    @staticmethod
    def _growth(shapes: np.ndarray) -> int:
        """1 if they clearly grow along their axis, -1 if they shrink, and else 0. It goes by
        ranks, since many silhouettes are of a part of a person, or of several people."""
        length, place = shapes[:, 1:].T
        if min(length.std(), place.std()) < 1:
            return 0
        ranks = [np.searchsorted(np.sort(values), values) for values in (length, place)]
        correlation = np.asarray(np.corrcoef(ranks))[0, 1]
        least = max(_PERSPECTIVE, _STANDARD_ERRORS / np.sqrt(len(shapes)))
        return int(np.sign(correlation)) if abs(correlation) >= least else 0


class OrientationCheck:
    """Watches until the picture is known to be upright; from then on it costs nothing.

    turns: the verdict so far.
    """

    def __init__(self, detector: object) -> None:
        self._judge = (
            _ByNetwork(detector) if isinstance(detector, PeopleSearch) else _BySilhouettes()
        )
        self._last: np.ndarray | None = None
        self.turns: Turns = ()

    @property
    def is_turned(self) -> bool:
        return self.turns not in ((), UPRIGHT)

    def update(self, sample: ViewSample) -> None:
        """The samples must all be of one size."""
        if self.turns == UPRIGHT:
            return
        last, self._last = self._last, sample.picture
        if last is not None:
            difference = cv2.cvtColor(cv2.absdiff(last, sample.picture), cv2.COLOR_BGR2GRAY)
            changed = cv2.threshold(difference, _CHANGE_LEVELS, 255, cv2.THRESH_BINARY)[1]
            self.turns = self._judge.add(sample, changed) or self.turns
