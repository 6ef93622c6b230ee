"""A second image factor: a small network that reads the same crops as the forest."""

import math
from dataclasses import dataclass

import numpy as np

from scenegaze.base.errors import require
from scenegaze.geometry.angles import BIN_CENTRES_DEG
from scenegaze.vision.convnet import ConvNet
from scenegaze.vision.crop import HEAD_SHAPE

# A log-likelihood over the directions is a sum of these four harmonics.
HARMONICS = np.array(
    [wave(k * np.radians(BIN_CENTRES_DEG)) for k in (1, 2, 3, 4) for wave in (np.cos, np.sin)],
    np.float32,
)
INTERVAL_S = 0.29  # between batches; sooner, a head would show little that is new
_MOST_PRODUCTS = 2e7
_BATCH = 64  # larger ones leave the processor's cache


@dataclass(frozen=True, eq=False)
class HeadNetwork:
    """`net` gives a crop's weights of HARMONICS, and `gain` scales how sure they are."""

    net: ConvNet
    gain: float = 1.0

    def __post_init__(self) -> None:
        self.net.require_shapes(HEAD_SHAPE, (1, 1, len(HARMONICS)), _MOST_PRODUCTS)
        require(0 < self.gain < 100, "the head network's gain is out of range")


class HeadNetworkRunner:
    def __init__(self, network: HeadNetwork) -> None:
        from scenegaze.vision.runtime import ConvNetRunner  # onnxruntime is slow to load

        self._run = ConvNetRunner(network.net, *HEAD_SHAPE[:2])
        self._harmonics, self._t = HARMONICS * np.float32(network.gain), -math.inf

    def log_like(self, heads: np.ndarray) -> np.ndarray:
        """(N, 32) up to a constant."""
        terms = np.empty((len(heads), len(HARMONICS)), np.float32)
        for first in range(0, len(heads), _BATCH):
            terms[first : first + _BATCH] = self._run(heads[first : first + _BATCH])[:, :, 0, 0]
        return np.fmin(np.fmax(terms, -1e3), 1e3) @ self._harmonics

    def evidence(
        self, t: float, heads: np.ndarray, visible: np.ndarray, evidence_s: float
    ) -> np.ndarray | None:
        """For a frame, if a batch is due. It counts for the footage since the last batch, of which
        `evidence_s` is one independent image."""
        if t - self._t < INTERVAL_S or not visible.any():
            return None
        weight, self._t = min(1, (t - self._t) / evidence_s), t
        return self.log_like(heads) * (visible[:, None] * np.float32(weight))
