"""Adds a database of events up into sites, their cameras, and each target's hours."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from zoneinfo import ZoneInfo

from scenegaze.records import Line
from scenegaze.report.database import EventDatabase
from scenegaze.report.figures import Figures, summed
from scenegaze.report.floor_map import Floor
from scenegaze.report.late_visits import late_figures
from scenegaze.report.local_time import NEVER, Period, Span
from scenegaze.report.runs import Run
from scenegaze.report.selection import HourPart, Selection
from scenegaze.report.timeline import observed_spans, target_spans


@dataclass(eq=False)
class Series:
    """One target of one camera or, with None, any of its targets."""

    site: str
    camera: str
    target: str | None
    zone: ZoneInfo
    hours: dict[int, Figures] = field(default_factory=dict)  # as `hour_start` names them
    parts: list[HourPart] = field(default_factory=list)  # those with a date, in order
    due: list[Span] = field(default_factory=list)  # the time that should have been observed
    line: Line | None = None  # its newest place on the floor

    @property
    def label(self) -> str:
        return "Any target" if self.target is None else self.target

    @cached_property
    def figures(self) -> Figures:
        return summed(self.hours.values())

    @property
    def due_s(self) -> float:
        return sum(span.seconds for span in self.due)

    def add(self, hour: int, figures: Figures) -> None:
        self.hours[hour] = summed([self.hours[hour], figures]) if hour in self.hours else figures


@dataclass(eq=False)
class Camera:
    name: str
    runs: list[Run]
    series: list[Series] = field(default_factory=list)  # any target, then the targets by name
    floor: Floor = field(default_factory=Floor)
    zone_visits: Counter[str] = field(default_factory=Counter)
    zones_s: Counter[str] = field(default_factory=Counter)
    recorded: Span = NEVER  # from its first record to its last, also outside the period
    span: Span = NEVER  # the part of its site's since its first record
    run_spans: list[Span] = field(default_factory=list)
    observed: list[Span] = field(default_factory=list)
    view_changes: list[float] = field(default_factory=list)
    late_visits: int = 0  # those that no summary holds
    redated: bool = False
    undated: bool = False

    @property
    def whole(self) -> Series:
        return self.series[0]


@dataclass(eq=False)
class Site:
    name: str
    zone: ZoneInfo
    cameras: list[Camera]
    span: Span  # of its own records within the period; NEVER if none has a date

    @property
    def series(self) -> list[Series]:
        return [series for camera in self.cameras for series in camera.series]


def tally_sites(database: EventDatabase, runs: list[Run], period: Period) -> list[Site]:
    by_name = sorted(runs, key=lambda run: (run.site, run.camera))
    return [
        _site(database, name, list(own), period)
        for name, own in groupby(by_name, lambda run: run.site)
    ]


def _site(database: EventDatabase, name: str, runs: list[Run], period: Period) -> Site:
    zone = period.zone(_newest_timezone(database, runs))
    bounds, recorded = period.bounds(zone), NEVER
    cameras = [Camera(camera, list(own)) for camera, own in groupby(runs, lambda run: run.camera)]
    for camera in cameras:
        _tally_camera(database, camera, bounds, zone)
        recorded = recorded.joined(camera.recorded)
    for camera in cameras:
        # One that stops before the others is down. One that starts after them was put up later.
        camera.span = Span(camera.recorded.start, recorded.end).within(bounds)
        for series in camera.series:
            series.due = target_spans(series.parts, camera.whole.parts, camera.span)
    return Site(name, zone, cameras, recorded.within(bounds))


def _newest_timezone(database: EventDatabase, runs: list[Run]) -> str:
    query = "SELECT unix, counting FROM events WHERE run = ? AND kind = 'summary' ORDER BY seq DESC"
    last = [row for run in runs if (row := database.sql.execute(query, [run.number]).fetchone())]
    return database.countings[max(last)[1]].timezone if last else "UTC"


def _tally_camera(database: EventDatabase, camera: Camera, bounds: Span, zone: ZoneInfo) -> None:
    found: dict[str | None, Series] = {}
    parts: dict[str | None, list[HourPart]] = defaultdict(list)

    def series_of(target: str | None) -> Series:
        if target not in found:
            found[target] = Series(camera.runs[0].site, camera.name, target, zone)
        return found[target]

    series_of(None)  # a camera that was down for the whole period must not vanish from the page
    for run in camera.runs:
        if run.repeated:
            continue
        selection = Selection(database, run, bounds, zone)
        _add_run(camera, selection, bounds)
        for part in selection.hour_parts():
            series_of(part.counting.target).add(part.hour, part.figures)
            parts[part.counting.target].append(part)
        for target, hour, figures in late_figures(selection):
            series_of(target).add(hour, figures)
            camera.late_visits += (figures.impressions + figures.set_aside) * (target is None)
    for target, series in found.items():
        in_order = sorted(parts[target], key=lambda part: part.start or 0)
        series.parts = [part for part in in_order if part.start]
        series.hours = dict(sorted(series.hours.items()))
        lines = (database.lines.get(part.counting) for part in reversed(in_order))
        series.line = next(filter(None, lines), None)
    camera.series = sorted(found.values(), key=lambda series: (series.target or "").casefold())


def _add_run(camera: Camera, selection: Selection, bounds: Span) -> None:
    """All but the totals."""
    span, undated, redated = selection.clock_facts()
    camera.recorded = camera.recorded.joined(span)
    camera.run_spans.append(span.within(bounds))
    camera.undated |= undated
    camera.redated |= redated and span.within(bounds).seconds > 0
    camera.observed += observed_spans(selection.observed_intervals())
    camera.view_changes += selection.view_changes()
    for path in selection.paths():
        camera.floor.add(path)
    for visits, seconds in selection.zone_counts():
        camera.zone_visits.update(visits)
        camera.zones_s.update(seconds)
