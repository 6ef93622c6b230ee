"""The totals as CSV, for a spreadsheet."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from zoneinfo import ZoneInfo

from scenegaze.report.local_time import UNDATED, local
from scenegaze.report.tally import Series

_NAMES = "site", "camera", "target"
_FIGURES = (
    *("observed_s", "judged_s", "impressions", "judged", "watchers", "conversion"),
    *("dwell_s", "attention_s", "set_aside", "clock_synced"),
)


def _as_text(name: str | None) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    name = name or ""
    return "'" + name if name.lstrip().startswith(tuple("=+-@")) or name[:1].isspace() else name


def _names(series: Series) -> list[str]:
    return [_as_text(name) for name in (series.site, series.camera, series.target)]


def _figures(values: Sequence[float]) -> list[object]:
    """What was not measured is empty, not 0."""
    observed_s, judged_s, impressions, judged, watchers, dwell_s, attention_s, aside, doubt = values
    seen, known = observed_s or impressions or aside, judged_s or judged
    return [
        *(round(observed_s, 2), round(judged_s, 2)),
        *((int(impressions), int(judged)) if seen else ("", "")),
        int(watchers) if known else "",
        round(watchers / judged, 4) if judged else "",
        *((round(dwell_s, 2), round(attention_s, 2)) if known else ("", "")),
        int(aside) if seen else "",
        "false" if doubt else "true",
    ]


@lru_cache(1 << 14)
def _when(hour: int, zone: ZoneInfo) -> tuple[object, ...]:
    start = local(hour, zone)
    return ("", "", "") if hour == UNDATED else (str(start.date()), start.hour, start.isoformat())


def _csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    data = io.BytesIO()
    text = io.TextIOWrapper(data, "utf-8-sig", newline="")  # Excel needs the mark to read UTF-8
    writer = csv.writer(text)
    writer.writerow(header)
    writer.writerows(rows)
    text.flush()
    return data.getvalue()


def totals_csv(all_series: Sequence[Series]) -> bytes:
    rows = ([*_names(s), *_figures(s.values.sum(0).tolist())] for s in all_series)
    return _csv([*_NAMES, *_FIGURES], rows)


def hours_csv(all_series: Sequence[Series]) -> bytes:
    def rows() -> Iterator[list[object]]:
        for series in all_series:
            names = _names(series)
            for hour, values in zip(series.hour.tolist(), series.values.tolist(), strict=True):
                yield [*names, *_when(hour, series.zone), *_figures(values)]

    return _csv([*_NAMES, "date", "hour", "start", *_FIGURES], rows())
