"""Frame results in; looks, visits and summaries out."""

import logging
import math
from collections.abc import Collection
from typing import Any

import tzlocal

from scenegaze.attention.broken_tracks import successor
from scenegaze.attention.interval import Interval
from scenegaze.attention.looks import OFF, Change
from scenegaze.attention.targets import Scores, Targets
from scenegaze.attention.visits import Visitor
from scenegaze.attention.zones import Zones
from scenegaze.base.clock import Clock, utc_text
from scenegaze.config.schema import Config
from scenegaze.pipeline.frame_result import FrameResult
from scenegaze.records import Event, Finder, Look, Visit
from scenegaze.vision.tracker import KEEP_S

log = logging.getLogger(__name__)

GONE_S = KEEP_S + 0.5  # by then the tracker has given the id up
_LOST_S = 1.05  # someone who has not been seen for this long is no longer looking
_GAP_S = 2.1  # frames that are further apart than the slowest camera's have downtime between
_EVERY_S = 0.095  # heads do not turn so fast that every frame of a fast camera is needed
_ZONES_S = 0.29  # between tests of which zones a person is in
_MAP_CONFIDENCE = 0.45  # from which a path keeps the heading, to be drawn on a map


def _timezone(config: Config) -> str:
    try:
        return config.timezone or tzlocal.get_localzone_name() or "UTC"
    except (LookupError, ValueError, OSError):
        log.warning("this machine's time zone has no name, so UTC is used; set timezone")
        return "UTC"


