"""Whether the camera's picture can be trusted, and which camera model serves."""

from typing import NamedTuple

from scenegaze.base.errors import require
from scenegaze.config import paths
from scenegaze.geometry.camera import Camera
from scenegaze.pipeline.camera_choice import CameraChoice
from scenegaze.pipeline.loading import LoadedModels
from scenegaze.pipeline.tracked_frame import TrackedFrame
from scenegaze.records import Condition
from scenegaze.view.bundle_match import NEW_VIEW
from scenegaze.view.lighting import is_black
from scenegaze.view.monitor import ViewMonitor

USABLE = "ok", "grey"  # the conditions in which paths and faces still give directions
_GREY = (
    "the picture is grey or dark, so heads are not judged until its colour is back (a "
    "black-and-white camera needs a bundle of its own, or monochrome = true under [camera])"
)


class CameraStatus(NamedTuple):
    """The camera at one frame."""

    camera: Camera
    condition: Condition
    detail: str  # of a condition other than "ok"
    in_place: bool  # False from the first sign of a move, some seconds before `condition` tells
    blind: bool  # the picture is black, and nobody has been found since it went so

    @property
    def steady(self) -> bool:
        """Whether velocities can be measured."""
        return self.in_place and self.condition in USABLE


class CameraState:
    """A file that does not suit the bundle is refused; a `live` camera gets a condition instead.
    With `new_view`, a bundle's view and camera are set aside."""

    def __init__(self, loaded: LoadedModels, live: bool, new_view: bool) -> None:
        self._live, self._new_view = live, new_view
        self.monitor = ViewMonitor(paths.in_state_dir(loaded.config, "view"))
        self._choice = CameraChoice(strict=not live)
        self._black = self._seen_in_black = False
        self.use(loaded)

    def require_fit(self, loaded: LoadedModels) -> None:
        if loaded.bundle and not self._new_view and loaded.bundle_id != self._loaded.bundle_id:
            self.monitor.require_fit(loaded.bundle.view, loaded.path)

    def use(self, loaded: LoadedModels) -> None:
        self._loaded: LoadedModels = loaded
        view = loaded.bundle.view if loaded.bundle else None
        self._needs_colour = not (loaded.config.camera.monochrome or (view and view.grey is True))
        self._view = None if self._new_view else view
        self.monitor.use(self._view)
        self._choose_camera()

    def _choose_camera(self) -> None:
        bundle = self._loaded.bundle
        holds = bundle and not self._new_view and self.monitor.calibration_holds
        self._choice.use(
            self._loaded.config.camera, bundle.calibration if bundle and holds else None
        )

    def confirm(self) -> None:
        """Takes the present view for the right one."""
        self.monitor.confirm()
        self._choice = CameraChoice(strict=not self._live)
        self._choose_camera()

    def update(self, tracked: TrackedFrame) -> CameraStatus:
        condition, detail = self._condition(tracked)
        in_place = not self.monitor.doubtful
        camera = self._choice.camera(tracked, learn=in_place and condition in USABLE)
        self._seen_in_black = self._black and (self._seen_in_black or bool(tracked.found.any()))
        blind = self._black and not self._seen_in_black
        return CameraStatus(camera, condition, detail, in_place, blind)

    def _condition(self, tracked: TrackedFrame) -> tuple[Condition, str]:
        monitor, config, path = self.monitor, self._loaded.config, self._loaded.path
        if tracked.sample:
            self._black = is_black(tracked.sample.thumbnail)
            monitor.update(tracked.sample, tracked.box, config.camera_name)
            if self._view and not (self._live or monitor.settled or config.state_dir):
                require(
                    self._view.same_shape(tracked.size),
                    f"{path} is for another view: its frames were "
                    + "{}x{}, and these are {}x{}; ".format(*self._view.size, *tracked.size)
                    + NEW_VIEW,
                )
                require(
                    not monitor.doubtful,
                    f"{path} is for another view than this video's; {NEW_VIEW}",
                )
        if monitor.condition != "ok":
            return monitor.condition, monitor.detail
        if self._choice.problem:
            return "geometry", self._choice.problem
        return ("grey", _GREY) if tracked.grey and self._needs_colour else ("ok", "")
