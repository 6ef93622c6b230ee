"""A site's headline figures, and its table of targets."""

from collections.abc import Sequence
from html import escape
from itertools import groupby

from scenegaze.report.notes import counted
from scenegaze.report.tally import COLUMNS, Series

_UNKNOWN = '<span class="unknown" title="not measured">n/a</span>'
_WHOLE = 0.99995  # of a period: the rest may be rounding, or the drift of a clock
_HEADINGS = (
    *("Impressions", "Judged", "Watchers", "Conversion", "Attention"),
    *("Attention per watcher", "Dwell per watcher", "Observed"),
)


def label(series: Series) -> str:
    return "Any target" if series.target is None else series.target


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.1f} min" if seconds < 6000 else f"{seconds / 3600:,.1f} h"


def _share(share: float) -> str:
    """A short outage must not round to none, nor a short recording to nothing."""
    if share in (0, 1) or 0.01 < share < 0.99:
        return f"{share:.0%}"
    return "&lt;0.1%" if share < 0.001 else f"{min(share, 0.999):.1%}"


def _figures(total: dict[str, float]) -> dict[str, str]:
    seen = total["observed_s"] or total["impressions"]
    known, judged, watchers = (
        total["judged_s"] or total["judged"],
        total["judged"],
        total["watchers"],
    )
    figures = (
        seen and f"{total['impressions']:,.0f}",
        seen and f"{judged:,.0f}",
        known and f"{watchers:,.0f}",
        judged and f"{watchers / judged:.1%}",
        known and _duration(total["attention_s"]),
        watchers and _duration(total["attention_s"] / watchers),
        watchers and _duration(total["dwell_s"] / watchers),
    )
    return {name: str(text or _UNKNOWN) for name, text in zip(_HEADINGS, figures, strict=False)}


def _coverage(total: dict[str, float], period_s: float) -> tuple[float, float]:
    """The shares of the period that were observed, and judged."""
    period_s = max(period_s, total["observed_s"])
    observed, judged = (
        s and (s / period_s if s < _WHOLE * period_s else 1)
        for s in (total["observed_s"], total["judged_s"])
    )
    return observed, judged


def headline(site: Sequence[Series], period_s: float) -> str:
    wholes = [series.total() for series in site if series.target is None]
    total = {name: sum(whole[name] for whole in wholes) for name in COLUMNS}
    figures, (observed, judged) = _figures(total), _coverage(total, period_s * len(wholes))
    people = "passers-by" if len(wholes) < 2 else f"passers-by, over {len(wholes)} cameras"
    aside = f"; {total['set_aside']:,.0f} more set aside" if total["set_aside"] else ""
    cards = (
        ("Impressions", figures["Impressions"], people + aside),
        ("Watchers", figures["Watchers"], "looked at a target"),
        ("Conversion", figures["Conversion"], f"of {total['judged']:,.0f} who could be judged"),
        ("Attention", figures["Attention per watcher"], "per watcher"),
        ("Observed", _share(observed), f"of the period; {_share(judged)} could be judged"),
    )
    return "".join("<div><dt>{}</dt><dd>{}<small>{}</small></dd></div>".format(*c) for c in cards)


def _row(series: Series, period_s: float) -> str:
    total = series.total()
    figures, (observed, judged) = _figures(total), _coverage(total, period_s)
    if total["judged"]:
        share = total["watchers"] / total["judged"]
        figures["Conversion"] += f'<span class="bar"><i style="width:{share:.1%}"></i></span>'
    figures["Observed"] = (
        f'{_duration(total["observed_s"])}<span class="bar down"><i style="width:{judged:.1%}"></i>'
        f'<i class="unjudged" style="width:{max(observed - judged, 0):.1%}"></i></span>'
    )
    cells = "".join(f'<td data-label="{name}">{text}</td>' for name, text in figures.items())
    kind = "whole" if series.target is None else "target"
    return f'<tr class="{kind}"><th scope="row">{escape(label(series))}</th>{cells}</tr>'


def table(site: Sequence[Series], period_s: float) -> str:
    headings = "".join(f'<th scope="col">{name}</th>' for name in ("Target", *_HEADINGS))
    parts = [f"<thead><tr>{headings}</tr></thead>"]
    for camera, own in groupby(site, lambda series: series.camera):
        parts.append("<tbody>")
        if site[0].camera != site[-1].camera:
            parts.append(f'<tr class="camera"><th colspan="9">{escape(camera)}</th></tr>')
        ordered = sorted(own, key=lambda series: series.target is None)
        parts += [*(_row(series, period_s) for series in ordered), "</tbody>"]
    return "".join(parts)


def zone_list(zones: dict[str, list[float]]) -> str:
    items = (
        f"<li><b>{escape(name)}</b> {counted(visits, 'visit')}"
        + (f", {_duration(seconds / visits)} each</li>" if visits else "</li>")
        for name, (visits, seconds) in zones.items()
    )
    return f'<ul class="zones">{"".join(items)}</ul>'
