"""The camera's state, which is decided here and nowhere else.

Four checks supply the evidence: the lighting, the orientation, the view's monitor (whose own
states are in view/aim.py) and the calibration. `CameraState._diagnose` takes the first state that
applies. docs/running.md has the table for users.
"""

import math
from enum import Enum, auto
from typing import NamedTuple

from scenegaze.base.errors import ScenegazeError, require
from scenegaze.config import paths
from scenegaze.geometry.calibration import Calibration
from scenegaze.geometry.camera import Camera
from scenegaze.pipeline.camera_choice import CameraChoice
from scenegaze.pipeline.loading import LoadedModels
from scenegaze.pipeline.tracked_frame import TrackedFrame
from scenegaze.records import Condition
from scenegaze.view import orientation
from scenegaze.view.aim import Aim
from scenegaze.view.bundle_match import NEW_VIEW, CameraFacts, require_match
from scenegaze.view.fingerprint import View
from scenegaze.view.lighting import ViewSample, is_black, is_blank
from scenegaze.view.monitor import ViewMonitor

USABLE = "ok", "grey"  # the conditions in which paths and faces still give directions
_SIGHT_S = 300.0  # for so long after a newcomer is found, a doubtful picture counts as observed
_CONFIRM = "check its aim and its targets, then run `scenegaze confirm`"
_VOUCH = "(if it is the right way up, set upright = true under [camera])"
_RELEARN = "(if it was wrong before and is right now, train again, or run `scenegaze confirm`)"


class Health(Enum):
    """In order of precedence."""

    SILENT = auto()
    TURNED = auto()
    RESHAPED = auto()
    MOVED = auto()
    WRONG_BUNDLE = auto()
    UNCALIBRATED = auto()
    BLACK = auto()
    BLANK = auto()
    GREY = auto()
    OK = auto()


# What each state is called in records, and its detail unless a check gives one.
_REPORTS: dict[Health, tuple[Condition, str]] = {
    Health.SILENT: ("no_camera", ""),
    Health.TURNED: ("geometry", ""),
    Health.RESHAPED: ("geometry", ""),
    Health.MOVED: ("moved", f"the camera has moved or is blocked; {_CONFIRM}"),
    Health.WRONG_BUNDLE: (
        "geometry",
        "the bundle was made for another view; push this camera's own",
    ),
    Health.UNCALIBRATED: ("geometry", ""),
    Health.BLACK: ("grey", "the picture is black, so this time is not counted as observed"),
    Health.BLANK: ("no_camera", "the picture is blank; check the lens and the camera's signal"),
    Health.GREY: (
        "grey",
        "the picture is grey or dark, so heads are not judged until its colour is back (a "
        "black-and-white camera needs a bundle of its own, or monochrome = true under [camera])",
    ),
    Health.OK: ("ok", ""),
}


class CameraStatus(NamedTuple):
    """The camera at one frame."""

    camera: Camera
    condition: Condition
    detail: str  # of a condition other than "ok"
    in_place: bool  # False from the first sign of a move, some seconds before `condition` tells
    blind: bool  # people could pass unseen, so this time does not count as observed

    @property
    def steady(self) -> bool:
        """Whether velocities can be measured."""
        return self.in_place and self.condition in USABLE


class _Visibility:
    """A black, blank or blocked picture shows nothing, unless newcomers are found in it."""

    def __init__(self) -> None:
        self.black = self.blank = self.blind = self._obscured = False
        self._last_id, self._newcomer_t = -1, -math.inf

    def look_at(self, sample: ViewSample, blocked: bool) -> None:
        self.black, self.blank = is_black(sample.thumbnail), is_blank(sample.thumbnail)
        self._obscured = self.black or self.blank or blocked

    def update(self, tracked: TrackedFrame) -> None:
        newest = int(tracked.id[-1]) if len(tracked.id) else -1
        if not self._obscured:
            self._newcomer_t = -math.inf
        elif newest > self._last_id or (self._newcomer_t > -math.inf and tracked.found.any()):
            self._newcomer_t = tracked.t
        self._last_id = max(self._last_id, newest)
        self.blind = self._obscured and tracked.t - self._newcomer_t > _SIGHT_S


