"""Grows random forests with scikit-learn, and lays them out for the board."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sklearn.ensemble import RandomForestRegressor

from scenegaze.fine.cues import POSES, POSES_DEG
from scenegaze.fine.forests import Forests, log_shares
from scenegaze_trainer.fine.examples import Examples

TREES, DEPTH = 16, 7
_EXAMPLES_A_TREE = 6000


def pose_shares(yaw_deg: np.ndarray) -> np.ndarray:
    """(N, 13): each angle, shared between the two poses beside it."""
    step = POSES_DEG[1] - POSES_DEG[0]
    return np.maximum(0, 1 - np.abs(yaw_deg[:, None] - POSES_DEG) / step).astype(np.float32)


class Grown(NamedTuple):
    forest: RandomForestRegressor
    columns: np.ndarray  # of the values that it reads
    histograms: list[np.ndarray]  # (nodes, 13) for each tree

    def log_posteriors(self, values: np.ndarray) -> np.ndarray:
        nodes = self.forest.apply(values[:, self.columns]).T
        votes = np.sum([h[n] for h, n in zip(self.histograms, nodes, strict=True)], 0)
        return log_shares(votes, TREES)


def grow(values: np.ndarray, columns: np.ndarray, yaw_deg: np.ndarray, seed: int) -> Grown:
    """Splits are chosen on the angle, because poses are ordered; leaves are histograms."""
    if not len(values):  # the cue failed on every example
        values, yaw_deg = np.zeros((POSES, values.shape[1]), np.float32), POSES_DEG
    drawn = min(len(values), _EXAMPLES_A_TREE)
    forest = RandomForestRegressor(
        TREES,
        max_depth=DEPTH,
        min_samples_leaf=int(np.clip(drawn // 100, 2, 20)),
        max_features=min(5, len(columns)),
        max_samples=drawn,
        random_state=seed,
    ).fit(values[:, columns], yaw_deg)
    shares, histograms = pose_shares(yaw_deg).T, []
    for nodes in forest.apply(values[:, columns]).T:
        counts = np.column_stack([np.bincount(nodes, share, 2 << DEPTH) for share in shares])
        histograms.append((counts / (counts.sum(1, keepdims=True) + 1e-9)).astype(np.float32))
    return Grown(forest, columns, histograms)


def grow_forests(
    examples: Examples,
    values: np.ndarray,
    columns: Sequence[np.ndarray],
    found: np.ndarray,
    seed: int,
) -> tuple[Forests, np.ndarray]:
    """A forest for each set of columns, on the examples where that column of `found` holds; and
    (examples, forests, 13) log posteriors, each from a forest grown without its fold."""
    held_out = np.empty((len(values), len(columns), POSES), np.float32)
    grown = []
    for i, (own, usable) in enumerate(zip(columns, found.T, strict=True)):
        for held in examples.splits():
            rows = usable & ~held
            without = grow(values[rows], own, examples.yaw_deg[rows], seed)
            held_out[held, i] = without.log_posteriors(values[held])
        grown.append(grow(values[usable], own, examples.yaw_deg[usable], seed))
    return lay_out(grown), held_out


def lay_out(forests: Sequence[Grown]) -> Forests:
    feature = np.zeros((len(forests), TREES, 2**DEPTH - 1), np.uint8)
    threshold = np.zeros(feature.shape, np.float32)
    depths, leaves = [], []
    for i, grown in enumerate(forests):
        for j, estimator in enumerate(grown.forest.estimators_):
            tree, stack = estimator.tree_, [(0, 0)]
            while stack:  # left first, so that leaves come in the order of their codes
                node, place = stack.pop()
                if tree.children_left[node] < 0:
                    depths.append((place + 1).bit_length() - 1)
                    leaves.append(grown.histograms[j][node])
                else:
                    feature[i, j, place] = grown.columns[tree.feature[node]]
                    threshold[i, j, place] = tree.threshold[node]
                    stack.append((tree.children_right[node], 2 * place + 2))
                    stack.append((tree.children_left[node], 2 * place + 1))
    histograms = (255 * np.array(leaves)).round().astype(np.uint8)
    return Forests(feature, threshold, np.array(depths, np.uint8), histograms)
