"""The difference in conversion between two periods, with an interval that days' swings widen.

Visits are compared within like hours only: the same hour of the clock, on weekdays or at weekends.
Each kind of hour gets its Mantel-Haenszel weight, so a period that has more evenings, or an outage
at noon, shows no false change. Visits of one day are not independent, because weather and crowds
move them together, so the variance comes from leaving out one day at a time (the jackknife).
"""

import math
from typing import NamedTuple

import numpy as np

from scenegaze.base.intervals import Z95, Measured, t_quantile


class Counts(NamedTuple):
    """Both are (days, kinds of hour), or (kinds of hour,) once they are added up."""

    watchers: np.ndarray
    judged: np.ndarray

    def total(self) -> "Counts":
        return Counts(self.watchers.sum(0), self.judged.sum(0))

    def without_each_day(self) -> "Counts":
        total = self.total()
        return Counts(total.watchers - self.watchers, total.judged - self.judged)


def like_hours(first: Counts, second: Counts) -> tuple[Counts, Counts]:
    """Without the kinds of hour that one period lacks, and the days that are then empty."""
    shared = first.judged.any(0) & second.judged.any(0)

    def kept(counts: Counts) -> Counts:
        cells = np.ix_(counts.judged[:, shared].any(1), shared)
        return Counts(counts.watchers[cells], counts.judged[cells])

    return kept(first), kept(second)


def _weighted(first: Counts, second: Counts) -> tuple[np.ndarray, np.ndarray]:
    """The weighted mean of the differences over the last axis, and the sum of the weights."""
    visits = np.maximum(first.judged + second.judged, 1)
    weight = (first.judged * second.judged / visits).sum(-1)
    gain = ((second.watchers * first.judged - first.watchers * second.judged) / visits).sum(-1)
    return gain / np.where(weight > 0, weight, np.nan), weight


def difference(first: Counts, second: Counts) -> Measured | None:
    """The second's conversion less the first's, from the result of `like_hours`. It is None if all
    rests on a single day of either, which cannot show how much days vary."""
    value, weight = map(float, _weighted(first.total(), second.total()))
    left_out = (
        _weighted(first.without_each_day(), second.total())[0],
        _weighted(first.total(), second.without_each_day())[0],
    )
    variances = np.array([(len(values) - 1) * values.var() for values in left_out])
    if np.isnan(variances).any():
        return None
    # Welch's degrees of freedom, held to twice the shorter period's, as they are rough for few
    # days. A few busy days among quiet ones count as few days (Kish).
    visits = [counts.judged.sum(1) for counts in (first, second)]
    degrees = np.array([max(days.sum() ** 2 / (days**2).sum() - 1, 1) for days in visits])
    shares = (variances + 1e-18) / (variances + 1e-18).sum()
    welch = float(np.clip(1 / (shares**2 / degrees).sum(), 1, 2 * degrees.min()))
    half = t_quantile(welch) * math.sqrt(variances.sum())
    # Days that agree by luck must not make it narrower than independent visits would.
    watchers, judged = (float(a.sum() + b.sum()) for a, b in zip(first, second, strict=True))
    rate = min((watchers + 2) / (judged + 4), 1)
    half = max(half, Z95 * math.sqrt(rate * (1 - rate) / weight))
    return Measured(value, max(value - half, -1), min(value + half, 1))
