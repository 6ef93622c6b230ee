"""From a dataset to the teachers' labels and a head network, and how far that can be trusted."""

import itertools
import logging
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize

from scenegaze.coarse.chain import ChainModel, softmax, summarise
from scenegaze.coarse.forest import Forest
from scenegaze.coarse.head_network import HeadNetwork, HeadNetworkRunner
from scenegaze.coarse.priors import Priors
from scenegaze.config.schema import Config
from scenegaze.geometry.angles import BIN_CENTRES_DEG, blur_matrix, wrap_deg, wrapped_normal
from scenegaze.vision.convnet import ConvNet
from scenegaze.vision.crop import crops_in
from scenegaze.vision.keypoints import RELIABILITIES
from scenegaze_trainer.chain import em
from scenegaze_trainer.data.dataset import Dataset, gaps_s
from scenegaze_trainer.data.shards import FOLDS
from scenegaze_trainer.jobs.checkpoint import Checkpoints
from scenegaze_trainer.jobs.workers import Workers
from scenegaze_trainer.teachers import head_network
from scenegaze_trainer.teachers.evidence import WAVE, agree, from_directions
from scenegaze_trainer.teachers.observe import Observed, observe
from scenegaze_trainer.teachers.sample import Sample, draw

log = logging.getLogger(__name__)

_LABELS = 0.6  # the length of a mean direction from which a head gets the teachers' label
_STEPS, _STEPS_A_HEAD = (300, 3000), 0.8  # of each of the two trainings
LEAST_HEADS = 1000  # for a new network; with fewer, the board is better off with its keypoint model
_SURE_FLOOR = 0.1  # keypoints that are chance no more often than this are sure
_GIVEN_WEIGHT = 3.0
_SHARES = 0.1, 0.25, 0.4, 0.55, 0.7  # of the forest, beside the network
_GAINS = 0.35, 0.5, 0.7, 1.0, 1.4
_SEEN_RELIABILITY = 25, 0.15  # of a path or of sure keypoints: their deviation, and share of chance
# Where calibration starts: the gain, then the blur's deviation and floor, standing and walking.
_START = np.log([1.0, 15, 0.05, 10, 0.03])


@dataclass(frozen=True, eq=False)
class Calibrated:
    """rows, log_like: of the held-out tracks, by appearance alone."""

    forest_gain: float
    network_gain: float
    chain: ChainModel
    rows: np.ndarray
    log_like: np.ndarray


