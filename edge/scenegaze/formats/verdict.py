"""One verdict on a site: good, usable or not yet, why, and what to do next.

The limits are judgements, not fitted values. A shopping centre at 2 frames a second, with heads of
14 pixels and 8 minutes of footage, is meant to be usable and no better.
"""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import median
from typing import Literal, NamedTuple

from scenegaze.formats.bundle import Bundle
from scenegaze.geometry.angles import WALKING_MPS
from scenegaze.records import Frame

Grade = Literal["good", "usable", "not yet"]
GRADES: tuple[Grade, ...] = "not yet", "usable", "good"  # from the worst

_MEANINGS: dict[Grade, str] = {
    "good": "its counts of who looked can be relied on",
    "usable": "it can compare days and displays, but it misses short glances",
    "not yet": "take its counts of who looked as a rough guide only",
}


class _Limits(NamedTuple):
    """The worst value that still earns each grade."""

    usable: float
    good: float

    def grade(self, value: float) -> Grade:
        sign = 1 if self.good > self.usable else -1
        return GRADES[sum(sign * value >= sign * limit for limit in self)]


_FPS = _Limits(1.5, 4.5)
_HEAD_PX = _Limits(10, 20)
_CONE_DEG = _Limits(60, 40)
_COVERAGE = _Limits(4 / 8, 7 / 8)
_MINUTES = _Limits(3, 15)

_SAMPLE_S = 1.0  # between the frames whose people are noted
_KEPT, _LEAST_HEADS, _LEAST_CONES = 600, 3, 30


@dataclass(frozen=True)
class Seen:
    """Medians of what a camera or a video has shown; None where it has not shown enough."""

    fps: float | None = None
    head_px: float | None = None
    cone_deg: float | None = None  # `interval_deg` of people who stand


class SiteWatch:
    """Keeps what `Seen` needs of the latest frames, in a fixed amount of memory."""

    def __init__(self) -> None:
        self._intervals_s: deque[float] = deque(maxlen=_KEPT)
        self._heads_px: deque[float] = deque(maxlen=_KEPT)
        self._cones_deg: deque[float] = deque(maxlen=_KEPT)
        self._sampled_t, self._frames = math.inf, 0  # when people were noted, and frames since

    def add(self, frame: Frame) -> None:
        since_s, self._frames = frame.t - self._sampled_t, self._frames + 1
        if 0 <= since_s < _SAMPLE_S:
            return
        if since_s > 0:  # a mean over a second, because cameras send frames in bunches
            self._intervals_s.append(since_s / self._frames)
        self._sampled_t, self._frames = frame.t, 0
        for person in frame.people:
            self._heads_px.append(person.head[3])
            if person.interval_deg is not None and (person.speed_mps or 0) < WALKING_MPS:
                self._cones_deg.append(person.interval_deg)

    def seen(self) -> Seen:
        """May be called from another thread than `add`."""
        intervals_s, heads_px = self._intervals_s.copy(), self._heads_px.copy()
        cones_deg = self._cones_deg.copy()
        return Seen(
            round(1 / median(intervals_s), 1) if intervals_s else None,
            round(median(heads_px), 1) if len(heads_px) >= _LEAST_HEADS else None,
            round(median(cones_deg), 1) if len(cones_deg) >= _LEAST_CONES else None,
        )


@dataclass(frozen=True)
class Reason:
    grade: Grade  # the best that the site can have because of it
    why: str
    remedy: str = ""
    of_camera: bool = False  # so that no training can mend it


@dataclass(frozen=True)
class Verdict:
    """`str` gives it whole, in lines."""

    reasons: tuple[Reason, ...]  # the worst first

    @property
    def grade(self) -> Grade:
        return self.reasons[0].grade

    @property
    def name(self) -> str:
        """The grade, as it ends a sentence."""
        return "not ready yet" if self.grade == "not yet" else self.grade

    @property
    def headline(self) -> str:
        return f"This site is {self.name}: {_MEANINGS[self.grade]}."

    @property
    def advice(self) -> list[str]:
        """What holds the site back, each with its remedy; or, if nothing does, what is good."""
        faults = [f"{r.why} {r.remedy}" for r in self.reasons if r.grade != "good"]
        return faults or [
            " ".join(reason.why for reason in self.reasons),
            "To have figures for a client, check it on the spot with `scenegaze audit`.",
        ]

    def __str__(self) -> str:
        return "\n- ".join([self.headline, *self.advice])


def judge(bundle: Bundle | None, seen: Seen | None = None) -> Verdict:
    """What has been `seen` of the camera counts before what the bundle was learned from."""
    seen, site = seen or Seen(), bundle.training.site if bundle else None
    if site:
        seen = Seen(
            seen.fps or site.fps, seen.head_px or site.head_px, seen.cone_deg or site.cone_deg
        )
    reasons = *_of_camera(seen, bool(site)), *_of_learning(bundle, seen.cone_deg)
    return Verdict(tuple(sorted(reasons, key=lambda reason: GRADES.index(reason.grade))))


def _of_camera(seen: Seen, learned: bool) -> Iterator[Reason]:
    if seen.fps:
        grade = _FPS.grade(seen.fps)
        rate = "enough" if grade == "good" else f"{seen.fps:g}"  # training thins a fast camera's
        yield Reason(
            grade,
            f"The camera gives {rate} pictures a second.",
            "A glance can fall between two of them: set it to 5 or more, on a board that keeps up.",
            of_camera=True,
        )
    if seen.head_px:
        yield Reason(
            _HEAD_PX.grade(seen.head_px),
            f"Heads are about {int(seen.head_px)} pixels tall.",
            f"Zoom in, move the camera closer or raise its resolution until they are "
            f"{_HEAD_PX.good:g}, and then train again.",
            of_camera=True,
        )
    elif not learned:
        yield Reason(
            "usable",
            "Too few people have been seen to tell whether their heads are large enough.",
            "Ask again when people are in view.",
        )


def _of_learning(bundle: Bundle | None, cone_deg: float | None) -> Iterator[Reason]:
    more = f"{_MINUTES.good:g} minutes or more of a busy time"
    if bundle is None:
        yield Reason(
            "not yet", "Nothing has been learned about this place.", f"Train on {more} here."
        )
        return
    if cone_deg:
        yield Reason(
            _CONE_DEG.grade(cone_deg),
            f"Where a standing person looks is known to about {cone_deg:.0f}° either way.",
            "Displays that are close together get mixed up: add footage with `train --update`, or "
            "answers from `scenegaze audit` with `train --labels`."
            if bundle.head_network
            else "It was learned from walkers alone: install the [teachers] extra and train again.",
        )
    if (site := bundle.training.site) is None:
        yield Reason(
            "usable",
            "The bundle does not say what it learned from, as merged and older ones do not.",
            "Train on this camera's own footage for a full verdict.",
        )
        return
    yield Reason(
        _MINUTES.grade(site.minutes),
        f"It has learned from {_minutes(site.minutes)} of people.",
        f"Give it {more}; `train --update` adds to what it has.",
    )
    yield Reason(
        _COVERAGE.grade(site.coverage),
        f"It has seen enough people facing {round(8 * site.coverage)} of the 8 directions.",
        "Add footage in which people walk and face the other ways too.",
    )


def _minutes(minutes: float) -> str:
    if minutes < 2:
        return f"{60 * minutes:.0f} seconds"
    return f"{int(minutes):,} minutes"
