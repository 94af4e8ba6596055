"""The closed forms that stand in for two of scipy's distributions, and for two of its functions."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

from abcsn.inference.simple_priors import SimplePrior, as_scipy
from abcsn_sim.arrays import cumulative_integral, ranks


@given(st.sampled_from(["uniform", "norm"]), st.floats(-100, 100), st.floats(1e-6, 100))
def test_a_simple_prior_is_scipys_to_the_last_bit(family, location, scale):
    ours = pickle.loads(pickle.dumps(SimplePrior(family, location, scale)))
    theirs = getattr(stats, family)(location, scale)
    levels = [-0.1, 0, 1e-15, 0.3, 0.999, 1, 1.1, np.nan]
    np.testing.assert_array_equal(ours.ppf(levels), theirs.ppf(levels))
    np.testing.assert_array_equal(ours.isf(levels), theirs.isf(levels))
    for method in ("support", "median", "std", "mean"):
        assert getattr(ours, method)() == getattr(theirs, method)()
    assert type(as_scipy(ours)) is type(theirs)


def test_ranks_and_integrals_are_scipys(rng):
    tied = rng.integers(8, size=30).astype(float)
    np.testing.assert_array_equal(ranks(tied), stats.rankdata(tied))
    x, y = np.sort(rng.random(9)), rng.random((3, 9))
    expected = integrate.cumulative_trapezoid(y, x, initial=0)
    assert cumulative_integral(y, np.diff(x)) == pytest.approx(expected)
