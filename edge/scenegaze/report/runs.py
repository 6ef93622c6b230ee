"""What is known of each run of the daemon: its clock, and whether it repeats another."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from scenegaze.config.schema import UNNAMED

_NEVER_SET = 1e9  # September 2001: a clock with no battery starts in 1970 or in 2000
_LATEST = 3e10
_SAME_S = 0.01


@dataclass(eq=False)
class Run:
    """Times are the run's steady `t`; an origin is the Unix time at which that was 0."""

    site: str
    camera: str
    first_t: float = math.inf
    last_t: float = -math.inf
    origin: float = 0.0  # by its first record
    synced_t: float = math.inf  # of its first record on a synced clock
    synced_origin: float = 0.0
    first_visit: tuple[float, float] = math.inf, 0.0  # its t and its dwell
    # The `seq` of each target's last summary. The visits after it are in no summary.
    summed_to: dict[str | None, int] = field(default_factory=dict)
    repeated: bool = False

    def note(self, t: np.ndarray, end_t: np.ndarray, unix: np.ndarray, synced: np.ndarray) -> None:
        first, first_synced = t.argmin(), np.where(synced, t, np.inf).argmin()
        self.last_t = max(self.last_t, end_t.max())
        if t[first] < self.first_t:
            self.first_t, self.origin = t[first], unix[first] - t[first]
        if synced[first_synced] and t[first_synced] < self.synced_t:
            self.synced_t = t[first_synced]
            self.synced_origin = unix[first_synced] - t[first_synced]

    def dated(self, t: np.ndarray, unix: np.ndarray) -> np.ndarray:
        """Unix times, NaN where unknown. Once a clock syncs, `t` dates all that came before."""
        if self.synced_t < math.inf:
            unix = np.where(t < self.synced_t, self.synced_origin + t, unix)
        earliest = 86400 if self.synced_t < math.inf else _NEVER_SET
        return np.where((unix > earliest) & (unix < _LATEST), unix, np.nan)

    def marks(self) -> list[object]:
        """Two runs that start at the same moment are of one video if they share one of these.

        Other settings can change the visits but not the length. That alone is not enough for
        unnamed cameras, which may be different ones, nor for live ones, whose `t` starts later
        than 0: a board with no clock can boot at the same false time, and run as long, every day.
        """
        has_visits = self.first_visit[0] < math.inf
        marks: list[object] = [self.first_visit] if has_visits else []
        if self.first_t == 0 and (self.camera != UNNAMED or not has_visits):
            marks.append(round(self.last_t, 1))
        return marks


def mark_repeats(runs: Iterable[Run]) -> None:
    """Of the runs of one video, the longest counts; of those, the one that was read last."""
    kept: set[object] = set()
    for run in sorted(runs, key=lambda run: round(run.last_t, 1))[::-1]:
        tick, marks = round(run.origin / _SAME_S), [(run.site, run.camera, m) for m in run.marks()]
        run.repeated = any((tick + k, mark) in kept for k in (-1, 0, 1) for mark in marks)
        if not run.repeated:
            kept.update((tick, mark) for mark in marks)
