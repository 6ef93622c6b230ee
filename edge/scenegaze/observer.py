"""The front of the pipeline: frames in, tracked people and their head crops out."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from time import perf_counter

import numpy as np

from scenegaze.attention.regions import masked
from scenegaze.attention.settings import Mask
from scenegaze.backdrop import Glances
from scenegaze.background import Background
from scenegaze.boxes import cut_off
from scenegaze.calibration import Samples
from scenegaze.camera import SUPPORTED
from scenegaze.detect.base import Detections, Detector
from scenegaze.errors import require
from scenegaze.fine.near import NearFaces
from scenegaze.forest import CROP_SIDE
from scenegaze.heads import HeadFinder, cut
from scenegaze.tracker import Tracker
from scenegaze.view import shows_image_circle

STAGES = ("decode", "detect", "track", "faces", "gaze", "attention", "send")

_BEHIND_S = 0.55  # velocity is fitted from this far back: with the look ahead, about a stride
_MIN_SPAN_S = 0.2  # over less time, a box's jitter would pass for walking


@dataclass(eq=False)
class Sighting:
    """One frame's people, as parallel arrays in rising order of id."""

    index: int
    t: float
    size: tuple[int, int]
    id: np.ndarray
    box: np.ndarray
    rate: np.ndarray  # (N, 4) of the box's numbers, in pixels a second; NaN while unknown
    found: np.ndarray
    confirmed: np.ndarray
    head: np.ndarray
    visible: np.ndarray
    crops: np.ndarray
    grey: bool
    thumbnail: np.ndarray | None  # every second
    fingerprint: np.ndarray | None  # the background's, with every other thumbnail
    frame: np.ndarray | None
    face_deg: dict[int, float] = field(default_factory=dict)  # by id: fine yaws fit to learn from

    @property
    def heads(self) -> np.ndarray:
        """The part of each crop that the forest reads."""
        margin = (self.crops.shape[1] - CROP_SIDE) // 2
        return self.crops[:, margin : margin + CROP_SIDE, margin : margin + CROP_SIDE]

    def samples(self) -> Samples:
        """The boxes that were really detected and whose motion is known."""
        everyone = Samples(self.id, np.full(len(self.id), self.t), self.box, self.rate)
        return everyone.take(self.found & ~np.isnan(self.rate[:, 0]))


