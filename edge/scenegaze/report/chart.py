"""The data from which page.js draws a site's calendar: a row for each day, a cell for each hour."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from typing import Any

import numpy as np

from scenegaze.report.figures import ENOUGH_VISITS
from scenegaze.report.local_time import QUARTER_S, UNDATED, Span, days_of, local, quarters_of
from scenegaze.report.tally import Camera, Series, Site
from scenegaze.report.timeline import changes
from scenegaze.report.wording import day_text, listed

_CHARTED = "observed_s", "judged_s", "impressions", "judged", "watchers", "attention_s"
_LONGEST_GAP = 7  # days without records; more become one row


def _with_gaps(days: set[date]) -> Iterator[date | None]:
    """From the first to the last, with None for each long gap."""
    ordered = sorted(days)
    for day, following in zip(ordered, [*ordered[1:], None], strict=False):
        gap = (following - day).days if following else 1
        yield from (
            (day, None) if gap > _LONGEST_GAP + 1 else (day + timedelta(k) for k in range(gap))
        )


class Calendar:
    """Cells are numbered along the rows, 24 to each."""

    def __init__(self, site: Site) -> None:
        self._site, zone = site, site.zone
        hours = {hour for series in site.series for hour in series.hours} - {UNDATED}
        days = {*days_of(site.span, zone), *(local(hour, zone).date() for hour in hours)}
        self._days = list(_with_gaps(days))
        self._cell_of = {
            quarter: 24 * row + local(quarter, zone).hour
            for row, day in enumerate(self._days)
            for quarter in (quarters_of(day, zone) if day else ())
        }

    def clock_changes(self) -> dict[int, str]:
        """In words, by cell: the hours that are shorter or longer than others."""
        found = {}
        quarters = np.bincount(list(self._cell_of.values()), minlength=24 * len(self._days))
        for cell in np.flatnonzero(quarters != 4).tolist():
            if day := self._days[cell // 24]:
                hour, length = f"{cell % 24:02}:00", quarters[cell] / 4
                way = "back" if length > 1 else "forward"
                effect = f"{hour} lasted {length:g} hours" if length else f"there was no {hour}"
                found[cell] = f"The clocks went {way} on {day_text(day)}, so {effect}."
        return found

    def data(self) -> dict[str, Any]:
        """A choice is one series or, for the whole site, several that are added up."""
        site, several = self._site, len(self._site.cameras) > 1
        number = {series: k for k, series in enumerate(site.series)}
        marks = {camera: self._marks(camera) for camera in site.cameras}
        choices: list[dict[str, Any]] = [
            {
                "label": series.label + f" · {camera.name}" * several,
                "series": [number[series]],
                "marks": marks[camera],
                "alsoPrinted": several and series is camera.whole,
            }
            for camera in site.cameras
            for series in camera.series
        ]
        if several:
            named = [(cell, f"{c.name}: {text}") for c in marks for cell, text in marks[c]]
            wholes = [number[camera.whole] for camera in site.cameras]
            choices.insert(0, {"label": "Whole site", "series": wholes, "marks": named})
        return {
            "days": self._days,
            "series": [self._series_data(series) for series in site.series],
            "choices": choices,
            "clockChanges": self.clock_changes(),
            "enoughVisits": ENOUGH_VISITS,
        }

    def _series_data(self, series: Series) -> dict[str, list]:
        columns = defaultdict(list, cell=[], due_s=self._seconds_in_cells(series.due))
        for hour, figures in series.hours.items():
            if hour in self._cell_of:
                columns["cell"].append(self._cell_of[hour])
                for name in _CHARTED:
                    columns[name].append(round(getattr(figures, name), 1))
        return dict(columns)

    def _seconds_in_cells(self, spans: Sequence[Span]) -> list[float]:
        starts = np.array(list(self._cell_of), float) * QUARTER_S
        seconds = np.zeros(len(starts))
        for span in spans:
            seconds += (starts + QUARTER_S).clip(*span) - starts.clip(*span)
        cells = np.bincount(list(self._cell_of.values()), seconds, 24 * len(self._days))
        return cells.round(1).tolist()

    def _marks(self, camera: Camera) -> list[tuple[int, str]]:
        return [
            (self._cell_of[quarter], f"{listed(change.what)} changed")
            for change in changes(camera.whole.parts, camera.view_changes)
            if (quarter := int(change.unix // QUARTER_S)) in self._cell_of
        ]
