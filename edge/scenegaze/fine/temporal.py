"""Level 3: sum-product on one face's chain of densities, and a moving average of its pitch.

The coarse chain's states are 32 directions round a circle, each still or turning; these are 181
degrees on a line, so the two share no step.
"""

import math
from collections import deque
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from scenegaze.coarse._chain import MAX_GAP_S
from scenegaze.fine import _levels
from scenegaze.fine.density import ANGLES_DEG, Estimate, peak_deg

_TURN_DEG, _FRAME_S = 1.7, 1 / 30  # a frame's standard deviation in the BIWI recordings
# The heavy tail: now and then a head swings, by about this much. The rate is generous, because
# trailing a real swing costs more than doubting a head that rests.
_SWINGS_A_S, _SWING_DEG = 3.0, 13.0
_LEAP = 1e-5  # of each angle at all: a cut in the video, or another person
_OUTLIER = 1e-3  # no single frame rules an angle out
# Much of a frame's breadth is the same in the next frame: the kernel's, and the person's own. In
# the evidence it would only make the chain sluggish, so it is taken out, and put back at the end.
_SHARPNESS = 3
# How far a person's looks mislead the model, as a rule and now and then. More frames do not average
# that out.
_OWN_DEG, _ODD_DEG, _ODD = 6.0, 25.0, 0.07
_PITCH_S = 0.12  # the time constant of the pitch's moving average: short, so that a nod shows
_STEPS_DEG = np.arange(-180, 181)
_FLAT = np.full(len(ANGLES_DEG), 1 / len(ANGLES_DEG), np.float32)


def _two_bells(usual_deg: float, wide_deg: float, wide_share: float) -> np.ndarray:
    bells = np.exp(-0.5 * (_STEPS_DEG / np.array([[usual_deg], [wide_deg]])) ** 2)
    mixed = np.array([1 - wide_share, wide_share]) @ (bells / bells.sum(1, keepdims=True))
    return (mixed + _LEAP).astype(np.float32)


_OWN = _two_bells(_OWN_DEG, _ODD_DEG, _ODD)


@lru_cache(128)
def _step(eighth_octaves: int) -> np.ndarray:
    frames = 2 ** (eighth_octaves / 8)
    swings = _SWINGS_A_S * frames * _FRAME_S
    return _two_bells(_TURN_DEG * frames**0.5, _SWING_DEG * max(1, swings), -math.expm1(-swings))


def step(interval_s: float) -> np.ndarray:
    """The chances of turning by -180 to 180 degrees."""
    if interval_s > MAX_GAP_S:
        return np.ones(len(_STEPS_DEG), np.float32)
    return _step(round(8 * math.log2(max(interval_s, 1e-3) / _FRAME_S)))


def _spread(p: np.ndarray, chances: np.ndarray) -> np.ndarray:
    out = np.empty_like(p)
    _levels.spread(p, chances, out)
    return out


def _fade(interval_s: float) -> float:
    """The weight of a pitch that was measured that long before or after."""
    return math.exp(-interval_s / _PITCH_S)


class _Average(NamedTuple):
    """A weighted average, as its two sums."""

    total: float = 0.0
    weight: float = 0.0

    def plus(self, value: float | None) -> "_Average":
        return self if value is None else _Average(self.total + value, self.weight + 1)

    def faded(self, fade: float) -> "_Average":
        return _Average(fade * self.total, fade * self.weight)

    def joined(self, other: "_Average") -> float | None:
        """The average of both; None if all their values have faded away."""
        weight = self.weight + other.weight
        return (self.total + other.total) / weight if weight > 1e-100 else None


class _Link(NamedTuple):
    t: float
    step: np.ndarray  # that led here
    evidence: np.ndarray
    forward: np.ndarray
    fade: float  # over the step that led here
    pitch_deg: float | None
    pitches: _Average  # of this frame and the earlier ones


class Chain:
    """Frames are pushed in order, and pulled as late as the caller can wait."""

    def __init__(self) -> None:
        self._pending: deque[_Link] = deque()
        self._t, self._forward = -math.inf, _FLAT
        self._pitches = _Average()

    def __len__(self) -> int:
        return len(self._pending)

    @staticmethod
    def evidence(density: np.ndarray) -> np.ndarray:
        sharp = density**_SHARPNESS
        return sharp / sharp.sum() + np.float32(_OUTLIER)

    def push(self, t: float, measured: Estimate | None) -> None:
        """`measured` is None for a frame in which the face was not judged."""
        chances, fade = step(t - self._t), _fade(t - self._t)
        evidence = self.evidence(measured.density) if measured else _FLAT
        pitch_deg = measured.pitch_deg if measured else None
        self._t, self._forward = t, _spread(self._forward, chances) * evidence
        self._pitches = self._pitches.faded(fade).plus(pitch_deg)
        link = _Link(t, chances, evidence, self._forward, fade, pitch_deg, self._pitches)
        self._pending.append(link)

    def pull(self, until_t: float = math.inf) -> list[Estimate]:
        """Finishes the frames up to that time, given all that have been pushed."""
        if not self._pending or self._pending[0].t > until_t:
            return []
        back, later, done = _FLAT, _Average(), []
        for link in reversed(self._pending):
            if link.t <= until_t:
                posterior, pitch_deg = link.forward * back, link.pitches.joined(later)
                done.append(Estimate(peak_deg(posterior), _spread(posterior, _OWN), pitch_deg))
            if link is not self._pending[0]:
                back = _spread(back * link.evidence, link.step)  # the step is symmetric
                later = later.plus(link.pitch_deg).faded(link.fade)
        for _ in done:
            self._pending.popleft()
        return done[::-1]
