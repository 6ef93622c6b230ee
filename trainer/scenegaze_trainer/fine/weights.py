"""The weights of equations 9 and 15, fitted on predictions for people who were held out."""

import warnings
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from scenegaze.coarse.chain import softmax
from scenegaze.fine import cliques
from scenegaze.fine.cliques import CLIQUES, JOINT, MEMBERS
from scenegaze.fine.cues import CUES, POSES_DEG

with warnings.catch_warnings():
    warnings.simplefilter("ignore")  # that it cannot plot
    import cma

_EXAMPLES, _EVALUATIONS = 2500, 1500
_DEG_A_NAT = 5  # the loss counts the error of the mean as well as the likelihood of the label
_OPTIONS = {"verbose": -9, "verb_log": 0, "tolfun": 1e-4, "seed": np.nan}  # quiet, on our own dice
_LEAST_BETA = 1e-3  # so that any cue can carry on alone
_LANDMARK = CLIQUES.index((CUES.index("landmark"),))
# What a cue, or the joint cliques, must take off the loss to be worth the time. Less than this
# makes no difference once the regressions have placed the estimate.
_PAYS = 0.1


def log_loss(log_p: np.ndarray, shares: np.ndarray) -> float:
    return -float((shares * np.log(softmax(log_p) + 1e-12)).sum()) / len(shares)


def fit_patch_weights(kinds: np.ndarray, found: np.ndarray, shares: np.ndarray) -> np.ndarray:
    def loss(weights: np.ndarray) -> float:
        return log_loss(cliques.patch_cue(kinds, found, weights), shares)

    return minimize(loss, [0.5, 0.5], bounds=[(0.05, 2)] * 2).x.astype(np.float32)


@dataclass(frozen=True, eq=False)
class Energy:
    """Each example's terms of equation 9, as (examples, 15, 13), and its cues that were found."""

    forests: np.ndarray
    counts: np.ndarray
    found: np.ndarray

    def take(self, rows: np.ndarray) -> "Energy":
        return Energy(self.forests[rows], self.counts[rows], self.found[rows])

    def log_posteriors(self, betas: np.ndarray, count_weight: float) -> np.ndarray:
        shares = cliques.clique_weights(betas, cliques.whole_cliques(self.found))[:, None]
        count_weight *= bool(betas[JOINT].any())  # as in `FineModel.poses`
        return (shares @ self.forests + count_weight * (shares @ self.counts))[:, 0]


def fit_betas(
    energy: Energy, shares: np.ndarray, plain: np.ndarray, seed: int
) -> tuple[np.ndarray, float]:
    """(2, 15) the default model's betas and the full one's, and the weight of the counts."""
    rng = np.random.default_rng(seed)
    # Most are pictures as they were given, or the weights would suit only spoilt ones.
    given, varied = (rng.permutation(np.flatnonzero(part)) for part in (plain, ~plain))
    rows = np.concatenate([given[:_EXAMPLES], varied[: _EXAMPLES // 4]])
    energy, shares = energy.take(rows), shares[rows]

    def search(kept: np.ndarray, start: np.ndarray, evaluations: int) -> tuple[float, np.ndarray]:
        """Over the weights' square roots, which keeps them positive. The last is the counts'."""

        def weights(roots: np.ndarray) -> np.ndarray:
            squares = np.append((roots[:-1] ** 2 + _LEAST_BETA) * kept, roots[-1] ** 2)
            # The other cues know only the training set's few people, and flatter themselves on
            # it. The landmark cue is worth more on everyday faces, so it has half the say or more.
            squares[_LANDMARK] = max(squares[_LANDMARK], squares[:-1].sum() - squares[_LANDMARK])
            if not kept.all():
                squares[-1] = start[-1]  # both models share it
            return squares.astype(np.float32)

        def loss(roots: np.ndarray) -> float:
            tried = weights(roots)
            log_p = energy.log_posteriors(tried[:-1], tried[-1])
            error_deg = float(np.abs((softmax(log_p) - shares) @ POSES_DEG).mean())
            return log_loss(log_p, shares) + error_deg / _DEG_A_NAT

        options = _OPTIONS | {"maxfevals": evaluations, "randn": lambda *n: rng.standard_normal(n)}
        strategy = cma.CMAEvolutionStrategy(np.sqrt(start), 0.08, options).optimize(loss)
        return strategy.result.fbest, weights(strategy.result.xbest).clip(0, 10)

    kept = np.ones(len(CLIQUES), bool)
    least, full = search(kept, np.full(len(CLIQUES) + 1, 1 / len(CLIQUES)), _EVALUATIONS)
    default = full
    joint = np.arange(len(CLIQUES)) >= JOINT.start
    # The dearest first. The other two cues come almost free with the detector and the gradients.
    for dropped in joint, *(MEMBERS[:, CUES.index(cue)] > 0 for cue in ("region", "edge")):
        fewer = kept & ~dropped
        loss, weights = search(fewer, default, _EVALUATIONS // 3)
        if loss < least + _PAYS:
            kept, default = fewer, weights
    return np.array([default[:-1], full[:-1]]), float(full[-1])
