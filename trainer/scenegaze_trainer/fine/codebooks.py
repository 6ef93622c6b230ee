"""Learns a vocabulary for one kind of descriptor, and what its words say about the pose.

The paper counts each word's occurrences. Here the offset from the word counts too, and the votes
of all words are fitted together, by ridge regression, so that overlapping patches are not counted
twice.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse
from sklearn.cluster import KMeans

from scenegaze.fine import _levels
from scenegaze.fine._cues import PLACE_COLUMNS
from scenegaze.fine._levels import PROJECTED, STATISTICS
from scenegaze.fine.cues import COLUMNS, FEWEST_ROWS, POSES, POSES_DEG, Codebook, describe
from scenegaze_trainer.fine.examples import Examples

DEPTHS = (4, 5, 6)  # of the k-means tree: 16 to 64 words
_PLACE_WEIGHTS = np.array([6, 6, 2], np.float32)  # against a descriptor's spread of 1
_VOTE_DEG = 20  # the breadth of an example's vote, which lets neighbouring poses share examples
_RIDGE = 25.0
_EXAMPLES_A_WORD = 100  # a larger vocabulary than this allows is not tried
_SAMPLE, _BATCH = 1500, 2048


def _votes(angles_deg: np.ndarray) -> np.ndarray:
    votes = np.zeros((len(angles_deg), STATISTICS), np.float32)
    votes[:, :POSES] = np.exp(-0.5 * ((angles_deg[:, None] - POSES_DEG) / _VOTE_DEG) ** 2)
    votes[:, POSES] = angles_deg / 90
    return votes


def _projection(rows: np.ndarray) -> np.ndarray:
    variance, axes = np.linalg.eigh(np.cov(rows[:, :-PLACE_COLUMNS].T))
    main = axes[:, PLACE_COLUMNS - PROJECTED :] / np.sqrt(variance.sum() + 1e-3)
    return np.ascontiguousarray(linalg.block_diag(main, np.diag(_PLACE_WEIGHTS)), np.float32)


def _k_means_tree(points: np.ndarray, depth: int, seed: int) -> np.ndarray:
    members, centres = [points], [points.mean(0)]
    for node in range(2**depth - 1):
        own = members[node]
        if len(own) < 4 or np.ptp(own, axis=0).max() < 1e-3:
            members += [own, own[:0]]
            centres += [centres[node]] * 2
        else:
            halves = KMeans(2, n_init=2, random_state=seed).fit(own)
            members += [own[halves.labels_ == half] for half in (0, 1)]
            centres += list(halves.cluster_centers_)
    return np.array(centres, np.float32)


class FittedWords(NamedTuple):
    codebook: Codebook
    held_out: np.ndarray  # (examples, 16) pooled statistics, each from a fit without its fold
    loss: float


@dataclass
class Vocabulary:
    """One kind's projected descriptors for all examples, and the deepest tree that is tried."""

    examples: Examples
    found: np.ndarray
    projection: np.ndarray
    centres: np.ndarray
    points: list[np.ndarray]

    @classmethod
    def learn(cls, examples: Examples, kind: int, seed: int) -> "Vocabulary":
        faces = examples.faces
        chosen = np.random.default_rng(seed).permutation(len(faces))[:_SAMPLE]
        blank = np.zeros((2, COLUMNS[kind]), np.float32)  # a kind may fail on every example
        sample = np.concatenate([blank, *(describe(faces[i], [kind])[kind] for i in chosen)])
        projection = _projection(sample)
        points = [(describe(face, [kind])[kind] @ projection).astype(np.float16) for face in faces]
        found = np.array([len(rows) >= FEWEST_ROWS for rows in points])
        centres = _k_means_tree(sample @ projection, DEPTHS[-1], seed)
        return cls(examples, found, projection, centres, points)

    def on(self, usable: np.ndarray) -> "Vocabulary":
        """One whose fits use only these examples."""
        return replace(self, found=self.found & usable)

    def _design(self, rows: np.ndarray, centres: np.ndarray) -> np.ndarray:
        """(rows, words * 49): for each word, its descriptors' summed offsets and their number."""
        points = np.concatenate([self.points[row] for row in rows], dtype=np.float32)
        words = np.empty(len(points), np.int32)
        _levels.quantise(points, centres, words)
        size = (len(centres) + 1) // 2
        cell = size * np.repeat(np.arange(len(rows)), [len(self.points[row]) for row in rows])
        gather = sparse.csr_array(
            (np.ones(len(words), np.float32), (cell + words, np.arange(len(words)))),
            (size * len(rows), len(words)),
        )
        terms = np.column_stack([points, np.ones(len(points), np.float32)])
        return (gather @ terms).reshape(len(rows), -1)

    def fit(self, depth: int, angles_deg: np.ndarray) -> FittedWords:
        centres, votes = self.centres[: 2 ** (depth + 1) - 1], _votes(angles_deg)
        size = 2**depth * (PROJECTED + 1)
        folds = [np.flatnonzero(held & self.found) for held in self.examples.splits()]
        batches = [[rows[i : i + _BATCH] for i in range(0, len(rows), _BATCH)] for rows in folds]
        grams = np.zeros((len(folds), size, size), np.float32)
        results = np.zeros((len(folds), size, STATISTICS), np.float32)
        for fold, parts in enumerate(batches):
            for rows in parts:
                design = self._design(rows, centres)
                grams[fold] += design.T @ design
                results[fold] += design.T @ votes[rows]
        gram, result = grams.sum(0), results.sum(0)
        gram[np.diag_indices(size)] += _RIDGE

        def solve(gram: np.ndarray, result: np.ndarray) -> np.ndarray:
            factor = linalg.cho_factor(gram.T, overwrite_a=True, check_finite=False)
            return linalg.cho_solve(factor, result, check_finite=False)

        held_out = np.zeros_like(votes)
        for fold, parts in enumerate(batches):
            weights = solve(gram - grams[fold], result - results[fold])
            for rows in parts:
                held_out[rows] = self._design(rows, centres) @ weights
        weights = solve(gram, result).reshape(-1, PROJECTED + 1, STATISTICS)
        scale = float(np.abs(weights).max()) / 32000 + 1e-12
        statistics = np.ascontiguousarray((weights / scale).round(), np.int16)
        loss = float(np.square(held_out - votes)[self.found].sum())
        return FittedWords(Codebook(self.projection, centres, statistics, scale), held_out, loss)

    def best(self, angles_deg: np.ndarray) -> FittedWords:
        """Doubles the vocabulary for as long as that helps on people who were held out."""
        best = self.fit(DEPTHS[0], angles_deg)
        for depth in DEPTHS[1:]:
            if self.found.sum() < _EXAMPLES_A_WORD * 2**depth:
                break
            larger = self.fit(depth, angles_deg)
            if larger.loss > 0.99 * best.loss:
                break
            best = larger
        return best
