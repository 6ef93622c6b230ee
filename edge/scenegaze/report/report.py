"""From files of events to the page and its spreadsheets."""

import logging
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from scenegaze.base.atomic_file import write_atomically
from scenegaze.base.errors import ScenegazeError, require
from scenegaze.base.outputs import marked, require_writable
from scenegaze.formats.audit_result import read_audit_result
from scenegaze.report.audits import require_known_cameras
from scenegaze.report.compare import Comparison, TwoPeriods, compare, recorded_days
from scenegaze.report.database import EventDatabase
from scenegaze.report.export import WORKBOOK_ROWS, as_csv, as_workbook, is_own_workbook
from scenegaze.report.local_time import Period
from scenegaze.report.notes import file_notes, site_notes
from scenegaze.report.page import PAGE_MARK, Page, render
from scenegaze.report.reading import Damage, event_files, read_events
from scenegaze.report.runs import find_runs
from scenegaze.report.sheets import HOURS_HEADER, comparison_sheet, hours_sheet, totals_sheet
from scenegaze.report.tally import Series, Site, tally_sites
from scenegaze.report.wording import counted

log = logging.getLogger(__name__)

_HOURS_IN_PAGE_WORKBOOK = 10_000  # rows; a workbook takes about a second for as many
_HOURS_MARK = ",".join(HOURS_HEADER[:8]).encode()
_OUTPUTS = {
    "--out": ("a report's page", (".html", ".htm"), marked(PAGE_MARK)),
    "--csv": ("a report's hours", (".csv",), marked(_HOURS_MARK)),
    "--xlsx": ("a report's workbook", (".xlsx",), is_own_workbook),
}


def write_report(
    events: Sequence[Path],
    out: Path,
    csv: Path | None = None,
    period: Period | None = None,
    title: str | None = None,
    *,
    xlsx: Path | None = None,
    periods: TwoPeriods | None = None,
    audits: Sequence[Path] = (),
    verdict: str | None = None,
    force: bool = False,
) -> list[Series]:
    """Returns the totals that it has written. `periods` are those to compare, and `verdict` is a
    paragraph of plain text for the top of the page."""
    files, period = event_files(events), period or Period()
    _require_outputs({"--out": out, "--csv": csv, "--xlsx": xlsx}, [*files, *audits], force)
    results = [read_audit_result(path) for path in audits]
    sites, footnotes = _read(files, period)
    require_known_cameras(results, sites)
    all_series = [series for site in sites for series in site.series]
    rows = sum(len(series.hours) for series in all_series)
    require(rows, "no records fall on those days; change --from and --to, or leave them out")
    fits = not xlsx or rows <= WORKBOOK_ROWS
    require(fits, f"{rows:,} hours are more than a workbook holds; use --csv, or fewer days")
    notes = _notes(sites, period)
    comparisons = _compared(all_series, periods) if periods else []

    def workbook(with_hours: bool) -> bytes:
        sheets = [totals_sheet(all_series)]
        sheets += [comparison_sheet(comparisons)] * bool(comparisons)
        return as_workbook(sheets + [hours_sheet(all_series)] * with_hours)

    hours, is_small = as_csv(hours_sheet(all_series)), rows <= _HOURS_IN_PAGE_WORKBOOK
    downloads = {
        "Excel workbook" if is_small else "Totals for Excel": (
            "attention.xlsx",
            workbook(is_small),
        ),
        "Totals as CSV": ("attention-totals.csv", as_csv(totals_sheet(all_series))),
        "Hours as CSV": ("attention-hours.csv", hours),
    }
    title = title or "Attention report"
    page = Page(title, verdict, sites, notes, footnotes, results, periods, comparisons, downloads)
    write_atomically(out, render(page).encode(errors="replace"))
    if csv:
        write_atomically(csv, hours)
    if xlsx:
        write_atomically(xlsx, workbook(True))
    log.info("wrote %s", out)
    return all_series


def _require_outputs(outputs: dict[str, Path | None], inputs: list[Path], force: bool) -> None:
    for flag, path in outputs.items():
        if path:
            kind, endings, is_own = _OUTPUTS[flag]
            others = [other for name, other in outputs.items() if name != flag]
            require_writable(path, kind, is_own, [*inputs, *others], force)
            fits = force or path.suffix.lower() in endings
            require(fits, f"{path}: the name after {flag} must end in {endings[0]}")


def _read(files: Sequence[Path], period: Period) -> tuple[list[Site], list[str]]:
    """The sites, and notes on what was skipped."""
    damaged: list[Damage] = []
    try:
        with closing(EventDatabase()) as database:
            database.add(event for file in files for event in read_events(file, damaged))
            sites = tally_sites(database, find_runs(database), period)
    except sqlite3.OperationalError as error:
        raise ScenegazeError(
            f"the report's temporary file failed ({error}); set TMPDIR to a folder with more space"
        ) from None
    for damage in damaged:
        log.warning(
            "%s: skipped %s, from line %d (%s)",
            *(damage.path, counted(damage.lines, "damaged line"), damage.first_line, damage.reason),
        )
    require(
        sites,
        f"there are no visit or summary records in {files[0]}{' or the others' * (len(files) > 1)}"
        "; give the whole output of `run`, or the folder that `pull` fills",
    )
    return sites, file_notes(damaged, database.duplicates)


def _notes(sites: Sequence[Site], period: Period) -> dict[Site, list[str]]:
    last_record = max(site.span.end for site in sites)
    notes = {}
    for site in sites:
        notes[site] = site_notes(site, period.bounds(site.zone).end if period.last else last_record)
        for note in notes[site]:
            log.warning("%s: %s", site.name, note)
    return notes


def _compared(all_series: Sequence[Series], periods: TwoPeriods) -> list[Comparison]:
    for name, days in ("earlier", periods.before), ("later", periods.after):
        require(
            recorded_days(all_series, days),
            f"no records fall in the {name} period of --compare; check its days, --from and --to",
        )
    comparisons = [compare(series, periods) for series in all_series]
    for series, *_, sentence in comparisons:
        log.info("%s, %s, %s: %s", series.site, series.camera, series.label, sentence)
    return comparisons
