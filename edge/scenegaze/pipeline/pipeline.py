"""The whole job on the board: frames in, a `FrameResult` for each frame out."""

from collections import deque
from collections.abc import Iterable, Iterator
from time import perf_counter

import numpy as np

from scenegaze.fine.near_faces import NearFaces
from scenegaze.formats.recording import PATCH_SIDE
from scenegaze.pipeline.camera_state import CameraState
from scenegaze.pipeline.estimator import Estimates, GazeEstimator
from scenegaze.pipeline.frame_result import FrameResult
from scenegaze.pipeline.fusion import Direction
from scenegaze.pipeline.loading import LoadedModels
from scenegaze.pipeline.pending_frame import PendingFrame
from scenegaze.pipeline.tracked_frame import TrackedFrame
from scenegaze.pipeline.tracking_stage import TrackingSettings, TrackingStage
from scenegaze.vision.crop import CROP_SIDE
from scenegaze.vision.downloads import model_folder

_MAX_AHEAD_S = 0.5


def _tracking_settings(loaded: LoadedModels) -> TrackingSettings:
    config = loaded.config
    # The lag is shared between looking ahead for velocity and looking ahead for gaze.
    ahead_s = min(config.lag_s / 2, _MAX_AHEAD_S)
    crop_side = PATCH_SIDE if config.record.enabled else CROP_SIDE
    return TrackingSettings(loaded.detector, ahead_s, crop_side, config.mask)


class Pipeline:
    """`live` and `new_view` are as for `CameraState`. `stage_s` adds up each stage's time."""

    def __init__(self, loaded: LoadedModels, *, live: bool = False, new_view: bool = False) -> None:
        self.camera_state = CameraState(loaded, live, new_view)
        self._faces = NearFaces(timed=live)
        self._tracking = TrackingStage(_tracking_settings(loaded), self._faces)
        self.stage_s = self._tracking.stage_s
        self._pending: deque[PendingFrame] = deque()
        self._use(loaded)

    def swap(self, loaded: LoadedModels) -> list[FrameResult]:
        """Changes the config or the bundle between two frames. The tracks carry on."""
        if self._estimator:
            self._settle(self._estimator.flush())
        self.camera_state.use(loaded)
        self._use(loaded)
        return self._finished()

    def _use(self, loaded: LoadedModels) -> None:
        self.loaded, config, bundle = loaded, loaded.config, loaded.bundle
        self._tracking.configure(settings := _tracking_settings(loaded))
        self._estimator: GazeEstimator | None = (
            GazeEstimator(bundle, config.lag_s - settings.ahead_s) if bundle else None
        )
        self._faces.use(config.fine, loaded.fine, model_folder(config.model_dir))

    def push(self, t: float, frame: np.ndarray, keep_picture: bool = False) -> list[FrameResult]:
        """Takes a frame, and returns those whose directions are now final, in order."""
        tracked_frames = self._tracking.push(t, frame, keep_picture)
        started = perf_counter()
        for tracked in tracked_frames:
            self._take(tracked)
        self.stage_s["gaze"] += perf_counter() - started
        return self._finished()

    def flush(self) -> list[FrameResult]:
        """The frames that are still waiting for later ones. More may be given afterwards."""
        for tracked in self._tracking.flush():
            self._take(tracked)
        if self._estimator:
            self._settle(self._estimator.flush())
        return self._finished()

    def run(self, frames: Iterable[tuple[float, np.ndarray]]) -> Iterator[FrameResult]:
        for t, frame in frames:
            yield from self.push(t, frame)
        yield from self.flush()

    def _take(self, tracked: TrackedFrame) -> None:
        status = self.camera_state.update(tracked)
        judged = status.steady and status.condition == "ok" and self._estimator is not None
        self._pending.append(pending := PendingFrame(tracked, status, judged, self.loaded))
        if self._estimator:
            rows = np.s_[: len(tracked.id) if judged else 0]
            heads = tracked.id, tracked.heads, pending.velocity, tracked.visible
            self._settle(self._estimator.update(tracked.t, *(column[rows] for column in heads)))

    def _settle(self, estimates: Estimates) -> None:
        by_time = {pending.t: pending for pending in self._pending}
        posteriors = estimates.origin_deg.tolist(), estimates.posterior
        for (track, t, *estimate), origin_deg, p in zip(estimates, *posteriors, strict=True):
            by_time[t].settle(track, Direction(origin_deg, p, *estimate))

    def _finished(self) -> list[FrameResult]:
        done = []
        while self._pending and self._pending[0].is_settled:
            pending = self._pending.popleft()
            done.append(pending.finish(self._faces.finish(pending.t)))
        return done
