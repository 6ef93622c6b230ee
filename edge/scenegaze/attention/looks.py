"""One person's looks: from how surely they face each target, frame by frame, to starts and ends."""

from typing import NamedTuple

# Scores, which were tuned on simulated shoppers.
ON, OFF = 0.5, 0.31  # a look must reach the first, and lasts while it has the second
SURE = 0.9  # toward the least length, time counts in full from here, and for nothing at OFF
BREAK_S = 0.55  # a shorter lapse does not end a look; it spans one frame at 2 fps


class Change(NamedTuple):
    target: str
    t: float
    duration_s: float | None  # None at the start


class LookDetector:
    """Follows one target at a time, so that no moment is credited twice."""

    def __init__(self) -> None:
        self.attention_s: dict[str, float] = {}
        self.candidate: str | None = None
        self.looking = False
        self._first_t = self._last_t = self._sure_s = self._peak = 0.0

    def update(self, t: float, dt: float, scores: dict[str, float], least_s: float) -> list[Change]:
        """The targets' `scores` hold for the `dt` up to `t`."""
        changes = []
        top = max(scores.values()) if scores else 0
        lapsed = self.candidate is not None and scores.get(self.candidate, 0) < OFF
        if lapsed and (top >= ON or t - self._last_t > BREAK_S):
            changes = self.end()
        if top >= OFF and not self.looking:
            if self.candidate is None:
                self._first_t, self._sure_s, self._peak = t - dt, 0.0, 0.0
            # Between neighbours, the choice is open until the look starts.
            self.candidate = max(scores, key=scores.__getitem__)
        if self.candidate is not None and (score := scores.get(self.candidate, 0)) >= OFF:
            self._last_t = t
            if not self.looking:
                self._peak = max(self._peak, score)
                self._sure_s += dt * min((score - OFF) / (SURE - OFF), 1)
                if self._peak >= ON and self._sure_s >= least_s - 1e-6:
                    self.looking = True
                    changes.append(Change(self.candidate, self._first_t, None))
        return changes

    def end(self) -> list[Change]:
        target, looking = self.candidate, self.looking
        self.candidate, self.looking = None, False
        if target is None or not looking:
            return []
        duration_s = self._last_t - self._first_t
        self.attention_s[target] = self.attention_s.get(target, 0) + duration_s
        return [Change(target, self._last_t, duration_s)]
