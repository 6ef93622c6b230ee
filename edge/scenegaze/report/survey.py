"""The first pass: records become arrays, each once, and the runs and targets become known."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain, count
from operator import attrgetter

import numpy as np

from scenegaze.report.keyed import Seen, groups
from scenegaze.report.reading import SEQ_BITS, Event, Line, Summary, Visit
from scenegaze.report.runs import Run

TOTALS = (
    *("observed_s", "judged_s", "impressions", "judged", "watchers"),
    *("dwell_s", "attention_s", "set_aside"),
)


@dataclass(eq=False)
class Session:
    """The part of a run that has one config."""

    run: Run
    number: int  # the run's
    summed: set[str | None] = field(default_factory=lambda: {None})
    looked_at: set[str] = field(default_factory=set)
    intervals: int = 0

    @property
    def targets(self) -> set[str | None]:
        """Visits can name a target of the config before, so they are asked only while the
        summaries may not have named them all."""
        return self.summed if self.intervals > 1 else self.summed | self.looked_at


@dataclass(eq=False)
class Stamps:
    session: np.ndarray
    seq: np.ndarray
    t: np.ndarray
    unix: np.ndarray
    synced: np.ndarray


@dataclass(eq=False)
class Summaries:
    stamps: Stamps
    target: np.ndarray  # numbers from `Survey.names`
    interval_s: np.ndarray
    totals: np.ndarray  # (N, len(TOTALS))
    zones: np.ndarray  # (Z, 4): the summary, the number of the zone's name, visits and seconds


@dataclass(eq=False)
class Visits:
    stamps: Stamps
    dwell_s: np.ndarray
    judged: np.ndarray
    set_aside: np.ndarray
    looks: np.ndarray  # (L, 3): the visit, the target's number, and seconds
    steps: np.ndarray  # (N,) how many rows of `path` each visit has
    path: np.ndarray  # (S, 4): x, y, seconds, and heading_deg or NaN


def _column(records: Sequence[Event], name: str, dtype: type = float) -> np.ndarray:
    return np.fromiter(map(attrgetter(name), records), dtype, len(records))


class Survey:
    def __init__(self) -> None:
        self.sessions: list[Session] = []
        self.names: dict[str | None, int] = defaultdict(count(1).__next__, {None: 0})
        # The newest that any summary gave, after its time.
        self.timezones: dict[str, tuple[float, str]] = {}
        self.lines: dict[tuple[str, str, str | None], tuple[float, Line]] = {}
        self.duplicates = 0
        self._runs: dict[tuple[str, ...], tuple[Run, int]] = {}
        self._sessions: dict[tuple[str, ...], int] = {}
        self._seen = Seen()

    @property
    def runs(self) -> list[Run]:
        return [run for run, _ in self._runs.values()]

    def summaries(self, records: list[Summary]) -> Summaries:
        records, stamps = self._new(records)
        target = np.array([self.names[r.target] for r in records], np.int64)
        interval_s = _column(records, "interval_s")
        self._note_runs(stamps, stamps.t + interval_s)
        for _, rows in groups(stamps.session << 32 | target):
            at = rows[stamps.seq[rows].argmax()]
            last, session, unix = records[at], self.sessions[stamps.session[at]], stamps.unix[at]
            session.summed.add(last.target)
            session.intervals += len(rows) * (last.target is None)
            summed_to = session.run.summed_to
            summed_to[last.target] = max(last.seq, summed_to.get(last.target, -1))
            if unix >= self.timezones.get(last.site, (unix,))[0]:
                self.timezones[last.site] = unix, last.timezone
            key = last.site, last.camera, last.target
            line = next(filter(None, (records[row].floor_m for row in rows[::-1])), None)
            if line and unix >= self.lines.get(key, (unix,))[0]:
                self.lines[key] = unix, line
        totals = np.column_stack([_column(records, name) for name in TOTALS])
        zones = [
            (row, self.names[name], visits, (record.zones_s or {}).get(name, 0))
            for row, record in enumerate(records)
            if record.zone_visits
            for name, visits in record.zone_visits.items()
        ]
        return Summaries(stamps, target, interval_s, totals, np.array(zones).reshape(-1, 4))

    def visits(self, records: list[Visit]) -> Visits:
        records, stamps = self._new(records)
        dwell_s = _column(records, "dwell_s")
        self._note_runs(stamps, stamps.t)
        for number, rows in groups(stamps.session):
            session, first = self.sessions[number], records[rows[stamps.t[rows].argmin()]]
            session.run.first_visit = min(session.run.first_visit, (first.t, first.dwell_s))
            session.looked_at.update(*(records[row].attention_s for row in rows.tolist()))
        looks = [
            (row, self.names[name], seconds)
            for row, record in enumerate(records)
            for name, seconds in record.attention_s.items()
            if seconds
        ]
        steps = list(map(attrgetter("path"), records))
        path = np.fromiter(chain.from_iterable(chain.from_iterable(steps)), float)  # None is NaN
        return Visits(
            *(stamps, dwell_s, _column(records, "judged", bool)),
            np.array([bool(r.set_aside) for r in records], bool),
            np.array(looks).reshape(-1, 3),
            np.fromiter(map(len, steps), int),
            path.reshape(-1, 4),
        )

    def _new(self, records: list) -> tuple[list, Stamps]:
        """Those that have not been seen before."""
        keys = list(map(attrgetter("run", "site", "camera", "config_revision"), records))
        for key in dict.fromkeys(keys):
            if key not in self._sessions:
                run = self._runs.setdefault(key[:3], (Run(*key[1:3]), len(self._runs)))
                self._sessions[key] = len(self.sessions)
                self.sessions.append(Session(*run))
        session = np.fromiter(map(self._sessions.__getitem__, keys), np.int64)
        seq = _column(records, "seq", np.int64)
        different, which = np.unique(session, return_inverse=True)
        run_number = np.array([self.sessions[k].number for k in different], np.int64)[which]
        new = self._seen.add(run_number << SEQ_BITS | seq)
        self.duplicates += len(records) - len(new)
        records = [records[row] for row in new.tolist()]
        unix = np.array([record.time.timestamp() for record in records])
        synced = _column(records, "clock_synced", bool)
        return records, Stamps(session[new], seq[new], _column(records, "t"), unix, synced)

    def _note_runs(self, stamps: Stamps, end_t: np.ndarray) -> None:
        for number, rows in groups(stamps.session):
            run = self.sessions[number].run
            run.note(stamps.t[rows], end_t[rows], stamps.unix[rows], stamps.synced[rows])
