"""From behaviour priors to the chain's tables (Benfold and Reid, sections 2.1 and 2.4).

Equation 9 multiplies T by M, but T already holds M's kernels, and with A on top the chain would
not settle on the steady state, which is the only supervision. So a step here first draws the next
rotation state and then turns by that state's kernel. The draw is A, tilted as little as possible
to give each direction the weights z of equation 10. In the steady state, directions then move by
exactly T, and the joint chain keeps that steady state at every step length.
"""

import msgspec
import numpy as np
from scipy.linalg import circulant, expm, logm
from scipy.optimize import lsq_linear
from scipy.stats import norm

from scenegaze.coarse._chain import STEP_REACH
from scenegaze.coarse.chain import Motion
from scenegaze.coarse.priors import Priors
from scenegaze.geometry.angles import BIN_DEG, BINS

INTERVALS_S = np.geomspace(1 / 120, 0.15, 18)
MIN_WEIGHT = 1e-3  # equations 12 to 14, kept off zero so that no turn is impossible
PENALTY = 1e5  # the square root of 1 / (2 mu) in equation 18
_QUANTILES = norm.ppf((np.arange(2000) + 0.5) / 2000)
_MORE_TURNS, _FASTER_TURNS = 4, 2


def quickened(priors: Priors) -> Priors:
    """Labellers miss quick glances, so the priors' heads are too sluggish for a good forest."""
    start = min(_MORE_TURNS * priors.acceleration[0][1], 0.3)
    return msgspec.structs.replace(
        priors,
        turn_median_deg_s=priors.turn_median_deg_s * _FASTER_TURNS,
        acceleration=((1 - 2 * start, start, start), *priors.acceleration[1:]),
    )


def step_kernels(priors: Priors, interval_s: float) -> tuple[float, np.ndarray]:
    """Figure 5, quantised: a still head's chance to slip a bin, and a turning head's steps."""

    def quantise(deg_s: np.ndarray) -> np.ndarray:
        # A head that turns by 0.2 bins leaves its bin a fifth of the time.
        bins = np.minimum(deg_s * interval_s / BIN_DEG, STEP_REACH)
        return np.maximum(0, 1 - np.abs(bins[:, None] - np.arange(STEP_REACH + 1))).mean(0)

    still = quantise(np.abs(_QUANTILES) * priors.still_sd_deg_s)
    turn = quantise(priors.turn_median_deg_s * np.exp(_QUANTILES * priors.turn_log_sd))
    return (1 - still[0]) / 2, turn


def step_matrices(slip: float, turn: np.ndarray) -> np.ndarray:
    """(3, 32, 32) the q of equation 10, by [state, from direction, to direction]."""
    still, positive = np.zeros((2, BINS))
    still[[-1, 0, 1]] = slip, 1 - 2 * slip, slip
    positive[: len(turn)] = turn
    return np.stack([circulant(still), circulant(positive).T, circulant(positive)])


def acceleration(priors: Priors, interval_s: float) -> np.ndarray:
    """A over another interval, through the rates of switching that give the fitted A."""
    rates = np.maximum(logm(np.array(priors.acceleration)).real, 1e-3)
    rates -= np.diag(rates.sum(1))
    return expm(rates * interval_s / priors.acceleration_interval_s)


def optimise_weights(q: np.ndarray, steady: np.ndarray, preferred: np.ndarray) -> np.ndarray:
    """(3, 32) the z that maximise equation 18. With bounds for its inequalities, that is linear
    least squares, which is solved exactly."""
    total = np.tile(np.eye(BINS), 3)  # equation 11
    settled = (q * steady[:, None] / steady).reshape(-1, BINS).T  # equation 16
    solution = lsq_linear(
        np.vstack([np.eye(3 * BINS), PENALTY * total, PENALTY * settled]),  # equation 17 on top
        np.r_[np.repeat(preferred, BINS), np.full(2 * BINS, PENALTY)],
        bounds=(MIN_WEIGHT, np.inf),
        method="bvls",
    )
    return solution.x.reshape(3, BINS)


def couple(a: np.ndarray, arriving: np.ndarray, leaving: np.ndarray) -> np.ndarray:
    """(3, 3, 32) for each direction, the matrix nearest to A (in relative entropy) that turns the
    rotation states that arrive into those that must leave. Sinkhorn's scaling finds it."""
    flow = a[:, :, None] * arriving[:, None]
    for _ in range(5000):
        flow *= leaving / flow.sum(0)
        excess = flow.sum(1) / arriving
        flow /= excess[:, None]
        if np.abs(excess - 1).max() < 1e-7:
            break
    return flow / arriving[:, None]


def build_motion(priors: Priors) -> Motion:
    steady_states = np.full(BINS, 1 / BINS), priors.steady_state()  # standing, walking
    preferred = acceleration(priors, 1e3)[0]
    slips, turns, switches, starts = [], [], [], []
    for interval_s in INTERVALS_S:
        slip, turn = step_kernels(priors, interval_s)
        q, a = step_matrices(slip, turn), acceleration(priors, interval_s)
        leaving = [s * optimise_weights(q, s, preferred) for s in steady_states]
        arriving = np.einsum("wri,rij->wrj", leaving, q)
        slips.append(slip)
        turns.append(turn)
        switches.append([couple(a, *flows) for flows in zip(arriving, leaving, strict=True)])
        starts.append(arriving)
    # A track's first frame has no interval; the steady state hardly depends on it.
    start = starts[np.abs(INTERVALS_S - 0.1).argmin()]
    return Motion(*(np.array(x, np.float32) for x in (INTERVALS_S, slips, turns, switches, start)))


def spread_by(priors: Priors, spread: float) -> Priors:
    narrow, wide = priors.offset_sd_deg
    return msgspec.structs.replace(priors, offset_sd_deg=(narrow * spread, wide * spread))
