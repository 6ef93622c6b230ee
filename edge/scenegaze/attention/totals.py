"""Adds up visits, and time really observed, over intervals that are aligned to the wall clock."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from scenegaze.base.clock import Clock, utc_text
from scenegaze.config.schema import Config
from scenegaze.records import Place, Summary, Visit

_STEP_S = 1.0  # a clock that moves by less is being slewed, and by more has been stepped
_TICK_S = 1e-3  # the resolution of a record's time


@dataclass
class _Sums:
    impressions: int = 0
    judged: int = 0
    watchers: int = 0
    set_aside: int = 0
    dwell_s: float = 0.0
    attention_s: float = 0.0


def _is_placed(name: str | None, placed: Mapping[str, object]) -> bool:
    """Whether looks can be judged for this target or, with no name, for any."""
    return name in placed if name else bool(placed)


class Interval:
    """From `t` to the next multiple of `summary_s`, by the clock as it stood at `t`."""

    def __init__(self, t: float, config: Config, clock: Clock, unix_s: float | None) -> None:
        """`unix_s` is where the last interval ended, if this one follows on from it."""
        self.t, self._observed_s, self._judged_s = t, 0.0, 0.0
        self._origin, self._synced = clock.origin, clock.synced
        self._unix_s = clock.unix(t) if unix_s is None else unix_s
        period_s = config.attention.summary_s
        self.end_unix_s = (math.floor((self._unix_s + _TICK_S) / period_s) + 1) * period_s
        self.end_t = self.end_unix_s - clock.origin
        self._zones = {None: None} | {target.name: target.zone for target in config.target}
        self._sums = {name: _Sums() for name in self._zones}
        self._zone_visits = {zone.name: 0 for zone in config.zone}
        self._zones_s = {zone.name: 0.0 for zone in config.zone}

    def follows(self, clock: Clock) -> bool:
        return abs(clock.origin - self._origin) < _STEP_S and clock.synced == self._synced

    def observe(self, seconds: float, judged: bool) -> None:
        self._observed_s += seconds
        self._judged_s += seconds * judged

    def add(self, visit: Visit, placed: Mapping[str, object]) -> None:
        """`placed` has the targets that looks can be judged for."""
        for name, zone in self._zones.items():
            sums = self._sums[name]
            if zone is not None and zone not in visit.zones_s:
                continue
            if visit.set_aside:
                sums.set_aside += 1
                continue
            sums.impressions += 1
            looks = [s for at, s in visit.attention_s.items() if name in (None, at)]
            if looks or (visit.judged and _is_placed(name, placed)):
                sums.judged += 1
            if looks:
                sums.watchers += 1
                sums.dwell_s += visit.dwell_s
                sums.attention_s += sum(looks)
        for zone, seconds in visit.zones_s.items():
            if zone in self._zones_s and not visit.set_aside:
                self._zone_visits[zone] += 1
                self._zones_s[zone] += seconds

    def summaries(
        self, end_t: float, timezone: str, floor_m: Mapping[str, tuple[Place, Place]]
    ) -> list[Summary]:
        if end_t - self.t < _TICK_S and self._sums[None] == _Sums():
            return []
        out = [
            Summary(
                t=round(self.t, 3),
                time=utc_text(self._unix_s),
                clock_synced=self._synced,
                target=name,
                interval_s=round(end_t - self.t, 3),
                observed_s=round(self._observed_s, 3),
                judged_s=round(self._judged_s, 3) if _is_placed(name, floor_m) else 0.0,
                impressions=sums.impressions,
                judged=sums.judged,
                watchers=sums.watchers,
                conversion=round(sums.watchers / sums.judged, 4) if sums.judged else None,
                dwell_s=round(sums.dwell_s, 2),
                attention_s=round(sums.attention_s, 2),
                set_aside=sums.set_aside,
                timezone=timezone,
                floor_m=floor_m.get(name or ""),
            )
            for name, sums in self._sums.items()
        ]
        out[0].zone_visits = self._zone_visits
        out[0].zones_s = {zone: round(seconds, 2) for zone, seconds in self._zones_s.items()}
        return out
