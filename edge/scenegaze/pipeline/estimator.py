"""Head crops and velocities in, directions out: the forest and the bounded-lag filter."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from scenegaze.base.errors import ScenegazeError, require, require_array
from scenegaze.coarse._filter import Filter
from scenegaze.config.schema import DEFAULT_LAG_S
from scenegaze.formats.bundle import Bundle
from scenegaze.vision.crop import HEAD_SHAPE


class Estimate(NamedTuple):
    track: int
    t: float
    yaw_deg: float
    confidence: float
    interval_deg: float


@dataclass(frozen=True, eq=False)
class Estimates:
    """Parallel arrays, in time order within each track. Iterating gives an `Estimate` a row.

    posterior: (N, 32) the chance of yaw being `origin_deg` plus 0 to 31 steps of 11.25°.
    """

    track: np.ndarray
    t: np.ndarray
    yaw_deg: np.ndarray
    confidence: np.ndarray
    interval_deg: np.ndarray
    origin_deg: np.ndarray
    posterior: np.ndarray

    def __len__(self) -> int:
        return len(self.track)

    def __iter__(self) -> Iterator[Estimate]:
        return map(Estimate, *(getattr(self, name).tolist() for name in Estimate._fields))


def _estimates(track: np.ndarray, values: np.ndarray) -> Estimates:
    t, yaw_deg, confidence, interval_deg, origin_deg = values.T[:5]
    posterior = values.view(np.float32)[:, 10:]
    return Estimates(track, t, yaw_deg, confidence, interval_deg, origin_deg, posterior)


class GazeEstimator:
    """Follows any number of tracks. Use one estimator from one thread at a time.

    `lag_s` is how far past a frame the evidence for it may reach, and so how late its estimate
    comes. 0 is purely causal; `math.inf` gives whole-track smoothing once a track ends.
    """

    def __init__(self, bundle: Bundle, lag_s: float = DEFAULT_LAG_S) -> None:
        require(lag_s >= 0, f"lag_s is {lag_s}, but must be 0 or more seconds")
        self._forest = bundle.forest
        self._filter = Filter(bundle.chain, lag_s)
        self._t = -math.inf

    def update(
        self,
        t: float,
        track_ids: ArrayLike,
        heads: ArrayLike,
        velocities: ArrayLike,
        visible: ArrayLike | None = None,
    ) -> Estimates:
        """Takes one frame and returns the estimates, of any track, that are now final.

        t: seconds, later than the last call's.
        track_ids: (N,) distinct integers. A track absent for over 3 s is ended.
        heads: (N, 32, 32, 3) BGR uint8; the head fills the central two thirds.
        velocities: (N, 2) m/s on the ground, right of the line of sight and away along it.
        visible: (N,) False where the head is hidden, so that its crop is no evidence.
        """
        if not self._t < t < math.inf:
            raise ScenegazeError(f"t is {t}, but must be finite and later than the last, {self._t}")
        try:
            ids, crops = np.asarray(track_ids), np.asarray(heads)
            velocity = np.ascontiguousarray(velocities, np.float64)
        except (ValueError, TypeError) as error:
            raise ScenegazeError(f"the arguments must be arrays of numbers: {error}") from None
        if ids.size == crops.size == velocity.size == 0:  # an empty list has no shape or type
            ids, velocity = np.empty(0, np.int64), np.empty((0, 2))
            crops = np.empty((0, *HEAD_SHAPE), np.uint8)
        require_array("track_ids", ids, np.integer, (None,))
        count = len(ids)
        require(len(set(ids.tolist())) == count, "'track_ids' names a track twice in one frame")
        require_array("heads", crops, np.uint8, (count, *HEAD_SHAPE))
        require_array("velocities", velocity, np.float64, (count, 2))
        shown = np.ones(count, bool) if visible is None else np.ascontiguousarray(visible, bool)
        require_array("visible", shown, np.bool_, (count,))
        self._t = t
        ids = np.ascontiguousarray(ids, np.int64)
        log_like, leaves = self._forest.classify(crops)
        return _estimates(*self._filter.update(t, ids, velocity, log_like, leaves, shown))

    def flush(self, track_ids: ArrayLike | None = None) -> Estimates:
        """Ends these tracks, or all of them, and returns their pending estimates."""
        ids = None if track_ids is None else np.ravel(track_ids).tolist()
        return _estimates(*self._filter.end(ids))
