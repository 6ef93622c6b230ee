"""How often `report --compare` claims a change, in simulated pairs of periods.

python tools/report_compare.py
"""

import argparse
import math
from collections import Counter
from datetime import date, timedelta
from zoneinfo import ZoneInfo

import numpy as np

from scenegaze.base.intervals import Z95
from scenegaze.report.compare import TwoPeriods, compare
from scenegaze.report.figures import Figures
from scenegaze.report.local_time import QUARTER_S, midnight
from scenegaze.report.tally import Series

UTC = ZoneInfo("UTC")
CHANGE = date(2027, 3, 15)  # a Monday
OPEN = np.arange(9, 21)
CROWD = np.array([2, 4, 7, 10, 10, 8, 8, 10, 11, 8, 4, 2]) / 84  # each open hour's share of a day


def simulated(
    rng: np.random.Generator,
    rates: tuple[float, float],
    days: int = 14,
    visits: float = 500,
    swing: float = 0.03,
    saturday: float = 1,
    evening: float = 0,
    closes: int = 24,
) -> Series:
    """`days` at each rate, with `visits` a day, and `saturday` times as many on Saturdays. A day's
    rate has a deviation of `swing`, and is higher by `evening` from 17:00. In the later period the
    camera is down from the hour `closes`."""
    series = Series("shop", "door", "window", UTC)
    for offset in range(-days, days):
        day = CHANGE + timedelta(offset)
        rate = rng.normal(rates[offset >= 0], swing) + evening * (OPEN >= 17)
        judged = rng.poisson(visits * CROWD * (saturday if day.weekday() == 5 else 1))
        watchers = rng.binomial(judged, rate.clip(0, 1))
        for hour, n, k in zip(OPEN.tolist(), judged.tolist(), watchers.tolist(), strict=True):
            if offset < 0 or hour < closes:
                quarter = int(midnight(day, UTC) + 3600 * hour) // QUARTER_S
                series.hours[quarter] = Figures(3600, 3600, n, n, k)
    return series


def _pooled_claim(before: Figures, after: Figures) -> bool:
    """The usual test of two proportions, which takes all visits to be independent."""
    rate = (before.watchers + after.watchers) / (before.judged + after.judged)
    error = math.sqrt(rate * (1 - rate) * (1 / before.judged + 1 / after.judged))
    return abs(after.watchers / after.judged - before.watchers / before.judged) > Z95 * error


def claims(trials: int, rates: tuple[float, float], seed: int = 0, **options: float) -> Counter:
    """The share of trials with each outcome, and under "pooled" with that test's claim."""
    rng, shares = np.random.default_rng(seed), Counter()
    for _ in range(trials):
        found = compare(simulated(rng, rates, **options), TwoPeriods.split_at(CHANGE))
        shares[found.outcome] += 1 / trials
        shares["pooled"] += _pooled_claim(found.before, found.after) / trials
    return shares


CASES = {
    "no change": ((0.2, 0.2), {}),
    "20% to 26%": ((0.2, 0.26), {}),
    "20% to 23%": ((0.2, 0.23), {}),
    "20% to 26%, 7 days each": ((0.2, 0.26), {"days": 7}),
    "no change, 7 days each": ((0.2, 0.2), {"days": 7}),
    "no change, 4 days each": ((0.2, 0.2), {"days": 4}),
    "no change, 20 visits a day": ((0.2, 0.2), {"visits": 20}),
    "no change, Saturdays 5 times as busy": ((0.2, 0.2), {"saturday": 5}),
    "no change, better evenings lost later": ((0.2, 0.2), {"evening": 0.2, "closes": 17}),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    trials = parser.parse_args().trials
    columns = "rose", "fell", "no verdict", "pooled"
    print(f"{'':40}", *(f"{name:>10}" for name in columns))
    for name, (rates, options) in CASES.items():
        shares = claims(trials, rates, **options)
        print(f"{name:40}", *(f"{shares[column]:10.1%}" for column in columns), flush=True)


if __name__ == "__main__":
    main()
