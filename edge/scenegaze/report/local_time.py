"""Hours and days as a site's own clocks show them."""

import math
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

import numpy as np

from scenegaze.base.errors import ScenegazeError, require

_QUARTER_S = 900  # every time zone is a whole number of these from UTC
UNDATED = 0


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

    def bounds(self, zone: ZoneInfo) -> tuple[float, float]:
        return (
            midnight(self.first, zone) if self.first else -math.inf,
            midnight(self.last + timedelta(1), zone) if self.last else math.inf,
        )


def midnight(day: date, zone: ZoneInfo) -> float:
    return datetime.combine(day, time(), zone).timestamp()


@lru_cache(1 << 16)
def local(quarter: int, zone: ZoneInfo) -> datetime:
    return datetime.fromtimestamp(quarter * _QUARTER_S, zone)


def hours_of(unix: np.ndarray, zone: ZoneInfo) -> np.ndarray:
    """Each time's local hour, named by the quarter of an hour since 1970 at which it starts. So
    the hour that comes twice in autumn has two names. NaN gives UNDATED."""
    quarters, which = np.unique(np.nan_to_num(unix) // _QUARTER_S, return_inverse=True)
    starts = [q and q - local(q, zone).minute // 15 for q in map(int, quarters)]
    return np.array(starts, np.int64)[which]


@lru_cache(1 << 12)
def hour_lengths(day: date, zone: ZoneInfo, start: float, end: float) -> list[float]:
    """How many seconds between `start` and `end` fall in each of the day's 24 hours."""
    lengths = [0.0] * 24
    first, last = (int(midnight(day + timedelta(k), zone) // _QUARTER_S) for k in (0, 1))
    for quarter in range(first, last):
        inside = min(end, (quarter + 1) * _QUARTER_S) - max(start, quarter * _QUARTER_S)
        lengths[local(quarter, zone).hour] += max(inside, 0)
    return lengths
