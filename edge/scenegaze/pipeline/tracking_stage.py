"""The front of the pipeline: frames in, tracked people and their head crops out."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from time import perf_counter
from typing import NamedTuple

import numpy as np

from scenegaze.base.errors import require
from scenegaze.config.shapes import Mask
from scenegaze.fine.near_faces import NearFaces
from scenegaze.geometry.camera import SUPPORTED
from scenegaze.pipeline.tracked_frame import TrackedFrame
from scenegaze.view.fingerprint import shows_image_circle
from scenegaze.view.lighting import PeriodicSampler, ViewSample
from scenegaze.vision.background import Background
from scenegaze.vision.crop import CROP_SIDE, cut
from scenegaze.vision.detector import Detections, Detector
from scenegaze.vision.heads import HeadFinder, Heads
from scenegaze.vision.masks import masked
from scenegaze.vision.tracker import Tracked, Tracker
from scenegaze.vision.velocities import Velocities

STAGES = ("decode", "detect", "track", "faces", "gaze", "attention", "send")


@dataclass(frozen=True)
class TrackingSettings:
    """ahead_s: how long a frame waits for later ones. crop_side: of the crops, in pixels."""

    detector: Detector
    ahead_s: float = 0.0
    crop_side: int = CROP_SIDE
    masks: Sequence[Mask] = ()


class TrackingStage:
    """Gives a tracked frame for each frame, in order. Each waits up to `ahead_s`, so that its
    velocities come from both sides of it and do not trail a turn, and so that newcomers count from
    their first frame."""

    def __init__(self, settings: TrackingSettings, faces: NearFaces | None = None) -> None:
        self._settings, self._faces = settings, faces
        self.stage_s = dict.fromkeys(STAGES, 0.0)
        self._waiting: deque[_Waiting] = deque()
        self._velocities = Velocities()
        self._finder, self._sampler = HeadFinder(), PeriodicSampler()
        self._index, self._t, self._detected_t = 0, 0.0, -np.inf
        self._shape: tuple[int, ...] = ()

    def configure(self, settings: TrackingSettings) -> None:
        """Between any two frames. The tracks carry on."""
        self._settings = settings

    def push(self, t: float, frame: np.ndarray, keep_picture: bool = False) -> list[TrackedFrame]:
        """Takes a frame, and returns those that have waited long enough."""
        stage_s, waiting = self.stage_s, self._waiting
        started = perf_counter() - stage_s["detect"] - stage_s["faces"]
        waiting.append(latest := self._track(t, frame, keep_picture))
        self._velocities.add(t, latest.people.id, latest.people.box, waiting[0].t)
        next_t, self._t, ready = 2 * t - self._t, t, []
        while waiting and next_t - waiting[0].t >= self._settings.ahead_s + 1e-6:
            ready.append(self._finish(waiting.popleft(), latest.people))
        stage_s["track"] += perf_counter() - stage_s["detect"] - stage_s["faces"] - started
        return ready

    def flush(self) -> list[TrackedFrame]:
        waiting, self._waiting = self._waiting, deque()
        return [self._finish(frame, waiting[-1].people) for frame in waiting]

    def run(self, frames: Iterable[tuple[float, np.ndarray]]) -> Iterator[TrackedFrame]:
        for t, frame in frames:
            yield from self.push(t, frame)
        yield from self.flush()

    def _start(self, frame: np.ndarray) -> None:
        self._shape, self._background = frame.shape, Background(frame)
        require(
            self._index or not shows_image_circle(self._background.small),
            f"this is a fisheye view, in which people are not upright; {SUPPORTED}",
        )
        last_id: int = self._tracker.last_id if self._index else 0
        self._tracker: Tracker = Tracker(self._background.size, last_id)
        self._sampler, self._detected_t = PeriodicSampler(), -np.inf

    def _track(self, t: float, frame: np.ndarray, keep_picture: bool) -> "_Waiting":
        if frame.shape != self._shape:
            self._start(frame)
        tracker, background = self._tracker, self._background
        detector, masks = self._settings.detector, self._settings.masks
        tracker.advance(t)
        if t - self._detected_t >= detector.interval_s * (0.4 if tracker.has_newcomers else 1):
            self._detected_t, started = t, perf_counter()
            background.compare(frame)
            found = detector.detect(t, frame, background, tracker.expected())
            self.stage_s["detect"] += perf_counter() - started
            is_masked = partial(masked, masks, size=background.size)
            if masks:
                kept = ~is_masked(found.box)
                found = Detections(found.box[kept], found.score[kept])
            tracker.update(frame, found)
            if detector.misses_still:
                tracker.hold(frame, background, is_masked)
            background.learn(t, frame, tracker.expected())
        sample, people = self._sampler.take(t, background), tracker.people()
        heads = self._finder.find(t, frame, background, people)
        face_deg = {}
        if self._faces:
            started = perf_counter()
            face_deg = self._faces.see(t, frame, people.id, heads.box)
            self.stage_s["faces"] += perf_counter() - started
        self._index += 1
        return _Waiting(
            *(self._index - 1, t, background.size, people, heads),
            *(cut(frame, heads.box, self._settings.crop_side), face_deg, self._sampler.grey),
            *(sample, frame.copy() if keep_picture else None),
        )

    def _finish(self, frame: "_Waiting", latest: Tracked) -> TrackedFrame:
        """Leaves out the newcomers whom no second detection has confirmed since."""
        people = frame.people
        kept: slice | np.ndarray = slice(None)
        if not people.confirmed.all():
            kept = people.confirmed | np.isin(people.id, latest.id[latest.confirmed])
        box, rate = self._velocities.fit(frame.t, people.id[kept], people.box[kept], frame.size)
        return TrackedFrame(
            *(frame.number, frame.t, frame.size, people.id[kept], box, rate, people.found[kept]),
            *(frame.heads.box[kept], frame.heads.visible[kept], frame.crops[kept]),
            face_deg=frame.face_deg,
            grey=frame.grey,
            sample=frame.sample,
            picture=frame.picture,
        )


class _Waiting(NamedTuple):
    """What is known of a frame before its velocities are. `TrackedFrame` explains the fields."""

    number: int
    t: float
    size: tuple[int, int]
    people: Tracked
    heads: Heads
    crops: np.ndarray
    face_deg: dict[int, float]
    grey: bool
    sample: ViewSample | None
    picture: np.ndarray | None
