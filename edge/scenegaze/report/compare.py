"""Sets one period beside another for each target, and says in a sentence what may be concluded."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from scenegaze.base.errors import require
from scenegaze.base.intervals import Measured
from scenegaze.report.counting import counting_changes
from scenegaze.report.difference import Counts, difference, like_hours
from scenegaze.report.figures import ENOUGH_VISITS, Figures, summed
from scenegaze.report.local_time import UNDATED, local
from scenegaze.report.tally import Series
from scenegaze.report.wording import listed, time_text

Outcome = Literal["rose", "fell", "no clear change", "no verdict"]
_SATURDAY = 5


class Days(NamedTuple):
    """Both are included."""

    first: date
    last: date

    def holds(self, day: date) -> bool:
        return self.first <= day <= self.last


@dataclass(frozen=True)
class TwoPeriods:
    before: Days
    after: Days

    def __post_init__(self) -> None:
        in_order = all(days.first <= days.last for days in (self.before, self.after))
        require(in_order, "a period after --compare ends before it starts; swap its days")
        apart = self.before.last < self.after.first
        require(apart, "the periods after --compare must not overlap, and the earlier comes first")

    @classmethod
    def split_at(cls, day: date) -> "TwoPeriods":
        return cls(Days(date.min, day - timedelta(1)), Days(day, date.max))


class Comparison(NamedTuple):
    series: Series
    before: Figures
    after: Figures
    difference: Measured | None  # in like hours
    outcome: Outcome
    sentence: str


def _hours_in(series: Series, days: Days) -> dict[int, Figures]:
    dated = ((hour, figures) for hour, figures in series.hours.items() if hour != UNDATED)
    return {hour: figures for hour, figures in dated if days.holds(local(hour, series.zone).date())}


def recorded_days(all_series: Sequence[Series], days: Days) -> Days | None:
    """From the first to the last of `days` that has a record."""
    found = {local(hour, s.zone).date() for s in all_series for hour in _hours_in(s, days)}
    return Days(min(found), max(found)) if found else None


def _counts(series: Series, hours: dict[int, Figures]) -> Counts:
    times = [local(hour, series.zone) for hour in hours]
    rows = {day: row for row, day in enumerate({time.date(): None for time in times})}
    counts = np.zeros((2, len(rows), 48))
    for time, figures in zip(times, hours.values(), strict=True):
        kind = time.hour + 24 * (time.weekday() >= _SATURDAY)
        counts[:, rows[time.date()], kind] += figures.watchers, figures.judged
    return Counts(*counts)


def _counting_change(series: Series, hours: set[int]) -> str | None:
    """The first one among the judged visits of those hours, in words."""
    parts = [part for part in series.parts if part.hour in hours and part.figures.judged]
    for old, new in pairwise(parts):
        if what := counting_changes(old.counting, new.counting):
            return f"{listed(what)} changed by {time_text(new.start or 0, series.zone)}"
    return None


def _obstacle(series: Series, hours: Sequence[dict[int, Figures]], like: Sequence[Counts]) -> str:
    """Why the two cannot be compared, or nothing."""
    for name, own in zip(("earlier", "later"), hours, strict=True):
        if not any(figures.judged for figures in own.values()):
            return f"no visit was judged in the {name} period"
    if change := _counting_change(series, {*hours[0], *hours[1]}):
        return f"{change}, which can move the figures though people behave the same"
    fewest = min(counts.judged.sum() for counts in like)
    if not fewest:
        return "the periods share no time of day, on weekdays or at weekends"
    if fewest < ENOUGH_VISITS:
        return f"too few visits to tell, as one period has only {fewest:.0f} in like hours"
    return ""


def _conclusion(change: Measured) -> tuple[Outcome, str]:
    value, low, high = (100 * share for share in (change.value, change.low, change.high))
    if low <= 0 <= high:
        return "no clear change", (
            f"No clear change: the difference is {value:+.1f} points (between {low:+.1f} and "
            f"{high:+.1f}), which the usual swing from day to day could explain."
        )
    outcome: Outcome = "rose" if value > 0 else "fell"
    least, most = sorted([abs(low), abs(high)])
    return outcome, (
        f"Conversion {outcome} by {abs(value):.1f} points (between {least:.1f} and {most:.1f}), "
        "which is more than the usual swing from day to day."
    )


def compare(series: Series, periods: TwoPeriods) -> Comparison:
    hours = _hours_in(series, periods.before), _hours_in(series, periods.after)
    before, after = (summed(own.values()) for own in hours)
    like = like_hours(*(_counts(series, own) for own in hours))
    obstacle = _obstacle(series, hours, like)
    if not obstacle and (change := difference(*like)):
        return Comparison(series, before, after, change, *_conclusion(change))
    obstacle = obstacle or "each period needs two days or more, to show how much days vary"
    return Comparison(series, before, after, None, "no verdict", f"No verdict: {obstacle}.")
