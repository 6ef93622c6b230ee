"""The front of the pipeline: frames in, tracked people and their head crops out."""

import logging
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from time import perf_counter
from typing import NamedTuple

import numpy as np

from scenegaze.base.errors import require
from scenegaze.config.shapes import Mask
from scenegaze.fine.near_faces import NearFaces
from scenegaze.geometry.camera import SUPPORTED
from scenegaze.pipeline.keypoint_help import KeypointHelp
from scenegaze.pipeline.tracked_frame import TrackedFrame
from scenegaze.view.fingerprint import shows_image_circle
from scenegaze.view.lighting import PeriodicSampler, ViewSample
from scenegaze.vision.background import Background
from scenegaze.vision.crop import HEAD_SHAPE, cut
from scenegaze.vision.detect.scene import CheckedFinder
from scenegaze.vision.detector import MAX_PEOPLE, Detector
from scenegaze.vision.heads import HeadFinder, head_heights_px, in_sight, statures_px
from scenegaze.vision.masks import masked
from scenegaze.vision.tracker import KEEP_S, Tracked, Tracker
from scenegaze.vision.velocities import Velocities

log = logging.getLogger(__name__)

STAGES = ("decode", "detect", "track", "faces", "gaze", "attention", "send")
_GIVEN_BACKGROUND_S = 0.49


class GivenPeople(NamedTuple):
    """From a user's own tracker: distinct ids, and boxes that lie inside the frame."""

    id: np.ndarray
    box: np.ndarray


