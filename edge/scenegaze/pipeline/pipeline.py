"""The whole job on the board: frames in, a `FrameResult` for each frame out."""

from collections import deque
from collections.abc import Iterable, Iterator
from time import perf_counter

import numpy as np

from scenegaze.config.schema import DEFAULT_LAG_S, Config
from scenegaze.fine.near_faces import NearFaces, least_face_px
from scenegaze.pipeline.camera_state import CameraState
from scenegaze.pipeline.estimator import Estimates, HeadFilter
from scenegaze.pipeline.frame_result import FrameResult
from scenegaze.pipeline.keypoint_help import KeypointHelp
from scenegaze.pipeline.loading import LoadedModels
from scenegaze.pipeline.pending_frame import PendingFrame, Setup
from scenegaze.pipeline.tracked_frame import TrackedFrame
from scenegaze.pipeline.tracking_stage import GivenPeople, TrackingSettings, TrackingStage
from scenegaze.vision.crop import HEAD_SHAPE, PATCH_SHAPE
from scenegaze.vision.downloads import model_folder

_MAX_AHEAD_S = 0.5
_SCREEN_LAG_S = 0.3  # leaves time to announce a look within half a second of its least length


def _lag_s(config: Config) -> float:
    """A target at the camera shortens the default lag."""
    has_screen = any(target.at_camera for target in config.target)
    return _SCREEN_LAG_S if has_screen and config.lag_s == DEFAULT_LAG_S else config.lag_s


def _tracking_settings(loaded: LoadedModels, live: bool) -> TrackingSettings:
    config, keypoints = loaded.config, None
    if loaded.keypoints:
        keypoints = KeypointHelp(
            loaded.keypoints, config.keypoints.calls_per_s, config.target, live
        )
    return TrackingSettings(
        loaded.finder or loaded.detector,
        # The lag is shared between looking ahead for velocity and looking ahead for gaze.
        ahead_s=min(_lag_s(config) / 2, _MAX_AHEAD_S),
        most_ahead_s=_lag_s(config),
        crop_shape=PATCH_SHAPE if config.record.enabled else HEAD_SHAPE,
        masks=config.mask,
        keypoints=keypoints,
        sample_pictures=config.record.enabled and config.record.frames,
    )


class Pipeline:
    """`live` and `new_view` are as for `CameraState`. `stage_s` adds up each stage's time."""

    def __init__(self, loaded: LoadedModels, *, live: bool = False, new_view: bool = False) -> None:
        self.camera_state = CameraState(loaded, live, new_view)
        self._live, self._faces = live, NearFaces(timed=live)
        self._tracking = TrackingStage(TrackingSettings(loaded.detector), self._faces)
        self.stage_s = self._tracking.stage_s
        self._pending: deque[PendingFrame] = deque()
        self._use(loaded)

    def swap(self, loaded: LoadedModels) -> list[FrameResult]:
        """Changes the config or the bundle between two frames. The tracks carry on."""
        self._settle(self._filter.end())
        self.camera_state.use(loaded)
        self._use(loaded)
        return self._finished()

    def _use(self, loaded: LoadedModels) -> None:
        self.loaded, config = loaded, loaded.config
        self._lag_s = _lag_s(config)
        self._settings = _tracking_settings(loaded, self._live)
        self._tracking.configure(self._settings)
        self._filter: HeadFilter = HeadFilter(loaded.bundle, self._lag_s, bool(loaded.keypoints))
        folder, has_screen = model_folder(config.model_dir), any(t.at_camera for t in config.target)
        self._faces.use(config.fine, loaded.fine, folder, eager=has_screen)
        self._setup = Setup(
            loaded, self._filter.chain.motion, least_face_px(config.fine, folder), has_screen
        )

    def push(
        self,
        t: float,
        frame: np.ndarray,
        keep_picture: bool = False,
        given: GivenPeople | None = None,
    ) -> list[FrameResult]:
        """Takes a frame, and returns those whose directions are now final, in order."""
        tracked_frames = self._tracking.push(t, frame, keep_picture, given)
        started = perf_counter()
        for tracked in tracked_frames:
            self._take(tracked)
        self.stage_s["gaze"] += perf_counter() - started
        return self._finished()

    def flush(self) -> list[FrameResult]:
        """The frames that are still waiting for later ones. More may be given afterwards."""
        for tracked in self._tracking.flush():
            self._take(tracked)
        self._settle(self._filter.end())
        return self._finished()

    def run(self, frames: Iterable[tuple[float, np.ndarray]]) -> Iterator[FrameResult]:
        for t, frame in frames:
            yield from self.push(t, frame)
        yield from self.flush()

    def _take(self, tracked: TrackedFrame) -> None:
        status = self.camera_state.update(tracked)
        loaded, waited_s = self.loaded, max(tracked.waited_s, self._settings.ahead_s)
        judged = (
            status.steady and status.condition == "ok" and bool(loaded.bundle or loaded.keypoints)
        )
        self._pending.append(pending := PendingFrame(tracked, status, judged, self._setup))
        rows = np.s_[: len(tracked.id) if judged else 0]
        heads = tracked.id[rows], tracked.heads[rows], pending.velocity[rows], tracked.visible[rows]
        self._filter.set_lag(max(0, self._lag_s - waited_s))
        self._settle(self._filter.update(tracked.t, *heads, tracked.evidence if judged else None))

    def _settle(self, estimates: Estimates) -> None:
        if len(estimates):
            times = set(estimates.t.tolist())
            for pending in self._pending:
                if pending.t in times:
                    pending.settle(
                        estimates, estimates.t == pending.t if len(times) > 1 else np.s_[:]
                    )

    def _finished(self) -> list[FrameResult]:
        done = []
        while self._pending and self._pending[0].is_settled:
            pending = self._pending.popleft()
            done.append(pending.finish(self._faces.finish(pending.t)))
        if done and self._settings.keypoints:
            people = done[-1].record.people
            self._settings.keypoints.note({person.id: person.confidence or 0 for person in people})
        return done
