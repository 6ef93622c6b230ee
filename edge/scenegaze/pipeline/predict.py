"""The device's estimator, run over stored tracks."""

import numpy as np

from scenegaze.coarse.chain import softmax, summarise
from scenegaze.coarse.head_network import HeadNetworkRunner
from scenegaze.config.schema import DEFAULT_LAG_S
from scenegaze.formats.archive import Tracks
from scenegaze.formats.bundle import Bundle
from scenegaze.geometry.angles import blur_matrix
from scenegaze.pipeline.estimator import GazeEstimator

_BATCH = 4096


def predict(tracks: Tracks, bundle: Bundle, lag_s: float = DEFAULT_LAG_S) -> np.ndarray:
    """(N, 3) yaw_deg, confidence and interval_deg, a row for each of `tracks`, in order."""
    estimator = GazeEstimator(bundle, lag_s)
    by_time = np.argsort(tracks.t, kind="stable")
    times, starts = np.unique(tracks.t[by_time], return_index=True)
    parts = [
        estimator.update(t, tracks.track[rows], tracks.heads[rows], tracks.velocity[rows])
        for t, rows in zip(times.tolist(), np.split(by_time, starts)[1:], strict=True)
    ]
    parts.append(estimator.flush())
    track, t, *values = (
        np.concatenate([getattr(part, name) for part in parts])
        for name in ("track", "t", "yaw_deg", "confidence", "interval_deg")
    )
    out = np.empty((len(tracks), 3))
    out[np.lexsort((tracks.t, tracks.track))] = np.column_stack(values)[np.lexsort((t, track))]
    return out


def predict_appearance(heads: np.ndarray, bundle: Bundle) -> np.ndarray:
    """As `predict`, from each crop alone: no walking direction and no other frames."""
    out = np.empty((len(heads), 3))
    blur = blur_matrix(bundle.chain.blur[0])
    network = HeadNetworkRunner(bundle.head_network) if bundle.head_network else None
    for first in range(0, len(heads), _BATCH):
        log_like, _ = bundle.forest.classify(heads[first : first + _BATCH])
        if network:
            log_like += network.log_like(heads[first : first + _BATCH])
        out[first : first + _BATCH] = summarise(softmax(log_like) @ blur)
    return out