class Teaching:
    """`data` is the dataset with the teachers' labels. `parent` teaches too."""

    def __init__(
        self,
        data: Dataset,
        config: Config,
        priors: Priors,
        seed: int,
        workers: Workers,
        saved: Checkpoints,
        parent: HeadNetwork | None,
    ) -> None:
        self._data, self._seed, self._saved, self._parent = data, seed, saved, parent
        self._sample: Sample = draw(data.shards, seed)
        sample, asked = self._sample, self._sample.asked
        observed = saved.stage(
            "teachers",
            Observed,
            lambda: observe(data.shards, sample.shard[asked], sample.row[asked], config, workers),
        )
        self.has_enough = len(asked) >= LEAST_HEADS
        self._patches, more = sample.patches(data.shards, asked), []
        if parent:
            log_like = HeadNetworkRunner(parent).log_like(crops_in(self._patches))
            more.append(from_directions(asked, softmax(log_like) @ WAVE))
        self._consensus = agree(sample, observed, priors, more)
        self.spread, posterior = self._consensus.spread, self._consensus.posterior
        clear = np.abs(posterior @ WAVE) > _LABELS
        label_deg = summarise(posterior[clear])[:, 0]
        self.data = data.relabelled(sample.shard[clear], sample.row[clear], label_deg)
        # What was seen of each head directly: its own label, or else sure keypoints.
        self._seen_deg = np.where(sample.rows["label_weight"] > 0, sample.rows["label_deg"], np.nan)
        sure = RELIABILITIES[observed.keypoint_group, 1] <= _SURE_FLOOR
        sure &= np.isnan(self._seen_deg[asked])
        self._seen_deg[asked[sure]] = observed.keypoint_deg[sure]

    def network(self, without_fold: int | None, start: ConvNet | None) -> ConvNet:
        rows, targets = self._sample.rows[self._sample.asked], self._consensus.targets
        weight = np.abs(targets @ WAVE) ** 2 * np.where(
            np.isnan(rows["given_deg"]), 1, _GIVEN_WEIGHT
        )
        weight = (weight + 1e-6) * (rows["track"] % FOLDS != without_fold)
        steps = int(np.clip(_STEPS_A_HEAD * len(rows), *_STEPS))
        return self._saved.stage(
            f"network-{without_fold}",
            ConvNet,
            lambda: head_network.teach(self._patches, targets, weight, steps, self._seed, start),
        )

    def _held_out(self, fold: int) -> tuple[np.ndarray, np.ndarray]:
        """The numbers of the sample's rows in this fold, and their crops."""
        held = np.flatnonzero(self._sample.rows["track"] % FOLDS == fold)
        rows, shard = self._sample.rows[held], self._sample.shard[held]
        shards = ((self._data.shards[k], rows[shard == k]) for k in np.unique(shard))
        return held, np.concatenate([shard.heads(rows) for shard, rows in shards])

    def loses_to(self, forest: Forest, fold: int, fitted: Calibrated) -> bool:
        """Whether a forest that had no teachers comes nearer to what was seen of held-out heads."""
        held, heads = self._held_out(fold)
        seen = ~np.isnan(seen_deg := self._seen_deg[held])
        ours, theirs = (
            np.abs(wrap_deg(summarise(softmax(log_like[seen]))[:, 0] - seen_deg[seen])).sum()
            for log_like in (fitted.log_like, forest.classify(heads)[0])
        )
        log.debug("with teachers %.1f, without %.1f", ours / seen.sum(), theirs / seen.sum())
        return bool(theirs < ours)

    def calibrate(self, fold: int, forest: Forest, net: ConvNet, chain: ChainModel) -> Calibrated:
        """Weighs a forest and a network that have not seen `fold`, and blurs their posterior, so
        that on its tracks they come as near as they can to the teachers' posterior."""
        sample, (held, heads) = self._sample, self._held_out(fold)
        rows, (by_forest, leaves) = sample.rows[held], forest.classify(heads)
        by_network = HeadNetworkRunner(HeadNetwork(net)).log_like(heads)
        share, least_gain = self._best_mix(held, by_forest, by_network, chain)
        mixed = (share * by_forest + (1 - share) * by_network).astype(np.float32)
        asked = np.isin(held, sample.asked)
        wanted, walking = self._consensus.posterior[held[asked]], rows["weight"][asked, None] > 0

        def parts(x: np.ndarray) -> tuple[np.float32, np.ndarray]:
            values = np.exp(x.clip(-6, 4.5)).astype(np.float32)
            blur = wrapped_normal(
                BIN_CENTRES_DEG, values[1::2, None], values[2::2, None].clip(max=1)
            )
            return np.float32(max(values[0], least_gain)), blur.astype(np.float32)

        def cross_entropy(x: np.ndarray) -> float:
            gain, blur = parts(x)
            p = em.expect(chain, rows, gain * mixed, leaves).direction[asked]
            p = np.where(walking, p @ blur_matrix(blur[1]), p @ blur_matrix(blur[0]))
            return -(wanted * np.log(p)).sum(dtype=float) + ((x - _START) ** 2).sum()

        simplex = _START + np.vstack([np.zeros(len(_START)), np.eye(len(_START)) * 0.6])
        options = {"initial_simplex": simplex, "maxfev": 100}
        gain, blur = parts(minimize(cross_entropy, _START, method="Nelder-Mead", options=options).x)
        gains = float(gain * share), float(gain * (1 - share))
        log.debug("gains %s", gains)
        return Calibrated(*gains, replace(chain, blur=blur), rows, gain * mixed)

    def _best_mix(
        self, held: np.ndarray, by_forest: np.ndarray, by_network: np.ndarray, chain: ChainModel
    ) -> tuple[float, float]:
        """The forest's share, and the gain, that best foretell what was seen directly. The
        teachers' posterior would favour the network, which has learned their mistakes too, and
        would never let the two be surer than the teachers are."""
        rows, seen_deg = self._sample.rows[held], self._seen_deg[held]
        seen = ~np.isnan(seen_deg)
        weight = np.minimum(gaps_s(rows)[seen], 1)
        near_seen = wrapped_normal(BIN_CENTRES_DEG - seen_deg[seen, None], *_SEEN_RELIABILITY)

        def fit(mix: tuple[float, float]) -> float:
            share, gain = mix
            mixed = (gain * (share * by_forest + (1 - share) * by_network)).astype(np.float32)
            blind = em.expect(chain, rows, mixed, blind=True).direction[seen]
            return weight @ np.log((blind * near_seen).sum(1)) - abs(share - _SHARES[1])

        return max(itertools.product(_SHARES, _GAINS), key=fit)
