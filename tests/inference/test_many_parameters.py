"""Above twelve parameters, the posterior comes from the Gaussian emulator and Markov chains."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import abcsn
from abcsn.inference.crank_nicolson import Chains
from abcsn.inference.straightening import Straightening


def linear_problem(rng, dimension, n_summaries):
    """The simulator, its prior, the data, and the exact means and widths."""
    mixing = rng.normal(size=(dimension, n_summaries)) * np.geomspace(0.2, 5, dimension)[:, None]
    observed = rng.normal(rng.normal(size=dimension) @ mixing)
    covariance = np.linalg.inv(np.eye(dimension) + mixing @ mixing.T)
    prior = {f"p{i}": stats.norm() for i in range(dimension)}
    exact = covariance @ mixing @ observed, np.sqrt(np.diag(covariance))
    return (lambda theta, rng: rng.normal(theta @ mixing), prior, observed), exact


def test_thirty_parameters_match_the_exact_posterior_within_their_stated_errors(rng):
    problem, (mean, width) = linear_problem(rng, 30, 50)
    posterior = abcsn.smc(*problem, 5000, seed=1)
    assert (posterior.verdict, posterior.n_simulations) == ("ok", 5000)
    errors = np.array(list(posterior.mc_errors.values()))
    shifts = (posterior.samples.mean(axis=0) - mean) / width
    assert errors.max() < 0.15
    assert 0.5 < np.sqrt(np.mean((shifts / errors) ** 2)) < 1.7
    np.testing.assert_allclose(posterior.samples.std(axis=0), width, rtol=0.1)
    assert len(np.unique(posterior.samples[:, 0])) > 0.7 * len(posterior.samples)


def test_many_parameters_with_noise_that_is_far_from_gaussian_are_unconverged():
    prior = {f"p{i}": stats.norm() for i in range(14)}

    def simulate(theta, rng):
        return theta + 0.2 * rng.choice([-1, 1], theta.shape) + rng.normal(0, 0.02, theta.shape)

    assert abcsn.smc(simulate, prior, np.zeros(14), 3000).verdict == "unconverged"


def banana(normal):
    """Two columns follow the square of the first."""
    points = normal.copy()
    points[:, 1:3] = 0.2 * normal[:, 1:3] + normal[:, :1] ** 2 * [1.0, -0.5]
    return points


def test_chains_fill_a_bent_ridge_from_its_middle(rng):
    def log_density(points):
        normal = points.copy()
        normal[:, 1:3] = (points[:, 1:3] - points[:, :1] ** 2 * [1.0, -0.5]) / 0.2
        return -0.5 * (normal**2).sum(axis=1)

    chains = Chains(log_density, banana(0.5 * rng.normal(size=(4000, 15))), 0.3, rng)
    for _ in range(10):
        assert chains.move(0.5) <= 0.5
    widths = np.r_[1, np.sqrt(2.04), np.sqrt(0.54), np.ones(12)]
    np.testing.assert_allclose(chains.points.std(axis=0), widths, rtol=0.12)
    assert chains.points[:, 1].mean() == pytest.approx(1, abs=0.1)


def test_chains_reach_a_tail_that_runs_to_the_edge_of_a_uniform_prior(rng):
    """The data measure the square of the first parameter, as they do a scatter."""

    def log_likelihood(scatter):
        return -0.5 * ((scatter**2 - 0.02) / 0.009) ** 2

    def log_density(points):
        return log_likelihood(stats.norm.cdf(points[:, 0])) - 0.5 * (points**2).sum(axis=1)

    start = rng.normal(size=(4000, 15)) * np.r_[0.1, np.ones(14)] + np.r_[-1.1, np.zeros(14)]
    chains = Chains(log_density, start, 0.3, rng)
    for _ in range(12):
        chains.move(0.5)
    grid = np.linspace(0, 1, 10_000)
    exact = np.average(grid < 0.05, weights=np.exp(log_likelihood(grid)))
    assert np.mean(stats.norm.cdf(chains.points[:, 0]) < 0.05) == pytest.approx(exact, rel=0.25)


@given(st.integers(0, 2**32))
def test_straightening_removes_a_bend_and_can_be_undone(seed):
    points = banana(np.random.default_rng(seed).normal(size=(500, 5)).clip(-2.9, 2.9))
    straightening = Straightening.fit(points)
    straight = straightening.straightened(points)
    assert straightening.bends[0].column == 0
    assert abs(np.corrcoef(straight[:, 0] ** 2, straight[:, 1])[0, 1]) < 0.3
    np.testing.assert_allclose(straightening.bent(straight), points, atol=1e-10)
