"""What every detector gives the tracker."""

from typing import NamedTuple, Protocol

import numpy as np

from scenegaze.vision.background import Background


class Detections(NamedTuple):
    box: np.ndarray  # (N, 4)
    score: np.ndarray  # (N,) from 0 to 1


class Detector(Protocol):
    name: str  # stored in bundles and recordings, because boxes differ between detectors
    interval_s: float  # how often it is worth running
    misses_still: bool  # whether it can miss someone whose silhouette shows

    def detect(
        self, t: float, frame: np.ndarray, background: Background, expected: np.ndarray
    ) -> Detections:
        """The people in `frame`. `expected` is where the tracker thinks that its people are."""
