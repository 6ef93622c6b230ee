"""A frame's people, from when they are seen until each one's direction is final."""

import math
from functools import cache

import numpy as np

from scenegaze.coarse.chain import summarise
from scenegaze.coarse.priors import Priors
from scenegaze.fine.near_faces import Near
from scenegaze.geometry.angles import BINS, FASTEST_MPS, WALKING_MPS, speed_mps, walk_deg
from scenegaze.geometry.boxes import clipped
from scenegaze.geometry.camera import Ground
from scenegaze.pipeline.camera_state import USABLE, CameraStatus
from scenegaze.pipeline.frame_result import FrameResult
from scenegaze.pipeline.fusion import Direction, fuse
from scenegaze.pipeline.loading import LoadedModels
from scenegaze.pipeline.tracked_frame import TrackedFrame
from scenegaze.records import Frame, Method, Person

_STIRRING_MPS = 0.3  # below this, the direction of travel is only the box's jitter
_GUESS = 0.13  # a direction picked blindly has a confidence of 0.125

_NOBODY = Ground(np.empty((0, 2)), np.empty(0), np.empty((0, 2)))


@cache
def _walker(by_day: bool) -> tuple[np.ndarray, float, float]:
    """A walker's head about their path, with its confidence and interval. At night half of it is
    in doubt."""
    path = Priors.load().steady_state()
    p = path / path.sum() if by_day else (path / path.sum() + 1 / BINS) / 2
    _, confidence, interval_deg = summarise(p[None])[0].tolist()
    return p, confidence, interval_deg


class PendingFrame:
    """If the frame is `judged`, it waits for each person's direction to be settled.

    velocity: (N, 2) on the ground; 0 where it is not known.
    """

    def __init__(
        self, tracked: TrackedFrame, status: CameraStatus, judged: bool, loaded: LoadedModels
    ) -> None:
        self.t, self._tracked, self._status, self._judged = tracked.t, tracked, status, judged
        self._loaded, self._coarse = loaded, dict[int, Direction]()
        self._known = ~np.isnan(tracked.rate[:, :1]) & status.steady
        rate = np.where(self._known, tracked.rate, 0)
        self._ground = (
            status.camera.ground(tracked.box, rate, tracked.size) if len(rate) else _NOBODY
        )
        self._known &= speed_mps(self._ground.velocity)[:, None] < FASTEST_MPS
        self.velocity = self._ground.velocity * self._known

    @property
    def is_settled(self) -> bool:
        return not self._judged or len(self._coarse) == len(self._tracked.id)

    def settle(self, track: int, direction: Direction) -> None:
        self._coarse[track] = direction

    def finish(self, faces: dict[int, Near]) -> FrameResult:
        tracked, status, people = self._tracked, self._status, []
        posterior = np.full((len(tracked.id), BINS), 1 / BINS)
        origin_deg = np.zeros(len(tracked.id))
        numbers = [clipped(box, tracked.size).round(1) for box in (tracked.box, tracked.head)]
        numbers += [self._known, self._ground.bearing_deg]
        numbers += [walk_deg(self.velocity).round(1), speed_mps(self.velocity)]
        rows = zip(tracked.id.tolist(), np.column_stack(numbers).tolist(), strict=True)
        for i, (track, row) in enumerate(rows):
            people.append(person := Person(track, tuple(row[:4]), tuple(row[4:8])))
            measured, bearing_deg, path_deg, speed = row[8:]
            if measured:
                person.speed_mps = round(speed, 2)
                person.walk_deg = path_deg if speed > _STIRRING_MPS else None
            method, direction = self._direction(track, path_deg, speed, faces.get(track))
            if method == "fine" and (pitch_deg := faces[track].pitch_deg) is not None:
                person.pitch_deg = round(pitch_deg, 1) + 0.0
            if direction:
                _, posterior[i], yaw_deg, confidence, interval_deg = direction
                origin_deg[i] = direction.origin_deg - bearing_deg
                if confidence > _GUESS:
                    person.yaw_deg, person.method = round(yaw_deg, 1) + 0.0, method
                    person.heading_deg = round(math.remainder(yaw_deg - bearing_deg, 360), 1)
                    person.confidence = round(confidence, 3)
                    person.interval_deg = round(interval_deg, 1)
        recordable = status.in_place and self._loaded.config.record.enabled
        return FrameResult(
            Frame(tracked.index, self.t, people, bundle=self._loaded.bundle_id),
            *(tracked.size, status.camera, status.condition, self._judged, tracked.id, tracked.box),
            *(tracked.found, tracked.visible, posterior, origin_deg, self._ground.place_m),
            *(tracked.picture, status.detail, status.blind, tracked if recordable else None),
        )

    def _direction(
        self, track: int, path_deg: float, speed: float, near: Near | None
    ) -> tuple[Method, Direction | None]:
        condition, direction = self._status.condition, self._coarse.get(track)
        method: Method = "coarse" if self._judged else "walking"
        if not self._judged and speed > WALKING_MPS:
            p, *sureness = _walker(condition == "ok")
            direction = Direction(path_deg, p, path_deg, *sureness)
        # Even if the view is in doubt: someone who stands this close hides much of it.
        if near and condition in USABLE:
            known = direction if direction and direction.confidence > _GUESS else None
            return "fine" if near.share >= 0.5 or not known else method, fuse(near, known)
        return method, direction
