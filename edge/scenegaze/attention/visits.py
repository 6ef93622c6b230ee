"""What is known of one visit so far. Its size does not grow, however long the person stays."""

from collections import defaultdict
from typing import Literal

from scenegaze.attention.looks import LookDetector
from scenegaze.config.shapes import AttentionConfig, Zone
from scenegaze.records import Box, PathPoint

_PATH_POINTS = _TRACKS = 16
_FIRST_STRIDE_S = 0.5


def _hundredths(value: float) -> float:
    return round(100 * value) / 100  # half the time of round(value, 2)


class Visitor:
    def __init__(self, id: int, t: float, dt: float, box: Box) -> None:
        self.tracks = [id]
        self.first_t, self.last_t = t - dt, t
        self.found_t, self.found_box = t, box  # the last detection; then the tracker only guessed
        self.appeared: tuple[float, Box] | None = t, box  # None once an earlier track explains it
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
        self._path.append((self.last_t, x, y, heading_deg))
        self._thin_path()
        self.sample_t = self.last_t + self._stride_s

    def absorb(self, earlier: "Visitor") -> None:
        """Takes up the visit of an earlier track, which has no look."""
        self.appeared, self.first_t = earlier.appeared, min(self.first_t, earlier.first_t)
        self.tracks = (earlier.tracks + self.tracks)[-_TRACKS:]
        self.staff_s += earlier.staff_s
        self.judged_lead += earlier.judged_lead
        for name, lead in earlier.judged_leads.items():
            self.judged_leads[name] += lead
        for name, seconds in earlier.zones_s.items():
            self.zones_s[name] += seconds
        self._path = sorted(earlier._path + self._path, key=lambda point: point[0])
        self._stride_s = max(self._stride_s, earlier._stride_s)
        self._thin_path()

    def _thin_path(self) -> None:
        """A full path is sampled half as often, from its start."""
        while len(self._path) > _PATH_POINTS:
            self._stride_s *= 2
            slots = {(p[0] - self.first_t) // self._stride_s: p for p in reversed(self._path)}
            self._path = list(slots.values())[::-1]

    def path(self) -> list[PathPoint]:
        ends = [self.first_t, *(point[0] for point in self._path[1:]), self.last_t]
        return [
            (
                _hundredths(x),
                _hundredths(y),
                _hundredths(max(ends[i + 1] - ends[i], 0)),
                heading_deg,
            )
            for i, (_, x, y, heading_deg) in enumerate(self._path)
        ]
