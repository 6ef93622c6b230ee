"""What is known of each run of the daemon: its clock, and whether it repeats another."""

import math
import sqlite3
from collections import defaultdict
from dataclasses import dataclass

from scenegaze.config.schema import UNNAMED
from scenegaze.report.database import EventDatabase, unpack_visit

_NEVER_SET = 1e9  # September 2001: a clock with no battery starts in 1970 or in 2000
_LATEST = 3e10
_SAME_START_S = 0.015


@dataclass(eq=False)
class Run:
    """Times are the run's steady `t`; an origin is the Unix time at which that was 0."""

    number: int
    site: str
    camera: str
    footage: str | None
    first_t: float
    length_s: float
    origin: float  # by its first record
    synced_t: float | None  # of its first record on a synced clock
    synced_origin: float | None
    first_visit: tuple[float, float] | None  # its t and its dwell
    repeated: bool = False

    @property
    def is_synced(self) -> bool:
        """For a video, whether it was given a start time."""
        return self.synced_t is not None

    def dated_events(self) -> tuple[str, dict[str, float | None]]:
        """SQL for the run's rows, and its parameters. Each row gains `start`, the Unix time or NULL
        if the clock had no date, and `redated`: once a clock syncs, `t` dates all before it."""
        sql = """
            SELECT *, CASE WHEN best BETWEEN :earliest AND :latest THEN best END AS start FROM (
                SELECT *, t < :synced_t AS redated,
                    CASE WHEN t < :synced_t THEN :synced_origin + t ELSE unix END AS best
                FROM events WHERE run = :run
            )"""
        return sql, {
            "run": self.number,
            "synced_t": -math.inf if self.synced_t is None else self.synced_t,
            "synced_origin": self.synced_origin,
            "earliest": 86400 if self.is_synced else _NEVER_SET,
            "latest": _LATEST,
        }


def find_runs(database: EventDatabase) -> list[Run]:
    """Those with a visit or a summary, with the repeats among them marked."""
    found = (_run(database.sql, number, *key[1:]) for key, number in database.runs.items())
    runs = [run for run in found if run]
    _mark_repeats(runs)
    return runs


def _run(
    sql: sqlite3.Connection, number: int, site: str, camera: str, footage: str | None
) -> Run | None:
    def row(columns: str, rest: str) -> tuple:
        query = f"SELECT {columns} FROM events WHERE run = ? AND kind != 'view_change' {rest}"
        return sql.execute(query, [number]).fetchone()

    # Beside min(), SQLite takes a plain column from the row that has the minimum.
    first_t, origin = row("min(t), unix - t", "")
    if first_t is None:
        return None
    (last_t,) = row("max(t + interval_s)", "")
    synced_t, synced_origin = row("min(t), unix - t", "AND synced")
    visit = row("t, visit", "AND kind = 'visit' ORDER BY seq LIMIT 1")
    return Run(
        *(number, site, camera, footage, first_t, round(last_t, 1), origin),
        *(synced_t, synced_origin, (visit[0], unpack_visit(visit[1]).dwell_s) if visit else None),
    )


def _same_footage(a: Run, b: Run) -> bool:
    """Of two runs of one site and camera."""
    same_start = abs(a.origin - b.origin) < _SAME_START_S
    both_told = a.is_synced and b.is_synced
    if a.footage and b.footage:
        # A copy has another date on disk. Only two start times that the user gave keep them apart.
        return a.footage == b.footage and (same_start or not both_told)
    # The first release does not name its footage, so the first visit stands for the content.
    if a.first_visit and a.first_visit == b.first_visit:
        return same_start
    # Other settings can change the visits, but a named camera sees each moment once. A live run's
    # `t` starts after 0: a board with no clock can boot at the same false time every day.
    same_moments = both_told and a.camera != UNNAMED
    both_empty = not a.first_visit and not b.first_visit
    same_length = a.first_t == b.first_t == 0 and a.length_s == b.length_s
    return same_start and same_length and (same_moments or both_empty)


def _mark_repeats(runs: list[Run]) -> None:
    """Of the runs of one video, the longest counts; then one with a start time; then the last."""
    kept: dict[tuple, list[Run]] = defaultdict(list)  # by footage, and by the second of the start
    for run in sorted(runs, key=lambda run: (run.length_s, run.is_synced, run.number))[::-1]:
        seconds = {math.floor(run.origin + side * _SAME_START_S) for side in (-1, 1)}
        keys = [(run.site, run.camera, key) for key in (run.footage, *seconds) if key is not None]
        run.repeated = any(_same_footage(run, other) for key in keys for other in kept[key])
        if not run.repeated:
            for key in keys:
                kept[key].append(run)
