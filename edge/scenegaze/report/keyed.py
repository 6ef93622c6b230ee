"""A set and a table of sums, over integer keys that arrive in arrays."""

import numpy as np

_WAITING_ROWS = 1024
_PART_ROWS = 8  # what a pair of empty arrays weighs, in rows


class Seen:
    """Eight bytes a key, in a few sorted arrays whose lengths at least halve."""

    def __init__(self) -> None:
        self._levels: list[np.ndarray] = []

    def add(self, keys: np.ndarray) -> np.ndarray:
        """The places in `keys` of those that are new, each once."""
        keys, places = np.unique(keys, return_index=True)
        for level in self._levels:
            new = level[np.searchsorted(level, keys).clip(max=len(level) - 1)] != keys
            keys, places = keys[new], places[new]
        if len(keys):
            while self._levels and len(self._levels[-1]) < 2 * len(keys):
                keys = np.concatenate([self._levels.pop(), keys])
            keys.sort(kind="stable")
            self._levels.append(keys)
        return np.sort(places)


class Sums:
    """Memory follows the number of different keys, not the number of rows added."""

    def __init__(self, width: int) -> None:
        self._parts = [(np.zeros(0, np.int64), np.zeros((0, width)))]
        self._waiting = 0

    def add(self, keys: np.ndarray, values: np.ndarray) -> None:
        self._parts.append((keys, values))
        self._waiting += len(keys) + _PART_ROWS
        if self._waiting > len(self._parts[0][0]) + _WAITING_ROWS:
            self.totals()

    def totals(self) -> tuple[np.ndarray, np.ndarray]:
        """The keys in rising order, and a row of sums for each."""
        keys, values = map(np.concatenate, zip(*self._parts, strict=True))
        self._parts, self._waiting = [_summed(keys, values)], 0
        return self._parts[0]


def _summed(keys: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    keys, row = np.unique(keys, return_inverse=True)
    return keys, np.column_stack([np.bincount(row, column, len(keys)) for column in values.T])


def groups(keys: np.ndarray) -> list[tuple[int, np.ndarray]]:
    """Each different key, with its places in rising order."""
    order = np.argsort(keys, kind="stable")
    different, starts = np.unique(keys[order], return_index=True)
    return list(zip(different.tolist(), np.split(order, starts)[1:], strict=True))
