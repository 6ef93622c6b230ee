"""Chooses the trees' tests by the weak labels, each tree for what the earlier ones left unsaid."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from scenegaze.coarse._forest import ALL_FEATURES, HOG_FEATURES
from scenegaze.coarse.chain import softmax
from scenegaze.coarse.forest import FEATURE_TEST
from scenegaze.coarse.head_network import HARMONICS
from scenegaze_trainer.jobs.workers import Workers
from scenegaze_trainer.recipes.joint import _joint
from scenegaze_trainer.recipes.joint.examples import Sampler, weak_labels
from scenegaze_trainer.recipes.joint.harmonics import TERM_RATES, label_mean
from scenegaze_trainer.recipes.memory import Examples
from scenegaze_trainer.recipes.paper import random_tests

_SEQUENCES = 2  # sequences of trees that are grown side by side
_STAGES = 3  # each with new examples and new candidates
_EXAMPLES = 16_000
_CANDIDATES = 2048
_TRIES = 24
_SHRINKAGE = 0.25
_SCORED = np.array([1, 1, 0.6, 0.6], np.float32)  # weights of the first two harmonics


def candidate_tests(rng: np.random.Generator, count: int) -> np.ndarray:
    """Half are the paper's. The others compare two patches' brightness or, more often, redness:
    patches near each other, or each other's mirror image."""
    tests = random_tests(rng, (count,))
    count //= 2
    coarse, redness = rng.random((2, count)) < [[0.4], [2 / 3]]
    side = np.where(coarse, 6, 12)
    a = (rng.random((2, count)) * side).astype(int)
    b = np.clip(a + np.round(rng.normal(0, side / 3.5, a.shape)).astype(int), 0, side - 1)
    b = np.where(rng.random(count) < 0.25, [a[0], side - 1 - a[1]], b)
    first = HOG_FEATURES + redness * (ALL_FEATURES - HOG_FEATURES) // 2 + coarse * 12 * 12
    a, b = (first + row * side + column for row, column in (a, b))
    threshold = np.round(rng.normal(0, 3.5, count))
    tests[:count] = np.column_stack([np.full(count, FEATURE_TEST), a, b, threshold])
    return tests


class _TreeSequence:
    def __init__(self, seed: list[int], depth: int, labels: np.ndarray) -> None:
        self.rng, self._labels = np.random.default_rng(seed), labels
        self.tests = np.empty((0, depth, 4), np.int16)
        self._leaves = np.empty((0, 1 << depth, len(HARMONICS)), np.float32)

    def grow(self, trees: int, candidates: np.ndarray, tried: Examples, known: Examples) -> None:
        """`tried` are the candidates' outcomes, eight to a byte; `known`, these trees' codes."""
        outcomes = np.unpackbits(np.ascontiguousarray(tried.codes.T), axis=0)
        terms = np.zeros((len(tried.walk), len(HARMONICS)), np.float32)
        if len(self.tests):
            _joint.sum_terms(np.ascontiguousarray(known.codes), self._leaves, terms)
        wanted = (self._labels @ HARMONICS.T)[tried.walk]
        log_mean = np.log(label_mean(tried, self._labels))
        depth, width = self.tests.shape[1], self._leaves.shape[1]
        chosen, code = np.empty(depth, np.int64), np.empty(len(terms), np.uint8)
        for tree in range(trees):
            residual = wanted - softmax(terms @ HARMONICS + log_mean) @ HARMONICS.T
            scored = residual[:, : len(_SCORED)] * _SCORED
            if tree == 0:  # most random tests say nothing even alone
                centred = scored - scored.mean(0)
                alone = [((part @ centred) ** 2).sum(1) for part in np.array_split(outcomes, 16)]
                useful = np.argsort(np.concatenate(alone))[-len(candidates) // 4 :]
            tries = self.rng.choice(useful, (depth, _TRIES))
            _joint.choose_tests(outcomes, scored, tries, 30, chosen, code)
            sums = np.column_stack([np.bincount(code, term, width) for term in residual.T])
            means = sums / (np.bincount(code, minlength=width)[:, None] + 50)
            leaves = (means * _SHRINKAGE * TERM_RATES).astype(np.float32)
            terms += leaves[code]
            self.tests = np.concatenate([self.tests, [candidates[chosen]]])
            self._leaves = np.concatenate([self._leaves, [leaves]])


def choose_tests(
    sampler: Sampler, trees: int, depth: int, seed: list[int], workers: Workers
) -> np.ndarray:
    """(trees, depth, 4). Only the outcomes of tests leave the workers, never a crop."""
    labels = weak_labels(sampler.priors)
    count = int(np.clip(2 * sampler.mass, _EXAMPLES // 3, _EXAMPLES))
    sequences = [_TreeSequence([*seed, i], depth, labels) for i in range(_SEQUENCES)]

    def grow(sequence: _TreeSequence) -> None:
        for _ in range(_STAGES):
            candidates = candidate_tests(sequence.rng, _CANDIDATES)
            # Earlier trees ride along as eight-level ones, whose first tests never pass.
            earlier = np.pad(sequence.tests, ((0, 0), (8 - depth, 0), (0, 0)))
            tests = np.concatenate([candidates.reshape(-1, 8, 4), earlier])
            drawn = sampler.draw(count, tests, [int(sequence.rng.integers(1 << 31))], workers)
            tried, known = (
                Examples(c, drawn.walk) for c in np.hsplit(drawn.codes, [_CANDIDATES // 8])
            )
            sequence.grow(trees // _SEQUENCES // _STAGES, candidates, tried, known)

    with ThreadPoolExecutor(_SEQUENCES) as threads:
        list(threads.map(grow, sequences))
    return np.concatenate([sequence.tests for sequence in sequences])
