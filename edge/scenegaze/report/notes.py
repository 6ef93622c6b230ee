"""What a reader must know before trusting the figures."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

from scenegaze.report.local_time import UNDATED
from scenegaze.report.reading import Damage
from scenegaze.report.runs import Run
from scenegaze.report.tally import COLUMNS, CameraTally, Series, Tally

_OVERLAP_S = 5.0


def counted(number: float, thing: str) -> str:
    return f"{number:,.0f} {thing}{'' if number == 1 else 's'}"


def _overlap(camera: CameraTally) -> bool:
    spans = sorted(camera.spans.values())
    return any(min(a[1], b[1]) - b[0] > _OVERLAP_S for a, b in pairwise(spans))


def _camera_notes(camera: CameraTally, whole: Series, repeats: int) -> Iterator[str]:
    total, undated = whole.total(), whole.hour == UNDATED
    if total["impressions"] and not total["judged"]:
        yield (
            "No visit could be judged, so there are no watchers. That needs a target, a trained "
            "bundle, and a picture in colour from the view that it was trained on."
        )
    if camera.undated:
        visits = counted(whole.values[undated, COLUMNS.index("impressions")].sum(), "impression")
        yield "The clock was not synced and had no date for some of the time. " + (
            f"Its {visits} from then are in the totals, but in no day or hour."
            if undated.any()
            else "That time is left out, though it may belong to these days."
        )
    if doubtful := (whole.values[~undated, COLUMNS.index("unsynced")] > 0).sum():
        yield (
            "The clock was not synced, or a video had no start time, in "
            f"{counted(doubtful, 'hour')}. Those visits may be under the wrong day or hour."
        )
    if camera.redated:
        yield "The clock was not synced at a start. Those times were corrected once it was."
    if camera.unsummed:
        yield (
            f"The totals include {counted(camera.unsummed, 'visit')} that no summary covers, as "
            "after a power cut. That time is not counted as observed."
        )
    if repeats:
        yield (
            f"The same footage was run again. Only its last full run is counted, and "
            f"{counted(repeats, 'other')} left out."
        )
    if _overlap(camera):
        yield (
            "Different runs cover the same time, and all are counted. If they are of different "
            "cameras or times, give each its own site, camera name or --start-time."
        )


def site_notes(
    tally: Tally, all_series: Sequence[Series], runs: Sequence[Run]
) -> dict[str, list[str]]:
    repeats = Counter((run.site, run.camera) for run in runs if run.repeated)
    cameras = Counter(site for site, _ in tally.cameras)
    notes: dict[str, list[str]] = {site: [] for site in cameras}
    for series in all_series:
        if series.target is None:
            key = series.site, series.camera
            prefix = f"{series.camera}: " * (cameras[series.site] > 1)
            found = _camera_notes(tally.cameras[key], series, repeats[key])
            notes[series.site] += [prefix + note for note in found]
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
