"""The factors that link a track's frames (Benfold and Reid, sections 2.1, 2.3 and 2.4).

Rotation states are numbered 0 (still), 1 (turning positive) and 2 (turning negative).
"""

from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from scenegaze.base.errors import require, require_array
from scenegaze.base.packing import unpack
from scenegaze.coarse import _chain
from scenegaze.geometry.angles import BINS


def _require_intervals(name: str, interval_s: np.ndarray) -> None:
    require_array(name, interval_s, np.float32, (None,))
    require(
        1 <= len(interval_s) <= 64 and interval_s[0] >= 1e-3 and (np.diff(interval_s) > 0).all(),
        f"'{name}' must be 1 to 64 rising times",
    )


def _require_chances(
    name: str, p: np.ndarray, shape: tuple[int, ...], axis: int | tuple[int, ...]
) -> None:
    require_array(name, p, np.float32, shape)
    require(
        ((p >= 0) & (p <= 1)).all() and np.allclose(p.sum(axis), 1, atol=1e-3),
        f"'{name}' must hold probabilities that add up to 1",
    )


@dataclass(frozen=True, eq=False)
class Motion:
    """How heads move, tabulated for K step lengths. Longer intervals take several equal steps.

    interval_s: (K,) the step lengths.
    slip: (K,) the chance that a still head moves one bin, to each side.
    turn: (K, 9) the chance that a turning head moves 0 to 8 bins. With `slip`, the paper's M.
    switch: (K, 2, 3, 3, 32) by [step, walking, state, next state, direction]: the paper's A,
        tilted so that each direction's states have the weights z that make up T.
    start: (2, 3, 32) the steady state, by [walking, state, direction].
    """

    interval_s: np.ndarray
    slip: np.ndarray
    turn: np.ndarray
    switch: np.ndarray
    start: np.ndarray

    def __post_init__(self) -> None:
        _require_intervals("interval_s", self.interval_s)
        require(self.interval_s[-1] >= 0.05, "the longest step must be at least 0.05 s")
        steps = len(self.interval_s)
        require_array("slip", self.slip, np.float32, (steps,))
        require(((self.slip >= 0) & (self.slip < 0.5)).all(), "'slip' is out of range")
        _require_chances("turn", self.turn, (steps, _chain.STEP_REACH + 1), 1)
        _require_chances("switch", self.switch, (steps, 2, 3, 3, BINS), 3)
        _require_chances("start", self.start, (2, 3, BINS), (1, 2))


@dataclass(frozen=True, eq=False)
class ChainModel:
    """Head motion, and the parts of the chain that are learned for a scene.

    change_interval_s: (C,) the frame intervals that `change` was learned for.
    change: (C, trees + 1) the paper's phi with its prior divided out: how much likelier it is that
        this many trees changed leaf if the head was still than if it was turning.
    evidence_s: (2,) standing and walking: the footage that counts as one independent image.
    blur: (2, 32) standing and walking: the chance that a person's looks mislead the forest by 0 to
        31 bins. More frames do not average that out, so it widens the finished posterior.
    """

    motion: Motion
    change_interval_s: np.ndarray
    change: np.ndarray
    evidence_s: np.ndarray
    blur: np.ndarray

    def __post_init__(self) -> None:
        _require_intervals("change_interval_s", self.change_interval_s)
        require_array("change", self.change, np.float32, (len(self.change_interval_s), None))
        require(((self.change >= 1e-3) & (self.change <= 1e3)).all(), "'change' is out of range")
        require_array("evidence_s", self.evidence_s, np.float32, (2,))
        require((self.evidence_s >= 1e-3).all(), "'evidence_s' is out of range")
        _require_chances("blur", self.blur, (2, BINS), 1)


def neutral_chain(motion: Motion, trees: int, evidence_s: tuple[float, float]) -> ChainModel:
    """A chain whose image change factor says nothing yet, and that does not blur."""
    tables = [0.1], np.ones((1, trees + 1)), evidence_s, np.eye(BINS)[[0, 0]]
    return ChainModel(motion, *(np.array(table, np.float32) for table in tables))


@cache
def shipped_motion() -> Motion:
    """Of the shipped priors, for running with no bundle. tools/shipped_motion.py writes it."""
    return unpack((files("scenegaze.coarse") / "motion.msgpack").read_bytes(), Motion)


class Smoothed(NamedTuple):
    direction: np.ndarray  # (N, 32) the posterior over yaw
    still: np.ndarray  # (N,) the chance that the head was still since the frame before
    summary: np.ndarray  # (N, 3) as from `summarise`


def smooth(
    model: ChainModel,
    track: np.ndarray,
    t: np.ndarray,
    velocity: np.ndarray,
    log_like: np.ndarray,
    changed: np.ndarray,
) -> Smoothed:
    """Exact posteriors given whole tracks. Rows are sorted by track, then time.

    `changed` counts the trees whose leaf differs from the row before, or is -1 where unknown.
    """
    rows = len(t)
    require_array("track", track, np.int64, (rows,))
    require_array("velocity", velocity, np.float64, (rows, 2))
    require_array("log_like", log_like, np.float32, (rows, BINS))
    require_array("changed", changed, np.int32, (rows,))
    require((changed < model.change.shape[1]).all(), "'changed' counts more trees than exist")
    require((np.diff(t)[track[1:] == track[:-1]] > 0).all(), "a track's times must rise")
    out = Smoothed(
        np.empty((rows, BINS), np.float32), np.empty(rows, np.float32), np.empty((rows, 3))
    )
    _chain.smooth(model, track, t, velocity, log_like, changed, *out)
    return out


def summarise(p: np.ndarray) -> np.ndarray:
    """(N, 3) yaw_deg, confidence and interval_deg of (N, 32) weights over yaw."""
    require_array("p", p, np.floating, (None, BINS))
    out = np.empty((len(p), 3))
    _chain.summarise(np.ascontiguousarray(p / p.sum(1, keepdims=True), np.float32), out)
    return out


def softmax(log_p: np.ndarray) -> np.ndarray:
    p = np.exp(log_p - log_p.max(-1, keepdims=True))
    return p / p.sum(-1, keepdims=True)
