"""The image factor (Benfold and Reid, section 2.2): trees whose tests are shared across a level."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from scenegaze.base.errors import require, require_array
from scenegaze.coarse import _forest
from scenegaze.coarse._filter import MOST_TREES
from scenegaze.geometry.angles import BINS
from scenegaze.vision.crop import HEAD_SHAPE

FEATURE_TEST, COLOUR_TRIPLET_TEST = 0, 1
MAX_DEPTH = 14  # the code-to-leaf table doubles with each level


def check_tests(tests: np.ndarray) -> None:
    require_array("tests", tests, np.int16, (None, None, 4))
    require(
        1 <= len(tests) <= MOST_TREES and 1 <= tests.shape[1] <= MAX_DEPTH,
        f"a forest has 1 to {MOST_TREES} trees of depth 1 to {MAX_DEPTH}",
    )
    low = np.array([[0, 0, -255], [0, 0, 0]])
    high = np.array([[_forest.ALL_FEATURES] * 2 + [256], [_forest.WINDOW_PIXELS] * 3])
    kind, operands = tests[..., 0], tests[..., 1:]
    require(np.isin(kind, (FEATURE_TEST, COLOUR_TRIPLET_TEST)).all(), "a test is of unknown kind")
    require(((low[kind] <= operands) & (operands < high[kind])).all(), "a test is out of range")


def tree_codes(heads: np.ndarray, tests: np.ndarray) -> np.ndarray:
    """(N, trees) outcomes of checked `tests` on (N, 32, 32, 3) crops, as bits, first highest."""
    require_array("heads", heads, np.uint8, (None, *HEAD_SHAPE))
    codes = np.empty((len(heads), len(tests)), np.uint16)
    _forest.tree_codes(np.ascontiguousarray(heads), tests, codes)
    return codes


def leaf_table(leaf_depths: np.ndarray, trees: int, depth: int) -> np.ndarray:
    """(trees, 2**depth) leaf rows by code. A leaf above the last level owns a run of codes."""
    require((leaf_depths <= depth).all(), "a leaf lies below its tree's last level")
    spans = np.left_shift(1, depth - leaf_depths.astype(np.int64))
    require(
        spans.sum() == trees << depth and not (np.cumsum(spans) % spans).any(),
        "the leaves do not form whole trees",
    )
    return np.repeat(np.arange(len(spans), dtype=np.int32), spans).reshape(trees, -1)


@dataclass(frozen=True, eq=False)
class Forest:
    """Maps head crops to log-likelihoods over the 32 directions.

    tests: (trees, depth, 4) int16, each (FEATURE_TEST, feature, feature, threshold) or
        (COLOUR_TRIPLET_TEST, pixel, pixel, pixel).
    leaf_depths: (leaves,) uint8, tree after tree, each from its lowest code to its highest.
    leaves: (leaves, 32) uint8.
    pooling: "mean" leaves are histograms, averaged as in equation 4; "logit" leaves are added.
    scale: what the pooled log-likelihood is multiplied by.
    """

    tests: np.ndarray
    leaf_depths: np.ndarray
    leaves: np.ndarray
    pooling: Literal["mean", "logit"]
    scale: float

    def __post_init__(self) -> None:
        check_tests(self.tests)
        require_array("leaf_depths", self.leaf_depths, np.uint8, (None,))
        require_array("leaves", self.leaves, np.uint8, (len(self.leaf_depths), BINS))
        require(0 < self.scale < 1e3, "the forest's scale is out of range")
        require(self.row_of_code.size, "the forest is empty")

    @cached_property
    def row_of_code(self) -> np.ndarray:
        return leaf_table(self.leaf_depths, *self.tests.shape[:2])

    def classify(self, heads: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(N, 32) log-likelihoods, up to a constant, and the (N, trees) leaves reached."""
        return self.look_up(tree_codes(heads, self.tests))

    def look_up(self, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """As `classify`, for codes that `tree_codes` gave for this forest's tests."""
        rows = np.empty(codes.shape, np.int32)
        sums = np.empty((len(codes), BINS), np.float32)
        _forest.sum_leaves(codes, self.row_of_code, self.leaves, rows, sums)
        if self.pooling == "mean":
            np.log1p(sums, out=sums)
        sums *= self.scale
        return sums, rows
