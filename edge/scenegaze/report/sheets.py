"""The figures as rows of typed cells, from which the CSV files and the workbook are written."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

from scenegaze.base.intervals import Measured
from scenegaze.report.compare import Comparison
from scenegaze.report.figures import Figures
from scenegaze.report.local_time import UNDATED, Span, days_of, local
from scenegaze.report.tally import Series

Cell = str | float | bool | date | None  # None is what was not measured
NAMES = "site", "camera", "target"
_FIGURES = (
    *("observed_s", "judged_s", "impressions", "judged", "watchers", "conversion"),
    *("dwell_s", "attention_s", "set_aside", "clock_synced", "conversion_low", "conversion_high"),
)
HOURS_HEADER = (*NAMES, "date", "hour", "start", *_FIGURES)


class Sheet(NamedTuple):
    name: str
    header: Sequence[str]
    rows: Iterable[Sequence[Cell]]  # they can be read only once


def _names(series: Series) -> list[Cell]:
    return [series.site, series.camera, series.target]


def _rate(rate: Measured | None) -> Sequence[Cell]:
    return [round(x, 4) for x in (rate.value, rate.low, rate.high)] if rate else [None] * 3


def _figures(figures: Figures) -> list[Cell]:
    conversion, low, high = _rate(figures.conversion)
    observed, judged = figures.was_observed, figures.was_judged
    return [
        round(figures.observed_s, 2),
        round(figures.judged_s, 2),
        figures.impressions if observed else None,
        figures.judged if observed else None,
        figures.watchers if judged else None,
        conversion,
        round(figures.dwell_s, 2) if judged else None,
        round(figures.attention_s, 2) if judged else None,
        figures.set_aside if observed else None,
        not figures.unsynced,
        low,
        high,
    ]


@lru_cache(1 << 14)
def _when(hour: int, zone: ZoneInfo) -> tuple[Cell, ...]:
    start = local(hour, zone)
    return (None,) * 3 if hour == UNDATED else (start.date(), start.hour, start.isoformat())


def _days(series: Series) -> Sequence[Cell]:
    if series.due:
        return days_of(Span(series.due[0].start, series.due[-1].end), series.zone)
    return None, None


def totals_sheet(all_series: Sequence[Series]) -> Sheet:
    rows = ([*_names(s), *_figures(s.figures), *_days(s)] for s in all_series)
    return Sheet("Totals", (*NAMES, *_FIGURES, "first_date", "last_date"), rows)


def hours_sheet(all_series: Sequence[Series]) -> Sheet:
    def rows() -> Iterator[list[Cell]]:
        for series in all_series:
            names = _names(series)
            for hour, figures in series.hours.items():
                yield [*names, *_when(hour, series.zone), *_figures(figures)]

    return Sheet("Hours", HOURS_HEADER, rows())


def comparison_sheet(comparisons: Sequence[Comparison]) -> Sheet:
    header = (
        *NAMES,
        *("judged_before", "conversion_before", "judged_after", "conversion_after"),
        *("difference", "difference_low", "difference_high", "outcome", "sentence"),
    )
    rows = (
        [
            *_names(series),
            *(before.judged, _rate(before.conversion)[0], after.judged, _rate(after.conversion)[0]),
            *(*_rate(difference), outcome, sentence),
        ]
        for series, before, after, difference, outcome, sentence in comparisons
    )
    return Sheet("Comparison", header, rows)
