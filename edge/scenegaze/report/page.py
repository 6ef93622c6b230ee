"""The report's HTML. Tables and maps are written here; page.js draws the hours from their data."""

import base64
import gzip
import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape
from importlib.resources import files
from string import Template

import msgspec

from scenegaze.formats.audit_result import AuditResult
from scenegaze.report.audits import accuracy
from scenegaze.report.chart import Calendar
from scenegaze.report.compare import Comparison, TwoPeriods, recorded_days
from scenegaze.report.floor_map import draw_map
from scenegaze.report.table import comparison_table, headline, targets_table, zone_list
from scenegaze.report.tally import Camera, Site
from scenegaze.report.wording import days_text, period_text

# The start of the page's security policy, which no other file has.
PAGE_MARK = b"\"default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-"


@dataclass
class Page:
    title: str
    verdict: str | None
    sites: Sequence[Site]
    notes: dict[Site, list[str]]
    footnotes: Sequence[str]
    audits: Sequence[AuditResult]
    periods: TwoPeriods | None
    comparisons: Sequence[Comparison]
    downloads: dict[str, tuple[str, bytes]]  # a file's name and content, by its button's text


def _asset(name: str) -> str:
    return (files("scenegaze.report") / "static" / name).read_text("utf-8")


def _filled(template: str, **values: object) -> str:
    return Template(_asset(template)).substitute(values)


def _packed(data: bytes) -> str:
    return base64.b64encode(gzip.compress(data, 3, mtime=0)).decode()


def _items(texts: Iterable[str]) -> str:
    return "".join(f"<li>{escape(text)}</li>" for text in texts)


def _map(camera: Camera) -> str:
    """Names go in a key under the map, where neighbours' cannot overlap."""
    # A target that was judged without a line on the floor is one that the camera sits on.
    shown = [s for s in camera.series[1:] if s.line or s.figures.judged_s]
    svg = draw_map(camera.floor, [series.line or ((0, 0), (0, 0)) for series in shown])
    key = _items(series.label + " (at the camera)" * (not series.line) for series in shown)
    drawing = f'{svg}<ol class="key">{key}</ol>' if svg else "<p>No visits with a known place.</p>"
    caption = f"<figcaption>{escape(camera.name)}</figcaption>"
    return f"<figure>{caption}{drawing}{zone_list(camera)}</figure>"


def _comparison(page: Page, site: Site) -> str:
    if not page.periods:
        return ""
    before, after = (
        days_text(*days) if (days := recorded_days(site.series, asked)) else "no records"
        for asked in (page.periods.before, page.periods.after)
    )
    own = [found for found in page.comparisons if found.series.site == site.name]
    return _filled("comparison.html", before=before, after=after, table=comparison_table(site, own))


def _chart(site: Site) -> str:
    calendar = Calendar(site)
    return _filled(
        "chart.html",
        data=_packed(msgspec.json.encode(calendar.data())),
        clock_changes=" ".join(calendar.clock_changes().values()),
    )


def _site(page: Page, number: int, site: Site) -> str:
    dated = site.span.start <= site.span.end
    undated = "Dates unknown" if any(s.hours for s in site.series) else "No records on these days"
    return _filled(
        "site.html",
        number=number,
        site=escape(site.name),
        period=escape(period_text(site.span, site.zone)) if dated else undated,
        headline=headline(site),
        accuracy=accuracy(site, page.audits),
        notes=_items(page.notes[site]),
        comparison=_comparison(page, site),
        table=targets_table(site),
        chart=_chart(site) if dated else "",
        maps="".join(map(_map, site.cameras)),
    )


def render(page: Page) -> str:
    script = "".join(map(_asset, ("measures.js", "calendar.js", "page.js")))
    links = (f'<a href="#site-{k}">{escape(site.name)}</a>' for k, site in enumerate(page.sites))
    buttons = (
        f'<button data-name="{name}" data-file="{_packed(content)}">{text}</button>'
        for text, (name, content) in page.downloads.items()
    )
    return _filled(
        "page.html",
        title=escape(page.title),
        style=_asset("page.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        buttons="".join(buttons),
        links="".join(links) if len(page.sites) > 1 else "",
        verdict=escape(page.verdict or ""),
        sites="".join(_site(page, k, site) for k, site in enumerate(page.sites)),
        footnotes=_items(page.footnotes),
    )
