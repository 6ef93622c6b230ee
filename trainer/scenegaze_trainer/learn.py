"""From a dataset to a bundle: learn without some tracks, judge by them, then learn from all."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from tqdm import tqdm

from scenegaze.base.errors import require
from scenegaze.coarse.chain import ChainModel
from scenegaze.coarse.forest import Forest
from scenegaze.coarse.head_network import HeadNetwork
from scenegaze.coarse.priors import Priors
from scenegaze.formats.bundle import Bundle, Site, Training
from scenegaze_trainer.chain import em
from scenegaze_trainer.chain.transitions import build_motion, quickened, spread_by
from scenegaze_trainer.data.dataset import Dataset, gaps_s
from scenegaze_trainer.jobs.checkpoint import Checkpoints
from scenegaze_trainer.jobs.workers import Workers
from scenegaze_trainer.recipes.base import Fit, Recipe
from scenegaze_trainer.recipes.memory import Memory
from scenegaze_trainer.report.page import Findings
from scenegaze_trainer.validation import heldout
from scenegaze_trainer.validation.heldout import HeldOut, Score

if TYPE_CHECKING:
    from scenegaze_trainer.teachers.directions import Teaching

log = logging.getLogger(__name__)

DIRECTIONS = (
    *("toward the camera", "toward it and to the right", "to the right", "away and to the right"),
    *("away from the camera", "away and to the left", "to the left", "toward it and to the left"),
)
_ENOUGH_HELD_OUT = 100  # tracks; folds are held out in turn until there are this many
_RIVAL_ROUNDS = 3
_ABOVE_CHANCE_DEG = 70  # a blind guess is 90° off


class TeachersLoseError(Exception):
    """On held-out heads, walkers alone taught better."""


@dataclass(frozen=True, eq=False)
class Past:
    """The bundle that an update adds to, and the new data's share of all that is then learned."""

    bundle: Bundle
    memory: Memory
    share: float


