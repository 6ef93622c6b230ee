"""Asks the keypoint model about one person after another, while no network judges their heads."""

import math
from collections.abc import Sequence
from time import perf_counter

import numpy as np

from scenegaze.config.shapes import Target
from scenegaze.geometry.angles import BINS
from scenegaze.vision.keypoints import KeypointModel
from scenegaze.vision.tracker import Tracked

_LEAST_HEAD_PX = 10  # the model answers at random for smaller ones
_CLEAR_HEAD_PX = 20
_SOONEST_S = 0.39  # between two looks at one person
_INDEPENDENT_S = 1.0  # looks that are nearer in time repeat each other's errors
_SAVED_S = 0.5  # of the budget, which carries over to later frames
_LONGEST_WAIT_S, _FORGET_S = 5.0, 20.0
_SURE = 0.75  # the confidence at which a person needs no help
_NEAR_STATURES, _NEAR_URGENCY = 2.5, 3.0  # from a target, and what that multiplies urgency by
_MOST_BUSY = 0.35  # of a live camera's time, whatever the budget


class KeypointHelp:
    """A file's answers depend only on its footage. If it is `live`, a slow board gets fewer."""

    def __init__(
        self, model: KeypointModel, calls_per_s: float, targets: Sequence[Target], live: bool
    ) -> None:
        self._model, self._calls_per_s, self._live = model, calls_per_s, live
        lines = [np.linspace(*target.ground, 5) for target in targets if target.ground]
        self._target_points = np.concatenate(lines) if lines else None
        self._t, self._credit = -math.inf, 0.0
        self._asked_t: dict[int, float] = {}
        self._mirrored: set[int] = set()  # those whose next look will be
        self._confidence: dict[int, float] = {}

    def note(self, confidence: dict[int, float]) -> None:
        """How sure the latest estimates are, by id."""
        self._confidence = confidence

    def evidence(
        self, t: float, frame: np.ndarray, people: Tracked, visible: np.ndarray
    ) -> np.ndarray | None:
        """(N, 32) log-likelihoods, which are 0 for those who were not asked about."""
        interval_s, self._t = min(t - self._t, _SAVED_S), t
        most = max(1, self._calls_per_s * _SAVED_S)
        self._credit = min(self._credit + interval_s * self._calls_per_s, most)
        if self._credit < 1 - 1e-6 or not len(people.id):
            return None
        ids = people.id.tolist()
        self._asked_t = {id: then for id, then in self._asked_t.items() if t - then < _FORGET_S}
        waited_s = t - np.array([self._asked_t.get(id, -math.inf) for id in ids])
        urgency = self._urgency(people, waited_s, frame.shape[1::-1]) * visible
        out = np.zeros((len(ids), BINS), np.float32)
        for row in np.argsort(-urgency, kind="stable")[: np.count_nonzero(urgency)].tolist():
            if self._credit < 1 - 1e-6:
                break
            left, top, width, height = people.head[row].tolist()
            started = perf_counter()
            reading = self._model.read(
                frame, left + width / 2, top + height / 2, height, self._mirror(ids[row])
            )
            busy = self._live * (perf_counter() - started) * self._calls_per_s / _MOST_BUSY
            self._credit, self._asked_t[ids[row]] = self._credit - max(1, busy), t
            out[row] = reading.log_like() * min(1, waited_s[row] / _INDEPENDENT_S)
        return out

    def _mirror(self, id: int) -> bool:
        """Every other look at a person is in a mirror."""
        self._mirrored = (self._mirrored ^ {id}) & (self._asked_t.keys() | {id})
        return id not in self._mirrored

    def has_asked(self, ids: np.ndarray) -> np.ndarray:
        return np.array([id in self._asked_t for id in ids.tolist()], bool)

    def _urgency(self, people: Tracked, waited_s: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
        head_px = people.head[:, 3]
        doubt = 1 - np.array([self._confidence.get(id, 0) for id in people.id.tolist()]) / _SURE
        # Past the longest wait, more of it only breaks ties, so that everyone gets a turn.
        wait_s = np.minimum(waited_s, _LONGEST_WAIT_S) + 0.01 * np.minimum(waited_s, _FORGET_S)
        urgency = wait_s * doubt.clip(0)
        urgency *= np.minimum(head_px / _CLEAR_HEAD_PX, 1) ** 3
        if self._target_points is not None:
            feet = people.box[:, :2] + people.box[:, 2:] * (0.5, 1)
            apart = np.linalg.norm(feet[:, None] - self._target_points * size, axis=2).min(1)
            urgency[apart < _NEAR_STATURES * people.box[:, 3]] *= _NEAR_URGENCY
        return urgency * (waited_s >= _SOONEST_S) * (head_px >= _LEAST_HEAD_PX)
