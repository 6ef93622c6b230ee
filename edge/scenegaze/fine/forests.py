"""Random forests as padded node arrays. Once a tree has given its code, the leaves are looked up
and added by the coarse forest's own table and kernel."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from scenegaze.base.errors import require, require_array
from scenegaze.coarse import _forest
from scenegaze.coarse.forest import leaf_table
from scenegaze.fine import _levels
from scenegaze.fine.cues import POSES
from scenegaze.geometry.angles import BINS

_MAX_FORESTS, _MAX_TREES, _MAX_DEPTH = 16, 64, 10
_DIRICHLET = 0.002  # added to each pose's share of the votes, so that none is ruled out


def log_shares(votes: np.ndarray, total: float = 1) -> np.ndarray:
    return np.log(votes * np.float32(1 / total) + np.float32(_DIRICHLET))


@dataclass(frozen=True, eq=False)
class Forests:
    """Several forests of equal size that read one vector of values.

    feature, threshold: (forests, trees, 2**depth - 1), level by level. A value above the threshold
        goes right.
    leaf_depths: (leaves,) as in `Forest`, forest after forest.
    leaves: (leaves, 13) uint8 histograms over the poses, of 255 in all.
    """

    feature: np.ndarray
    threshold: np.ndarray
    leaf_depths: np.ndarray
    leaves: np.ndarray

    def __post_init__(self) -> None:
        require_array("feature", self.feature, np.uint8, (None, None, None))
        forests, trees, inner = self.feature.shape
        require(
            0 < forests <= _MAX_FORESTS and 0 < trees <= _MAX_TREES,
            f"there must be 1 to {_MAX_FORESTS} forests of 1 to {_MAX_TREES} trees",
        )
        require(0 < inner < 1 << _MAX_DEPTH and not inner & (inner + 1), "a tree is not whole")
        require_array("threshold", self.threshold, np.float32, self.feature.shape)
        require_array("leaf_depths", self.leaf_depths, np.uint8, (None,))
        require_array("leaves", self.leaves, np.uint8, (len(self.leaf_depths), POSES))
        require(self._row_of_code.size, "the forests are empty")

    def check(self, forests: int, values: int) -> None:
        require(
            len(self.feature) == forests and self.feature.max() < values,
            f"a level must have {forests} forests that read {values} values",
        )

    @cached_property
    def _row_of_code(self) -> np.ndarray:
        """(trees, forests * 2**depth): the forest's number is the top of the code."""
        forests, trees, inner = self.feature.shape
        table = leaf_table(self.leaf_depths, forests * trees, inner.bit_length())
        return np.ascontiguousarray(table.reshape(forests, trees, -1).swapaxes(0, 1)).reshape(
            trees, -1
        )

    @cached_property
    def _wide_leaves(self) -> np.ndarray:
        return np.pad(self.leaves, ((0, 0), (0, BINS - POSES)))

    def log_posteriors(self, values: np.ndarray) -> np.ndarray:
        """(forests, 13) for one vector of float32 values."""
        shape = self.feature.shape[:2]
        codes, sums = np.empty(shape, np.uint16), np.empty((shape[0], BINS), np.float32)
        _levels.tree_codes(values, self.feature, self.threshold, codes)
        rows = np.empty(shape, np.int32)
        _forest.sum_leaves(codes, self._row_of_code, self._wide_leaves, rows, sums)
        return log_shares(sums[:, :POSES], 255 * shape[1])
