"""The one rule for whether a bundle was made for a camera.

A bundle holds the `View` that it was trained on. It fits a camera if the names agree, the frames
have the same shape, and its view is one that the camera shows now or is known to have shown.
"""

from enum import IntEnum
from typing import NamedTuple

from scenegaze.base.errors import ScenegazeError
from scenegaze.config.schema import UNNAMED
from scenegaze.view.fingerprint import View
from scenegaze.view.saved import KnownView

NEW_VIEW = "collect and train for this view, or give --new-view to use it here all the same"


class CameraFacts(NamedTuple):
    """What is known of a camera. A fact that is left out counts against no bundle."""

    name: str | None = None
    present: View | None = None  # what it shows now
    known: KnownView | None = None  # what it has shown before
    size: tuple[int, int] | None = None  # of its frames


class Evidence(IntEnum):
    """What speaks for a bundle that fits, from the weakest to the strongest."""

    NONE = 0
    NAME = 1
    VIEW = 2


def _shows(camera: CameraFacts, trained: View) -> bool:
    shown_now = camera.present is not None and trained.shows(camera.present)
    return shown_now or (camera.known is not None and camera.known.is_own(trained))


def mismatch(trained: View | None, camera: CameraFacts) -> str:
    """Why a bundle of the view `trained` does not fit, as words to follow its name; or ""."""
    if trained is None:
        return ""
    if camera.name not in (None, trained.camera) and trained.camera != UNNAMED:
        return f"is for the camera {trained.camera!r}, not {camera.name!r}"
    if camera.size and not trained.same_shape(camera.size):
        sizes = *trained.size, *camera.size
        return (
            "is for another view: its frames were {}x{}, and these are {}x{} (if it was learned "
            "from a squeezed or turned picture, collect and train again)".format(*sizes)
        )
    known = camera.known or KnownView()
    has_been_seen = camera.present is not None or bool(known.views)
    if has_been_seen and not (_shows(camera, trained) or known.is_borrowed(trained)):
        return "was made for another view than this camera's"
    return ""


def require_match(
    trained: View | None, camera: CameraFacts, bundle: object = "the bundle", remedy: str = NEW_VIEW
) -> Evidence:
    """Raises if the bundle does not fit. `bundle` is its name, for the message."""
    if reason := mismatch(trained, camera):
        raise ScenegazeError(f"{bundle} {reason}; {remedy}")
    if trained is None:
        return Evidence.NONE
    if _shows(camera, trained):
        return Evidence.VIEW
    return Evidence.NAME if trained.camera == camera.name != UNNAMED else Evidence.NONE
