"""Where people look, from one fixed camera. This package is what runs on the board."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from scenegaze.api.gaze import Gaze
    from scenegaze.api.table import Row
    from scenegaze.api.video import directions
    from scenegaze.base.errors import ScenegazeError
    from scenegaze.formats.bundle import Bundle
    from scenegaze.pipeline.estimator import Estimate, Estimates, GazeEstimator

__all__ = [
    "Bundle",
    "Estimate",
    "Estimates",
    "Gaze",
    "GazeEstimator",
    "Row",
    "ScenegazeError",
    "directions",
]

# Each is imported when it is first used, since every command imports this file.
_MODULES = {
    "Bundle": "formats.bundle",
    "Estimate": "pipeline.estimator",
    "Estimates": "pipeline.estimator",
    "Gaze": "api.gaze",
    "GazeEstimator": "pipeline.estimator",
    "Row": "api.table",
    "ScenegazeError": "base.errors",
    "directions": "api.video",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'scenegaze' has no attribute {name!r}")
    return getattr(import_module(f"scenegaze.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted([*globals(), *__all__])
