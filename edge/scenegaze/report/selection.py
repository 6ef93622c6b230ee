"""The queries over one run's events within the report's period."""

import math
from collections.abc import Iterator
from functools import lru_cache, partial
from sqlite3 import Cursor
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from scenegaze.records import Visit
from scenegaze.report.counting import Counting
from scenegaze.report.database import (
    SUMMED,
    EventDatabase,
    unpack_paths,
    unpack_visit,
    unpack_zones,
)
from scenegaze.report.figures import Figures
from scenegaze.report.local_time import NEVER, QUARTER_S, Span, hour_start
from scenegaze.report.runs import Run

_PATHS_AT_ONCE = 4096
_MIDDLE = "start + interval_s / 2"  # decides a summary's hour, whatever the rounding at its ends
_HOUR = f"hour_start(CAST(({_MIDDLE}) / {QUARTER_S} AS INTEGER))"
_UNSYNCED = "NOT synced AND NOT redated"


class HourPart(NamedTuple):
    """The summaries of one target and local hour that were counted in one way."""

    counting: Counting
    hour: int
    start: float | None  # of the first, in Unix time
    figures: Figures


class ClockFacts(NamedTuple):
    span: Span  # of the whole run, also outside the period
    undated: bool
    redated: bool


class Selection:
    """Records without a date are in the period only if it has no bounds."""

    def __init__(self, database: EventDatabase, run: Run, bounds: Span, zone: ZoneInfo) -> None:
        self._database, self.run = database, run
        self._events, parameters = run.dated_events()
        self._parameters = parameters | {"from": bounds.start, "to": bounds.end}
        bounded = bounds != (-math.inf, math.inf)
        self._inside = f"{_MIDDLE} >= :from AND {_MIDDLE} < :to" if bounded else "1"
        database.sql.create_function("hour_start", 1, lru_cache(partial(hour_start, zone=zone)))

    def _select(self, columns: str, rest: str, in_period: bool = True) -> Cursor:
        inside = self._inside if in_period else "1"
        query = f"SELECT {columns} FROM ({self._events}) WHERE {inside} AND {rest}"
        return self._database.sql.execute(query, self._parameters)

    def clock_facts(self) -> ClockFacts:
        columns = "min(start), max(start + interval_s), count(*) - count(start), max(redated)"
        start, end, undated, redated = self._select(columns, "1", in_period=False).fetchone()
        return ClockFacts(Span(start, end) if start else NEVER, bool(undated), bool(redated))

    def hour_parts(self) -> Iterator[HourPart]:
        sums = ", ".join(f"sum({column})" for column in (*SUMMED, _UNSYNCED))
        rows = self._select(
            f"counting, {_HOUR} AS hour, min(start), {sums}",
            "kind = 'summary' GROUP BY counting, hour",
        )
        for counting, hour, start, *figures in rows:
            yield HourPart(self._database.countings[counting], hour, start, Figures(*figures))

    def observed_intervals(self) -> Iterator[tuple[float, float, float]]:
        """The start, length and observed seconds of each that has a date, in order."""
        observed = "kind = 'summary' AND is_whole AND observed_s > 0 AND start NOT NULL"
        return self._select("start, interval_s, observed_s", f"{observed} ORDER BY seq")

    def zone_counts(self) -> Iterator[tuple[dict[str, int], dict[str, float]]]:
        """Each interval's `zone_visits` and `zones_s`."""
        rows = self._select("zones", "kind = 'summary' AND zones != ''")
        return (unpack_zones(zones) for (zones,) in rows)

    def view_changes(self) -> list[float]:
        rows = self._select("start", "kind = 'view_change' AND start NOT NULL")
        return [start for (start,) in rows]

    def paths(self) -> Iterator[np.ndarray]:
        """Rows of x, y, seconds and heading_deg, of the visits that were not set aside."""
        rows = self._select("path", "kind = 'visit' AND path NOT NULL")
        while batch := rows.fetchmany(_PATHS_AT_ONCE):
            yield unpack_paths(path for (path,) in batch)

    def last_summaries(self) -> Iterator[tuple[Counting, int, int]]:
        """For each counting, the `seq` of its last summary and how many it has, on any day."""
        rest = "kind = 'summary' GROUP BY counting"
        for counting, seq, count in self._select("counting, max(seq), count(*)", rest, False):
            yield self._database.countings[counting], seq, count

    def summaries(self) -> Iterator[tuple[Counting, int, dict[str, int]]]:
        """Each one's counting, impressions and `zone_visits`, on any day and in order."""
        rows = self._select("counting, impressions, zones", "kind = 'summary' ORDER BY seq", False)
        for counting, impressions, zones in rows:
            entered = unpack_zones(zones)[0] if zones else {}
            yield self._database.countings[counting], impressions, entered

    def visits_after(self, seq: int) -> Iterator[tuple[Visit, int, int]]:
        """Each with its hour, and 1 if its time may be wrong."""
        rows = self._select(f"visit, {_HOUR}, {_UNSYNCED}", f"kind = 'visit' AND seq > {seq:d}")
        return ((unpack_visit(visit), hour, unsynced) for visit, hour, unsynced in rows)
