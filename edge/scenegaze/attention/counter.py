"""Frame results in; looks, visits and summaries out."""

import logging
from typing import Any

import tzlocal

from scenegaze.attention.interval import Interval
from scenegaze.attention.looks import Change
from scenegaze.attention.targets import Targets
from scenegaze.attention.visits import Visitor
from scenegaze.attention.zones import Zones
from scenegaze.base.clock import Clock, utc_text
from scenegaze.config.schema import Config
from scenegaze.pipeline.frame_result import FrameResult
from scenegaze.records import Event, Finder, Look, Visit
from scenegaze.vision.tracker import KEEP_S

log = logging.getLogger(__name__)

_GAP_S = 2.1  # frames that are further apart than the slowest camera's have downtime between
_GONE_S = KEEP_S + 0.5  # by then the tracker has given the id up
_EVERY_S = 0.095  # heads do not turn so fast that every frame of a fast camera is needed
_ZONES_S = 0.29  # between tests of which zones a person is in
_KNOWN, _SURE = 0.2, 0.45  # confidences: to count as judged, and to be drawn on a map


def _timezone(config: Config) -> str:
    try:
        return config.timezone or tzlocal.get_localzone_name() or "UTC"
    except (LookupError, ValueError, OSError):
        log.warning("this machine's time zone has no name, so UTC is used; set timezone")
        return "UTC"


