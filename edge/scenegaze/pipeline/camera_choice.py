"""Which camera model serves: the bundle's, or one that is fitted as people pass."""

import logging

from scenegaze.base.errors import ScenegazeError
from scenegaze.config.schema import CameraConfig
from scenegaze.geometry.calibration import Calibration, LiveCalibration
from scenegaze.geometry.camera import Camera
from scenegaze.pipeline.tracked_frame import TrackedFrame

log = logging.getLogger(__name__)

_TRACKS_TO_ACQUIT = 30  # more than a fit needs before it will refuse a view


class CameraChoice:
    """`problem` is why the view cannot be calibrated. If the people in it are the cause, the fit
    starts again with later ones, and the problem ends once enough of those fit."""

    def __init__(self, config: CameraConfig, trained: Calibration | None) -> None:
        self._config, self._trained = config, trained
        self._size: tuple[int, int] | None = None
        self._given: dict[str, float] = {}
        self._fixed: Camera | None = None
        self._config_problem = self._fit_problem = ""
        self._retried_tracks: set[int] = set()

    @property
    def problem(self) -> str:
        return self._config_problem or self._fit_problem

    def use(self, config: CameraConfig, trained: Calibration | None) -> None:
        """What has been fitted is kept, unless the config's camera has changed."""
        if config != self._config:
            self._size = None
        self._config, self._trained = config, trained
        if self._size:
            self._choose()

    def camera(self, tracked: TrackedFrame, learn: bool) -> Camera:
        if tracked.size != self._size:
            self._start(tracked.size)
        if self._fixed:
            return self._fixed
        if learn and self._live.wants(tracked.t):
            self._learn(tracked)
        return self._live.camera

    def _start(self, size: tuple[int, int]) -> None:
        self._size, self._config_problem, self._fit_problem = size, "", ""
        try:
            self._given = self._config.given(size)
        except ScenegazeError as error:
            self._given, self._config_problem = {}, str(error)
        self._live = LiveCalibration(size, self._given)
        self._choose()

    def _choose(self) -> None:
        trained, self._fixed = self._trained, None
        if trained and trained.agrees_with(self._given):
            self._fixed, self._fit_problem = trained.camera, ""
        elif trained:
            log.warning("[camera] differs from the bundle's calibration (%s), and is used", trained)

    def _learn(self, tracked: TrackedFrame) -> None:
        before, samples = self._live.camera, tracked.samples()
        try:
            self._live.see(tracked.t, samples)
        except ScenegazeError as error:
            self._fit_problem, self._retried_tracks = str(error), set()
            self._live = LiveCalibration(tracked.size, self._given)
            return
        if self._fit_problem:
            self._retried_tracks.update(samples.moving(tracked.size).track.tolist())
            refitted = self._live.camera is not before
            if refitted and len(self._retried_tracks) >= _TRACKS_TO_ACQUIT:
                self._fit_problem = ""
