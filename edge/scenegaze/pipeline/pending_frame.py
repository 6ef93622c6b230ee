"""A frame's people, from when they are seen until each one's direction is final."""

import math

import numpy as np

from scenegaze.coarse.chain import Motion, summarise
from scenegaze.fine.near_faces import Near
from scenegaze.geometry.angles import BINS, FASTEST_MPS, WALKING_MPS, speed_mps, walk_deg
from scenegaze.geometry.boxes import legs_cut_off
from scenegaze.pipeline import _people
from scenegaze.pipeline.camera_state import USABLE, CameraStatus
from scenegaze.pipeline.estimator import Estimates
from scenegaze.pipeline.frame_result import FrameResult
from scenegaze.pipeline.fusion import Direction, fuse
from scenegaze.pipeline.loading import LoadedModels
from scenegaze.pipeline.near_people import head_distances_m, is_overhead
from scenegaze.pipeline.tracked_frame import TrackedFrame
from scenegaze.records import Frame, Method, Person

_DIRECTION_FIELDS = "origin_deg", "yaw_deg", "confidence", "interval_deg"


class Setup:
    """What stays the same from frame to frame, until the config or the bundle changes.

    steady_state: a walker's head about their path.
    """

    def __init__(
        self, loaded: LoadedModels, motion: Motion, least_face_px: float, has_screen: bool
    ) -> None:
        self.loaded, self.least_face_px, self.has_screen = loaded, least_face_px, has_screen
        path = motion.start[1].sum(0, float)
        self.steady_state = path / path.sum()
        # By night and by day, with its confidence and interval. At night half of it is in doubt.
        habits = np.array([(self.steady_state + 1 / BINS) / 2, self.steady_state])
        self.walker = list(zip(habits, summarise(habits)[:, 1:], strict=True))


class PendingFrame:
    """If the frame is `judged`, it waits for each person's direction to be settled.

    velocity: (N, 2) on the ground; 0 where it is not known.
    """

    def __init__(
        self, tracked: TrackedFrame, status: CameraStatus, judged: bool, setup: Setup
    ) -> None:
        self.t, self._tracked, self._status, self._judged = tracked.t, tracked, status, judged
        self._setup, loaded, count = setup, setup.loaded, len(tracked.id)
        self._unsettled = count if judged else 0
        self._posterior = np.full((count, BINS), 1 / BINS)
        self._directions = np.zeros((4, count))  # origin, yaw, confidence and interval
        # Those whom the floor cannot place have no speed, and are placed by their head's size.
        self._unplaced = legs_cut_off(tracked.box, tracked.size)
        if self._unplaced.any() and is_overhead(status.camera, loaded.config.camera, loaded.bundle):
            self._unplaced[:] = False
        self._ground = status.camera.ground(tracked.box, tracked.rate, tracked.size)
        self._speed_mps = speed_mps(self._ground.velocity)
        self._known = (self._speed_mps < FASTEST_MPS) & ~self._unplaced & status.steady
        self.velocity = np.where(self._known[:, None], self._ground.velocity, 0)

    @property
    def is_settled(self) -> bool:
        return not self._unsettled

    def settle(self, estimates: Estimates, rows: np.ndarray | slice) -> None:
        """Takes those `rows` of the estimates, which are of this frame."""
        at = np.searchsorted(self._tracked.id, estimates.track[rows])
        self._posterior[at], self._unsettled = estimates.posterior[rows], self._unsettled - len(at)
        for row, name in zip(self._directions, _DIRECTION_FIELDS, strict=True):
            row[at] = getattr(estimates, name)[rows]

    def finish(self, faces: dict[int, Near]) -> FrameResult:
        tracked, status, setup = self._tracked, self._status, self._setup
        # Faces count even if the view is in doubt: someone who stands this close hides much of it.
        reads_faces = status.condition in USABLE or setup.has_screen
        faces = faces if reads_faces else {}
        path_deg, visible = walk_deg(self.velocity), tracked.visible
        methods: list[Method] = ["coarse"] * len(path_deg)
        if not self._judged:
            methods = ["walking"] * len(path_deg)
            self._follow_paths(path_deg)
        elif not setup.loaded.bundle and tracked.asked is not None:
            methods = ["keypoints" if asked else "walking" for asked in tracked.asked.tolist()]
            visible = visible & tracked.asked
        pitch_deg = self._fuse(faces, methods)
        distance_m = head_distances_m(status.camera, tracked.size, tracked.id, tracked.head, faces)
        numbers = tracked.box, tracked.head, self._directions, self._ground.bearing_deg, path_deg
        speed = np.where(self._known, self._speed_mps, np.nan)
        people = _people.describe(
            Person, tracked.id, methods, *numbers, speed, distance_m, *tracked.size
        )
        for row, pitch in pitch_deg.items():
            people[row].pitch_deg = round(pitch, 1) + 0.0
        return FrameResult(
            record=Frame(tracked.index, self.t, people, bundle=setup.loaded.bundle_id),
            size=tracked.size,
            camera=status.camera,
            condition=status.condition,
            judged=self._judged,
            id=tracked.id,
            box=tracked.box,
            found=tracked.found,
            visible=visible,
            posterior=self._posterior,
            origin_deg=self._directions[0] - self._ground.bearing_deg,
            place_m=self._places_m(distance_m),
            steady_state=setup.steady_state,
            picture=tracked.picture,
            detail=status.detail,
            blind=status.blind,
            to_record=tracked if status.in_place and setup.loaded.config.record.enabled else None,
            finder="scene" if tracked.by_finder else "general",
            face_pitch_deg={id: near.pitch_deg or 0 for id, near in faces.items() if not near.lost},
            least_face_px=setup.least_face_px if reads_faces else math.inf,
        )

    def _places_m(self, distance_m: np.ndarray) -> np.ndarray:
        place_m, rows = self._ground.place_m, self._unplaced
        if rows.any():
            place_m[rows] *= (distance_m[rows] / np.hypot(*place_m[rows].T))[:, None]
        return place_m

    def _follow_paths(self, path_deg: np.ndarray) -> None:
        rows = self._known & (self._speed_mps > WALKING_MPS)
        self._posterior[rows], sureness = self._setup.walker[self._status.condition == "ok"]
        self._directions[:2, rows], self._directions[2:, rows] = path_deg[rows], sureness[:, None]

    def _fuse(self, faces: dict[int, Near], methods: list[Method]) -> dict[int, float]:
        """Joins near faces with the coarse directions. Returns the known pitches, by row."""
        pitch_deg = {}
        for row, track in enumerate(self._tracked.id.tolist() if faces else ()):
            if near := faces.get(track):
                origin_deg, *summary = self._directions[:, row].tolist()
                coarse = Direction(origin_deg, self._posterior[row], *summary)
                known = coarse.confidence > _people.GUESS
                origin_deg, self._posterior[row], *summary = fuse(near, coarse if known else None)
                self._directions[:, row] = origin_deg, *summary
                if near.share >= 0.5 or not known:
                    methods[row] = "fine"
                    if near.pitch_deg is not None:
                        pitch_deg[row] = near.pitch_deg
        return pitch_deg
