import numba
import numpy as np
import pytest
from scipy import stats

from abcsn_sim.kernels.jit import register_inlined
from abcsn_sim.kernels.random import normal, normal_below, split, uniform

register_inlined()

KEY = np.uint64(7)


@numba.njit
def draws(key, count):
    out = np.empty((count, 3))
    for i in range(count):
        out[i] = normal(key, i), uniform(split(key, i), 0), normal(split(key, i), 0)
    return out


@numba.njit
def truncated(bound, key, count):
    return np.array([normal_below(bound, split(key, i)) for i in range(count)])


def test_draws_follow_their_distributions_into_the_tails():
    along, flat, across = draws(KEY, 2_000_000).T
    assert stats.kstest(flat, "uniform").pvalue > 1e-3
    edges = np.r_[-np.inf, np.linspace(-4.2, 4.2, 43), np.inf]
    for values in (along, across):
        expected = np.diff(stats.norm.cdf(edges)) * len(values)
        assert stats.chisquare(np.histogram(values, edges)[0], expected).pvalue > 1e-3
    assert abs(np.corrcoef([along[1:], along[:-1], across[1:]]) - np.eye(3)).max() < 0.003


@pytest.mark.parametrize("bound", [-12.0, -2.0, 0.0, 0.3, 4.0])
def test_truncated_draws(bound):
    assert (
        stats.kstest(truncated(bound, KEY, 50_000), stats.truncnorm(-np.inf, bound).cdf).pvalue
        > 1e-3
    )
