"""From the time stamps in a file to the times at which its frames were filmed.

Many recorders stamp a frame when it arrives, so a network makes the stamps uneven or bunches
them. No camera films two frames closer together than its period, so the true times are taken to
be those nearest to the stamps that keep a period apart. Steady stamps, a changing rate, dropped
frames and gaps all pass unchanged.
"""

import math
from collections.abc import Iterable, Iterator
from itertools import chain, islice, pairwise

import numpy as np

from scenegaze.base.limits import FPS_RANGE

_BATCH, _CONTEXT = 128, 128  # stamps that are evened at once, and those seen on either side
_RESET_S = 1.0  # a stamp further back than this is from a clock that was set back, or is damaged
_GAP_S = 6.0  # a longer pause is never a network's delay
_BUNCHED_S = 1 / 45  # a shorter step, if under half of the average, is within a bunch
_ROUNDING_S = 0.0011  # Matroska and FLV stamp in milliseconds
_STEADY_SHARE = 0.7  # of steps that must be steady for the stamps to be the camera's own


class Timeline:
    """Yields a rising time for each of `stamps`, which are in the order shown and NaN where there
    is none. `stated_fps` is the rate that the stream names for itself. `fps` overrides the clock,
    but not the gaps in it. `own_fps` is the clock's usual rate, or 0 if nothing tells it."""

    def __init__(self, stamps: Iterable[float], stated_fps: float, fps: float | None) -> None:
        self._stated_s = 1 / stated_fps if stated_fps else 0.0
        self._stamps = _continuous(stamps, self._stated_s)
        self._window = list(islice(self._stamps, _BATCH + _CONTEXT))
        self._usual_s = _periods(np.array(self._window), self._stated_s)[1] or self._stated_s
        self._given_fps = fps
        self.own_fps = round(1 / self._usual_s, 3) if self._usual_s else 0.0

    def __iter__(self) -> Iterator[float]:
        if not (fps := self._given_fps):
            yield from self._evened()
            return
        yield (t := 0.0)
        for before, after in pairwise(self._evened()):
            periods = (after - before) / (self._usual_s or math.inf)
            is_gap = periods > 10 and after - before > 1 / FPS_RANGE[0]
            yield (t := t + (periods if is_gap else 1) / fps)

    def _evened(self) -> Iterator[float]:
        window, done, t, offset, least_s = self._window, 0, -math.inf, 0.0, self._usual_s
        while done < len(window):
            stamps = np.array(window)
            least_s = _periods(stamps, self._stated_s)[0] or least_s
            if (np.diff(stamps) < 0.9 * least_s - _ROUNDING_S).any():
                ramp = least_s * np.arange(len(stamps))
                stamps = _nearest_rising(stamps - ramp) + ramp
            batch = stamps[done : done + _BATCH].tolist()
            if t - (batch[0] + offset) > _RESET_S:  # the clock stood still
                offset = t + least_s - batch[0]
            for stamp in batch:
                yield (t := max(stamp + offset, t + 0.8 * least_s))
            done += len(batch)
            window = window[max(0, done - _CONTEXT) :] + list(islice(self._stamps, _BATCH))
            done = min(done, _CONTEXT)


def _continuous(stamps: Iterable[float], step: float) -> Iterator[float]:
    """Bridges a missing stamp, a single wild one and a clock that is set back."""
    last, offset = math.nan, 0.0
    for stamp, following in pairwise(chain(stamps, [math.nan])):
        if math.isnan(last):
            last = 0.0 if math.isnan(stamp) else stamp
            yield last
            continue
        if last <= following and not last - _RESET_S < stamp < following + _RESET_S:
            stamp = (last + following) / 2
        elif math.isnan(stamp):
            stamp = last + step
        if stamp < last - _RESET_S:
            offset += last + step - stamp
        elif 1 / FPS_RANGE[1] <= stamp - last <= 1 / FPS_RANGE[0]:
            step = stamp - last
        last = stamp
        yield stamp + offset


def _periods(stamps: np.ndarray, stated_s: float) -> tuple[float, float]:
    """The camera's shortest period and its usual one, or zeros if the stamps hardly move."""
    steps = np.diff(stamps)
    if not len(steps):
        return 0.0, 0.0
    # A network's pauses recur, so one that is far longer than the third longest is a gap too.
    is_gap = steps > min(_GAP_S, 3 * np.sort(steps)[-3:][0] + _ROUNDING_S)
    mean_s = float(steps.min()) if is_gap.all() else _slope_between_gaps(stamps, is_gap)
    apart = steps > min(_BUNCHED_S, mean_s / 2)
    if mean_s < 0.99 / FPS_RANGE[1] or not apart.any():
        return 0.0, 0.0
    if abs(mean_s - stated_s) < 0.03 * stated_s and abs(_middle(steps) - mean_s) > _ROUNDING_S:
        return stated_s, stated_s  # all the frames are there, however they are stamped
    # A steady step is like the one before, or is a whole number of periods.
    steady = np.abs(np.diff(steps, prepend=0)) < 0.03 * steps + _ROUNDING_S
    for period in filter(None, (np.sort(steps[apart])[apart.sum() // 4], stated_s)):
        off_grid = np.abs(steps - period * np.round(steps / period))
        steady |= (off_grid < 0.05 * period + _ROUNDING_S) & (period > 4 * _ROUNDING_S)
    steps = steps[steady & apart]
    if len(steps) < _STEADY_SHARE * len(steady):
        return mean_s, mean_s
    usual = np.abs(steps / _middle(steps) - 1) < 0.3
    return float(steps.min()), float(steps[usual].mean())


def _middle(values: np.ndarray) -> float:
    return float(np.sort(values)[len(values) // 2])


def _slope_between_gaps(stamps: np.ndarray, is_gap: np.ndarray) -> float:
    """Seconds a frame, by least squares, with a line of its own for each unbroken stretch."""
    stretch = np.concatenate([[0], np.cumsum(is_gap)])
    x, y = (
        values - (np.bincount(stretch, values) / np.bincount(stretch))[stretch]
        for values in (np.arange(len(stamps)), stamps - stamps[0])
    )
    return float(x @ y / (x @ x))


def _nearest_rising(values: np.ndarray) -> np.ndarray:
    """Isotonic regression in absolute error: neighbours that fall are pooled at their median."""
    pools: list[list[float]] = []  # each is sorted
    for value in values.tolist():
        pool = [value]
        while pools and pools[-1][(len(pools[-1]) - 1) // 2] > pool[(len(pool) - 1) // 2]:
            pool = sorted(pools.pop() + pool)
        pools.append(pool)
    return np.repeat([p[(len(p) - 1) // 2] for p in pools], [len(p) for p in pools])
