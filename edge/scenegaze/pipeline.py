"""The whole job on the board: frames in, a record for each frame out."""

import logging
import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from scenegaze.angles import FASTEST_MPS, WALKING_MPS, speed_mps, walk_deg
from scenegaze.boxes import clipped
from scenegaze.bundle import Bundle
from scenegaze.calibration import LiveCalibration
from scenegaze.camera import Camera
from scenegaze.chain import summarise
from scenegaze.config import Config
from scenegaze.detect.choice import open_detector
from scenegaze.errors import ScenegazeError, require
from scenegaze.estimator import Estimates, GazeEstimator
from scenegaze.forest import CROP_SIDE
from scenegaze.observer import Sighting, observe
from scenegaze.priors import Priors
from scenegaze.records import Frame, Person
from scenegaze.view import SAME_VIEW, UNNAMED, View, similarity

log = logging.getLogger(__name__)

_MAX_AHEAD_S = 0.5
_STIRRING_MPS = 0.3  # below this, the direction of travel is only the box's jitter
_GUESS = 0.13  # a direction picked blindly has a confidence of 0.125
_MOVED_S = 10.0  # a van can fill the view for a while
_REMEDY = "collect and train for this view, or give --new-view to use it here all the same"


@dataclass
class _Pending:
    record: Frame
    frame: np.ndarray | None
    waiting: dict[int, tuple[Person, float]]  # by id, with the person's bearing


def _set_direction(person: Person, bearing_deg: float, *estimate: float) -> None:
    yaw_deg, confidence, interval_deg = estimate
    if confidence > _GUESS:
        person.yaw_deg = round(yaw_deg, 1)
        person.heading_deg = round(math.remainder(yaw_deg - bearing_deg, 360), 1)
        person.confidence, person.interval_deg = round(confidence, 3), round(interval_deg, 1)


class Pipeline:
    """Everything that can be refused is refused here, before the first frame, except another view.

    With `new_view`, a bundle's view and camera are set aside and only its forest and chain serve.
    """

    def __init__(self, config: Config, size: tuple[int, int], new_view: bool = False) -> None:
        self._size, self._name = size, config.bundle
        bundle = Bundle.load(config.bundle) if config.bundle else None
        self._view = bundle.view if bundle and not new_view else None
        if self._view:
            self._check_camera(self._view, config)
        self.detector = open_detector(config, bundle.method if bundle else None, str(self._name))
        # The lag is shared between looking ahead for velocity and looking ahead for gaze.
        self._ahead_s = min(config.lag_s / 2, _MAX_AHEAD_S)
        self._estimator = GazeEstimator(bundle, config.lag_s - self._ahead_s) if bundle else None
        self._walker = summarise(Priors.load().steady_state()[None])[0, 1:].tolist()
        given = config.camera.given(size)
        trained = bundle.calibration if bundle and not new_view else None
        agrees = trained and all(
            math.isclose(getattr(trained.camera, name), value, rel_tol=1e-3, abs_tol=1e-3)
            for name, value in given.items()
        )
        self._trained_camera = trained.camera if trained and agrees else None
        if trained and not agrees:
            log.warning("[camera] differs from the bundle's calibration (%s), and is used", trained)
        self._live = LiveCalibration(size, given)
        self._matched_t: float | None = None
        self._pending: deque[_Pending] = deque()

    def _check_camera(self, view: View, config: Config) -> None:
        require(
            config.camera.name in (None, view.camera) or view.camera == UNNAMED,
            f"{self._name} is for the camera '{view.camera}', not '{config.camera.name}'; "
            + _REMEDY,
        )
        require(
            view.same_shape(self._size),
            "{} is for another view: its frames were {}x{}, and these are {}x{}; {}".format(
                self._name, *view.size, *self._size, _REMEDY
            ),
        )

    def _check_view(self, t: float, view: np.ndarray, trained: np.ndarray) -> None:
        likeness = similarity(view, trained)
        if likeness is None or likeness >= SAME_VIEW:
            if self._matched_t is not None or likeness is not None:
                self._matched_t = t
        elif self._matched_t is None:
            raise ScenegazeError(f"{self._name} is for another view than this video's; {_REMEDY}")
        elif t - self._matched_t > _MOVED_S:
            raise ScenegazeError(
                f"the view has not been that of {self._name} since {self._matched_t:.0f} s, so "
                f"the camera seems to have moved; {_REMEDY}"
            )

    def run(
        self, frames: Iterable[tuple[float, np.ndarray]], keep_frames: bool = False
    ) -> Iterator[tuple[Frame, np.ndarray | None]]:
        """Each frame's record, in order, with its picture if `keep_frames`."""
        for seen in observe(frames, self.detector, self._ahead_s, CROP_SIDE, keep_frames):
            if self._view and seen.fingerprint is not None:
                self._check_view(seen.t, seen.fingerprint, self._view.fingerprint)
            self._take(seen)
            yield from self._finished()
        if self._estimator:
            self._settle(self._estimator.flush())
        yield from self._finished()

    def _camera(self, seen: Sighting) -> Camera:
        if self._trained_camera:
            return self._trained_camera
        if self._live.wants(seen.t):
            self._live.see(seen.t, seen.samples())
        return self._live.camera

    def _take(self, seen: Sighting) -> None:
        pending = _Pending(Frame(seen.index, seen.t, []), seen.frame, {})
        self._pending.append(pending)
        velocity = np.empty((0, 2))
        if len(seen.id):
            known = ~np.isnan(seen.rate[:, :1])
            ground = self._camera(seen).ground(seen.box, np.where(known, seen.rate, 0), self._size)
            known &= speed_mps(ground.velocity)[:, None] < FASTEST_MPS
            velocity = ground.velocity * known
            numbers = [clipped(box, self._size).round(1) for box in (seen.box, seen.head)]
            numbers += [known, ground.bearing_deg]
            numbers += [walk_deg(velocity).round(1), speed_mps(velocity)]
            rows = np.column_stack(numbers).tolist()
            for track, row in zip(seen.id.tolist(), rows, strict=True):
                person = Person(track, tuple(row[:4]), tuple(row[4:8]))
                pending.record.people.append(person)
                measured, bearing, direction, speed = row[8:]
                if measured:
                    person.speed_mps = round(speed, 2)
                    person.walk_deg = direction if speed > _STIRRING_MPS else None
                if self._estimator:
                    pending.waiting[track] = person, bearing
                elif speed > WALKING_MPS:
                    _set_direction(person, bearing, direction, *self._walker)
        if self._estimator:
            self._settle(
                self._estimator.update(seen.t, seen.id, seen.crops, velocity, seen.visible)
            )

    def _settle(self, estimates: Estimates) -> None:
        by_time = {pending.record.t: pending for pending in self._pending}
        for track, t, *estimate in estimates:
            _set_direction(*by_time[t].waiting.pop(track), *estimate)

    def _finished(self) -> Iterator[tuple[Frame, np.ndarray | None]]:
        while self._pending and not self._pending[0].waiting:
            done = self._pending.popleft()
            yield done.record, done.frame
