"""What is known of one visit so far. Its size does not grow, however long the person stays."""

import math
from collections.abc import Iterable
from typing import Literal

import numpy as np

from scenegaze.attention.looks import LookDetector
from scenegaze.config.shapes import AttentionConfig, Zone
from scenegaze.geometry.boxes import cut_off
from scenegaze.records import Box

_PATH_POINTS = _TRACKS = 16
_FIRST_STRIDE_S = 0.5
# How far from where someone was lost they may turn up, in their own heights: at once, and a second.
_SLACK, _PACE = 0.6, 0.7
_OVERLAP_S = 0.3  # a new track can begin just before the old one is last detected


class Visitor:
    def __init__(self, id: int, t: float, dt: float, box: Box) -> None:
        self.tracks = [id]
        self.first_t, self.last_t = t - dt, t
        self.found = t, box  # the last detection
        self._appeared: tuple[float, Box] | None = t, box  # until that is explained
        self.gaze = LookDetector()
        self.judged_s = self.staff_s = 0.0
        self.near_s: dict[str, float] = {}  # by target, within its range and on its front
        self.near_judged_s: dict[str, float] = {}
        self.zones: list[Zone] = []
        self.zones_t = t  # when they are next tested
        self.zones_s: dict[str, float] = {}
        self.sample_t = t  # when the path wants its next point
        self._stride_s = _FIRST_STRIDE_S
        self._path: list[tuple[float, float, float, float | None]] = []

    @property
    def dwell_s(self) -> float:
        return self.last_t - self.first_t

    @property
    def found_s(self) -> float:
        """Without the end, for which the tracker only guessed."""
        return self.found[0] - self.first_t

    @property
    def judged(self) -> bool:
        return bool(self.gaze.attention_s) or self.judged_s > self.dwell_s / 2

    def targets(self) -> dict[str, bool]:
        return {
            name: name in self.gaze.attention_s or self.near_judged_s.get(name, 0) > seconds / 2
            for name, seconds in self.near_s.items()
        }

    def set_aside(self, rules: AttentionConfig) -> Literal["staff", "too_long"] | None:
        if self.staff_s > min(rules.staff_s, self.dwell_s / 2):
            return "staff"
        return "too_long" if self.dwell_s > rules.max_dwell_s else None

    def stay(self, dt: float) -> None:
        staff = False
        for zone in self.zones:
            self.zones_s[zone.name] = self.zones_s.get(zone.name, 0) + dt
            staff |= zone.staff
        self.staff_s += dt * staff

    def sample(self, x: float, y: float, heading_deg: float | None) -> None:
        self._path.append((self.last_t, round(x, 2), round(y, 2), heading_deg))
        self._thin()
        self.sample_t = self.last_t + self._stride_s

    def _thin(self) -> None:
        """A full path is sampled half as often, from its start."""
        while len(self._path) > _PATH_POINTS:
            self._stride_s *= 2
            slots = {(p[0] - self.first_t) // self._stride_s: p for p in reversed(self._path)}
            self._path = list(slots.values())[::-1]

    def path(self) -> list[tuple[float, float, float, float | None]]:
        ends = [self.first_t, *(point[0] for point in self._path[1:]), self.last_t]
        return [
            (x, y, round(max(ends[i + 1] - ends[i], 0), 2), heading_deg)
            for i, (_, x, y, heading_deg) in enumerate(self._path)
        ]

    def hand_over(self, others: Iterable["Visitor"], size: tuple[int, int]) -> bool:
        """Whether this person was only lost, and another track has taken up their visit. That is
        one that appeared nearby soon after, when neither was at the picture's edge."""
        lost_t, (x, y, w, h) = self.found
        heir, least = None, 1.0
        for other in others:
            if other._appeared and other._appeared[0] > max(lost_t - _OVERLAP_S, self.first_t):
                t, box = other._appeared
                apart = math.hypot(box[0] + box[2] / 2 - x - w / 2, box[1] - y)
                apart /= max(h, box[3], 1) * (_SLACK + _PACE * max(t - lost_t, 0))
                if apart < least and not cut_off(np.array([self.found[1], box]), size).any():
                    heir, least = other, apart
        if heir:
            heir._continue(self)
        return heir is not None

    def _continue(self, earlier: "Visitor") -> None:
        self._appeared, self.first_t = earlier._appeared, min(self.first_t, earlier.first_t)
        self.tracks = (earlier.tracks + self.tracks)[-_TRACKS:]
        self.judged_s += earlier.judged_s
        self.staff_s += earlier.staff_s
        for mine, theirs in (
            (self.zones_s, earlier.zones_s),
            (self.near_s, earlier.near_s),
            (self.near_judged_s, earlier.near_judged_s),
            (self.gaze.attention_s, earlier.gaze.attention_s),
        ):
            mine.update({name: mine.get(name, 0) + seconds for name, seconds in theirs.items()})
        self._path = sorted(earlier._path + self._path, key=lambda point: point[0])
        self._stride_s = max(self._stride_s, earlier._stride_s)
        self._thin()
