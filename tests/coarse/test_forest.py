import numpy as np
import pytest

from scenegaze.base.errors import ScenegazeError
from scenegaze.coarse.forest import Forest, tree_codes
from scenegaze_trainer.recipes.joint.selection import candidate_tests


def plain_hog(head):
    """Each gradient is split between its two neighbouring compass directions, by trigonometry."""
    grey = head.astype(float).sum(2)
    dx, dy = grey[4:28, 5:29] - grey[4:28, 3:27], grey[5:29, 4:28] - grey[3:27, 4:28]
    away = np.abs(
        (np.arctan2(dy, dx)[..., None] - np.arange(8) * np.pi / 4 + np.pi) % (2 * np.pi) - np.pi
    )
    votes = (
        np.hypot(dx, dy)[..., None] * np.sin(np.maximum(np.pi / 4 - away, 0)) / np.sin(np.pi / 4)
    )
    cells = votes.reshape(4, 6, 4, 6, 8).sum((1, 3)) / 4
    blocks = np.array([cells[r : r + 2, c : c + 2].ravel() for r in range(3) for c in range(3)])
    return (255 * blocks / np.sqrt((blocks**2).sum(1, keepdims=True) + 400)).ravel()


def plain_features(head):
    window = head[4:28, 4:28].astype(float)
    tones = window.sum(2) / 4, (window[..., 2] - window[..., 1]) * 2 + 128
    fine = [tone.reshape(12, 2, 12, 2).mean((1, 3)).clip(0, 255) for tone in tones]
    parts = [x.ravel() for f in fine for x in (f, f.reshape(6, 2, 6, 2).mean((1, 3)))]
    return np.concatenate([plain_hog(head), *parts])


@pytest.mark.parametrize("count", [1, 16, 37])
def test_tests_agree_with_a_plain_reference(count):
    rng = np.random.default_rng(count)
    heads = rng.integers(0, 256, (count, 8, 8, 3), np.uint8).repeat(4, 1).repeat(4, 2)
    tests = candidate_tests(rng, 256)
    outcomes = tree_codes(heads, tests[:, None])
    compared = 0
    for head, bits in zip(heads, outcomes, strict=True):
        features, pixels = plain_features(head), head[4:28, 4:28].reshape(-1, 3).astype(int)
        for (kind, a, b, c), bit in zip(tests.tolist(), bits, strict=True):
            if kind:
                assert bit == (abs(pixels[a] - pixels[b]).sum() < abs(pixels[b] - pixels[c]).sum())
            elif abs(margin := features[a] - features[b] - c) > 4:  # beyond integer rounding
                assert bit == (margin > 0)
                compared += 1
    assert compared > 100 * count


def test_the_strongest_edges_do_not_overflow():
    y, x = np.indices((32, 32))
    head = (((x + y) // 2 % 2) * 255).astype(np.uint8)[..., None].repeat(3, 2)
    expected = plain_hog(head)
    tests = np.array([[(0, a, 0, threshold)] for a in range(288) for threshold in [60]], np.int16)[
        :256
    ]
    assert np.array_equal(tree_codes(head[None], tests)[0], expected[:256] - expected[0] > 60)


def pruned_tree(**changes):
    """Is the top left brighter than the top right? If not, than the bottom left?"""
    parts = {
        "tests": np.array([[(0, 288, 299, 0), (0, 288, 420, 0)]], np.int16),
        "leaf_depths": np.array([2, 2, 1], np.uint8),
        "leaves": np.eye(3, 32, dtype=np.uint8) * 200,
        "pooling": "logit",
        "scale": 0.5,
    }
    return Forest(**parts | changes)


def test_a_pruned_tree_reaches_the_right_leaves():
    heads = np.full((4, 32, 32, 3), 100, np.uint8)
    heads[[1, 3], 20:] = 0
    heads[[2, 3], :16, 16:] = 0
    log_like, leaves = pruned_tree().classify(heads)
    assert leaves.ravel().tolist() == [0, 1, 2, 2]
    assert log_like[1].tolist() == [0, 100] + [0] * 30


@pytest.mark.parametrize(
    "changes",
    [
        {"tests": np.array([[(0, 648, 0, 0)] * 2], np.int16)},
        {"tests": np.array([[(1, 0, 0, 576)] * 2], np.int16)},
        {"tests": np.array([[(1, -1, 0, 0)] * 2], np.int16)},
        {"tests": np.array([[(2, 0, 0, 0)] * 2], np.int16)},
        {"tests": np.zeros((1, 15, 4), np.int16)},
        {"leaf_depths": np.array([2, 1, 2], np.uint8)},
        {"leaf_depths": np.array([2, 2, 2], np.uint8)},
        {"leaf_depths": np.array([3, 2, 1], np.uint8)},
        {"leaves": np.zeros((2, 32), np.uint8)},
        {"scale": float("nan")},
    ],
)
def test_bad_indices_never_reach_a_kernel(changes):
    with pytest.raises(ScenegazeError):
        pruned_tree(**changes)
