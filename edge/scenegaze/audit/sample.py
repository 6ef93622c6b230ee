"""The questions of an audit: a random sample of heads, of visits and of frames.

Each candidate draws a lot, which is a hash of what it is, and the lowest lots are asked. So the
same footage gives the same questions, asking for more keeps the earlier ones, and an answer holds
for as long as its question does, whichever bundle is being audited.
"""

import hashlib
import heapq
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from scenegaze.audit import CLIPS, HEADS
from scenegaze.audit.watched import Stretch, Watched
from scenegaze.config.schema import Config
from scenegaze.config.shapes import Target
from scenegaze.formats.answers import HeadLabel, HeadPlace
from scenegaze.records import Frame, Person

_PEOPLE_IN_FRAMES, _FEWEST_FRAMES, _MOST_FRAMES = 100, 8, 20
_MOST_CLIP_FRAMES = 100  # a longer visit is shown at a lower rate


_Place = TypeVar("_Place", bound=HeadPlace)


class Sighting(NamedTuple):
    record: Frame
    person: Person

    @property
    def head_centre(self) -> tuple[float, float]:
        x, y, w, h = self.person.head
        return round(x + w / 2, 1), round(y + h / 2, 1)


@dataclass(frozen=True, eq=False)
class HeadQuestion:
    """Which way does this head point?"""

    id: str
    sighting: Sighting


@dataclass(frozen=True, eq=False)
class ClipQuestion:
    """Did this person look at the target? `counted` is whether the product says so."""

    id: str
    sightings: Sequence[Sighting]
    target: Target
    counted: bool


@dataclass(frozen=True, eq=False)
class FrameQuestion:
    """Who was missed in this frame?"""

    id: str
    record: Frame


Question = HeadQuestion | ClipQuestion | FrameQuestion


@dataclass(frozen=True, eq=False)
class Sample:
    """`counted` and `passed` are how many impressions the clips were drawn from: those that were
    counted as watchers, and the rest. `labelled` are heads whose true yaw the user has given
    beforehand, with that yaw."""

    heads: Sequence[HeadQuestion]
    clips: Sequence[ClipQuestion]
    frames: Sequence[FrameQuestion]
    counted: int
    passed: int
    labelled: Sequence[tuple[Sighting, float]] = ()

    @property
    def questions(self) -> list[Question]:
        return [*self.heads, *self.clips, *self.frames]


def draw_sample(
    watched: Watched,
    config: Config,
    heads: int = HEADS,
    clips: int = CLIPS,
    labels: Sequence[HeadLabel] = (),
) -> Sample:
    """With `labels`, they take the place of the questions on heads."""
    footage = watched.footage
    candidates, labelled = [], []
    for stretch in watched.stretches:
        is_fair = _FairHeads(stretch, watched.trained_on)
        candidates += [sighting for sighting in _sightings(stretch) if is_fair(sighting)]
        found = _sightings_at(stretch, [label for label in labels if label.may_be_in(footage)])
        labelled += [(sighting, label.yaw_deg) for label, sighting in found if is_fair(sighting)]
    on_heads = (
        HeadQuestion(_lot("head", footage, s.record.frame, s.head_centre), s) for s in candidates
    )
    impressions = [clip for s in watched.stretches for clip in clips_of(s, footage, config)]
    counted, passed = ([c for c in impressions if c.counted is wanted] for wanted in (True, False))
    return Sample(
        heapq.nsmallest(0 if labels else heads, on_heads, key=lambda question: question.id),
        _half_of_each(counted, passed, clips),
        _frames(watched),
        *(len(counted), len(passed), labelled),
    )


def _lot(kind: str, *facts: object) -> str:
    return f"{kind}-{hashlib.blake2b(repr(facts).encode(), digest_size=6).hexdigest()}"


def _sightings(stretch: Stretch) -> Iterator[Sighting]:
    return (Sighting(record, person) for record in stretch.frames for person in record.people)


def _sightings_at(stretch: Stretch, places: Sequence[_Place]) -> Iterator[tuple[_Place, Sighting]]:
    """Each place with the nearest head that was found, if that is within its own height of it."""
    records = {record.frame: record for record in stretch.frames}
    for place in places:
        if (record := records.get(place.frame)) and record.people:
            heads = np.array([person.head for person in record.people])
            apart = np.hypot(*(heads[:, :2] + heads[:, 2:] / 2 - (place.x, place.y)).T)
            if apart[nearest := apart.argmin()] < heads[nearest, 3]:
                yield place, Sighting(record, record.people[nearest])


class _FairHeads:
    """Those that were given a direction, of people whom the bundle was taught no label of. The
    frames round a labelled head are so like it that the whole track is left out."""

    def __init__(self, stretch: Stretch, trained_on: Sequence[HeadPlace]) -> None:
        self._taught = {sighting.person.id for _, sighting in _sightings_at(stretch, trained_on)}

    def __call__(self, sighting: Sighting) -> bool:
        return sighting.person.yaw_deg is not None and sighting.person.id not in self._taught


def clips_of(stretch: Stretch, footage: str, config: Config) -> Iterator[ClipQuestion]:
    """One for each impression: a visit, and a target that it came within range of."""
    tracks = defaultdict(list)
    for sighting in _sightings(stretch):
        tracks[sighting.person.id].append(sighting)
    for visit in stretch.visits:
        if visit.set_aside or not (track := tracks[visit.id]):
            continue
        shown = track[:: (len(track) - 1) // _MOST_CLIP_FRAMES + 1]
        facts = track[0].record.frame, track[-1].record.frame, track[0].head_centre
        for target in config.target:
            if target.name in (visit.targets or ()):
                lot = _lot("clip", footage, facts, target, config.attention.min_look_s)
                yield ClipQuestion(lot, shown, target, target.name in visit.attention_s)


def _half_of_each(
    counted: list[ClipQuestion], passed: list[ClipQuestion], count: int
) -> list[ClipQuestion]:
    """Watchers are rare, so they get half of the questions; scoring weighs that back. The two
    sorts are shuffled together, so that the order gives nothing away."""
    take_counted = min(len(counted), max(count // 2, count - len(passed)))
    chosen = heapq.nsmallest(take_counted, counted, key=lambda clip: clip.id)
    chosen += heapq.nsmallest(count - take_counted, passed, key=lambda clip: clip.id)
    return sorted(chosen, key=lambda clip: _lot("order", clip.id))


def _frames(watched: Watched) -> list[FrameQuestion]:
    """Fewer where they are crowded. Frames in which nobody was found have the same chance."""
    records, footage = watched.frames, watched.footage
    crowd = max(sum(len(record.people) for record in records) / len(records), 1)
    count = min(max(round(_PEOPLE_IN_FRAMES / crowd), _FEWEST_FRAMES), _MOST_FRAMES)
    chosen = heapq.nsmallest(count, records, key=lambda r: _lot("order", footage, r.frame))
    return [
        FrameQuestion(_lot("frame", footage, r.frame, [person.head for person in r.people]), r)
        for r in chosen
    ]
