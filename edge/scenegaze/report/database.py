"""Holds each event once, in a temporary SQLite file, so that memory does not grow with them."""

import sqlite3
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from operator import attrgetter

import msgspec
import numpy as np

from scenegaze.records import Line, State, Summary, Visit
from scenegaze.report.counting import Counting
from scenegaze.report.figures import Figures

SUMMED = Figures._fields[:-1]  # the columns that a summary brings
_BATCH = 64  # events; larger batches leave the processor's cache, and are a fifth slower
_VIEW_CHANGED = "moved", "geometry"
_STAMP = "run", "seq", "t", "unix", "synced"
# A column that a kind of event does not have is NULL, or for `interval_s` 0.
_COLUMNS = {
    "summary": (*_STAMP, "counting", "is_whole", "zones", "interval_s", *SUMMED),
    "visit": (*_STAMP, "visit", "path"),
    "view_change": _STAMP,
}
_INSERTS = {
    kind: f"INSERT OR IGNORE INTO events (kind, {', '.join(columns)}) "
    f"VALUES ('{kind}'{', ?' * len(columns)})"
    for kind, columns in _COLUMNS.items()
}
_SCHEMA = f"""
PRAGMA page_size = 16384;
PRAGMA cache_size = -32000;  -- KiB
PRAGMA journal_mode = OFF;
CREATE TABLE events (
    run, kind, seq, t, unix, synced,
    counting,  -- its place in `EventDatabase.countings`
    is_whole,  -- a summary of all targets together
    zones,  -- MessagePack of (zone_visits, zones_s)
    interval_s DEFAULT 0, {", ".join(SUMMED)},
    visit,  -- MessagePack of the Visit, without its path
    path,  -- float32 rows of x, y, seconds and heading_deg or NaN; NULL if it was set aside
    PRIMARY KEY (run, kind, seq)  -- so a query of one kind reads no others
) WITHOUT ROWID;
"""
_run_of = attrgetter("run", "site", "camera", "footage")
_counting_of = attrgetter(*Counting._fields)
_figures_of = attrgetter("interval_s", *SUMMED)
_pack = msgspec.msgpack.Encoder().encode
unpack_visit = msgspec.msgpack.Decoder(Visit).decode
unpack_zones = msgspec.msgpack.Decoder(tuple[dict[str, int], dict[str, float]]).decode


def unpack_paths(paths: Iterable[bytes]) -> np.ndarray:
    return np.frombuffer(b"".join(paths), np.float32).reshape(-1, 4)


class EventDatabase:
    """Runs and countings are numbered in the order in which they first came."""

    def __init__(self) -> None:
        self.sql = sqlite3.connect("")  # a file with no name, which goes when it is closed
        self.sql.executescript(_SCHEMA)
        self.runs: dict[tuple[str, str, str, str | None], int] = {}  # run, site, camera, footage
        self.countings: list[Counting] = []
        self.lines: dict[Counting, Line] = {}  # a target's place, as it was last read
        self.duplicates = 0
        self._counting_numbers: dict[tuple, int] = {}

    def close(self) -> None:
        self.sql.close()

    def add(self, events: Iterator[tuple[Visit | Summary | State, float]]) -> None:
        """Each event comes with its Unix time."""
        while batch := list(islice(events, _BATCH)):
            rows: dict[str, list[tuple]] = {kind: [] for kind in _COLUMNS}
            for event, unix in batch:
                run = self.runs.setdefault(_run_of(event), len(self.runs))
                stamp = run, event.seq, event.t, unix, int(event.clock_synced)
                if isinstance(event, Summary):
                    rows["summary"].append(stamp + self._summary_columns(event))
                elif isinstance(event, Visit):
                    rows["visit"].append(stamp + _visit_columns(event))
                elif event.state in _VIEW_CHANGED:
                    rows["view_change"].append(stamp)
            for kind, own in rows.items():
                self.duplicates += len(own) - self.sql.executemany(_INSERTS[kind], own).rowcount

    def _summary_columns(self, summary: Summary) -> tuple:
        key = _counting_of(summary)
        number = self._counting_numbers.setdefault(key, len(self.countings))
        if number == len(self.countings):
            self.countings.append(Counting(*key))
        if summary.floor_m:
            self.lines[self.countings[number]] = summary.floor_m
        zones = _pack((summary.zone_visits, summary.zones_s)) if summary.zone_visits else ""
        return number, int(summary.target is None), zones, *_figures_of(summary)


def _visit_columns(visit: Visit) -> tuple[bytearray, bytearray | None]:
    """sqlite3 binds a bytearray twice as fast as bytes, for which it seeks an adapter."""
    points = np.fromiter(chain.from_iterable(visit.path), np.float32, 4 * len(visit.path))
    path = None if visit.set_aside else bytearray(points.data)
    return bytearray(_pack(msgspec.structs.replace(visit, path=[]))), path
