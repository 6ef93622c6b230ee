"""Whether a bundle was made for this camera."""

from enum import IntEnum

from scenegaze.base.errors import require
from scenegaze.config import paths
from scenegaze.config.schema import UNNAMED
from scenegaze.daemon.status import Status
from scenegaze.fine.model import FineModel
from scenegaze.fleet.board.bundle_files import load_if_good
from scenegaze.fleet.board.cameras import Installed
from scenegaze.fleet.messages import Sight
from scenegaze.formats.bundle import Bundle
from scenegaze.view.fingerprint import View
from scenegaze.view.saved import KnownView

_REMEDY = "push its own, or pull its recordings and train on them"


class Fit(IntEnum):
    UNKNOWN = 0
    NAME = 1
    VIEW = 2


def view_of(model: Bundle | FineModel | None) -> View | None:
    return model.view if isinstance(model, Bundle) else None


def sight(camera: Installed, status: Status | None) -> Sight:
    """A camera that has no saved view is known by the bundle that it has."""
    known = KnownView.load(paths.in_state_dir(camera.config, "view"))
    if not known.views and not (status and status.state == "geometry"):
        view = view_of(load_if_good(paths.bundle_path(camera.config)))
        known.views = [view] if view else []
    return Sight(camera.config.camera.name, status.view if status else None, known)


def fit(view: View | None, sight: Sight) -> Fit:
    """How surely a bundle's view is this camera's. Raises if it is not."""
    if view is None:
        return Fit.UNKNOWN
    require(
        sight.name in (None, view.camera) or view.camera == UNNAMED,
        f"the bundle is for the camera {view.camera!r}, not {sight.name!r}; {_REMEDY}",
    )
    if (sight.present and view.shows(sight.present)) or sight.known.is_own(view):
        return Fit.VIEW
    require(
        sight.known.is_borrowed(view) or not (sight.present or sight.known.views),
        f"the bundle was made for another view than this camera's; {_REMEDY}",
    )
    return Fit.NAME if view.camera == sight.name != UNNAMED else Fit.UNKNOWN