class AttentionCounter:
    """Durations come from the frames' steady `t`. The clock only labels events and intervals."""

    def __init__(self, config: Config, clock: Clock) -> None:
        self._clock = clock
        self._visitors: dict[int, Visitor] = {}
        self._interval: Interval | None = None
        self._targets: Targets | None = None
        self._now = 0.0
        self._finder: Finder = "general"
        self._frame_t = self._taken_t = -_GAP_S - 1
        self._adopt(config)

    @property
    def looking(self) -> dict[int, str]:
        """The target that each person who is looking at one is looking at."""
        gazes = ((id, visitor.gaze) for id, visitor in self._visitors.items())
        return {id: gaze.candidate for id, gaze in gazes if gaze.looking and gaze.candidate}

    @property
    def problems(self) -> dict[str, str]:
        return self._targets.problems if self._targets else {}

    def configure(self, config: Config) -> list[Event]:
        """Visits carry on. The interval ends here, so that each summary is of one revision."""
        kept = {target.name for target in config.target if target in self._config.target}
        events: list[Event] = []
        for id, visitor in self._visitors.items():
            visitor.zones, visitor.zones_t = [], 0
            if visitor.gaze.candidate not in kept:
                events += self._looks(id, visitor.gaze.end())
        running = self._interval is not None
        events += self._summaries(self._now)
        self._adopt(config)
        if running:
            self._interval = Interval(self._now, config, self._clock, None)
        return events

    def update(self, result: FrameResult) -> list[Event]:
        t = result.record.t
        unbroken = t - self._frame_t <= _GAP_S
        targets = self._targets
        if not targets or targets.camera is not result.camera or targets.size != result.size:
            self._place(result)
        assert self._targets
        judged = tuple(self._targets.floor_m) if result.judged else ()
        result.record.unjudged = tuple(t.name for t in self._config.target if t.name not in judged)
        events = self._summaries(self._now) if result.finder != self._finder else []
        self._finder = result.finder
        events += self._advance(t, unbroken and not result.blind, judged)
        self._frame_t = t
        if t - self._taken_t >= _EVERY_S or not unbroken:
            dt, self._taken_t = t - self._taken_t if unbroken else 0.0, t
            if result.record.people:
                events += self._follow(result, dt)
            events += self._leave(t - _GONE_S)
        return events

    def idle(self, t: float) -> list[Event]:
        """No frames are coming, and `t` is now."""
        if t - self._frame_t <= _GAP_S + self._config.lag_s:  # results may be on their way
            return []
        # Those who were in view are counted in the interval that saw them.
        return self._leave(t) + self._advance(t, False, ())

    def close(self) -> list[Event]:
        return self._leave(float("inf")) + self._summaries(self._now)

    def _adopt(self, config: Config) -> None:
        self._config, self._timezone = config, _timezone(config)
        if old := self._targets:
            self._targets = Targets(config.target, old.camera, old.size)
            self._zones = Zones(config.zone, old.camera, old.size)

    def _place(self, result: FrameResult) -> None:
        known = self.problems
        self._targets = Targets(self._config.target, result.camera, result.size)
        self._zones = Zones(self._config.zone, result.camera, result.size)
        for name, problem in self.problems.items():
            if name not in known:
                log.warning("%s", problem)

    def _advance(self, t: float, observed: bool, judged: tuple[str, ...]) -> list[Event]:
        """Moves on to `t`, and gives the summaries of the intervals that end on the way."""
        events: list[Event] = []
        if self._interval is None:
            self._now = t
        elif not self._interval.follows(self._clock):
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
        floor_m = self._targets.floor_m if self._targets else {}
        return (
            [*interval.summaries(end_t, self._timezone, floor_m, self._finder)] if interval else []
        )

    def _follow(self, result: FrameResult, dt: float) -> list[Event]:
        assert self._targets
        t, rules, targets = result.record.t, self._config.attention, self._config.target
        people, events = result.record.people, []
        scores = self._targets.facing(result) if targets else [[]] * len(people)
        flags = result.found.tolist(), result.visible.tolist()
        for row, (person, found, visible) in enumerate(zip(people, *flags, strict=True)):
            visitor = self._visitors.get(person.id)
            if visitor is None:
                visitor = self._visitors[person.id] = Visitor(person.id, t, dt, person.box)
            visitor.last_t = t
            if found:
                visitor.found = t, person.box
            confidence = (person.confidence or 0) if result.judged else 0
            if judged := visible and confidence >= _KNOWN and bool(self._targets.floor_m):
                visitor.judged_s += dt
            if t >= visitor.sample_t:
                x, y = result.place_m[row].tolist()
                visitor.sample(x, y, person.heading_deg if confidence >= _SURE else None)
            if self._config.zone and t >= visitor.zones_t:
                visitor.zones = self._zones.holding(person.box, result.place_m[row])
                visitor.zones_t = t + _ZONES_S
            if visitor.zones:
                visitor.stay(dt)
            facing = {
                target.name: score or 0
                for target, score in zip(targets, scores[row], strict=False)
                if (score is not None or target.name not in self._targets.floor_m)
                and (target.zone is None or any(zone.name == target.zone for zone in visitor.zones))
            }
            for name in facing:
                visitor.near_s[name] = visitor.near_s.get(name, 0) + dt
                if judged and name in self._targets.floor_m:
                    visitor.near_judged_s[name] = visitor.near_judged_s.get(name, 0) + dt
            if visitor.gaze.candidate or any(facing.values()):
                if visitor.set_aside(rules) or not result.judged:
                    facing = {}
                if changes := visitor.gaze.see(t, dt, facing, rules.min_look_s):
                    events += self._looks(person.id, changes)
        return events

    def _leave(self, before_t: float) -> list[Event]:
        """Ends the visits of those who have not been seen since then."""
        events: list[Event] = []
        gone = [(v.last_t, id) for id, v in self._visitors.items() if v.last_t < before_t]
        for _, id in sorted(gone):
            assert self._interval and self._targets
            visitor, rules = self._visitors.pop(id), self._config.attention
            events += self._looks(id, visitor.gaze.end())
            if visitor.hand_over(self._visitors.values(), self._targets.size):
                continue
            if visitor.found_s >= rules.min_dwell_s - 1e-6 or visitor.gaze.attention_s:
                visit = Visit(
                    **self._stamp(self._now),
                    id=id,
                    dwell_s=round(visitor.dwell_s, 2),
                    attention_s={k: round(s, 2) for k, s in visitor.gaze.attention_s.items()},
                    zones_s={k: round(s, 2) for k, s in visitor.zones_s.items()},
                    judged=visitor.judged,
                    set_aside=visitor.set_aside(rules),
                    path=visitor.path(),
                    tracks=visitor.tracks,
                    targets=visitor.targets(),
                    finder=self._finder,
                )
                self._interval.add(visit)
                events.append(visit)
        return events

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
