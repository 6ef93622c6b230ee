"""Adds up visits, and time really observed, over intervals that are aligned to the wall clock."""

import math
from collections.abc import Collection, Mapping

from scenegaze.attention.rule import RULE_VERSION, settings_digest, shape_digests
from scenegaze.attention.totals import Totals, visit_totals
from scenegaze.base.clock import Clock, utc_text
from scenegaze.config.schema import Config
from scenegaze.records import Finder, Line, Summary, Visit

_STEP_S = 1.0  # a clock that moves by less is being slewed, and by more has been stepped
_TICK_S = 1e-3  # the resolution of a record's time


class Interval:
    """From `t` to the next multiple of `summary_s`, by the clock as it stood at `t`."""

    def __init__(self, t: float, config: Config, clock: Clock, unix_s: float | None) -> None:
        """`unix_s` is where the last interval ended, if this one follows on from it."""
        self.t, self._config, self._observed_s = t, config, 0.0
        self._origin, self._synced = clock.origin, clock.synced
        self._unix_s = clock.unix(t) if unix_s is None else unix_s
        period_s = config.attention.summary_s
        self.end_unix_s = (math.floor((self._unix_s + _TICK_S) / period_s) + 1) * period_s
        self.end_t = self.end_unix_s - clock.origin
        names = None, *(target.name for target in config.target)
        self._totals = dict.fromkeys(names, Totals())
        self._judged_s = dict.fromkeys(names, 0.0)
        self._zone_visits = {zone.name: 0 for zone in config.zone}
        self._zones_s = {zone.name: 0.0 for zone in config.zone}

    def follows(self, clock: Clock) -> bool:
        return abs(clock.origin - self._origin) < _STEP_S and clock.synced == self._synced

    def observe(self, seconds: float, judged: Collection[str]) -> None:
        """`judged` names the targets at which a look would have been noticed."""
        self._observed_s += seconds
        if judged:
            for name in (None, *judged):
                self._judged_s[name] += seconds

    def add(self, visit: Visit) -> None:
        for name, totals in visit_totals(visit):
            if name in self._totals:  # a target can be deleted during a visit
                self._totals[name] = self._totals[name].plus(totals)
        for zone, seconds in visit.zones_s.items():
            if zone in self._zones_s and not visit.set_aside:
                self._zone_visits[zone] += 1
                self._zones_s[zone] += seconds

    def summaries(
        self, end_t: float, timezone: str, floor_m: Mapping[str, Line], finder: Finder = "general"
    ) -> list[Summary]:
        if end_t - self.t < _TICK_S and self._totals[None] == Totals():
            return []
        settings, shapes = settings_digest(self._config), shape_digests(self._config)
        out = [
            Summary(
                t=round(self.t, 3),
                time=utc_text(self._unix_s),
                clock_synced=self._synced,
                target=name,
                interval_s=round(end_t - self.t, 3),
                observed_s=round(self._observed_s, 3),
                judged_s=round(self._judged_s[name], 3),
                impressions=totals.impressions,
                judged=totals.judged,
                watchers=totals.watchers,
                conversion=round(totals.watchers / totals.judged, 4) if totals.judged else None,
                dwell_s=round(totals.dwell_s, 2),
                attention_s=round(totals.attention_s, 2),
                set_aside=totals.set_aside,
                timezone=timezone,
                floor_m=floor_m.get(name or ""),
                finder=finder,
                rule=RULE_VERSION,
                settings=settings,
                shape=shapes[name],
            )
            for name, totals in self._totals.items()
        ]
        out[0].zone_visits = self._zone_visits
        out[0].zones_s = {zone: round(seconds, 2) for zone, seconds in self._zones_s.items()}
        return out
