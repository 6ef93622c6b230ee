"""Draws weakly labelled examples from the shards: jittered walkers' heads, as tree codes."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import expit

from scenegaze.coarse.chain import softmax
from scenegaze.coarse.forest import Forest, tree_codes
from scenegaze.coarse.priors import Priors
from scenegaze.geometry.angles import BIN_CENTRES_DEG, BINS
from scenegaze.vision.crop import CROP_SIDE, HEAD_SHAPE
from scenegaze_trainer.data.dataset import label_bins
from scenegaze_trainer.data.shards import Shard, kept_folds
from scenegaze_trainer.jobs.workers import Workers
from scenegaze_trainer.recipes.joint import _joint
from scenegaze_trainer.recipes.memory import Examples

WALK_STEPS = 256  # an example's walking direction is kept in a byte
_SHIFT_PX, _ZOOM, _GAIN, _TINT = 1.2, 0.07, 0.2, 0.03  # standard deviations of the jitter
# Shoulders follow the path even while the head glances aside, so a forest would learn to read them
# in its place. A share of the examples gets another crop's shoulders, and most of those its
# background too. The shares rise with the data's mass, because a few dozen walkers are too few to
# learn the head alone.
_SWAPPED_MASS, _SHOULDERS, _BACKGROUND = (1500, 5000), (0.15, 1.0), (0.15, 0.75)
_RARE = 0.1  # a direction is boosted until it is this fraction as common as the average one
_JOB_EXAMPLES = 50_000
_FALSE_ODDS = 0.1  # that a walker's track is false or backwards, before their looks are seen
_VERDICT_IMAGES = 5.0  # a track's frames count as at most this many independent images


def weak_labels(priors: Priors) -> np.ndarray:
    """(256, 32) the steady state round each walking direction."""
    return priors.steady_state(np.arange(WALK_STEPS) * 360 / WALK_STEPS).astype(np.float32)


@cache
def _kept_masks() -> np.ndarray:
    """For each byte of a crop, in sixteenths: how surely it is of the head, and then how surely it
    is not of the shoulders."""
    y, x = np.indices(HEAD_SHAPE)[:2] - (CROP_SIDE - 1) / 2
    head = (1.08 - np.hypot(x / 10, y / 10.7)) * 6
    kept = np.stack([head, np.maximum(head, (6 - y) / 2)])
    return (16 * kept.clip(0, 1)).astype(np.uint8).reshape(2, -1)


def jitter(
    heads: np.ndarray,
    rows: np.ndarray,
    mirrored: np.ndarray,
    mass: float,
    rng: np.random.Generator,
) -> np.ndarray:
    count = len(rows)
    zoom = np.where(mirrored, -1, 1) * rng.lognormal(0, _ZOOM, count)
    gains = rng.lognormal(0, _GAIN, (count, 1)) * rng.lognormal(0, _TINT, (count, 3))
    moves = np.column_stack([rng.normal(0, _SHIFT_PX, (count, 2)), zoom, gains.clip(max=3)])
    draw = rng.random(count)
    swapped = draw < np.interp(mass, _SWAPPED_MASS, _SHOULDERS)
    donors = np.where(swapped, rng.integers(len(heads), size=count), rows)
    mask = (draw >= np.interp(mass, _SWAPPED_MASS, _BACKGROUND)).astype(np.uint8)
    out = np.empty((count, *HEAD_SHAPE), np.uint8)
    _joint.jitter(heads, rows, donors, _kept_masks(), mask, (moves * 256).astype(np.int32), out)
    return out


def genuineness(rows: np.ndarray, log_like: np.ndarray, priors: Priors) -> np.ndarray:
    """For each row that teaches, the chance that its track's heads really go with its lessons."""
    # Only the first harmonic has a say: in the others, a forest may have learned the backward
    # walkers too.
    wave = np.exp(1j * np.radians(BIN_CENTRES_DEG))
    plain = (log_like @ wave)[:, None] * wave.conj() * 2 / BINS
    agreement = softmax(plain.real) * priors.steady_state(rows["label_deg"])
    _, track, counts = np.unique(rows["track"], return_inverse=True, return_counts=True)
    evidence = np.bincount(track, np.log(agreement.sum(1) * BINS)) / counts
    evidence *= np.minimum(np.bincount(track, rows["label_weight"]) / 5, _VERDICT_IMAGES)
    return expit(evidence - np.log(_FALSE_ODDS))[track]


@dataclass(frozen=True, eq=False)
class Sampler:
    """Draws every direction about equally often, mirrored half the time. The forest then learns
    what each direction looks like, and not which ones this scene's paths favour."""

    shards: list[Shard]
    without_fold: int | None
    priors: Priors
    outlier_forest: Forest | None

    @property
    def mass(self) -> float:
        return float(sum(self._coverage(shard).sum() for shard in self.shards))

    def _coverage(self, shard: Shard) -> np.ndarray:
        return shard.coverage[kept_folds(self.without_fold)].sum(0)

    def draw(self, count: int, tests: np.ndarray, seed: list[int], workers: Workers) -> Examples:
        """`count` examples' codes for trees of up to 8 levels."""
        coverage = np.array([self._coverage(shard) for shard in self.shards])
        common = coverage.sum(0) + coverage.sum(0)[-np.arange(BINS)]
        boost = 1 / (gaussian_filter1d(common, 0.7, mode="wrap") / common.mean() + _RARE)
        shares = coverage @ boost
        quotas = np.random.default_rng(seed).multinomial(count, shares / shares.sum())
        jobs = [
            (shard, min(_JOB_EXAMPLES, quota - first))
            for shard, quota in zip(self.shards, quotas, strict=True)
            for first in range(0, quota, _JOB_EXAMPLES)
        ]
        shared = self.without_fold, self.mass, boost, tests, self.priors, self.outlier_forest
        out = Examples(np.empty((count, len(tests)), np.uint8), np.empty(count, np.uint8))
        at = 0
        for part in workers.map(_draw, ((*job, [*seed, i], *shared) for i, job in enumerate(jobs))):
            rows = slice(at, at := at + len(part.walk))
            out.codes[rows], out.walk[rows] = part.codes, part.walk
        return out


def _draw(
    shard: Shard,
    count: int,
    seed: list[int],
    without_fold: int | None,
    mass: float,
    boost: np.ndarray,
    tests: np.ndarray,
    priors: Priors,
    outlier_forest: Forest | None,
) -> Examples:
    rng, rows = np.random.default_rng(seed), shard.rows(without_fold)
    rows = rows[rows["label_weight"] > 0]
    heads = shard.heads(rows)
    chance = rows["label_weight"] * boost[label_bins(rows)]
    if outlier_forest:
        chance *= genuineness(rows, outlier_forest.classify(heads)[0], priors)
    picks = np.sort(rng.choice(len(rows), count, p=chance / chance.sum()))
    mirrored = rng.random(count) < 0.5
    codes = np.empty((count, len(tests)), np.uint8)
    for first in range(0, count, 512):
        batch = slice(first, first + 512)
        codes[batch] = tree_codes(jitter(heads, picks[batch], mirrored[batch], mass, rng), tests)
    turns = rows["label_deg"][picks] * np.where(mirrored, -1, 1) / 360
    return Examples(codes, (np.round(turns * WALK_STEPS) % WALK_STEPS).astype(np.uint8))
