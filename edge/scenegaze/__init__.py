"""Where people look, from one fixed camera. This package is what runs on the board."""

from scenegaze.bundle import Bundle
from scenegaze.errors import ScenegazeError
from scenegaze.estimator import Estimate, Estimates, GazeEstimator

__all__ = ["Bundle", "Estimate", "Estimates", "GazeEstimator", "ScenegazeError"]
