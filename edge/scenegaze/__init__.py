"""Where people look, from one fixed camera. This package is what runs on the board."""

from scenegaze.base.errors import ScenegazeError
from scenegaze.formats.bundle import Bundle
from scenegaze.pipeline.estimator import Estimate, Estimates, GazeEstimator

__all__ = ["Bundle", "Estimate", "Estimates", "GazeEstimator", "ScenegazeError"]
