"""One person's looks: from how surely they face each target, frame by frame, to starts and ends."""

from typing import NamedTuple

ON, OFF = 0.5, 0.31  # a look must reach the first, and lasts while it has the second
SURE = 0.9  # toward the least length, time counts in full from here, and for nothing at OFF
BREAK_S = 0.5  # a shorter lapse does not end a look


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

    def see(self, t: float, dt: float, facing: dict[str, float], least_s: float) -> list[Change]:
        """`facing` holds for the `dt` up to `t`."""
        changes = []
        best = max(facing, key=facing.__getitem__, default="")
        top = facing.get(best, 0)
        lapsed = self.candidate is not None and facing.get(self.candidate, 0) < OFF
        if lapsed and (top >= ON or t - self._last_t > BREAK_S):
            changes = self.end()
        if top >= OFF and not self.looking:
            if self.candidate is None:
                self._first_t, self._sure_s, self._peak = t - dt, 0.0, 0.0
            self.candidate = best  # between neighbours, the choice is open until the look starts
        if self.candidate is not None and (score := facing.get(self.candidate, 0)) >= OFF:
            self._last_t, self._peak = t, max(self._peak, score)
            self._sure_s += dt * min((score - OFF) / (SURE - OFF), 1)
            if not self.looking and self._peak >= ON and self._sure_s >= least_s - 1e-6:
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
