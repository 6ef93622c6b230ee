"""How numbers and times are written on the page."""

from collections.abc import Sequence
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

from scenegaze.report.local_time import Span, days_of


def counted(number: float, thing: str) -> str:
    return f"{number:,.0f} {thing}{'' if number == 1 else 's'}"


def listed(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.1f} min" if seconds < 6000 else f"{seconds / 3600:,.1f} h"


def whole_percent(share: float) -> str:
    """A short outage must not round to none, nor a short recording to nothing."""
    if share in (0, 1) or 0.01 < share < 0.99:
        return f"{share:.0%}"
    return "<0.1%" if share < 0.001 else f"{min(share, 0.999):.1%}"


def day_text(day: date) -> str:
    return f"{day:%a} {day.day} {day:%b}"


def days_text(first: date, last: date) -> str:
    return " to ".join(f"{day_text(day)} {day.year}" for day in sorted({first, last}))


def time_text(unix: float, zone: ZoneInfo) -> str:
    time = datetime.fromtimestamp(unix, zone)
    return f"{day_text(time)} {time:%H:%M}"


def span_text(span: Span, zone: ZoneInfo) -> str:
    start, end = (time_text(unix, zone) for unix in span)
    return f"{start} to {end[-5:] if start[:-5] == end[:-5] else end}"


def period_text(span: Span, zone: ZoneInfo) -> str:
    """With the hours, if it lies within one day."""
    first, last = days_of(span, zone)
    text = days_text(first, last)
    if first == last:
        start, end = (datetime.fromtimestamp(unix, zone) for unix in span)
        text += f", {start:%H:%M} to {end + timedelta(seconds=59.98):%H:%M}"
    return f"{text} · {zone.key} time"
