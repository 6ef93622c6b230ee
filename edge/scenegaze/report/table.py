"""A site's headline figures, its table of targets, and the comparison of two periods."""

from collections.abc import Sequence
from html import escape

from scenegaze.report.compare import Comparison
from scenegaze.report.figures import Figures, summed
from scenegaze.report.tally import Camera, Series, Site
from scenegaze.report.wording import counted, duration, whole_percent

_UNKNOWN = '<span class="unknown">not measured</span>'
_WHOLE = 0.99995  # of a period: the rest may be rounding, or the drift of a clock
_HEADINGS = (
    *("Impressions", "Judged", "Watchers", "Conversion", "Attention"),
    *("Attention per watcher", "Dwell per watcher", "Observed"),
)


def _conversion(figures: Figures) -> str:
    """The rate with its interval. Words stand in for a rate that would mislead."""
    rate = figures.conversion
    if rate is None:
        return _UNKNOWN
    if figures.too_few:
        value = '<span class="words">Too few visits to tell</span>'
    elif not figures.watchers:
        value = '<span class="words">None seen</span>'
    else:
        value = f"{rate.value:.1%}" if rate.value >= 0.001 else "&lt;0.1%"
    return f"{value}<small>{100 * rate.low:.1f} to {rate.high:.1%}</small>"


def _cells(figures: Figures) -> dict[str, str]:
    """All but the last of `_HEADINGS`."""

    def per_watcher(seconds: float) -> str:
        return duration(seconds / figures.watchers) if figures.watchers else "&ndash;"

    observed, judged = figures.was_observed, figures.was_judged
    texts = (
        observed and f"{figures.impressions:,}",
        observed and f"{figures.judged:,}",
        judged and f"{figures.watchers:,}",
        _conversion(figures),
        judged and duration(figures.attention_s),
        judged and per_watcher(figures.attention_s),
        judged and per_watcher(figures.dwell_s),
    )
    return {name: text or _UNKNOWN for name, text in zip(_HEADINGS, texts, strict=False)}


def _share_of_time(seconds: float, figures: Figures, due_s: float) -> float:
    due_s = max(due_s, figures.observed_s)
    return seconds and (seconds / due_s if seconds < _WHOLE * due_s else 1)


def headline(site: Site) -> str:
    wholes = [camera.whole for camera in site.cameras]
    figures = summed(series.figures for series in wholes)
    cells = _cells(figures)
    observed = _share_of_time(figures.observed_s, figures, sum(s.due_s for s in wholes))
    people = "passers-by" + f", over {len(wholes)} cameras" * (len(wholes) > 1)
    people += f"; {figures.set_aside:,} more set aside" * (figures.set_aside > 0)
    judged = f"{figures.judged:,} of {counted(figures.impressions, 'visit')} could be judged"
    cards = (
        ("Impressions", cells["Impressions"], people),
        ("Watchers", cells["Watchers"], "seen to look at a target"),
        ("Conversion", cells["Conversion"], judged),
        ("Attention", cells["Attention per watcher"], "per watcher"),
        ("Observed", escape(whole_percent(observed)), "of the period"),
    )
    return "".join("<div><dt>{}</dt><dd>{}<small>{}</small></dd></div>".format(*c) for c in cards)


def _best(site: Site) -> dict[Series, str]:
    """The target with the highest conversion, and its mark. It is the best only if its interval
    lies above all the others."""
    rates = {s: rate for s in site.series if s.target and (rate := s.figures.conversion)}
    rivals = [series for series in rates if not series.figures.too_few]
    if len(rates) < 2 or not any(rates[series].value for series in rivals):
        return {}
    top = max(rivals, key=lambda series: rates[series].value)
    clear = all(rate.high < rates[top].low for series, rate in rates.items() if series is not top)
    return {top: "best" if clear else "highest, but too close to call"}


def _bar(kind: str, *parts: tuple[str, float]) -> str:
    marks = "".join(f'<i class="{name}" style="width:{share:.1%}"></i>' for name, share in parts)
    return f'<span class="bar {kind}">{marks}</span>'


def _row(series: Series, name: str, cells: dict[str, str]) -> str:
    html = "".join(f'<td data-label="{label}">{text}</td>' for label, text in cells.items())
    kind = "whole" if series.target is None else "target"
    return f'<tr class="{kind}"><th scope="row">{name}</th>{html}</tr>'


def _table(site: Site, headings: Sequence[str], rows: dict[Series, str]) -> str:
    """A body for each camera, which ends with its row for any target."""
    html = "".join(f'<th scope="col">{escape(name)}</th>' for name in ("Target", *headings))
    parts = [f"<thead><tr>{html}</tr></thead>"]
    for camera in site.cameras:
        parts.append("<tbody>")
        if len(site.cameras) > 1:
            heading = f'<th colspan="{len(headings) + 1}">{escape(camera.name)}</th>'
            parts.append(f'<tr class="camera">{heading}</tr>')
        parts += [rows[series] for series in (*camera.series[1:], camera.whole) if series in rows]
        parts.append("</tbody>")
    return "".join(parts)


def targets_table(site: Site) -> str:
    rows, best = {}, _best(site)
    for series in site.series:
        figures, cells = series.figures, _cells(series.figures)
        if (rate := figures.conversion) and not figures.too_few:
            cells["Conversion"] += _bar("", ("", rate.low), ("interval", rate.high - rate.low))
        observed, judged = (
            _share_of_time(seconds, figures, series.due_s)
            for seconds in (figures.observed_s, figures.judged_s)
        )
        cells["Observed"] = duration(figures.observed_s)
        cells["Observed"] += _bar("down", ("", judged), ("unjudged", max(observed - judged, 0)))
        mark = f" <mark>{best[series]}</mark>" if series in best else ""
        rows[series] = _row(series, escape(series.label) + mark, cells)
    return _table(site, _HEADINGS, rows)


def comparison_table(site: Site, comparisons: Sequence[Comparison]) -> str:
    rows = {}
    for series, before, after, _, outcome, sentence in comparisons:
        cells = {"Before": _conversion(before), "After": _conversion(after)}
        cells["Result"] = f'<p data-outcome="{outcome}">{escape(sentence)}</p>'
        rows[series] = _row(series, escape(series.label), cells)
    return _table(site, ("Before", "After", "Result"), rows)


def zone_list(camera: Camera) -> str:
    items = (
        f"<li><b>{escape(name)}</b> {counted(visits, 'visit')}"
        + (f", {duration(camera.zones_s[name] / visits)} each</li>" if visits else "</li>")
        for name, visits in sorted(camera.zone_visits.items())
    )
    return f'<ul class="zones">{"".join(items)}</ul>'
