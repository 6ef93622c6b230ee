"""Level 3: sum-product on one face's chain of densities.

The coarse chain's states are 32 directions round a circle, each still or turning; these are 181
degrees on a line, so the two share no step.
"""

import math
from collections import deque
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from scenegaze._chain import MAX_GAP_S
from scenegaze.fine import _levels
from scenegaze.fine.density import ANGLES_DEG, confidence, peak_deg

_TURN_DEG, _FRAME_S = 1.7, 1 / 30  # a frame's standard deviation in the BIWI recordings
_PERSISTENCE = 0.75  # between a random walk's 0.5 and a steady turn's 1: turns outlast a frame
# Gaussians of that variance in all, with a heavy tail: heads mostly rest, and sometimes swing.
_SHARES, _BREADTHS = np.array([[0.75], [0.2], [0.05]]), np.array([[0.45], [1.4], [3.0]])
_LEAP = 1e-5  # of each angle at all: a cut in the video, or another person
_OUTLIER = 1e-4  # no single frame rules an angle out
_OWN_DEG = 6.0  # how far a person's looks mislead the model; more frames do not average that out
_STEPS_DEG = np.arange(-180, 181)
_FLAT = np.full(len(ANGLES_DEG), 1 / len(ANGLES_DEG), np.float32)
_OWN = (np.exp(-0.5 * (_STEPS_DEG / _OWN_DEG) ** 2) + 1e-9).astype(np.float32)


@lru_cache(128)
def _step(eighth_octaves: int) -> np.ndarray:
    deviation = _BREADTHS * _TURN_DEG * 2 ** (eighth_octaves / 8 * _PERSISTENCE)
    bells = np.exp(-0.5 * (_STEPS_DEG / deviation) ** 2)
    return ((_SHARES * bells / bells.sum(1, keepdims=True)).sum(0) + _LEAP).astype(np.float32)


def step(interval_s: float) -> np.ndarray:
    """The chances of turning by -180 to 180 degrees."""
    if interval_s > MAX_GAP_S:
        return np.ones(len(_STEPS_DEG), np.float32)
    return _step(round(8 * math.log2(max(interval_s, 1e-3) / _FRAME_S)))


def _spread(p: np.ndarray, chances: np.ndarray) -> np.ndarray:
    out = np.empty_like(p)
    _levels.spread(p, chances, out)
    return out


class Estimate(NamedTuple):
    yaw_deg: float
    density: np.ndarray

    @classmethod
    def of(cls, density: np.ndarray) -> "Estimate":
        return cls(peak_deg(density), density)

    @property
    def confidence(self) -> float:
        return confidence(self.density, self.yaw_deg)


class _Link(NamedTuple):
    t: float
    step: np.ndarray  # that led here
    evidence: np.ndarray
    forward: np.ndarray


class Chain:
    """Frames are pushed in order, and pulled as late as the caller can wait."""

    def __init__(self) -> None:
        self._pending: deque[_Link] = deque()
        self._t, self._forward = -math.inf, _FLAT

    def __len__(self) -> int:
        return len(self._pending)

    def push(self, t: float, density: np.ndarray | None) -> None:
        """`density` is None for a frame in which the face was not measured."""
        chances = step(t - self._t)
        evidence = _FLAT if density is None else density + np.float32(_OUTLIER)
        self._t, self._forward = t, _spread(self._forward, chances) * evidence
        self._pending.append(_Link(t, chances, evidence, self._forward))

    def pull(self, until_t: float = math.inf) -> list[Estimate]:
        """Finishes the frames up to that time, given all that have been pushed."""
        if not self._pending or self._pending[0].t > until_t:
            return []
        back, done = _FLAT, []
        for link in reversed(self._pending):
            if link.t <= until_t:
                posterior = link.forward * back
                done.append(Estimate(peak_deg(posterior), _spread(posterior, _OWN)))
            if link is not self._pending[0]:
                back = _spread(back * link.evidence, link.step)  # the step is symmetric
        for _ in done:
            self._pending.popleft()
        return done[::-1]
