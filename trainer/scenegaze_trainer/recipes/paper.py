"""The paper's recipe: random trees whose leaf histograms are learned by EM (sections 2.2 and 3)."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array
from tqdm import tqdm

from scenegaze.coarse._forest import HOG_FEATURES, WINDOW_PIXELS
from scenegaze.coarse.chain import ChainModel, neutral_chain
from scenegaze.coarse.forest import COLOUR_TRIPLET_TEST, FEATURE_TEST, MAX_DEPTH, Forest, tree_codes
from scenegaze.coarse.priors import Priors
from scenegaze.geometry.angles import BINS
from scenegaze_trainer.chain import em
from scenegaze_trainer.chain.transitions import build_motion
from scenegaze_trainer.data.dataset import Dataset
from scenegaze_trainer.data.shards import Shard
from scenegaze_trainer.jobs.workers import Workers
from scenegaze_trainer.recipes.base import Fit
from scenegaze_trainer.validation.heldout import HeldOut

TREES = 40
LEAF_IMAGES = 100
ROUNDS = 3  # later ones drift, because the forest is grading its own training tracks
# Standing and walking. A walker's images compete with their path, and one person's looks mislead
# the forest in the same way on every frame, so theirs must count for less.
EVIDENCE_S = (0.1, 1.0)
_PSEUDO_COUNT = 0.02


def random_tests(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    """Figure 6: half compare two HOG bins, and half three colours."""
    tests = np.zeros((*shape, 4), np.int16)
    tests[..., 0] = rng.choice([FEATURE_TEST, COLOUR_TRIPLET_TEST], shape)
    triplet = tests[..., 0] == COLOUR_TRIPLET_TEST
    tests[triplet, 1:] = rng.integers(WINDOW_PIXELS, size=(triplet.sum(), 3))
    tests[~triplet, 1:3] = rng.integers(HOG_FEATURES, size=((~triplet).sum(), 2))
    return tests


def grow(counts: np.ndarray) -> np.ndarray:
    """One tree's leaf depths, in code order, given the images at each code. Every node of 100
    images or more is split."""
    depth = len(counts).bit_length() - 1
    leaf_depth = np.zeros(len(counts), np.uint8)  # of the leaf that each code falls in
    for level in range(depth):
        crowded = counts.reshape(1 << level, -1).sum(1) >= LEAF_IMAGES
        leaf_depth += np.repeat(crowded, 1 << (depth - level))
    first_code = np.arange(len(counts)) % (1 << (depth - leaf_depth.astype(int))) == 0
    return leaf_depth[first_code]


def leaf_histograms(sums: np.ndarray) -> np.ndarray:
    """Each leaf's summed posteriors as an 8-bit histogram. The scene's mix of directions is
    divided out, or the chain would count it again on every frame."""
    histograms = sums / (sums.sum(0) / sums.sum() * BINS) + _PSEUDO_COUNT
    histograms /= histograms.sum(1, keepdims=True)
    return np.round(histograms * 255 / histograms.max()).astype(np.uint8)


def _count_codes(shard: Shard, without_fold: int | None, tests: np.ndarray) -> np.ndarray:
    codes = tree_codes(shard.heads(shard.rows(without_fold)), tests)
    return np.array([np.bincount(column, minlength=1 << MAX_DEPTH) for column in codes.T], np.int32)


def _expect(
    shard: Shard, without_fold: int | None, forest: Forest, chain: ChainModel, interval_s: float
) -> tuple[np.ndarray, np.ndarray]:
    """The shard's posteriors, summed by leaf and by image change."""
    rows = shard.rows(without_fold)
    log_like, leaves = forest.classify(shard.heads(rows))
    posterior = em.expect(chain, rows, log_like, leaves)
    reached = csr_array(
        (np.ones(leaves.size, np.float32), leaves.ravel(), np.arange(0, leaves.size + 1, TREES)),
        shape=(len(rows), len(forest.leaves)),
    )
    changes = em.count_changes(rows, leaves, posterior.still, interval_s)
    return reached.T @ posterior.direction, changes


@dataclass
class PaperRecipe:
    data: Dataset
    priors: Priors
    seed: int
    workers: Workers

    def fit(
        self, without_fold: int | None, rounds: int | None, outlier_forest: Forest | None
    ) -> Fit:
        jobs = [(shard, without_fold) for shard in self.data.shards]
        tests = random_tests(np.random.default_rng(self.seed), (TREES, MAX_DEPTH))
        counts = sum(self.workers.map(_count_codes, ((*job, tests) for job in jobs)))
        leaf_depths = np.concatenate([grow(tree) for tree in np.asarray(counts)])
        uniform = np.zeros((len(leaf_depths), BINS), np.uint8)
        forest = Forest(tests, leaf_depths, uniform, "mean", 1.0)
        chain = neutral_chain(build_motion(self.priors), TREES, EVIDENCE_S)
        interval_s = em.usual_interval_s(self.data.shards[0].rows())
        for _ in tqdm(range(ROUNDS), "  EM", unit="round", leave=False, disable=None):
            sums, changes = np.zeros(uniform.shape), np.zeros(1)
            for part in self.workers.map(_expect, ((*j, forest, chain, interval_s) for j in jobs)):
                sums += part[0]
                changes = changes + part[1]
            forest = Forest(tests, leaf_depths, leaf_histograms(sums), "mean", 1.0)
            chain = em.fit_change(chain, changes, interval_s)
        return Fit([forest], chain)

    def tune(self, fit: Fit, held: HeldOut, log_like: np.ndarray, gain: float) -> ChainModel:
        """The gain makes single images' confidence right; the chain's weights stay the paper's."""
        return replace(fit.chain, evidence_s=fit.chain.evidence_s * np.float32(gain))
