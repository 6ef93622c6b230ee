"""The angle convention: 0 faces the camera, +90 faces image-right, 180 faces away."""

import numpy as np
from numpy.typing import ArrayLike

BINS = 32
BIN_DEG = 360 / BINS
BIN_CENTRES_DEG = np.arange(BINS) * BIN_DEG
# Half the mean walking speed. Below it, the direction of travel says little about the head.
WALKING_MPS = 0.7
FASTEST_MPS = 4.0  # faster is more often a box that jumped than a runner


def wrap_deg(deg: ArrayLike) -> np.ndarray:
    """The same angles, from -180 up to 180."""
    return (np.asarray(deg) + 180) % 360 - 180


def blur_matrix(kernel: np.ndarray) -> np.ndarray:
    """(32, 32) such that `p @ matrix` is p convolved round the circle with `kernel`."""
    return kernel[np.arange(BINS) - np.arange(BINS)[:, None]]


def walk_deg(velocity: np.ndarray) -> np.ndarray:
    """Walking directions of (N, 2) ground velocities (right, away from the camera)."""
    return np.degrees(np.arctan2(velocity[:, 0], -velocity[:, 1]))


def speed_mps(velocity: np.ndarray) -> np.ndarray:
    return np.hypot(velocity[:, 0], velocity[:, 1])


def is_walking(velocity: np.ndarray) -> np.ndarray:
    return speed_mps(velocity) > WALKING_MPS


def wrapped_normal(offset_deg: np.ndarray, sd_deg: ArrayLike, floor: ArrayLike) -> np.ndarray:
    """Probabilities of the 32 offsets on the last axis: a bell, and a share `floor` of chance."""
    bell = np.exp(-0.5 * (wrap_deg(offset_deg) / sd_deg) ** 2)
    return (1 - np.asarray(floor)) * bell / bell.sum(-1, keepdims=True) + np.divide(floor, BINS)
