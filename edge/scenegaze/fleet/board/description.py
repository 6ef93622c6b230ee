"""What a board can tell of a camera, so that either machine can judge whether a bundle fits it."""

from scenegaze.config import paths
from scenegaze.daemon.status import Status
from scenegaze.fine.model import FineModel
from scenegaze.fleet.board.bundle_files import load_if_good
from scenegaze.fleet.board.cameras import Installed
from scenegaze.fleet.messages import Description
from scenegaze.formats.bundle import Bundle
from scenegaze.view.bundle_match import Evidence, require_match
from scenegaze.view.fingerprint import View
from scenegaze.view.saved import KnownView

_REMEDY = "push its own, or pull its recordings and train on them"


def view_of(model: Bundle | FineModel | None) -> View | None:
    return model.view if isinstance(model, Bundle) else None


def describe(camera: Installed, status: Status | None) -> Description:
    """A camera that has no saved view is known by the bundle that it has."""
    known = KnownView.load(paths.in_state_dir(camera.config, "view"))
    if not known.views and not (status and status.state == "geometry"):
        view = view_of(load_if_good(paths.bundle_path(camera.config)))
        known.views = [view] if view else []
    return Description(camera.config.camera.name, status.view if status else None, known)


def require_fit(model: Bundle | FineModel, camera: Installed, status: Status | None) -> Evidence:
    return require_match(view_of(model), describe(camera, status).facts(), remedy=_REMEDY)
