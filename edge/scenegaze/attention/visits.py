"""What is known of one visit so far. Its size does not grow, however long the person stays."""

from collections import defaultdict
from typing import Literal

from scenegaze.attention.looks import LookDetector
from scenegaze.config.shapes import AttentionConfig, Zone
from scenegaze.records import PathPoint

_PATH_POINTS = 16
_FIRST_STRIDE_S = 0.5


def _hundredths(value: float) -> float:
    return round(100 * value) / 100  # half the time of round(value, 2)


class Visitor:
    """One track. The tracker, which knows clothing as well as places, links up a person who was
    hidden; joining tracks here, by place alone, would hand one person's look to another."""

    def __init__(self, t: float, dt: float) -> None:
        self.first_t, self.last_t = t - dt, t
        self.found_t = t  # of the last detection; after that, the tracker only guessed
        self.looks = LookDetector()
        self.staff_s = 0.0
        # Frames in which they were judged, less those in which they were not: in all, and within
        # the reach of each target.
        self.judged_lead = 0
        self.judged_leads: dict[str, int] = defaultdict(int)
        self.zones: dict[str, Zone] = {}  # that they are in now
        self.zones_t = t  # when those are next tested
        self.zones_s: dict[str, float] = defaultdict(float)
        self.sample_t = t  # when the path wants its next point
        self._stride_s = _FIRST_STRIDE_S
        self._path: list[tuple[float, float, float, float | None]] = []  # t, x, y, heading_deg

    @property
    def dwell_s(self) -> float:
        return self.last_t - self.first_t

    @property
    def found_s(self) -> float:
        return self.found_t - self.first_t

    @property
    def judged(self) -> bool:
        return bool(self.looks.attention_s) or self.judged_lead > 0

    def targets(self) -> dict[str, bool]:
        """Those for which this visit is an impression, and whether it was judged for each."""
        looked_at = self.looks.attention_s
        return {name: lead > 0 or name in looked_at for name, lead in self.judged_leads.items()}

    def set_aside(self, rules: AttentionConfig) -> Literal["staff", "too_long"] | None:
        if self.staff_s and self.staff_s > min(rules.staff_s, self.dwell_s / 2):
            return "staff"
        return "too_long" if self.last_t - self.first_t > rules.max_dwell_s else None

    def stay_in_zones(self, dt: float) -> None:
        staff = False
        for name, zone in self.zones.items():
            self.zones_s[name] += dt
            staff |= zone.staff
        self.staff_s += dt * staff

    def sample(self, x: float, y: float, heading_deg: float | None) -> None:
        """Adds to the path. A full one is sampled half as often, from its start."""
        self._path.append((self.last_t, x, y, heading_deg))
        while len(self._path) > _PATH_POINTS:
            self._stride_s *= 2
            slots = {(p[0] - self.first_t) // self._stride_s: p for p in reversed(self._path)}
            self._path = list(slots.values())[::-1]
        self.sample_t = self.last_t + self._stride_s

    def path(self) -> list[PathPoint]:
        ends = [self.first_t, *(point[0] for point in self._path[1:]), self.last_t]
        return [
            (_hundredths(x), _hundredths(y), _hundredths(ends[i + 1] - ends[i]), heading_deg)
            for i, (_, x, y, heading_deg) in enumerate(self._path)
        ]
