"""Head crops and velocities in, directions out: the forest and the bounded-lag filter."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from scenegaze.base.errors import ScenegazeError, require, require_array
from scenegaze.coarse._filter import Filter
from scenegaze.coarse.chain import ChainModel, neutral_chain, shipped_motion
from scenegaze.coarse.head_network import HeadNetworkRunner
from scenegaze.config.schema import DEFAULT_LAG_S
from scenegaze.formats.bundle import Bundle
from scenegaze.geometry.angles import BIN_CENTRES_DEG, BINS, wrapped_normal
from scenegaze.vision.crop import HEAD_SHAPE

# For people who stand and who walk: the deviation of errors that more keypoints would only repeat,
# and the share that are wholly wrong.
_UNTRAINED_BLUR = np.array([[15, 0.05], [5, 0.02]])
# Beside keypoints, a forest counts this much less, standing and walking. It learned from walkers,
# and repeats its mistake on every frame of someone who stands.
_HELPED_DISCOUNT = np.array([3, 1.5], np.float32)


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


class HeadFilter:
    """The image factors and the filter, for checked arrays. With no bundle, it has only the
    walkers' habit and whatever evidence it is given.
    It is `helped` if that is the keypoint model's."""

    def __init__(self, bundle: Bundle | None, lag_s: float, helped: bool = False) -> None:
        self.chain = bundle.chain if bundle else _untrained_chain()
        if helped:
            self.chain = replace(self.chain, evidence_s=self.chain.evidence_s * _HELPED_DISCOUNT)
        self._forest = bundle.forest if bundle else None
        network = bundle.head_network if bundle else None
        self._network = HeadNetworkRunner(network) if network else None
        self._evidence_s = float(self.chain.evidence_s[0])
        self._filter = Filter(self.chain, lag_s)

    def set_lag(self, lag_s: float) -> None:
        self._filter.lag_s = lag_s

    def update(
        self,
        t: float,
        ids: np.ndarray,
        heads: np.ndarray,
        velocity: np.ndarray,
        visible: np.ndarray,
        evidence: np.ndarray | None = None,
    ) -> Estimates:
        if self._forest:
            log_like, leaves = self._forest.classify(heads)
        else:
            log_like, leaves = (
                np.zeros((len(ids), BINS), np.float32),
                np.zeros((len(ids), 1), np.int32),
            )
        if self._network:
            evidence = self._network.evidence(t, heads, visible, self._evidence_s)
        return _estimates(
            *self._filter.update(t, ids, velocity, log_like, leaves, visible, evidence)
        )

    def end(self, ids: list[int] | None = None) -> Estimates:
        return _estimates(*self._filter.end(ids))


def _untrained_chain() -> ChainModel:
    blur = wrapped_normal(BIN_CENTRES_DEG, *_UNTRAINED_BLUR.T[..., None]).astype(np.float32)
    return replace(neutral_chain(shipped_motion(), 1, (1, 1)), blur=blur)


class GazeEstimator:
    """Follows any number of tracks. Use one estimator from one thread at a time.

    `lag_s` is how far past a frame the evidence for it may reach, and so how late its estimate
    comes. 0 is purely causal; `math.inf` gives whole-track smoothing once a track ends.
    """

    def __init__(self, bundle: Bundle, lag_s: float = DEFAULT_LAG_S) -> None:
        require(
            isinstance(bundle, Bundle),
            "GazeEstimator needs a bundle; open one with Bundle.load(path), or use scenegaze.Gaze",
        )
        require(lag_s >= 0, f"lag_s is {lag_s}, but must be 0 or more seconds")
        self._filter = HeadFilter(bundle, lag_s)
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
        return self._filter.update(t, ids, crops, velocity, shown)

    def flush(self, track_ids: ArrayLike | None = None) -> Estimates:
        """Ends these tracks, or all of them, and returns their pending estimates."""
        ids = None if track_ids is None else np.ravel(track_ids).tolist()
        return self._filter.end(ids)
