"""Climbs, proposals and samplers on shapes whose answers are known in closed form."""

import numpy as np
import pytest
from scipy import special, stats

from abcsn.inference.mixture import Mixture
from abcsn.likelihood import normal_tail
from abcsn.likelihood.samplers import chains, sample
from abcsn.likelihood.samplers.climbing import climb, distinct_peaks
from abcsn.likelihood.samplers.optimise import approximate, find_peaks
from abcsn.likelihood.samplers.proposal import Proposal, Ridge, with_tails
from abcsn.likelihood.samplers.space import Space
from abcsn.likelihood.samplers.target import Target
from abcsn.likelihood.term import NUMPY

CHEAP, COSTLY = 1000, 50  # sets of parameters in one call


def target_of(log_likelihood, size, rows, prior=None, **fields):
    space = Space.of({f"p{k}": prior or stats.norm() for k in range(size)})
    return Target(space, lambda _, theta, __: log_likelihood(theta), rows, **fields)


def banana(theta):
    """The second parameter follows the square of the first, and the rest are round."""
    across = theta[:, 1] - 0.5 * theta[:, 0] ** 2
    return -0.5 * (24 * theta[:, 0] ** 2 + (across / 0.005) ** 2 + 99 * (theta[:, 2:] ** 2).sum(1))


def test_the_interpolated_normal_tail_is_scipys(rng):
    deviates = np.r_[rng.uniform(-45, 12, 20_000), -16, 9, 1e300, np.inf, -np.inf, np.nan]
    for name in ("ndtr", "log_ndtr"):
        found, exact = getattr(normal_tail, name)(deviates, NUMPY), getattr(special, name)(deviates)
        np.testing.assert_allclose(found, exact, rtol=0, atol=1e-10)


def test_a_climb_finds_a_thin_tilted_peak_in_few_evaluations(rng):
    axes = np.geomspace(1e-4, 0.5, 12)[:, None] * stats.ortho_group.rvs(12, random_state=rng)
    centre, per_axis = rng.normal(size=12), np.linalg.inv(axes)
    target = target_of(lambda theta: -0.5 * (((theta - centre) @ per_axis) ** 2).sum(1), 12, CHEAP)
    peak = climb(target.log_likelihood, np.zeros(12))
    assert np.abs((peak.point - centre) @ per_axis).max() < 1e-3
    assert target.evaluations < 1500


def test_climbs_to_one_peak_give_it_once_and_the_highest_is_first():
    def two_peaks(points):
        return np.logaddexp(-50 * ((points + 1) ** 2).sum(1), 1 - 50 * ((points - 1) ** 2).sum(1))

    peaks = distinct_peaks(two_peaks, np.array([[-2, -1], [1, 2], [-0.5, -0.7], [0.4, 0.9]]))
    np.testing.assert_allclose([peak.point for peak in peaks], [[1, 1], [-1, -1]], atol=1e-4)


def test_a_search_from_a_similar_posteriors_peaks_is_short_and_ranks_them_anew(rng):
    def tilted(shift, favour):
        def log_likelihood(theta):
            first, second = (-200 * ((theta - shift + end) ** 2).sum(1) for end in (1, -1))
            return np.logaddexp(first, second + favour)

        return log_likelihood

    earlier = distinct_peaks(tilted(0, -9), np.outer([-1.1, 1.1], np.ones(6)))
    target = target_of(tilted(0.1, 9), 6, COSTLY, similar_peaks=earlier)
    found = np.array([peak.point for peak in find_peaks(target, rng)])
    np.testing.assert_allclose(found, np.outer([1.1, -0.9], np.ones(6)) * 400 / 401, atol=1e-4)
    assert target.evaluations < 300

    def only_near_zero(theta):
        return np.where(np.abs(theta[:, 0]) < 0.8, -50 * (theta**2).sum(1), -np.inf)

    misled = target_of(only_near_zero, 6, COSTLY, similar_peaks=earlier)
    np.testing.assert_allclose(find_peaks(misled, rng)[0].point, 0, atol=1e-4)


