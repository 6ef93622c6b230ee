"""How fast each tracked box moves: a straight line through its recent places."""

from collections import deque

import numpy as np

from scenegaze.geometry.boxes import cut_off

_BEHIND_S = 0.55  # velocity is fitted from this far back: with the look ahead, about a stride
_MIN_SPAN_S = 0.2  # over less time, a box's jitter would pass for walking


class Velocities:
    def __init__(self) -> None:
        self._recent: deque[np.ndarray] = deque()  # for each frame, rows of t, id and box

    def add(self, t: float, ids: np.ndarray, box: np.ndarray, oldest_t: float) -> None:
        """`oldest_t` is the earliest time that may still be fitted."""
        recent = self._recent
        recent.append(np.column_stack([np.full(len(ids), t), ids, box]))
        while len(recent) > 2 and (
            not len(recent[0]) or recent[0][0, 0] < oldest_t - _BEHIND_S - 1e-6
        ):
            recent.popleft()

    def fit(
        self, t: float, ids: np.ndarray, box: np.ndarray, size: tuple[int, int]
    ) -> tuple[np.ndarray, np.ndarray]:
        """The boxes at `t`, steadied, and their rates of change. `ids` rise."""
        count = len(ids)
        if not count:
            return box, box
        rows = np.concatenate(self._recent)
        who = np.minimum(np.searchsorted(ids, rows[:, 1]), count - 1)
        theirs = ids[who] == rows[:, 1]
        rows, cell = rows[theirs], 6 * who[theirs, None] + np.arange(6)
        # A box that has just left the frame's lower edge, or reached it, changes with what shows.
        cut = np.bincount(who[theirs], cut_off(rows[:, 2:], size)[:, 3], count)[:, None]
        rows[:, 0] -= t
        rows[:, 1] = 1
        sums, moments = (
            np.bincount(cell.ravel(), terms.ravel(), 6 * count).reshape(count, 6)
            for terms in (rows, rows * rows[:, :1])
        )
        mean = sums / sums[:, 1:2]
        covariance = moments / sums[:, 1:2] - mean * mean[:, :1]
        known = (covariance[:, :1] >= _MIN_SPAN_S**2 / 12) & ((cut == 0) | (cut == sums[:, 1:2]))
        rate = covariance[:, 2:] / np.where(known, covariance[:, :1], np.nan)
        steady = mean[:, 2:] - mean[:, :1] * rate
        return np.where(known & (steady[:, 2:].min(1, keepdims=True) >= 1), steady, box), rate
