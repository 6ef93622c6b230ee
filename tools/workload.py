"""The per-head work that the benchmark times and count_instructions.py counts."""

from collections.abc import Iterator

import numpy as np

from scenegaze import Bundle, Estimates, GazeEstimator


def estimator_workload(bundle: Bundle, people: int, fps: float, frames: int) -> Iterator[Estimates]:
    """Set up at once, and run as it is read. Random crops reach every leaf, so caches miss."""
    rng, estimator = np.random.default_rng(0), GazeEstimator(bundle)
    heads = rng.integers(0, 256, (16, people, 32, 32, 3), np.uint8)
    ids, velocities = np.arange(people), rng.normal(0, 1, (people, 2))
    return (estimator.update(k / fps, ids, heads[k % 16], velocities) for k in range(frames))