def test_a_ridge_is_traced_from_its_peak_and_fitted_from_its_points(rng):
    target = target_of(banana, 4, COSTLY)
    points = rng.normal(0, [0.2, 0.005, 0.1, 0.1], (4000, 4))
    points[:, 1] += 0.5 * points[:, 0] ** 2
    traced = Ridge.trace(target.log_posterior, approximate(target, rng))
    for ridge in (traced, Ridge.fit(points, np.full(4000, 1 / 4000))):
        straightened = points - ridge.bend(points)
        assert ridge.column == 0
        assert np.linalg.det(np.cov(straightened[:, :2].T)) < (1.2 * 0.2 * 0.005) ** 2


def test_a_proposals_density_is_that_of_its_draws(rng):
    """Its weights must turn its draws into any other density's."""
    ridge = Ridge(0, 0.1, 0.8, np.array([[0, 0.02], [0, 0.2], [0, 0], [0, 0]]))
    tilted = Mixture(np.ones(1), np.zeros((1, 2)), np.array([[[1, 0], [0.3, 1]]]))
    proposal = Proposal(ridge, with_tails(tilted, ridge), Mixture.standard(2).widened(2))
    points, other = proposal.draw(100_000, rng), stats.multivariate_normal([0.5, -0.2], 0.5)
    weights = np.exp(other.logpdf(points) - proposal.log_density(points))
    assert weights.mean() == pytest.approx(1, abs=0.03)
    np.testing.assert_allclose(weights @ points / weights.sum(), other.mean, atol=0.03)


@pytest.mark.parametrize(
    ("sampler", "rows", "most_evaluations"),
    [
        ("ensemble", CHEAP, 150_000),
        ("ensemble", COSTLY, 150_000),
        ("metropolis", COSTLY, 400_000),
        ("gibbs", CHEAP, 400_000),
    ],
)
def test_chains_follow_a_thin_curved_ridge_to_its_ends(sampler, rows, most_evaluations, rng):
    target = target_of(banana, 4, rows)
    draws = sample(sampler, target, rng)
    first = np.linspace(-1.5, 1.5, 2001)
    weights = special.softmax(-12.5 * first**2 - 0.5 * (0.5 * first**2) ** 2)
    assert draws.converged and target.evaluations < most_evaluations
    assert draws.points[:, 0].std() == pytest.approx(np.sqrt(weights @ first**2), rel=0.05)
    assert draws.points[:, 1].mean() == pytest.approx(weights @ first**2 / 2, rel=0.1)


def test_chains_that_stick_start_anew_with_a_better_proposal(rng, monkeypatch):
    adapt, calls = chains.Adaptation.adapt, []

    def too_narrow_at_first(self, underrated=None):
        adapt(self, underrated)
        if not calls:
            self.proposal = Mixture.standard(2).widened(0.01)
        calls.append(underrated)

    monkeypatch.setattr(chains.Adaptation, "adapt", too_narrow_at_first)
    target = target_of(lambda theta: -1.5 * (theta**2).sum(1), 2, CHEAP)
    draws = sample("ensemble", target, rng)
    assert draws.converged and len(calls) == 2
    np.testing.assert_allclose(draws.points.std(axis=0), 0.5, rtol=0.05)


@pytest.mark.parametrize("sampler", ["ensemble", "nested"])
def test_a_cheap_likelihoods_separate_modes_get_their_weights(sampler, rng):
    modes = [stats.multivariate_normal([-3, 2], 0.01), stats.multivariate_normal([3, -1], 0.04)]

    def log_likelihood(theta):
        parts = [np.log(w) + mode.logpdf(theta) for w, mode in zip((0.3, 0.7), modes, strict=True)]
        return np.atleast_1d(np.logaddexp(*parts))

    draws = sample(sampler, target_of(log_likelihood, 2, CHEAP, stats.uniform(-5, 10)), rng)
    assert draws.converged and (draws.points[:, 0] < 0).mean() == pytest.approx(0.3, abs=0.03)
    if sampler == "nested":
        assert draws.statistics["log_evidence"] == pytest.approx(-np.log(100), abs=0.06)
