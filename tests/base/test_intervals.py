import numpy as np
import pytest
from scipy import stats

from scenegaze.base.intervals import clustered_share, mean_interval, t_quantile, wilson


@pytest.mark.parametrize(("hits", "trials"), [(0, 1), (1, 1), (1, 2), (0, 205), (37, 90), (9, 9)])
def test_wilson_agrees_with_scipy(hits, trials):
    found = wilson(hits, trials)
    expected = stats.binomtest(hits, trials).proportion_ci(method="wilson")
    assert (found.low, found.high) == pytest.approx(tuple(expected), abs=1e-12)
    assert 0 <= found.low <= found.value == hits / trials <= found.high <= 1


@pytest.mark.parametrize("degrees", [1, 1.3, 2, 5.5, 13, 200, 1e6])
def test_the_t_quantile_agrees_with_scipy(degrees):
    assert t_quantile(degrees) == pytest.approx(stats.t.ppf(0.975, degrees), rel=1e-4)


def test_a_means_interval_agrees_with_scipy():
    values = np.random.default_rng(0).normal(20, 5, 12)
    found, expected = mean_interval(values), stats.ttest_1samp(values, 0).confidence_interval()
    assert (found.low, found.high) == pytest.approx(tuple(expected), rel=1e-4)


def test_clusters_that_differ_are_allowed_for():
    rng, held, held_if_pooled = np.random.default_rng(0), 0, 0
    for _ in range(400):
        sizes = rng.integers(5, 40, 12)
        hits = rng.binomial(sizes, rng.beta(3, 2, 12))
        found, pooled = clustered_share(hits, sizes), wilson(hits.sum(), sizes.sum())
        held += found.low <= 0.6 <= found.high
        held_if_pooled += pooled.low <= 0.6 <= pooled.high
    assert 0.91 < held / 400 < 0.99 and held_if_pooled / 400 < 0.75