class CameraState:
    """A file that cannot be used is refused; a `live` camera gets a condition instead. With
    `new_view`, a bundle's view and camera are set aside.

    condition, detail: as of the latest frame, or of `lose` or `confirm`.
    """

    def __init__(self, loaded: LoadedModels, live: bool, new_view: bool) -> None:
        self._loaded, self._live, self._new_view = loaded, live, new_view
        self._monitor = ViewMonitor(paths.in_state_dir(loaded.config, "view"))
        self._visibility = _Visibility()
        self._orientation = orientation.OrientationCheck(loaded.detector)
        self._choice = CameraChoice(loaded.config.camera, None)
        self._size, self._grey, self._turn_advice = (0, 0), False, ""
        self._enter(Health.SILENT)
        self.use(loaded)

    @property
    def view(self) -> View | None:
        """What the camera shows, once it has shown enough."""
        return self._monitor.present

    def require_fit(self, loaded: LoadedModels) -> None:
        """Refuses a new bundle that was made for another view."""
        if loaded.bundle_id != self._loaded.bundle_id:
            require_match(self._trained_view(loaded), self._monitor.facts, loaded.path)

    def use(self, loaded: LoadedModels) -> None:
        """Takes a changed config or bundle."""
        last, self._loaded = self._loaded, loaded
        config, view = loaded.config, loaded.bundle.view if loaded.bundle else None
        self._needs_colour = not (config.camera.monochrome or (view and view.grey is True))
        if config.differs(last.config, "source", "picture", "camera"):
            self._check_orientation_again()
        self._monitor.use(self._trained_view(loaded))
        self._choice.use(config.camera, self._trained_calibration())

    def lose(self, reason: str) -> None:
        """No frames are coming. The next one ends this state."""
        self._enter(Health.SILENT, reason)

    def confirm(self) -> None:
        """Takes the present view for the right one."""
        require(not self._orientation.is_turned, self.detail)
        self._monitor.confirm()
        self._check_orientation_again()
        self._choice = CameraChoice(self._loaded.config.camera, self._trained_calibration())
        if self._health is not Health.SILENT:
            self._enter(*self._diagnose())

    def update(self, tracked: TrackedFrame) -> CameraStatus:
        if tracked.size != self._size:
            self._size = tracked.size
            self._check_orientation_again()
        self._grey = tracked.grey
        if tracked.sample:
            self._examine(tracked.sample, tracked)
        self._visibility.update(tracked)
        self._enter(*self._diagnose())
        turned = self._health is Health.TURNED
        in_place = not (self._monitor.doubtful or turned)
        trusted = self.condition in USABLE or self._health is Health.UNCALIBRATED
        camera = self._choice.camera(tracked, learn=in_place and trusted)
        if not self._live:
            require(not turned, self.detail)
            require(not self._choice.problem, self._choice.problem)
        blind = turned or self._visibility.blind
        return CameraStatus(camera, self.condition, self.detail, in_place, blind)

    def _examine(self, sample: ViewSample, tracked: TrackedFrame) -> None:
        monitor, config = self._monitor, self._loaded.config
        had_moved = monitor.aim.has_moved
        trained = self._trained_view(self._loaded)
        # A bundle's own view needs no check: it was learned from upright people.
        known_upright = trained and not (had_moved or monitor.bundle_is_borrowed)
        if not (config.camera.upright or known_upright):
            self._orientation.update(sample)
        if self._orientation.is_turned:
            if monitor.aim is Aim.IN_PLACE and not (monitor.doubtful or monitor.other_shape):
                monitor.forget()  # or mending `rotate_deg` would look like a move
            return
        turn_deg = monitor.turn_deg
        monitor.update(sample, tracked.box, config.camera_name)
        if monitor.turn_deg != turn_deg:  # now, since the settings may change before the picture
            self._turn_advice = orientation.advice((monitor.turn_deg,), config.picture)
        if monitor.aim.has_moved and not had_moved:
            self._check_orientation_again()
        self._visibility.look_at(sample, blocked=monitor.aim.has_moved and monitor.shows_other_view)
        if trained and monitor.aim is Aim.UNKNOWN and not (self._live or config.state_dir):
            self._require_trained_view(trained)

    def _require_trained_view(self, trained: View) -> None:
        """For a file, whose first clear picture settles it. `update` refuses a turned one."""
        if not self._monitor.turn_deg:
            path = self._loaded.path
            remedy = f"if the picture is turned, set rotate_deg under [picture]; else {NEW_VIEW}"
            require_match(trained, CameraFacts(size=self._size), path, remedy)
            if self._monitor.doubtful:
                raise ScenegazeError(f"{path} is for another view than this video's; {remedy}")

    def _diagnose(self) -> tuple[Health, str]:
        monitor, visibility, picture = self._monitor, self._visibility, self._loaded.config.picture
        if self._orientation.is_turned:
            return Health.TURNED, f"{orientation.advice(self._orientation.turns, picture)} {_VOUCH}"
        if monitor.turn_deg:
            return Health.TURNED, f"{self._turn_advice} {_RELEARN}"
        if known_size := monitor.other_shape:
            sizes = "frames were {}x{} and are {}x{}".format(*known_size, *self._size)
            return Health.RESHAPED, f"{sizes}; set the camera or [picture] back, or {_CONFIRM}"
        if monitor.aim.has_moved:
            return Health.MOVED, ""
        if not monitor.bundle_fits:
            return Health.WRONG_BUNDLE, ""
        if self._choice.problem:
            return Health.UNCALIBRATED, self._choice.problem
        if visibility.blind:
            return Health.BLACK if visibility.black else Health.BLANK, ""
        return Health.GREY if self._grey and self._needs_colour else Health.OK, ""

    def _enter(self, health: Health, detail: str = "") -> None:
        self._health, (self.condition, usual) = health, _REPORTS[health]
        self.detail = detail or usual

    def _check_orientation_again(self) -> None:
        self._orientation = orientation.OrientationCheck(self._loaded.detector)

    def _trained_view(self, loaded: LoadedModels) -> View | None:
        return loaded.bundle.view if loaded.bundle and not self._new_view else None

    def _trained_calibration(self) -> Calibration | None:
        bundle = self._loaded.bundle
        applies = not (self._new_view or self._monitor.bundle_is_borrowed)
        return bundle.calibration if bundle and applies else None
