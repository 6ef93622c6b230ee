"""The second pass: totals for each camera, target and hour, and where people stood."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from zoneinfo import ZoneInfo

import numpy as np

from scenegaze.report.floor_map import Floor
from scenegaze.report.keyed import Sums, groups
from scenegaze.report.local_time import Period, hours_of
from scenegaze.report.runs import Run
from scenegaze.report.survey import TOTALS, Stamps, Summaries, Survey, Visits

COLUMNS = (*TOTALS, "unsynced")  # the last counts records whose clock was never corrected


@dataclass(eq=False)
class Series:
    """One target of one camera or, with None, any of its targets."""

    site: str
    camera: str
    target: str | None
    zone: ZoneInfo
    hour: np.ndarray  # rising, as `hours_of` names them
    values: np.ndarray  # (N, len(COLUMNS))

    def total(self) -> dict[str, float]:
        return dict(zip(COLUMNS, self.values.sum(0).tolist(), strict=True))


@dataclass(eq=False)
class CameraTally:
    zone: ZoneInfo
    hours: Sums = field(default_factory=lambda: Sums(len(COLUMNS)))  # by target and hour
    zones: Sums = field(default_factory=lambda: Sums(2))  # visits and seconds, by name
    floor: Floor = field(default_factory=Floor)
    spans: dict[Run, tuple[float, float]] = field(default_factory=dict)  # in Unix time
    unsummed: int = 0  # visits that no summary holds
    redated: bool = False
    undated: bool = False


class Tally:
    """Summaries give the totals. A visit adds to them only if its summary never came."""

    def __init__(self, survey: Survey, period: Period) -> None:
        self._survey, self._period = survey, period
        self.cameras: dict[tuple[str, str], CameraTally] = {}
        for site, camera in sorted({(run.site, run.camera) for run in survey.runs}):
            zone = period.zone(survey.timezones.get(site, (0, "UTC"))[1])
            self.cameras[site, camera] = CameraTally(zone)

    def add_summaries(self, batch: Summaries) -> None:
        for _, camera, rows, hour, unsynced in self._placed(batch.stamps, batch.interval_s):
            values = np.column_stack([batch.totals[rows], unsynced])
            camera.hours.add(batch.target[rows] << 32 | hour, values)
            if len(batch.zones):
                zones = batch.zones[np.isin(batch.zones[:, 0].astype(int), rows)]
                camera.zones.add(zones[:, 1].astype(np.int64), zones[:, 2:])

    def add_visits(self, batch: Visits) -> None:
        visit, target = batch.looks[:, :2].T.astype(int)
        ends, seq = batch.steps.cumsum(), batch.stamps.seq
        for number, camera, rows, hour, unsynced in self._placed(batch.stamps, 0 * batch.dwell_s):
            counted = rows[~batch.set_aside[rows]]
            camera.floor.add(batch.path[_ranges(ends[counted], batch.steps[counted])])
            session = self._survey.sessions[number]
            for name in session.targets:
                late = seq[rows] > session.run.summed_to.get(name, -1)
                if late.any():
                    code = self._survey.names[name]
                    seconds = batch.looks[:, 2] * (name is None or target == code)
                    attention_s = np.bincount(visit, seconds, len(seq))[rows[late]]
                    values = _visit_totals(batch, rows[late], attention_s, unsynced[late])
                    camera.hours.add(code << 32 | hour[late], values)
                    camera.unsummed += late.sum() if name is None else 0

    def zones(self, site: str, camera: str) -> dict[str, list[float]]:
        """The visits that entered each zone, and the seconds that they spent in it."""
        names, (codes, values) = list(self._survey.names), self.cameras[site, camera].zones.totals()
        return dict(sorted(zip((str(names[k]) for k in codes), values.tolist(), strict=True)))

    def series(self) -> list[Series]:
        """By site and camera; in each, any target and then the targets by name."""
        names, found = list(self._survey.names), []
        for (site, name), camera in self.cameras.items():
            keys, values = camera.hours.totals()
            own = [
                Series(site, name, names[code], camera.zone, keys[rows] & 0xFFFFFFFF, values[rows])
                for code, rows in groups(keys >> 32)
            ]
            # A camera that was down for the whole period must not vanish from the page.
            own = own or [Series(site, name, None, camera.zone, keys, values)]
            found += sorted(own, key=lambda series: (series.target or "").casefold())
        return found

    def span(self, zone: ZoneInfo) -> tuple[float, float]:
        """The period, in which any time without records is downtime. Empty if none has a date."""
        spans = [span for camera in self.cameras.values() for span in camera.spans.values()]
        if not spans:
            return 0, 0
        start, end = self._period.bounds(zone)
        return (
            start if start > -math.inf else min(span[0] for span in spans),
            end if end < math.inf else max(span[1] for span in spans),
        )

    def _placed(
        self, stamps: Stamps, length_s: np.ndarray
    ) -> Iterator[tuple[int, CameraTally, np.ndarray, np.ndarray, np.ndarray]]:
        """Each session's rows within the period, their hours, and which have doubtful times."""
        for number, rows in groups(stamps.session):
            run = self._survey.sessions[number].run
            if run.repeated:
                continue
            camera = self.cameras[run.site, run.camera]
            unix = run.dated(stamps.t[rows], stamps.unix[rows])
            camera.undated |= np.isnan(unix).any()
            middle = unix + length_s[rows] / 2
            if self._period.first or self._period.last:
                start, end = self._period.bounds(camera.zone)
                inside = (middle >= start) & (middle < end)
                rows, unix, middle = rows[inside], unix[inside], middle[inside]
            if not np.isnan(unix).all():
                start, end = camera.spans.get(run, (math.inf, -math.inf))
                last = np.nanmax(unix + length_s[rows])
                camera.spans[run] = min(start, float(np.nanmin(unix))), max(end, float(last))
            redated = (stamps.t[rows] < run.synced_t) & (run.synced_t < math.inf)
            camera.redated |= redated.any()
            unsynced = ~stamps.synced[rows] & ~redated
            yield number, camera, rows, hours_of(middle, camera.zone), unsynced


def _ranges(ends: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The ranges that have these ends and lengths, one after another."""
    return np.arange(lengths.sum()) + np.repeat(ends - lengths.cumsum(), lengths)


def _visit_totals(
    batch: Visits, rows: np.ndarray, attention_s: np.ndarray, unsynced: np.ndarray
) -> np.ndarray:
    """A row of COLUMNS for each visit, as its summary would have counted it."""
    aside = batch.set_aside[rows]
    watcher, no_time = (attention_s > 0) & ~aside, np.zeros((len(rows), 2))
    judged = batch.judged[rows] & ~aside | watcher
    seconds = watcher * batch.dwell_s[rows], watcher * attention_s
    return np.column_stack([no_time, ~aside, judged, watcher, *seconds, aside, unsynced])