@dataclass(frozen=True)
class TrackingSettings:
    """ahead_s: how long a frame waits for later ones; on a slow camera, it waits for the next one
    if that comes within `most_ahead_s`. crop_shape: a crop's or a patch's."""

    detector: Detector
    ahead_s: float = 0.0
    crop_shape: tuple[int, int, int] = HEAD_SHAPE
    masks: Sequence[Mask] = ()
    most_ahead_s: float = 0.0
    keypoints: KeypointHelp | None = None
    sample_pictures: bool = False  # whether a frame that has a `ViewSample` keeps its picture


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

    def push(
        self,
        t: float,
        frame: np.ndarray,
        keep_picture: bool = False,
        given: GivenPeople | None = None,
    ) -> list[TrackedFrame]:
        """Takes a frame, and returns those that have waited long enough. With `given`, those
        are its people, and the detector and the tracker are not asked."""
        stage_s, waiting = self.stage_s, self._waiting
        started = perf_counter() - stage_s["detect"] - stage_s["faces"]
        waiting.append(latest := self._track(t, frame, keep_picture, given))
        self._velocities.add(t, latest.people.id, latest.people.box, latest.size, waiting[0].t)
        interval_s, self._t, ready = t - self._t, t, []
        ahead_s = self._settings.ahead_s
        if ahead_s < interval_s <= self._settings.most_ahead_s + 1e-6:
            ahead_s = interval_s
        while waiting and (not ahead_s or t + interval_s - waiting[0].t >= ahead_s + 1e-6):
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

    def _track(
        self, t: float, frame: np.ndarray, keep_picture: bool, given: GivenPeople | None
    ) -> "_Waiting":
        if frame.shape != self._shape or t - self._t > KEEP_S:  # the background is then stale
            self._start(frame)
        background = self._background
        people = (
            self._detect_and_track(t, frame) if given is None else self._follow(t, frame, given)
        )
        sample = self._sampler.take(t, background)
        people, visible = self._with_heads(t, frame, people)
        face_deg = {}
        if self._faces:
            started = perf_counter()
            face_deg = self._faces.see(t, frame, people.id, people.head)
            self.stage_s["faces"] += perf_counter() - started
        evidence, detector = None, self._settings.detector
        if keypoints := self._settings.keypoints:
            started = perf_counter()
            evidence = keypoints.evidence(t, frame, people, visible)
            self.stage_s["faces"] += perf_counter() - started
        by_finder = given is None and isinstance(detector, CheckedFinder) and detector.in_use
        self._index += 1
        crops = cut(frame, people.head, self._settings.crop_shape)
        keep_picture |= self._settings.sample_pictures and sample is not None
        picture, grey = frame.copy() if keep_picture else None, self._sampler.grey
        return _Waiting(
            *(self._index - 1, t, background.size, people, visible, crops, face_deg, grey, sample),
            picture=picture,
            evidence=evidence,
            by_finder=by_finder,
        )

    def _detect_and_track(self, t: float, frame: np.ndarray) -> Tracked:
        tracker, background, settings = self._tracker, self._background, self._settings
        tracker.advance(t)
        due_s = settings.detector.interval_s * (0.4 if tracker.has_newcomers else 1)
        if t - self._detected_t >= due_s:
            self._detected_t, started = t, perf_counter()
            if compares := t - background.t >= settings.detector.background_s:
                background.compare(t, frame)
            found = settings.detector.detect(t, frame, background, tracker.expected())
            self.stage_s["detect"] += perf_counter() - started
            if settings.masks:
                found = found.take(~masked(settings.masks, found.box, background.size))
            if len(found.score) > MAX_PEOPLE:
                log.warning(
                    "over %d people are in view, and only the clearest are followed", MAX_PEOPLE
                )
                found = found.take(np.argsort(-found.score)[:MAX_PEOPLE])
            tracker.update(frame, found)
            if compares:
                background.learn(t, frame, tracker.expected())
        return tracker.people()

    def _follow(self, t: float, frame: np.ndarray, given: GivenPeople) -> Tracked:
        if t - self._background.t >= _GIVEN_BACKGROUND_S:
            self._background.compare(t, frame)
            self._background.learn(t, frame, given.box)
        rows = np.argsort(given.id)
        rows = rows[~masked(self._settings.masks, given.box[rows], self._background.size)]
        yes = np.ones(len(rows), bool)
        return Tracked(given.id[rows], given.box[rows], yes, yes, np.full((len(rows), 4), np.nan))

    def _with_heads(
        self, t: float, frame: np.ndarray, people: Tracked
    ) -> tuple[Tracked, np.ndarray]:
        """Finds by their outlines the heads that no finder gave, and tells which are visible."""
        size, sought = self._background.size, np.isnan(people.head[:, 0])
        if not sought.any():
            return people, people.found
        ids, box = people.id[sought].tolist(), people.box[sought]
        height = head_heights_px(statures_px(box, size))
        people.head[sought] = self._finder.find(t, frame, self._background.image, ids, box, height)
        return people, people.found & in_sight(people.head, people.box, size)

    def _finish(self, frame: "_Waiting", latest: Tracked) -> TrackedFrame:
        """Leaves out the newcomers whom no second detection has confirmed since."""
        people, keypoints = frame.people, self._settings.keypoints
        kept: slice | np.ndarray = slice(None)
        if not people.confirmed.all():
            kept = people.confirmed | np.isin(people.id, latest.id[latest.confirmed])
        box, rate = self._velocities.fit(frame.t, people.id[kept], people.box[kept])
        return TrackedFrame(
            *(frame.number, frame.t, frame.size, people.id[kept], box, rate, people.found[kept]),
            *(people.head[kept], frame.visible[kept], frame.crops[kept]),
            face_deg=frame.face_deg,
            grey=frame.grey,
            sample=frame.sample,
            picture=frame.picture,
            evidence=None if frame.evidence is None else frame.evidence[kept],
            by_finder=frame.by_finder,
            waited_s=self._t - frame.t,
            asked=keypoints.has_asked(people.id[kept]) if keypoints else None,
        )


class _Waiting(NamedTuple):
    """What is known of a frame before its velocities are. `TrackedFrame` explains the fields."""

    number: int
    t: float
    size: tuple[int, int]
    people: Tracked
    visible: np.ndarray
    crops: np.ndarray
    face_deg: dict[int, float]
    grey: bool
    sample: ViewSample | None
    picture: np.ndarray | None
    evidence: np.ndarray | None
    by_finder: bool