@dataclass(eq=False)
class Learner:
    data: Dataset
    recipe: Recipe
    recipe_name: str
    priors: Priors
    seed: int
    workers: Workers
    saved: Checkpoints
    past: Past | None
    teaching: "Teaching | None" = None
    rival: Recipe | None = None  # learns without the teachers, who must do better

    def learn(self) -> tuple[Findings, Memory | None]:
        data, past, folds = self.data, self.past, self._folds_to_hold_out()
        # New data that is the lesser part says too little to choose the rounds and the chain by.
        leads = past is None or past.share > 0.5
        with tqdm(total=len(folds) + 1, desc="Learning", unit="fit") as progress:
            trials, parts = [], []
            for fold in folds:
                trials.append(self._trial(fold))
                parts.append(
                    heldout.observe_fold(data.shards, fold, trials[-1].forests, self.workers)
                )
                progress.update()
            held = heldout.join(parts)
            scores = heldout.score_rounds(held, trials[0].chain, self.priors)
            best = heldout.best_round(scores, held)
            if past and not leads:
                best = min(past.bundle.training.rounds, len(scores)) - 1
            _require_learned(held, scores[best], bool(self.teaching))
            fit = self.recipe.fit(None, best + 1, trials[-1].forests[0])
            progress.update()
        facing = data.facing + (past.memory.walkers_facing if past else 0)
        thin = heldout.thin_directions(facing, mirrored=self.recipe_name == "joint")
        gain, rows = scores[best].gain, held.rows
        log_like = held.log_like[best] * np.float32(gain)
        chain = self.recipe.tune(fit, held, log_like, gain)
        network = past.bundle.head_network if past else None
        if self.teaching and (network or self.teaching.has_enough):
            trial = _scaled(trials[0].forests[best], gain)
            network, weight, chain, rows, log_like = self._teach(
                self.teaching, folds[0], trial, chain
            )
            gain *= weight
        else:
            blur = heldout.fit_blur(held, log_like, chain, self.priors, spreads=False)
            chain = heldout.with_blur(chain, blur, thin, int(facing.sum()))
        if past and (network is None or (self.teaching and past.bundle.head_network)):
            gain = _between(past.bundle.training.gain, gain, past.share)
            chain = chain if leads else past.bundle.chain
        elif past and past.bundle.head_network:  # which only the teachers could weigh again
            gain, chain = past.bundle.training.gain, past.bundle.chain
        gain, errors = float(np.clip(gain, 0.01, 100)), heldout.against_paths(rows, log_like)
        training = Training(
            *(self.recipe_name, self.seed, data.tracks, data.heads, data.walking_heads, best + 1),
            gain=gain,
            held_out_deg=errors[0],
            constant_deg=errors[1],
            labels=tuple(data.labels),
            site=self._site(chain, rows, log_like, thin),
        )
        forest, missing = _scaled(fit.forests[-1], gain), np.array(DIRECTIONS)[thin].tolist()
        _tell(training, missing)
        bundle = Bundle(
            forest, chain, training, data.method, data.view, data.calibration, head_network=network
        )
        return Findings(bundle, scores, rows, log_like, missing), fit.memory

    def _folds_to_hold_out(self) -> list[int]:
        folds = np.flatnonzero(tracks := self.data.teaching)
        return folds[: 1 + np.searchsorted(np.cumsum(tracks[folds]), _ENOUGH_HELD_OUT)].tolist()

    def _trial(self, fold: int) -> Fit:
        name = f"fold-{fold}-{'taught' if self.teaching else 'plain'}"
        return self.saved.stage(name, Fit, lambda: self.recipe.fit(fold, None, None))

    def _teach(
        self, teaching: "Teaching", fold: int, trial: Forest, chain: ChainModel
    ) -> tuple[HeadNetwork, float, ChainModel, np.ndarray, np.ndarray]:
        """The network, the forest's weight beside it, the chain, and the held-out rows with their
        log-likelihoods."""
        from scenegaze_trainer.teachers.pupil import blend

        parent = self.past.bundle.head_network if self.past else None
        first = teaching.network(fold, parent.net if parent else None)
        chain = replace(
            chain, motion=build_motion(quickened(spread_by(self.priors, teaching.spread)))
        )
        fitted = teaching.calibrate(fold, trial, first, chain)
        if rival := self.rival:
            untaught = self.saved.stage("rival", Fit, lambda: rival.fit(fold, _RIVAL_ROUNDS, None))
            if teaching.loses_to(untaught.forests[-1], fold, fitted):
                raise TeachersLoseError
        network = HeadNetwork(teaching.network(None, first), fitted.network_gain)
        if parent and self.past:
            share = self.past.share
            network = HeadNetwork(
                blend(parent.net, network.net, share), _between(parent.gain, network.gain, share)
            )
        return network, fitted.forest_gain, fitted.chain, fitted.rows, fitted.log_like

    def _site(
        self, chain: ChainModel, rows: np.ndarray, log_like: np.ndarray, thin: np.ndarray
    ) -> Site:
        some = self.data.shards[-1].rows()
        head_px = float(np.median(some["head_px"]))
        earlier = self.past.bundle.training.site if self.past else None
        interval_s = float(np.percentile(np.minimum(gaps_s(some), 2), 5))  # long tracks are thinned
        minutes = self.data.seconds / 60
        if self.past:
            minutes = minutes + earlier.minutes if earlier else minutes / self.past.share
        cone_deg = float(np.median(em.expect(chain, rows, log_like, blind=True).summary[:, 2]))
        if earlier and self.past:
            cone_deg = _between(earlier.cone_deg, cone_deg, self.past.share)
        return Site(
            fps=round(1 / interval_s, 1),
            minutes=round(minutes, 1),
            head_px=round(head_px, 1) if head_px > 0 else None,
            cone_deg=round(cone_deg, 1),
            coverage=float(1 - thin.mean()),
        )


def _scaled(forest: Forest, gain: float) -> Forest:
    return replace(forest, scale=forest.scale * gain)


def _between(old: float, new: float, share: float) -> float:
    return old ** (1 - share) * new**share


def combined(parts: Sequence[Training]) -> Training:
    """The first, with the amounts of data added up."""
    tracks, heads, walking = np.sum(
        [(p.tracks, p.heads, p.walking_heads) for p in parts], 0
    ).tolist()
    labels = tuple(dict.fromkeys(key for part in parts for key in part.labels))
    return replace(parts[0], tracks=tracks, heads=heads, walking_heads=walking, labels=labels)


def _require_learned(held: HeldOut, score: Score, taught: bool) -> None:
    """Where most people face one way, as at a till, a constant is hard to beat. The teachers do not
    need people to differ, so with them it is enough to beat chance."""
    constant_deg = heldout.best_constant_deg(held.label_deg)
    require(
        score.error_deg < max(constant_deg, _ABOVE_CHANCE_DEG * taught),
        f"nothing was learned: on {len(np.unique(held.rows['track']))} held-out people, appearance "
        f"alone is {score.error_deg:.1f}° from their direction, and the best constant "
        f"{constant_deg:.1f}°; add footage of people who walk or face different ways, with their "
        "heads in view and at least 12 pixels tall",
    )


def _tell(training: Training, missing: list[str]) -> None:
    if training.held_out_deg is not None:
        log.info(
            "on held-out walkers, appearance alone is %.1f° from the walking direction, and the "
            "best constant %.1f°",
            *(training.held_out_deg, training.constant_deg),
        )
    if missing:
        log.warning(
            "hardly anyone walked %s, so confidence is lowered; add footage of people who do",
            ", or ".join(missing),
        )
