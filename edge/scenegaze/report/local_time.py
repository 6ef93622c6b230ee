"""Hours and days as a site's own clocks show them."""

import math
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

from scenegaze.base.errors import ScenegazeError, require

QUARTER_S = 900  # every time zone is a whole number of these from UTC
UNDATED = 0  # the hour of records whose clock had no date


class Span(NamedTuple):
    """In Unix time."""

    start: float
    end: float

    @property
    def seconds(self) -> float:
        return max(self.end - self.start, 0)

    def within(self, other: "Span") -> "Span":
        """It has no `seconds` if the two do not meet."""
        return Span(max(self.start, other.start), min(self.end, other.end))

    def joined(self, other: "Span") -> "Span":
        return Span(min(self.start, other.start), max(self.end, other.end))


NEVER = Span(math.inf, -math.inf)  # joined with any span, it gives that span


@dataclass(frozen=True)
class Period:
    """The days to count, both included, and a zone to take in place of each site's own."""

    first: date | None = None
    last: date | None = None
    timezone: str | None = None

    def __post_init__(self) -> None:
        backwards = self.first and self.last and self.first > self.last
        require(not backwards, "--from is after --to; swap them")
        self.zone("UTC")

    def zone(self, own: str) -> ZoneInfo:
        name = self.timezone or own
        try:
            return ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            raise ScenegazeError(
                f"there is no timezone {name!r}; give one like --timezone Europe/London"
            ) from None

    def bounds(self, zone: ZoneInfo) -> Span:
        return Span(
            midnight(self.first, zone) if self.first else -math.inf,
            midnight(self.last + timedelta(1), zone) if self.last else math.inf,
        )


def midnight(day: date, zone: ZoneInfo) -> float:
    return datetime.combine(day, time(), zone).timestamp()


@lru_cache(1 << 16)
def local(quarter: int, zone: ZoneInfo) -> datetime:
    return datetime.fromtimestamp(quarter * QUARTER_S, zone)


def hour_start(quarter: int | None, zone: ZoneInfo) -> int:
    """The local hour that holds a quarter of an hour. Quarters are counted from 1970, and an hour
    is named by its first, so the hour that comes twice in autumn has two names."""
    return UNDATED if quarter is None else quarter - local(quarter, zone).minute // 15


def days_of(span: Span, zone: ZoneInfo) -> tuple[date, date]:
    """The first and the last. A span that ends at midnight does not reach the next day."""
    first, last = (
        datetime.fromtimestamp(unix, zone).date()
        for unix in (span.start, max(span.start, span.end - 0.01))
    )
    return first, last


def quarters_of(day: date, zone: ZoneInfo) -> range:
    first, last = (int(midnight(day + timedelta(k), zone) // QUARTER_S) for k in (0, 1))
    return range(first, last)
