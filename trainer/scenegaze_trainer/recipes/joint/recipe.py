"""The default recipe: chosen tests, jittered examples, and leaves that are fitted together.

Only walkers and near faces teach. Labelling other standing people with the forest's own guesses
makes it drift.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from tqdm import tqdm

from scenegaze.coarse.chain import ChainModel, neutral_chain
from scenegaze.coarse.forest import Forest
from scenegaze.coarse.priors import Priors
from scenegaze_trainer.chain.transitions import build_motion, quickened, spread_by
from scenegaze_trainer.data.dataset import Dataset
from scenegaze_trainer.jobs.workers import Workers
from scenegaze_trainer.recipes import memory
from scenegaze_trainer.recipes.base import Fit
from scenegaze_trainer.recipes.joint import harmonics
from scenegaze_trainer.recipes.joint.examples import Sampler, weak_labels
from scenegaze_trainer.recipes.joint.selection import choose_tests
from scenegaze_trainer.recipes.memory import Memory
from scenegaze_trainer.validation import heldout
from scenegaze_trainer.validation.heldout import HeldOut

TREES, DEPTH = 252, 5
ROUNDS = 5
MAX_EXAMPLES = 1_000_000
EVIDENCE_S = (0.65, 0.53)  # standing and walking
_COPIES = 60  # jittered examples for each unit of weight, up to MAX_EXAMPLES


def example_count(mass: float) -> int:
    return int(np.clip(mass * _COPIES, 20_000, MAX_EXAMPLES))


def fit_forests(
    memories: Sequence[Memory], tests: np.ndarray, priors: Priors, rounds: int, seed: list[int]
) -> tuple[list[Forest], Memory]:
    """The forest after each round, and a memory of all that it learned from."""
    rng = np.random.default_rng(seed)
    pooled, chance = memory.pool(memories)

    def orders() -> Iterator[np.ndarray]:
        for _ in tqdm(range(rounds), "  EM", unit="round", leave=False, disable=None):
            yield rng.choice(len(chance), example_count(pooled.mass) // 3, p=chance)

    fitted = harmonics.fit_leaves(pooled.examples, weak_labels(priors), tests.shape[1], orders())
    return [harmonics.as_forest(tests, f) for f in fitted], memory.capped(pooled, chance, rng)


@dataclass
class JointRecipe:
    data: Dataset
    priors: Priors
    seed: int
    workers: Workers
    tests: np.ndarray | None = None  # another bundle's, to share
    past: Sequence[Memory] = ()

    def fit(
        self, without_fold: int | None, rounds: int | None, outlier_forest: Forest | None
    ) -> Fit:
        sampler = Sampler(self.data.shards, without_fold, self.priors, None)
        tests = self.tests
        if tests is None:
            tests = choose_tests(sampler, TREES, DEPTH, [self.seed, 0], self.workers)
        sampler = Sampler(self.data.shards, without_fold, self.priors, outlier_forest)
        examples = sampler.draw(example_count(sampler.mass), tests, [self.seed, 1], self.workers)
        new = Memory(examples, sampler.mass, self.data.facing.tolist(), self.data.sources)
        forests, learned = fit_forests(
            [*self.past, new], tests, self.priors, rounds or ROUNDS, [self.seed, 2]
        )
        motion = build_motion(quickened(self.priors))
        chain = neutral_chain(motion, len(tests), EVIDENCE_S)
        return Fit(forests, chain, learned if without_fold is None else None)

    def tune(self, fit: Fit, held: HeldOut, log_like: np.ndarray, gain: float) -> ChainModel:
        """Adapts phi, and how widely walkers look round, to the scene."""
        chain = heldout.fit_change(held, log_like, fit.chain)
        spread = heldout.fit_blur(held, log_like, chain, self.priors, spreads=True).spread
        return replace(chain, motion=build_motion(quickened(spread_by(self.priors, spread))))
