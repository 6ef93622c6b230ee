"""A frame's people, from when they are seen until each one's direction is final."""

import math
from functools import lru_cache

import numpy as np

from scenegaze.coarse.chain import Motion, summarise
from scenegaze.coarse.priors import Priors
from scenegaze.fine.near_faces import Near
from scenegaze.geometry.angles import BINS, FASTEST_MPS, WALKING_MPS, speed_mps, walk_deg
from scenegaze.geometry.boxes import clipped
from scenegaze.geometry.camera import Ground
from scenegaze.pipeline.camera_state import USABLE, CameraStatus
from scenegaze.pipeline.frame_result import FrameResult
from scenegaze.pipeline.fusion import Direction, fuse
from scenegaze.pipeline.loading import LoadedModels
from scenegaze.pipeline.near_people import head_distances_m, is_overhead, legs_cut_off
from scenegaze.pipeline.tracked_frame import TrackedFrame
from scenegaze.records import Frame, Method, Person

_STIRRING_MPS = 0.3  # below this, the direction of travel is only the box's jitter
_GUESS = 0.13  # a direction picked blindly has a confidence of 0.125

_NOBODY = Ground(np.empty((0, 2)), np.empty(0), np.empty((0, 2)))


@lru_cache(4)
def _walker(motion: Motion | None, by_day: bool) -> tuple[np.ndarray, float, float]:
    """A walker's head about their path, with its confidence and interval, by a bundle's `motion`
    or else the shipped priors. At night half of it is in doubt."""
    path = motion.start[1].sum(0, float) if motion else Priors.load().steady_state()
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
        self._motion = loaded.bundle.chain.motion if loaded.bundle else None
        # Those whom the floor cannot place have no speed, and are placed by their head's size.
        self._unplaced = legs_cut_off(tracked.box, tracked.size)
        self._unplaced &= not is_overhead(status.camera, loaded.config.camera, loaded.bundle)
        self._known = ~(np.isnan(tracked.rate[:, :1]) | self._unplaced[:, None]) & status.steady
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
        tracked, status, config, people = self._tracked, self._status, self._loaded.config, []
        # Faces count even if the view is in doubt: someone who stands this close hides much of it.
        reads_faces = config.fine.enabled and status.condition in USABLE
        faces = faces if reads_faces else {}
        distance_m = head_distances_m(status.camera, tracked.size, tracked.id, tracked.head, faces)
        posterior = np.full((len(tracked.id), BINS), 1 / BINS)
        origin_deg = np.zeros(len(tracked.id))
        numbers = [clipped(box, tracked.size).round(1) for box in (tracked.box, tracked.head)]
        numbers += [distance_m.round(2), self._known, self._ground.bearing_deg]
        numbers += [walk_deg(self.velocity).round(1), speed_mps(self.velocity)]
        rows = zip(tracked.id.tolist(), np.column_stack(numbers).tolist(), strict=True)
        for i, (track, row) in enumerate(rows):
            people.append(person := Person(track, tuple(row[:4]), tuple(row[4:8])))
            person.distance_m, measured, bearing_deg, path_deg, speed = row[8:]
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
        return FrameResult(
            record=Frame(tracked.index, self.t, people, bundle=self._loaded.bundle_id),
            size=tracked.size,
            camera=status.camera,
            condition=status.condition,
            judged=self._judged,
            id=tracked.id,
            box=tracked.box,
            found=tracked.found,
            visible=tracked.visible,
            posterior=posterior,
            origin_deg=origin_deg,
            place_m=self._places_m(distance_m),
            steady_state=_walker(self._motion, True)[0],
            picture=tracked.picture,
            detail=status.detail,
            blind=status.blind,
            to_record=tracked if status.in_place and config.record.enabled else None,
            face_pitch_deg={id: near.pitch_deg or 0 for id, near in faces.items() if not near.lost},
            least_face_px=config.fine.min_face_px if reads_faces else math.inf,
        )

    def _places_m(self, distance_m: np.ndarray) -> np.ndarray:
        place_m, rows = self._ground.place_m, self._unplaced
        if rows.any():
            place_m[rows] *= (distance_m[rows] / np.hypot(*place_m[rows].T))[:, None]
        return place_m

    def _direction(
        self, track: int, path_deg: float, speed: float, near: Near | None
    ) -> tuple[Method, Direction | None]:
        direction = self._coarse.get(track)
        method: Method = "coarse" if self._judged else "walking"
        if not self._judged and speed > WALKING_MPS:
            p, *sureness = _walker(self._motion, self._status.condition == "ok")
            direction = Direction(path_deg, p, path_deg, *sureness)
        if near:
            known = direction if direction and direction.confidence > _GUESS else None
            return "fine" if near.share >= 0.5 or not known else method, fuse(near, known)
        return method, direction
