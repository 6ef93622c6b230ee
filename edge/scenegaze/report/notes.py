"""What a reader must know before trusting the figures."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

from scenegaze.report.local_time import UNDATED
from scenegaze.report.reading import Damage
from scenegaze.report.tally import Camera, Series, Site
from scenegaze.report.timeline import changes, outages
from scenegaze.report.wording import counted, duration, listed, span_text, time_text

_OVERLAP_S = 5.0
_OUTAGE_S = 300  # shorter ones, such as restarts, only lower the share that was observed
_STOPPED_S = 86400  # a site whose records end this much sooner than was asked for is named
_LISTED = 4  # outages or changes of one camera; the rest are only counted


def _outage_notes(camera: Camera, site: Site) -> Iterator[str]:
    if not camera.span.seconds and not camera.whole.hours:
        yield "There are no records from these days."
        return
    if camera.span.start - site.span.start > _OUTAGE_S and camera.span.seconds:
        yield f"Its records begin on {time_text(camera.span.start, site.zone)}."
    if camera.late_visits and not camera.whole.parts:
        return  # visits alone do not say when the camera was watching
    gaps = [gap for gap in outages(camera.observed, camera.span) if gap.seconds >= _OUTAGE_S]
    if gaps:
        longest = sorted(sorted(gaps, key=lambda gap: gap.seconds)[-_LISTED:])
        times = [f"from {span_text(gap, site.zone)}" for gap in longest]
        times += [f"in {counted(len(gaps) - _LISTED, 'shorter gap')}"] * (len(gaps) > _LISTED)
        yield (
            f"Not observed for {duration(sum(gap.seconds for gap in gaps))}, {listed(times)}. "
            "Visits of that time are missing from the totals."
        )


def _change_notes(camera: Camera, site: Site) -> Iterator[str]:
    found = changes(camera.whole.parts, camera.view_changes)
    shown = sorted(sorted(found, key=lambda change: not change.alters_counts)[:_LISTED])
    for unix, what, alters_counts in shown:
        yield f"On {time_text(unix, site.zone)}, {listed(what)} changed" + (
            ". The totals pool before and after, which may not be counted alike."
            if alters_counts
            else ", but not how people are counted."
        )
    if len(found) > _LISTED:
        yield f"The chart marks {counted(len(found) - _LISTED, 'more change')}."


def _target_notes(series: Series, camera: Camera) -> Iterator[str]:
    turns = [
        f"{verb} on {time_text(unix, series.zone)}"
        for span in series.due
        for verb, unix in zip(("added", "removed"), span, strict=True)
        if camera.span.start < unix < camera.span.end
    ]
    if turns:
        yield f"“{series.target}” was {listed(turns[:_LISTED])}."
    if not series.figures.too_few and not series.figures.watchers:
        yield (
            f"Nobody was seen to look at “{series.target}”. If people do, check its line, front "
            "and range, and audit the camera."
        )


def _clock_notes(camera: Camera) -> Iterator[str]:
    hours = camera.whole.hours
    if camera.undated:
        yield "The clock was not synced and had no date for some of the time. " + (
            f"Its {counted(hours[UNDATED].impressions, 'impression')} from then are in the totals, "
            "but in no day or hour."
            if UNDATED in hours
            else "That time is left out, though it may belong to these days."
        )
    if doubtful := sum(figures.unsynced > 0 for hour, figures in hours.items() if hour != UNDATED):
        yield (
            "The clock was not synced, or a video had no start time, in "
            f"{counted(doubtful, 'hour')}. Those visits may be under the wrong day or hour."
        )
    if camera.redated:
        yield "The clock was not synced at a start. Those times were corrected once it was."


def _run_notes(camera: Camera) -> Iterator[str]:
    if camera.late_visits:
        yield (
            f"The totals include {counted(camera.late_visits, 'visit')} that no summary covers, as "
            "after a power cut. That time is not counted as observed."
        )
    if repeats := sum(run.repeated for run in camera.runs):
        yield (
            "The same footage was run again. Only its last full run is counted, and "
            f"{counted(repeats, 'other')} left out."
        )
    uses = Counter(run.footage for run in camera.runs if run.footage and not run.repeated)
    if max(uses.values(), default=0) > 1:
        yield "The same footage was given different start times, and is counted at each."
    spans = sorted(span for span in camera.run_spans if span.seconds)
    if any(a.within(b).seconds > _OVERLAP_S for a, b in pairwise(spans)):
        yield (
            "Different runs cover the same time, and all are counted. If they are of different "
            "cameras or times, give each its own site, camera name or --start-time."
        )


def _camera_notes(camera: Camera, site: Site) -> Iterator[str]:
    if camera.whole.figures.impressions and not camera.whole.figures.judged:
        yield (
            "No visit could be judged, so watchers were not measured. That needs a target, and a "
            "picture in which head directions can be told."
        )
    if any(part.counting.rule == 1 for series in camera.series[1:] for part in series.parts):
        yield (
            "Some records are from the first release, which counted visits as a target's "
            "impressions even if they stayed out of its range."
        )
    yield from _outage_notes(camera, site)
    yield from _change_notes(camera, site)
    for series in camera.series[1:]:
        yield from _target_notes(series, camera)
    yield from _clock_notes(camera)
    yield from _run_notes(camera)


def site_notes(site: Site, report_end: float) -> list[str]:
    """`report_end` is that of the last day asked for, or else the last record of any site."""
    notes = []
    if site.span.seconds and report_end - site.span.end > _STOPPED_S:
        notes.append(f"This site has no records after {time_text(site.span.end, site.zone)}.")
    for camera in site.cameras:
        prefix = f"{camera.name}: " * (len(site.cameras) > 1)
        notes += [prefix + note for note in _camera_notes(camera, site)]
    return notes


def file_notes(damaged: Sequence[Damage], duplicates: int) -> list[str]:
    """For the page, which is passed on, and so names no files."""
    notes = []
    if damaged:
        lines = counted(sum(damage.lines for damage in damaged), "damaged line")
        notes.append(f"Skipped {lines}, in {counted(len(damaged), 'file')}.")
    if duplicates:
        notes.append(f"Left out {counted(duplicates, 'duplicate record')}.")
    return notes
