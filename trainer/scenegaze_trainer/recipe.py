"""What `train` asks of a way of learning."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from scenegaze.chain import ChainModel
from scenegaze.forest import Forest
from scenegaze_trainer.heldout import HeldOut
from scenegaze_trainer.memory import Memory


@dataclass(frozen=True, eq=False)
class Fit:
    forests: list[Forest]  # after each round; they share their tests and the shape of their trees
    chain: ChainModel
    memory: Memory | None = None  # of a fit to all the data, if later ones can build on it


class Recipe(Protocol):
    def fit(self, without_fold: int | None, rounds: int | None, judge: Forest | None) -> Fit:
        """Learns from all folds but one, for `rounds` rounds, or for None as many as could pay.
        `judge` is an earlier forest, with which false tracks can be told."""

    def tune(self, fit: Fit, held: HeldOut, log_like: np.ndarray, gain: float) -> ChainModel:
        """The chain to export with a forest that is scaled by `gain`, as `log_like` has been."""