class AttentionCounter:
    """Durations come from the frames' steady `t`. The clock only labels events and intervals."""

    def __init__(self, config: Config, clock: Clock, gone_s: float = GONE_S) -> None:
        """A visit ends once its person has not been seen for `gone_s`."""
        self._clock, self._gone_s = clock, gone_s
        self._visitors: dict[int, Visitor] = {}
        self._interval: Interval | None = None
        self._targets: Targets | None = None
        self._finder: Finder = "general"
        self._now = 0.0
        self._frame_t = self._taken_t = -math.inf
        self._adopt(config)

    @property
    def looking(self) -> dict[int, str]:
        """The target that each person who is looking at one is looking at."""
        looks = ((id, visitor.looks) for id, visitor in self._visitors.items())
        return {id: look.candidate for id, look in looks if look.looking and look.candidate}

    @property
    def problems(self) -> dict[str, str]:
        return self._targets.problems if self._targets else {}

    def configure(self, config: Config) -> list[Event]:
        """Visits carry on. The interval ends here, so that each summary is of one revision."""
        kept = {target.name for target in config.target if target in self._config.target}
        events: list[Event] = []
        for id, visitor in self._visitors.items():
            visitor.zones, visitor.zones_t = {}, 0
            if visitor.looks.candidate not in kept:
                events += self._looks(id, visitor.looks.end())
        running = self._interval is not None
        events += self._summaries(self._now)
        self._adopt(config)
        if running:
            self._interval = Interval(self._now, config, self._clock, None)
        return events

    def update(self, result: FrameResult) -> list[Event]:
        """Also fills in the frame record's `unjudged`."""
        t, targets = result.record.t, self._placed(result)
        judged = targets.judged(result)
        if len(judged) < len(self._names):
            result.record.unjudged = tuple(name for name in self._names if name not in judged)
        unbroken = t - self._frame_t <= _GAP_S
        events = [] if unbroken else self._end_absent(math.inf)  # no visit spans a gap
        if result.finder != self._finder:  # so that each summary is of one finder
            events += self._summaries(self._now)
            self._finder = result.finder
        events += self._advance(t, unbroken and not result.blind, judged)
        self._frame_t = t
        if t - self._taken_t >= _EVERY_S:
            dt, self._taken_t = t - self._taken_t if unbroken else 0.0, t
            if result.record.people:
                events += self._follow(result, targets, judged, dt)
            events += self._end_absent(t)
        return events

    def idle(self, t: float) -> list[Event]:
        """No frames are coming, and `t` is now."""
        if t - self._frame_t <= _GAP_S + self._config.lag_s:  # results may be on their way
            return []
        # Those who were in view are counted in the interval that saw them.
        return self._end_absent(math.inf) + self._advance(t, False, ())

    def close(self) -> list[Event]:
        return self._end_absent(math.inf) + self._summaries(self._now)

    def _adopt(self, config: Config) -> None:
        self._config, self._timezone = config, _timezone(config)
        self._names = tuple(target.name for target in config.target)
        self._zone_of = {target.name: target.zone for target in config.target if target.zone}
        if old := self._targets:
            self._targets = Targets(config.target, old.camera, old.size)
            self._zones = Zones(config.zone, old.camera, old.size)

    def _placed(self, result: FrameResult) -> Targets:
        """The targets, as this frame's camera places them."""
        old = self._targets
        if old and old.camera is result.camera and old.size == result.size:
            return old
        self._targets = Targets(self._config.target, result.camera, result.size)
        self._zones = Zones(self._config.zone, result.camera, result.size)
        for name, problem in self.problems.items():
            if not old or name not in old.problems:
                log.warning("%s", problem)
        return self._targets

    def _advance(self, t: float, observed: bool, judged: Collection[str]) -> list[Event]:
        """Moves on to `t`, and gives the summaries of the intervals that end on the way."""
        events: list[Event] = []
        if self._frame_t == -math.inf and not self._interval:
            self._now = t
        elif self._interval and not self._interval.follows(self._clock):
            events += self._summaries(self._now)
        interval = self._interval or Interval(self._now, self._config, self._clock, None)
        while t >= interval.end_t:
            interval.observe(observed * (interval.end_t - self._now), judged)
            self._interval, self._now = interval, interval.end_t
            events += self._summaries(self._now)
            if observed or t - self._now < self._config.attention.summary_s:
                interval = Interval(self._now, self._config, self._clock, interval.end_unix_s)
            else:  # after a long sleep, what was missed is left out and not listed
                self._now, interval = t, Interval(t, self._config, self._clock, None)
        if t > self._now:
            interval.observe(observed * (t - self._now), judged)
            self._now = t
        self._interval = interval
        return events

    def _summaries(self, end_t: float) -> list[Event]:
        interval, self._interval = self._interval, None
        if not interval:
            return []
        floor_m = self._targets.floor_m if self._targets else {}
        return [*interval.summaries(end_t, self._timezone, floor_m, self._finder)]

    def _follow(
        self, result: FrameResult, targets: Targets, judged: Collection[str], dt: float
    ) -> list[Event]:
        """Adds the `dt` up to this frame to the visit of each person in it."""
        t, rules, visitors = result.record.t, self._config.attention, self._visitors
        events: list[Event] = []
        for person, found, place_m, known, scores in zip(
            result.record.people,
            result.found.tolist(),
            result.place_m.tolist(),
            targets.judged_people(result),
            targets.facing(result),
            strict=True,
        ):
            visitor = visitors.get(person.id)
            if visitor is None:
                visitor = visitors[person.id] = Visitor(person.id, t, dt, person.box)
            visitor.last_t = t
            visitor.judged_lead += 1 if known else -1
            if found:
                visitor.found_t, visitor.found_box = t, person.box
            if t >= visitor.sample_t:
                sure = (result.judged or known) and (person.confidence or 0) >= _MAP_CONFIDENCE
                visitor.sample(place_m[0], place_m[1], person.heading_deg if sure else None)
            if self._config.zone:
                if t >= visitor.zones_t:
                    visitor.zones = self._zones.holding(person.box, place_m)
                    visitor.zones_t = t + _ZONES_S
                visitor.stay_in_zones(dt)
            if scores or visitor.looks.candidate:
                faced = self._pass_by(visitor, scores or {}, judged, known)
                if faced or visitor.looks.candidate:
                    faced = {} if visitor.set_aside(rules) else faced
                    if changes := visitor.looks.update(t, dt, faced, rules.min_look_s):
                        events += self._looks(person.id, changes)
        return events

    def _pass_by(
        self, visitor: Visitor, scores: Scores, judged: Collection[str], known: bool
    ) -> Scores:
        """Makes the visit an impression of the targets in `scores`, if it is in their zones, and
        returns those of them that it may be looking at."""
        faced = {}
        for name, score in scores.items():
            if name in self._zone_of and self._zone_of[name] not in visitor.zones:
                continue
            visitor.judged_leads[name] += 1 if known and name in judged else -1
            if score >= OFF and name in judged:
                faced[name] = score
        return faced

    def _end_absent(self, t: float) -> list[Event]:
        """Ends the looks, and later the visits, of those who are no longer seen at `t`."""
        events: list[Event] = []
        lost_t, gone_t = t - _LOST_S, t - self._gone_s
        ending = [
            (visitor.last_t, id)
            for id, visitor in self._visitors.items()
            if visitor.last_t < (lost_t if visitor.looks.candidate else gone_t)
        ]
        for last_t, id in sorted(ending):
            events += self._looks(id, self._visitors[id].looks.end())
            if last_t < gone_t:
                events += self._visit(id, self._visitors.pop(id))
        return events

    def _visit(self, id: int, visitor: Visitor) -> list[Event]:
        """Counts a finished track, unless another carries it on or it was only a flicker."""
        assert self._interval and self._targets
        if later := successor(visitor, self._visitors.values(), self._targets.size):
            later.absorb(visitor)
            return []
        rules, attention_s = self._config.attention, visitor.looks.attention_s
        if visitor.found_s < rules.min_dwell_s - 1e-6 and not attention_s:
            return []
        visit = Visit(
            **self._stamp(self._now),
            id=id,
            dwell_s=round(visitor.dwell_s, 2),
            attention_s={name: round(s, 2) for name, s in attention_s.items()},
            zones_s={name: round(s, 2) for name, s in visitor.zones_s.items()},
            judged=visitor.judged,
            set_aside=visitor.set_aside(rules),
            path=visitor.path(),
            tracks=visitor.tracks,
            targets=visitor.targets(),
            finder=self._finder,
        )
        self._interval.add(visit)
        return [visit]

    def _looks(self, id: int, changes: list[Change]) -> list[Event]:
        return [
            Look(
                **self._stamp(t),
                id=id,
                target=target,
                phase="start" if duration_s is None else "end",
                duration_s=duration_s and round(duration_s, 2),
            )
            for target, t, duration_s in changes
        ]

    def _stamp(self, t: float) -> dict[str, Any]:
        clock = self._clock
        return {"t": round(t, 3), "time": utc_text(clock.unix(t)), "clock_synced": clock.synced}
