"""The joint recipe's leaves, and how they are fitted together.

Each leaf holds four harmonics of the direction, and a head's log-likelihood f is the sum of its
leaves. With s the steady state round the walking direction w, and m its mean over all examples,
the fit maximises the likelihood of w given the head:

    log sum(s * exp f) - log sum(m * exp f)

Its gradient is one step of EM: the forest moves toward the posterior that it and the weak label
give together. So a glance or a false track is explained, and is not averaged into the leaves.
"""

from collections.abc import Iterator

import numpy as np

from scenegaze.coarse.forest import Forest
from scenegaze.coarse.head_network import HARMONICS
from scenegaze_trainer.recipes.joint import _joint
from scenegaze_trainer.recipes.joint.examples import WALK_STEPS
from scenegaze_trainer.recipes.memory import Examples

TERM_RATES = np.repeat([1, 0.25, 0.1, 0.05], 2)  # finer detail is learned more warily
# Steps double with each round, so that a few rounds reach from barely fitted to overfitted.
_FIRST_RATE = 0.05
_SNAPSHOTS = 4  # in a round


def label_mean(examples: Examples, labels: np.ndarray) -> np.ndarray:
    counts = np.bincount(examples.walk, minlength=WALK_STEPS)
    return (counts @ labels / counts.sum()).astype(np.float32)


def fit_leaves(
    examples: Examples, labels: np.ndarray, depth: int, orders: Iterator[np.ndarray]
) -> Iterator[np.ndarray]:
    """(trees, 2**depth, 8) leaves after each round. `orders` gives each round's examples."""
    trees = examples.codes.shape[1]
    leaves = np.zeros((trees, 1 << depth, len(HARMONICS)), np.float32)
    rates = (TERM_RATES * _FIRST_RATE / trees).astype(np.float32)
    mean, steps, average = label_mean(examples, labels), 0, leaves.copy()
    for order in orders:
        for part in np.array_split(order, _SNAPSHOTS):
            _joint.descend(
                examples.codes, examples.walk, part, labels, HARMONICS, mean, rates, leaves
            )
            steps += 1
            # An average that favours later steps is steadier than the last step alone.
            average += (leaves - average) * (3 / (steps + 2))
        yield average.copy()
        rates *= 2


def as_forest(tests: np.ndarray, leaves: np.ndarray) -> Forest:
    logits = leaves.reshape(-1, len(HARMONICS)) @ HARMONICS
    logits -= logits.min(1, keepdims=True)
    step = max(float(logits.max()), 1e-6) / 255
    depths = np.full(len(logits), tests.shape[1], np.uint8)
    return Forest(tests, depths, np.round(logits / step).astype(np.uint8), "logit", step)
