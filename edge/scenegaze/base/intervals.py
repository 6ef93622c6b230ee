"""95% confidence intervals, without SciPy."""

import math
from functools import lru_cache

import msgspec
import numpy as np
from numpy.typing import ArrayLike

Z95 = 1.959963984540054
_LARGEST_T = 13.0  # just over the quantile for one degree of freedom


class Measured(msgspec.Struct, frozen=True):
    """A figure, with the ends of its 95% interval."""

    value: float
    low: float
    high: float


def wilson(successes: float, trials: float) -> Measured:
    """Wilson's score interval for a share of independent trials, of which there must be some."""
    share, weight = successes / trials, Z95**2 / trials
    centre = share + weight / 2
    half = math.sqrt(weight * (share * (1 - share) + weight / 4))
    low, high = (centre - half) / (1 + weight), (centre + half) / (1 + weight)
    return Measured(share, low if share > 0 else 0.0, high if share < 1 else 1.0)


@lru_cache(256)
def t_quantile(degrees: float) -> float:
    """The 97.5% point of Student's t, for one degree of freedom or more.

    With t = sqrt(degrees) tan(angle), the angle's density is a power of its cosine. That is summed
    outward from 0 until it holds 47.5%.
    """
    root = math.sqrt(degrees)
    angles, step = np.linspace(0, math.atan(_LARGEST_T / root), 2001, retstep=True)
    peak = math.exp(math.lgamma((degrees + 1) / 2) - math.lgamma(degrees / 2)) / math.sqrt(math.pi)
    density = peak * np.cos(angles[:-1] + step / 2) ** (degrees - 1)
    return root * math.tan(np.interp(0.475, density.cumsum() * step, angles[1:]))


def mean_interval(values: ArrayLike) -> Measured:
    """Student's interval for the mean of two or more independent values."""
    sample = np.asarray(values, float)
    mean = float(sample.mean())
    half = t_quantile(len(sample) - 1) * float(sample.std(ddof=1)) / math.sqrt(len(sample))
    return Measured(mean, mean - half, mean + half)


def clustered_share(successes: ArrayLike, trials: ArrayLike) -> Measured:
    """A share of trials that come in clusters, such as the people of one frame, with an entry for
    each cluster. It is Wilson's interval for as many independent trials as would be equally
    precise: no more than there are trials, and no fewer than there are clusters."""
    hits, sizes = np.asarray(successes, float), np.asarray(trials, float)
    total, clusters = float(sizes.sum()), int(np.count_nonzero(sizes))
    share = float(hits.sum()) / total
    effective = float(clusters)
    if clusters > 1 and 0 < share < 1:
        variance = float(((hits - share * sizes) ** 2).sum()) / total**2 * clusters / (clusters - 1)
        variance *= (t_quantile(clusters - 1) / Z95) ** 2
        effective = min(max(share * (1 - share) / max(variance, 1e-300), clusters), total)
    interval = wilson(share * effective, effective)
    return Measured(share, interval.low, interval.high)
