"""Reads the files once, and goes over their records twice: a run's end can date its start."""

import logging
import pickle
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from scenegaze.base.atomic_file import write_atomically
from scenegaze.base.errors import require
from scenegaze.report.export import hours_csv
from scenegaze.report.local_time import Period
from scenegaze.report.notes import counted, file_notes, site_notes
from scenegaze.report.page import render
from scenegaze.report.reading import Damage, Summary, Visit, event_files, read_events
from scenegaze.report.runs import mark_repeats
from scenegaze.report.survey import Summaries, Survey, Visits
from scenegaze.report.tally import Series, Tally

log = logging.getLogger(__name__)

_BATCH = 8192  # records
_IN_MEMORY = 32 << 20  # bytes of arrays; more wait in a temporary file


def _batches(
    files: Sequence[Path], survey: Survey, damaged: list[Damage]
) -> Iterator[Visits | Summaries]:
    visits: list[Visit] = []
    summaries: list[Summary] = []
    for file in files:
        for record in read_events(file, damaged):
            if isinstance(record, Visit):
                visits.append(record)
            else:
                summaries.append(record)
            if len(visits) + len(summaries) == _BATCH:
                yield from (survey.visits(visits), survey.summaries(summaries))
                visits, summaries = [], []
    yield from (survey.visits(visits), survey.summaries(summaries))


def _tally(files: Sequence[Path], survey: Survey, damaged: list[Damage], period: Period) -> Tally:
    with tempfile.SpooledTemporaryFile(_IN_MEMORY) as spool:
        for batch in _batches(files, survey, damaged):
            pickle.dump(batch, spool)
        end = spool.tell()
        spool.seek(0)
        mark_repeats(survey.runs)
        tally = Tally(survey, period)
        while spool.tell() < end:
            batch = pickle.load(spool)
            if isinstance(batch, Visits):
                tally.add_visits(batch)
            else:
                tally.add_summaries(batch)
    return tally


def write_report(
    events: Sequence[Path], out: Path, csv: Path | None, period: Period, title: str | None = None
) -> list[Series]:
    """Returns the totals that it has written."""
    for path, flag, ending in (out, "--out", ".html"), (csv, "--csv", ".csv"):
        # This also keeps a slip such as `--out *.jsonl` from replacing a file of events.
        fits = path is None or path.suffix.lower() in (ending, ending[:4])
        require(fits, f"{path}: the name after {flag} must end in {ending}")
    files, survey = event_files(events), Survey()
    damaged: list[Damage] = []
    tally = _tally(files, survey, damaged, period)
    for damage in damaged:
        log.warning(
            "%s: skipped %s, from line %d (%s)",
            *(damage.path, counted(damage.lines, "damaged line"), damage.first_line, damage.reason),
        )
    require(
        survey.runs,
        f"there are no visit or summary records in {files[0]}{' or the others' * (len(files) > 1)}"
        "; give the whole output of `run`, or the folder that `pull` fills",
    )
    all_series = tally.series()
    require(
        any(len(series.hour) for series in all_series),
        "no records fall on those days; change --from and --to, or leave them out",
    )
    notes, hours = site_notes(tally, all_series, survey.runs), hours_csv(all_series)
    for site, texts in notes.items():
        for text in texts:
            log.warning("%s: %s", site, text)
    footnotes = file_notes(damaged, survey.duplicates)
    page = render(title or "Attention report", tally, all_series, survey, notes, footnotes, hours)
    write_atomically(out, page.encode(errors="replace"))
    if csv:
        write_atomically(csv, hours)
    log.info("wrote %s", out)
    return all_series
