"""What is known of one track so far. Its size does not grow, however long the person stays."""

from typing import Literal

from scenegaze.attention.looks import Gaze
from scenegaze.attention.settings import AttentionConfig

_PATH_POINTS = 16
_FIRST_STRIDE_S = 0.5


class Visitor:
    def __init__(self, first_t: float) -> None:
        self.first_t = self.last_t = first_t
        self.gaze = Gaze()
        self.judged_s = self.staff_s = 0.0
        self.zones_s: dict[str, float] = {}
        self.sample_t = first_t  # when the path wants its next point
        self._stride_s = _FIRST_STRIDE_S
        self._path: list[tuple[float, float, float | None]] = []

    @property
    def dwell_s(self) -> float:
        return self.last_t - self.first_t

    @property
    def judged(self) -> bool:
        return bool(self.gaze.attention_s) or self.judged_s > self.dwell_s / 2

    def sample(self, x: float, y: float, heading_deg: float | None) -> None:
        """A full path loses every other point, and is sampled half as often from then on."""
        self._path.append((round(x, 2), round(y, 2), heading_deg))
        if len(self._path) > _PATH_POINTS:
            self._path, self._stride_s = self._path[::2], 2 * self._stride_s
        self.sample_t = self.last_t + self._stride_s

    def path(self) -> list[tuple[float, float, float, float | None]]:
        each_s = round(self.dwell_s / max(len(self._path), 1), 2)
        return [(x, y, each_s, heading_deg) for x, y, heading_deg in self._path]

    def set_aside(self, rules: AttentionConfig) -> Literal["staff", "too_long"] | None:
        if self.staff_s > min(rules.staff_s, self.dwell_s / 2):
            return "staff"
        return "too_long" if self.dwell_s > rules.max_dwell_s else None
