import numpy as np
import pytest

from builders import cartoon_tracks
from scenegaze.coarse.chain import neutral_chain, softmax
from scenegaze.coarse.forest import leaf_table
from scenegaze.coarse.head_network import HARMONICS
from scenegaze.coarse.priors import Priors
from scenegaze.config.schema import CameraConfig
from scenegaze.geometry.angles import BIN_CENTRES_DEG
from scenegaze_trainer.chain import em
from scenegaze_trainer.data.dataset import survey
from scenegaze_trainer.data.shards import ROW
from scenegaze_trainer.recipes import paper
from scenegaze_trainer.recipes.joint import _joint
from scenegaze_trainer.recipes.joint.examples import genuineness, weak_labels


def test_trees_split_until_a_leaf_has_under_100_images():
    counts = np.random.default_rng(0).poisson(np.geomspace(0.1, 60, 1024))
    depths = paper.grow(counts)
    leaf = leaf_table(depths, 1, 10)[0]
    assert (np.bincount(leaf, counts)[depths < 10] < 100).all()
    for row, depth in enumerate(depths.tolist()):
        span = 1 << (11 - depth)
        parent = np.flatnonzero(leaf == row)[0] // span * span
        assert counts[parent : parent + span].sum() >= 100


def test_histograms_divide_out_the_scenes_mix_of_directions():
    common = np.linspace(1, 30, 32)
    histograms = paper.leaf_histograms(np.outer([100, 300], common))
    assert np.ptp(histograms) <= 1


def test_phi_learns_that_unchanged_leaves_mean_a_still_head(motion):
    rng, rows = np.random.default_rng(0), np.zeros(4000, ROW)
    rows["t"], still = np.arange(4000) / 10, rng.random(4000) < 0.7
    leaves = np.cumsum(rng.random((4000, 40)) < np.where(still, 0.2, 0.7)[:, None], 0)
    chain = em.fit_change(
        neutral_chain(motion, 40, (1, 1)), em.count_changes(rows, leaves, still, 0.1), 0.1
    )
    assert chain.change_interval_s == pytest.approx([0.1, 0.2, 0.4])
    assert chain.change[0, 8] > 10 and chain.change[0, 28] < 0.1


def test_a_step_follows_the_gradient_of_the_likelihood():
    rng, labels = np.random.default_rng(0), weak_labels(Priors.load())
    leaves = rng.normal(0, 0.3, (3, 4, 8)).astype(np.float32)
    codes, mean = np.array([[1, 0, 3]], np.uint8), softmax(rng.normal(size=32)).astype(np.float32)

    def likelihood(terms):
        like = np.exp(terms @ HARMONICS)
        return np.log(labels[40] @ like) - np.log(mean @ like)

    terms, before = leaves[range(3), codes[0]].sum(0).astype(float), leaves.copy()
    slope = [(likelihood(terms + 1e-5 * e) - likelihood(terms)) / 1e-5 for e in np.eye(8)]
    one = np.array([40], np.uint8), np.array([0])
    _joint.descend(codes, *one, labels, HARMONICS, mean, np.ones(8, np.float32), leaves)
    assert np.abs((leaves - before)[range(3), codes[0]] - slope).max() < 1e-3
    assert np.count_nonzero((leaves - before).any(2)) == 3


def test_jitter_mirrors_shifts_and_swaps_the_surroundings():
    heads = np.random.default_rng(0).integers(0, 256, (2, 32, 32, 3), np.uint8)
    masks, which = np.zeros((2, 32 * 32 * 3), np.uint8), np.ones(3, np.uint8)
    masks[1, : 16 * 32 * 3] = 16
    moves = np.array([[0, 0, -1, 1, 1, 1], [2, 1, 1, 1, 1, 1], [0, 0, 1, 1, 1, 1]], np.int32) * 256
    out = np.empty((3, 32, 32, 3), np.uint8)
    _joint.jitter(heads, np.zeros(3, int), np.array([0, 0, 1]), masks, which, moves, out)
    wanted = (
        heads[0, :, ::-1],
        np.roll(heads[0], (-1, -2), (0, 1)),
        np.r_[heads[0, :16], heads[1, 16:]],
    )
    assert np.abs(out.astype(int) - wanted)[:, :29, 1:29].max() == 0


def test_a_backward_walker_is_discounted():
    rows = np.zeros(60, ROW)
    rows["track"], rows["label_weight"], rows["label_deg"] = np.arange(60) // 30, 1, 90
    facing = 90 + 180 * rows["track"]
    log_like = 3 * np.cos(np.radians(BIN_CENTRES_DEG - facing[:, None]))
    chance = genuineness(rows, log_like, Priors.load())
    assert chance[0] > 0.99 and chance[-1] < 0.01


def test_one_long_track_weighs_no_more_than_a_few_short_ones(tmp_path):
    data = cartoon_tracks(0, 3, frames=900)
    np.savez(tmp_path / "a.npz", **{k: v[:1830] for k, v in data.items()})
    rows = survey([tmp_path / "a.npz"], tmp_path, CameraConfig()).shards[0].rows()
    assert np.bincount(rows["track"], rows["weight"]) == pytest.approx([0, 60, 30])
