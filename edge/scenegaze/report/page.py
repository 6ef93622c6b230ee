"""The report's HTML. Tables and maps are written here; page.js draws the hours from their data."""

import base64
import gzip
import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import date, datetime, timedelta
from html import escape
from importlib.resources import files
from itertools import groupby
from string import Template

import msgspec
import numpy as np

from scenegaze.report.export import totals_csv
from scenegaze.report.floor_map import draw_map
from scenegaze.report.local_time import UNDATED, hour_lengths, local
from scenegaze.report.survey import Survey
from scenegaze.report.table import headline, label, table, zone_list
from scenegaze.report.tally import COLUMNS, Series, Tally

_CHARTED = "observed_s", "judged_s", "impressions", "judged", "watchers", "attention_s"
_LONGEST_GAP = 7  # days without records; more become one row


def _days(days: set[date]) -> Iterator[date | None]:
    """From the first to the last, with None for each long gap."""
    ordered = sorted(days)
    for day, following in zip(ordered, [*ordered[1:], None], strict=False):
        gap = (following - day).days if following else 1
        yield from (
            (day, None) if gap > _LONGEST_GAP + 1 else (day + timedelta(k) for k in range(gap))
        )


def _chart_data(site: Sequence[Series], start: float, end: float) -> dict[str, object]:
    """`cell` counts the hours of the chart, 24 to a row."""
    zone = site[0].zone
    hours = np.setdiff1d(np.concatenate([series.hour for series in site]), [UNDATED])
    starts = [local(hour, zone) for hour in hours.tolist()]
    ends = (datetime.fromtimestamp(unix, zone).date() for unix in (start, max(start, end - 0.01)))
    days = list(_days({*ends, *(time.date() for time in starts)}))
    row = {day: k for k, day in enumerate(days)}
    cells = np.array([24 * row[time.date()] + time.hour for time in starts], int)
    charted, series_data = [COLUMNS.index(name) for name in _CHARTED], []
    for series in site:
        dated = series.hour != UNDATED
        columns = series.values[dated][:, charted].round(1).T.tolist()
        cell = cells[np.searchsorted(hours, series.hour[dated])].tolist()
        series_data.append({"cell": cell, **dict(zip(_CHARTED, columns, strict=True))})
    rows = [day and {"day": day, "lengths": hour_lengths(day, zone, start, end)} for day in days]
    return {"rows": rows, "series": series_data}


def _period(site: Sequence[Series], start: float, end: float) -> str:
    if not end:
        return "Dates unknown"
    first, last = (datetime.fromtimestamp(t, site[0].zone) for t in (start, max(start, end - 0.01)))
    until = last + timedelta(seconds=59.99)
    days = [f"{time:%a} {time.day} {time:%b %Y}" for time in (first, last)]
    text = (
        f"{days[0]}, {first:%H:%M} to {until:%H:%M}" if len(set(days)) == 1 else " to ".join(days)
    )
    return f"{text} · {site[0].zone.key} time"


def _maps(name: str, tally: Tally, survey: Survey, site: Sequence[Series]) -> str:
    figures = []
    for camera, own in groupby(site, lambda series: series.camera):
        found = ((s.target, survey.lines.get((name, camera, s.target))) for s in own)
        lines = {target: line[1] for target, line in found if target and line}
        svg = draw_map(tally.cameras[name, camera].floor, lines)
        drawing = svg or '<p class="nothing">No visits with a known place.</p>'
        drawing += zone_list(tally.zones(name, camera))
        figures.append(f"<figure><figcaption>{escape(camera)}</figcaption>{drawing}</figure>")
    return "".join(figures)


def _asset(name: str) -> str:
    return (files("scenegaze.report") / "static" / name).read_text("utf-8")


def _packed(data: bytes) -> str:
    return base64.b64encode(gzip.compress(data, 3, mtime=0)).decode()


def _items(texts: Sequence[str]) -> str:
    return "".join(f"<li>{escape(text)}</li>" for text in texts)


def render(
    title: str,
    tally: Tally,
    all_series: Sequence[Series],
    survey: Survey,
    notes: dict[str, list[str]],
    footnotes: Sequence[str],
    hours: bytes,
) -> str:
    page, section = map(Template, _asset("page.html").split("<!-- each site -->"))
    sites = {name: list(own) for name, own in groupby(all_series, lambda series: series.site)}
    cameras, sections = Counter(site for site, _ in tally.cameras), []
    for number, (name, site) in enumerate(sites.items()):
        start, end = tally.span(site[0].zone)
        labels = [label(s) + f" · {s.camera}" * (cameras[name] > 1) for s in site]
        chart = msgspec.json.encode(_chart_data(site, start, end)) if end else b""
        sections.append(
            section.substitute(
                number=number,
                site=escape(name),
                period=escape(_period(site, start, end)),
                headline=headline(site, end - start),
                notes=_items(notes[name]),
                table=table(site, end - start),
                options="".join(f"<option>{escape(text)}</option>" for text in labels),
                chart=_packed(chart) if chart else "",
                maps=_maps(name, tally, survey, site),
            )
        )
    script = _asset("page.js")
    links = (f'<a href="#site-{k}">{escape(name)}</a>' for k, name in enumerate(sites))
    return page.substitute(
        title=escape(title),
        style=_asset("page.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        links="".join(links) if len(sites) > 1 else "",
        sites="".join(sections),
        footnotes=_items(footnotes),
        totals=_packed(totals_csv(all_series)),
        hours=_packed(hours),
    )
