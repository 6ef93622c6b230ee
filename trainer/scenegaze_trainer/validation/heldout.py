"""Judges a fit by tracks that it has not seen, and sets its confidence by them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from scenegaze.coarse.chain import ChainModel, softmax, summarise
from scenegaze.coarse.forest import Forest, tree_codes
from scenegaze.coarse.priors import Priors
from scenegaze.geometry.angles import (
    BIN_CENTRES_DEG,
    BINS,
    blur_matrix,
    walk_deg,
    wrap_deg,
    wrapped_normal,
)
from scenegaze_trainer.chain import em
from scenegaze_trainer.chain.transitions import spread_by
from scenegaze_trainer.data.shards import FOLDS, Shard
from scenegaze_trainer.jobs.workers import Workers

MAX_ROWS = 40_000
THIN_WALKERS = 4  # a direction that fewer people have walked is not learned
_INFORMATION_SD = 0.15  # of one track's difference between two rounds
_FEW_DEG, _MOST_FEW_DEG, _MANY_WALKS = 240.0, 20.0, 900  # a blur that falls as 1 / sqrt(walks)
_GAINS = np.geomspace(0.2, 16, 45)
_SPREADS = np.array([0.85, 1, 1.15, 1.3])  # of walkers' gaze, against the priors'
_BLUR_SD_DEG = np.array([0.01, 10, 15, 20, 30, 45, 60])
_BLUR_FLOORS = np.array([0, 0.03, 0.06, 0.1, 0.2, 0.3, 0.5])


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Whole tracks that have labels, each seen by a fit that was not trained on it."""

    rows: np.ndarray
    log_like: np.ndarray  # (rounds, N, 32)
    leaves: np.ndarray  # (N, trees)

    @property
    def labelled(self) -> np.ndarray:
        return self.rows["label_weight"] > 0

    @property
    def weight(self) -> np.ndarray:
        return self.rows["label_weight"][self.labelled]

    @property
    def label_deg(self) -> np.ndarray:
        return self.rows["label_deg"][self.labelled]


