"""What `train` asks of a way of learning."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from scenegaze.coarse.chain import ChainModel
from scenegaze.coarse.forest import Forest
from scenegaze_trainer.recipes.memory import Memory
from scenegaze_trainer.validation.heldout import HeldOut


@dataclass(frozen=True, eq=False)
class Fit:
    forests: list[Forest]  # after each round; they share their tests and the shape of their trees
    chain: ChainModel
    memory: Memory | None = None  # of a fit to all the data, if later ones can build on it


class Recipe(Protocol):
    def fit(
        self, without_fold: int | None, rounds: int | None, outlier_forest: Forest | None
    ) -> Fit:
        """Learns from all folds but one, for `rounds` rounds, or for None as many as could pay.
        `outlier_forest` is an earlier forest, with which false tracks can be told."""

    def tune(self, fit: Fit, held: HeldOut, log_like: np.ndarray, gain: float) -> ChainModel:
        """The chain to export with a forest that is scaled by `gain`, as `log_like` has been."""
