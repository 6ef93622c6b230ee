"""Which camera model serves: the bundle's, or one that is fitted as people pass."""

import logging

from scenegaze.base.errors import ScenegazeError
from scenegaze.config.schema import CameraConfig
from scenegaze.geometry.calibration import Calibration, LiveCalibration
from scenegaze.geometry.camera import Camera
from scenegaze.pipeline.tracked_frame import TrackedFrame

log = logging.getLogger(__name__)


class CameraChoice:
    """A view that cannot be calibrated raises if `strict`, and otherwise sets `problem`."""

    def __init__(self, strict: bool) -> None:
        self._strict, self.problem = strict, ""
        self._config: CameraConfig | None = None
        self._trained: Calibration | None = None
        self._size: tuple[int, int] | None = None
        self._fixed: Camera | None = None
        self._chosen = False

    def use(self, config: CameraConfig, trained: Calibration | None) -> None:
        if config != self._config:
            self._size = None
        self._config, self._trained, self._chosen = config, trained, False

    def _choose(self, size: tuple[int, int]) -> None:
        assert self._config
        self._chosen, self._fixed, self.problem, given = True, None, "", {}
        try:
            given = self._config.given(size)
        except ScenegazeError as error:
            self._refuse(error)
        if size != self._size:
            self._size, self._live = size, LiveCalibration(size, given)
        if self._trained and self._trained.agrees_with(given):
            self._fixed = self._trained.camera
        elif self._trained:
            log.warning(
                "[camera] differs from the bundle's calibration (%s), and is used", self._trained
            )

    def _refuse(self, error: ScenegazeError) -> None:
        if self._strict:
            raise error
        self.problem = str(error)

    def camera(self, seen: TrackedFrame, learn: bool) -> Camera:
        if not self._chosen or seen.size != self._size:
            self._choose(seen.size)
        if self._fixed:
            return self._fixed
        if learn and self._live.wants(seen.t):
            try:
                self._live.see(seen.t, seen.samples())
            except ScenegazeError as error:
                self._refuse(error)
        return self._live.camera