def _fold_codes(shard: Shard, fold: int, tests: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    rows = shard.rows()
    walkers = rows["track"][rows["label_weight"] > 0]
    rows = rows[(rows["track"] % FOLDS == fold) & np.isin(rows["track"], walkers)]
    return rows, tree_codes(shard.heads(rows), tests)


def observe_fold(
    shards: list[Shard], fold: int, forests: list[Forest], workers: Workers
) -> HeldOut:
    """From shards spread evenly over the data, up to about MAX_ROWS."""
    shards = [shard for shard in shards if shard.coverage[fold].any()]
    jobs = [(shard, fold, forests[0].tests) for shard in shards[:: len(shards) // 20 + 1]]
    rows, codes = (np.concatenate(x) for x in zip(*workers.map(_fold_codes, jobs), strict=True))
    kept = np.unique(rows["track"], return_inverse=True)[1] % (len(rows) // MAX_ROWS + 1) == 0
    rows, codes = rows[kept], codes[kept]
    log_like = np.array([forest.look_up(codes)[0] for forest in forests])
    return HeldOut(rows, log_like, forests[0].look_up(codes)[1])


def join(parts: Sequence[HeldOut]) -> HeldOut:
    return HeldOut(
        np.concatenate([part.rows for part in parts]),
        np.concatenate([part.log_like for part in parts], 1),
        np.concatenate([part.leaves for part in parts]),
    )


def best_constant_deg(direction_deg: np.ndarray) -> float:
    """The least mean error that one fixed answer could have."""
    counts = np.bincount(np.round(direction_deg).astype(int) % 360, minlength=360)
    degrees = np.arange(360)
    return float((np.abs(wrap_deg(degrees[:, None] - degrees)) @ counts).min() / counts.sum())


@dataclass(frozen=True)
class Score:
    information: float  # nats that a track's heads alone give about its labels
    gain: float  # the inverse temperature at which a single head gives most
    error_deg: float  # from appearance alone to the label


def score_rounds(held: HeldOut, chain: ChainModel, priors: Priors) -> list[Score]:
    labels = priors.steady_state(held.label_deg).astype(np.float32)
    mean = np.average(labels, 0, held.weight).astype(np.float32)
    some = slice(None, None, len(labels) // 8000 + 1)

    def information(like: np.ndarray) -> float:
        ratio = (like * labels[some]).sum(1) / (like @ mean)
        return float(np.average(np.log(ratio), weights=held.weight[some]))

    scores = []
    for log_like in held.log_like:
        walkers = log_like[held.labelled]
        gain = max(_GAINS.tolist(), key=lambda g: information(softmax(g * walkers[some])))
        error = np.abs(wrap_deg(summarise(softmax(gain * walkers))[:, 0] - held.label_deg))
        tracked = em.expect(chain, held.rows, gain * log_like, blind=True).direction
        scores.append(Score(information(tracked[held.labelled][some]), gain, float(error.mean())))
    return scores


def best_round(scores: list[Score], held: HeldOut) -> int:
    """The index of the earliest round that is as good as any, as far as so few tracks can tell."""
    information = np.array([score.information for score in scores])
    doubt = _INFORMATION_SD / np.sqrt(len(np.unique(held.rows["track"])))
    return int(np.argmax(information >= information.max() - doubt))


def thin_directions(facing: np.ndarray, mirrored: bool) -> np.ndarray:
    """Which of the eight directions hardly anyone has walked, its mirror image included if
    `mirrored`."""
    lent = facing[-np.arange(8)] * (np.arange(8) % 4 > 0)
    return facing + mirrored * lent < THIN_WALKERS


class Blur(NamedTuple):
    sd_deg: float  # of the blur
    floor: float  # its share that is spread evenly
    spread: float  # how widely walkers look round, as a multiple of the priors


def fit_blur(
    held: HeldOut, log_like: np.ndarray, chain: ChainModel, priors: Priors, spreads: bool
) -> Blur:
    """Walkers stand in for people who stand: with their walking hidden, the chain must foretell it.
    Without `spreads`, they look round as the priors say."""
    posterior = em.expect(chain, held.rows, log_like, held.leaves, blind=True).direction
    shift = np.round(held.label_deg / (360 / BINS)).astype(int)
    offsets = np.take_along_axis(
        posterior[held.labelled], (shift[:, None] + np.arange(BINS)) % BINS, 1
    )
    options = [
        Blur(float(sd), float(floor), float(spread))
        for sd in _BLUR_SD_DEG
        for floor in _BLUR_FLOORS
        for spread in (_SPREADS if spreads else [1])
    ]
    kernels = [
        blur_matrix(wrapped_normal(BIN_CENTRES_DEG, sd, floor))
        @ spread_by(priors, k).steady_state()
        for sd, floor, k in options
    ]
    fit = held.weight @ np.log(offsets @ np.array(kernels, np.float32).T)
    return options[np.argmax(fit)]


def with_blur(chain: ChainModel, doubt: Blur, thin: np.ndarray, walks: int) -> ChainModel:
    """Adds two doubts that held-out walkers cannot show. Someone who stands may face a direction
    that was never learned. And from few `walks`, a forest learns the path, which it can tell
    from the shoulders, sooner than the head."""
    few_deg = min(_FEW_DEG * np.sqrt(max(1 / max(walks, 1) - 1 / _MANY_WALKS, 1e-9)), _MOST_FEW_DEG)
    floor = 1 - (1 - doubt.floor) * (1 - min(thin.mean(), 0.75))
    blur = (
        wrapped_normal(BIN_CENTRES_DEG, np.hypot(doubt.sd_deg, few_deg), floor),
        wrapped_normal(BIN_CENTRES_DEG, few_deg, 0),
    )
    return replace(chain, blur=np.array(blur, np.float32))


def fit_change(held: HeldOut, log_like: np.ndarray, chain: ChainModel) -> ChainModel:
    interval_s = em.usual_interval_s(held.rows)
    still = em.expect(chain, held.rows, log_like).still
    return em.fit_change(
        chain, em.count_changes(held.rows, held.leaves, still, interval_s), interval_s
    )


def against_paths(rows: np.ndarray, log_like: np.ndarray) -> tuple[float | None, float | None]:
    """For walkers, the mean angle from appearance alone to their path, and the best constant's."""
    walkers = rows["weight"] > 0
    if not walkers.any():
        return None, None
    path_deg = walk_deg(rows["velocity"][walkers])
    error = np.abs(wrap_deg(summarise(softmax(log_like[walkers]))[:, 0] - path_deg))
    return round(float(error.mean()), 1), round(best_constant_deg(path_deg), 1)
