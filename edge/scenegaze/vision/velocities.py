"""How fast each tracked box moves: a straight line through its recent places."""

from collections import deque

import numpy as np

from scenegaze.geometry.boxes import cut_off
from scenegaze.vision import _velocities

_BEHIND_S = 0.55  # velocity is fitted from this far back: with the look ahead, about a stride


class Velocities:
    def __init__(self) -> None:
        self._recent: deque[tuple[float, np.ndarray, np.ndarray, np.ndarray]] = deque()

    def add(
        self, t: float, ids: np.ndarray, box: np.ndarray, size: tuple[int, int], oldest_t: float
    ) -> None:
        """`ids` rise. `oldest_t` is the earliest time that may still be fitted."""
        recent = self._recent
        recent.append((t, ids, box, cut_off(box, size)[:, 3]))
        while len(recent) > 2 and recent[0][0] < oldest_t - _BEHIND_S - 1e-6:
            recent.popleft()

    def fit(self, t: float, ids: np.ndarray, box: np.ndarray) -> np.ndarray:
        """(2, N, 4): the boxes at `t`, steadied, and their rates of change, or NaN."""
        return _velocities.fit(self._recent, t, ids, box)
