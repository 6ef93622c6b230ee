"""From a dataset to the teachers' labels and a head network, and how far that can be trusted."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize

from scenegaze.coarse.chain import ChainModel, softmax, summarise
from scenegaze.coarse.forest import Forest
from scenegaze.coarse.head_network import HeadNetwork, HeadNetworkRunner
from scenegaze.coarse.priors import Priors
from scenegaze.config.schema import Config
from scenegaze.geometry.angles import BIN_CENTRES_DEG, blur_matrix, wrapped_normal
from scenegaze.vision.convnet import ConvNet
from scenegaze.vision.crop import crops_in
from scenegaze_trainer.chain import em
from scenegaze_trainer.data.dataset import Dataset
from scenegaze_trainer.data.shards import FOLDS
from scenegaze_trainer.jobs.checkpoint import Checkpoints
from scenegaze_trainer.jobs.workers import Workers
from scenegaze_trainer.teachers import head_network
from scenegaze_trainer.teachers.evidence import WAVE, agree, from_directions
from scenegaze_trainer.teachers.observe import Observed, observe
from scenegaze_trainer.teachers.sample import Sample, draw

_LABELS = 0.6  # the length of a mean direction from which a head gets the teachers' label
_STEPS, _STEPS_A_HEAD = (300, 3000), 0.8  # of each of the two trainings
_GIVEN_WEIGHT = 3.0
_START = np.log([0.3, 1.0, 15, 0.05, 10, 0.03])  # the gains, then standing and walking blurs


@dataclass(frozen=True, eq=False)
class Calibrated:
    """rows, log_like: of the held-out tracks, by appearance alone."""

    forest_gain: float
    network_gain: float
    chain: ChainModel
    rows: np.ndarray
    log_like: np.ndarray


class Teaching:
    """Making one gives the dataset the teachers' labels. `parent` teaches too."""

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
        self._patches, more = sample.patches(data.shards, asked), []
        if parent:
            log_like = HeadNetworkRunner(parent).log_like(crops_in(self._patches))
            more.append(from_directions(asked, softmax(log_like) @ WAVE))
        self._consensus = agree(sample, observed, priors, more)
        self.spread, posterior = self._consensus.spread, self._consensus.posterior
        clear = np.abs(posterior @ WAVE) > _LABELS
        data.relabel(sample.shard[clear], sample.row[clear], summarise(posterior[clear])[:, 0])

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

    def calibrate(self, fold: int, forest: Forest, net: ConvNet, chain: ChainModel) -> Calibrated:
        """Weighs a forest and a network that have not seen `fold`, and blurs their posterior, so
        that on its tracks they come as near as they can to the teachers' posterior."""
        sample = self._sample
        held = np.flatnonzero(sample.rows["track"] % FOLDS == fold)
        rows, shard = sample.rows[held], sample.shard[held]
        heads = np.concatenate(
            [self._data.shards[k].heads(rows[shard == k]) for k in np.unique(shard)]
        )
        by_forest, leaves = forest.classify(heads)
        by_network = HeadNetworkRunner(HeadNetwork(net)).log_like(heads)
        asked = np.isin(held, sample.asked)
        wanted, walking = self._consensus.posterior[held[asked]], rows["weight"][asked, None] > 0

        def parts(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            values = np.exp(x.clip(-6, 4.5)).astype(np.float32)
            blur = wrapped_normal(
                BIN_CENTRES_DEG, values[2::2, None], values[3::2, None].clip(max=1)
            )
            return values[0] * by_forest + values[1] * by_network, blur.astype(np.float32)

        def cross_entropy(x: np.ndarray) -> float:
            log_like, blur = parts(x)
            p = em.expect(chain, rows, log_like, leaves).direction[asked]
            p = np.where(walking, p @ blur_matrix(blur[1]), p @ blur_matrix(blur[0]))
            return -(wanted * np.log(p)).sum(dtype=float) + ((x - _START) ** 2).sum()

        simplex = _START + np.vstack([np.zeros(len(_START)), np.eye(len(_START)) * 0.6])
        options = {"initial_simplex": simplex, "maxfev": 120}
        x = minimize(cross_entropy, _START, method="Nelder-Mead", options=options).x
        log_like, blur = parts(x)
        forest_gain, network_gain = np.exp(x[:2].clip(-6, 4.5)).tolist()
        return Calibrated(forest_gain, network_gain, replace(chain, blur=blur), rows, log_like)