class Observer:
    """Gives a sighting for each frame, in order. Each waits up to `ahead_s`, so that its velocities
    come from both sides of it and do not trail a turn, and so that newcomers count from their
    first frame. Any public attribute may be changed between frames."""

    def __init__(self, detector: Detector, ahead_s: float, crop_side: int) -> None:
        self.detector, self.ahead_s, self.crop_side = detector, ahead_s, crop_side
        self.masks: Sequence[Mask] = ()
        self.keep_frames = False
        self.faces: NearFaces | None = None
        self.stage_s = dict.fromkeys(STAGES, 0.0)
        self._waiting: deque[Sighting] = deque()
        self._recent: deque[np.ndarray] = deque()  # for each frame, rows of t, id and box
        self._finder, self._glances = HeadFinder(), Glances()
        self._index, self._t, self._detected_t = 0, 0.0, -np.inf
        self._shape: tuple[int, ...] = ()

    def see(self, t: float, frame: np.ndarray) -> list[Sighting]:
        started = perf_counter() - self.stage_s["detect"] - self.stage_s["faces"]
        waiting, recent, latest = self._waiting, self._recent, self._track(t, frame)
        waiting.append(latest)
        recent.append(np.column_stack([np.full(len(latest.id), t), latest.id, latest.box]))
        while len(recent) > 2 and _is_stale(recent, waiting[0].t):
            recent.popleft()
        next_t, self._t, ready = 2 * t - self._t, t, []
        while waiting and next_t - waiting[0].t >= self.ahead_s + 1e-6:
            ready.append(_with_rates(_confirmed(waiting.popleft(), latest), recent))
        others_s = self.stage_s["detect"] + self.stage_s["faces"]
        self.stage_s["track"] += perf_counter() - others_s - started
        return ready

    def flush(self) -> list[Sighting]:
        waiting, self._waiting = self._waiting, deque()
        return [_with_rates(_confirmed(seen, waiting[-1]), self._recent) for seen in waiting]

    def _start(self, frame: np.ndarray) -> None:
        self._shape, self._background = frame.shape, Background(frame)
        require(
            self._index or not shows_image_circle(self._background.small),
            f"this is a fisheye view, in which people are not upright; {SUPPORTED}",
        )
        last_id: int = self._tracker.last_id if self._index else 0
        self._tracker: Tracker = Tracker(self._background.size, last_id)
        self._glances, self._detected_t = Glances(), -np.inf

    def _track(self, t: float, frame: np.ndarray) -> Sighting:
        if frame.shape != self._shape:
            self._start(frame)
        tracker, background = self._tracker, self._background
        tracker.advance(t)
        if t - self._detected_t >= self.detector.interval_s * (0.4 if tracker.has_newcomers else 1):
            self._detected_t, started = t, perf_counter()
            background.compare(frame)
            found = self.detector.detect(t, frame, background, tracker.expected())
            self.stage_s["detect"] += perf_counter() - started
            is_masked = partial(masked, self.masks, size=background.size)
            if self.masks:
                kept = ~is_masked(found.box)
                found = Detections(found.box[kept], found.score[kept])
            tracker.update(frame, found)
            if self.detector.misses_still:
                tracker.hold(frame, background, is_masked)
            background.learn(t, frame, tracker.expected())
        thumbnail, fingerprint = self._glances.take(t, background)
        people = tracker.people()
        heads = self._finder.find(t, frame, background, people)
        face_deg = {}
        if self.faces:
            started = perf_counter()
            face_deg = self.faces.see(t, frame, people.id, heads.box)
            self.stage_s["faces"] += perf_counter() - started
        self._index += 1
        return Sighting(
            *(self._index - 1, t, background.size, people.id, people.box),
            *(np.empty_like(people.box), *people[2:], *heads),
            crops=cut(frame, heads.box, self.crop_side),
            grey=self._glances.grey,
            thumbnail=thumbnail,
            fingerprint=fingerprint,
            frame=frame.copy() if self.keep_frames else None,
            face_deg=face_deg,
        )

    def run(self, frames: Iterable[tuple[float, np.ndarray]]) -> Iterator[Sighting]:
        for t, frame in frames:
            yield from self.see(t, frame)
        yield from self.flush()


def _confirmed(sighting: Sighting, latest: Sighting) -> Sighting:
    """Without the newcomers whom no second detection has confirmed since."""
    if not sighting.confirmed.all():
        kept = sighting.confirmed | np.isin(sighting.id, latest.id[latest.confirmed])
        for name in ("id", "box", "rate", "found", "confirmed", "head", "visible", "crops"):
            setattr(sighting, name, getattr(sighting, name)[kept])
    return sighting


def _is_stale(recent: deque[np.ndarray], t: float) -> bool:
    return not len(recent[0]) or recent[0][0, 0] < t - _BEHIND_S - 1e-6


def _with_rates(sighting: Sighting, recent: deque[np.ndarray]) -> Sighting:
    """Fits a straight line through each person's recent boxes, which also steadies the box."""
    count = len(sighting.id)
    if count:
        rows = np.concatenate(recent)
        who = np.minimum(np.searchsorted(sighting.id, rows[:, 1]), count - 1)
        theirs = sighting.id[who] == rows[:, 1]
        rows, cell = rows[theirs], 6 * who[theirs, None] + np.arange(6)
        # A box that has just left the frame's lower edge, or reached it, changes with what shows.
        cut = np.bincount(who[theirs], cut_off(rows[:, 2:], sighting.size)[:, 3], count)[:, None]
        rows[:, 0] -= sighting.t
        rows[:, 1] = 1
        sums, moments = (
            np.bincount(cell.ravel(), terms.ravel(), 6 * count).reshape(count, 6)
            for terms in (rows, rows * rows[:, :1])
        )
        mean = sums / sums[:, 1:2]
        covariance = moments / sums[:, 1:2] - mean * mean[:, :1]
        known = (covariance[:, :1] >= _MIN_SPAN_S**2 / 12) & ((cut == 0) | (cut == sums[:, 1:2]))
        sighting.rate = covariance[:, 2:] / np.where(known, covariance[:, :1], np.nan)
        steady = mean[:, 2:] - mean[:, :1] * sighting.rate
        sighting.box = np.where(
            known & (steady[:, 2:].min(1, keepdims=True) >= 1), steady, sighting.box
        )
    return sighting
