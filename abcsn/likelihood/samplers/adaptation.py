"""Fit a proposal to a posterior by population Monte Carlo (Cappé et al. 2008).

Chains that draw from it then forget their past in a step or two.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from abcsn.inference.mixture import Mixture, fit_mixture, thin_weighted
from abcsn.likelihood.samplers.optimise import approximate
from abcsn.likelihood.samplers.proposal import Proposal, Ridge, with_tails
from abcsn.likelihood.samplers.search import wide_posterior
from abcsn.likelihood.samplers.target import Target
from abcsn.posterior import Floats, effective_sample_size, resample

_LEAST_DRAWS, _DRAWS_PER_DIMENSION = 1500, 150  # in a round
# Even weights do not show that a thin ridge has been followed to its ends; rounds do.
_LEAST_ROUNDS, _LEAST_CHEAP_ROUNDS = 2, 5
_MOST_ROUNDS = 30
# Beyond the least, rounds go on until they have cost this share of what the chains then would.
_SHARE_OF_SAMPLING = 0.7
_POOLED_ROUNDS = 6  # each fit uses the points of this many
_ROUNDS_OF_POINTS_TO_FIT = 3  # thinned to so many rounds' worth
_FITTING_STEPS = 15

# The mixture is fitted to the posterior raised to the power 1 − this / √d, so that it errs wide.
_FLATTENING = 0.35
_FLATTEST = 0.75
# The largest weights are cut down, until this share of a round's draws count. To cut more would
# hide the tails that the proposal lacks.
_LEAST_EFFECTIVE_SHARE = 0.15
_FEWEST_CAPPED = 4
_SCOUTS_SHARE = 0.04  # of the draws: from Gaussians about the points that were most underrated
_SCOUTS = 4


class _Round(NamedTuple):
    points: Floats  # [n, d]
    weights: Floats  # [n], for the fit. Their sum is their effective number.


class Adaptation:
    """`proposal` is the latest, and improves with each call of `adapt`."""

    def __init__(self, target: Target, rng: np.random.Generator) -> None:
        self._target, self._rng = target, rng
        self._wide = wide_posterior(target, rng) if target.start is None else None
        self._fitted = self._wide or approximate(target, rng)
        self._ridge = Ridge.straight(target.dimension)
        if self._wide is None and target.start is None:
            self._ridge = Ridge.trace(target.log_posterior, self._fitted)
        self._rounds: list[_Round] = []
        self.proposal = self._plain_proposal()
        self._efficiencies: list[float] = []  # of each round: the share of its draws that count

    @property
    def autocorrelation_time(self) -> float:
        """In steps, as the last rounds predict it. One round alone may have missed a tail."""
        # A chain rests at a point for about as many steps as its weight is above the mean.
        return 2 / min(self._efficiencies[-2:]) - 1

    def adapt(self, underrated: Floats | None = None) -> None:
        """Refit in rounds. The first explores around any `underrated` points [n, d]."""
        target, spent_before = self._target, self._target.evaluations
        if underrated is not None:
            self._explore(underrated, target.log_posterior(underrated))
        least = _LEAST_CHEAP_ROUNDS if target.is_cheap else _LEAST_ROUNDS
        for done in range(1, _MOST_ROUNDS + 1):
            self._one_round()
            sampling = min(target.wanted * self.autocorrelation_time, target.most_evaluations)
            if done >= least and target.evaluations - spent_before > _SHARE_OF_SAMPLING * sampling:
                return

    def posterior_points(self, count: int) -> Floats:
        """Points [count, d] that are roughly draws from the posterior. Some may be repeated."""
        points, weights = self._pooled()
        return points[resample(weights, count, self._rng)]

    def _one_round(self) -> None:
        dimension = self._target.dimension
        count = max(_LEAST_DRAWS, _DRAWS_PER_DIMENSION * dimension)
        points = self.proposal.draw(count, self._rng)
        log_posterior = self._target.log_posterior(points)
        if np.isinf(log_posterior).all():  # the Gaussian at a peak that lies against a wall
            self._efficiencies.append(1 / count)
            self._fitted = self._fitted.widened(1 / 2)
            self.proposal = self._plain_proposal()
            return
        log_proposal = self.proposal.log_density(points)
        plain_weights = softmax(log_posterior - log_proposal)
        self._efficiencies.append(effective_sample_size(plain_weights) / count)

        power = max(1 - _FLATTENING / np.sqrt(dimension), _FLATTEST)
        weights = _capped(power * log_posterior - log_proposal)
        self._rounds.append(_Round(points, weights * effective_sample_size(weights)))
        kept, weights = thin_weighted(*self._pooled(), _ROUNDS_OF_POINTS_TO_FIT * count, self._rng)
        self._ridge = Ridge.fit(kept, weights)
        straightened = kept - self._ridge.bend(kept)
        self._fitted = fit_mixture(straightened, weights, self._rng, _FITTING_STEPS)
        self._explore(points, log_posterior)

    def _pooled(self) -> _Round:
        recent = self._rounds[-_POOLED_ROUNDS:]
        weights = np.concatenate([part.weights for part in recent])
        return _Round(np.vstack([part.points for part in recent]), weights / weights.sum())

    def _explore(self, points: Floats, log_posterior: Floats) -> None:
        """Make a proposal of the fitted mixture, with scouts where it most underrates `points`."""
        plain = self._plain_proposal()
        worst = points[np.argsort(plain.log_density(points) - log_posterior)[:_SCOUTS]]
        worst = worst - self._ridge.bend(worst)
        nearest = self._fitted.membership(worst)[0].argmax(axis=0)
        scouts = Mixture(np.full(len(worst), 1 / len(worst)), worst, self._fitted.factors[nearest])
        both = Mixture.of([(1 - _SCOUTS_SHARE, plain.straightened), (_SCOUTS_SHARE, scouts)])
        self.proposal = replace(plain, straightened=both)

    def _plain_proposal(self) -> Proposal:
        return Proposal(self._ridge, with_tails(self._fitted, self._ridge), self._wide)


def _capped(log_weights: Floats) -> Floats:
    """Weights that sum to one, with the largest cut to the least of them."""
    descending = np.sort(log_weights[np.isfinite(log_weights)])[::-1]
    capped = min(_FEWEST_CAPPED, len(descending))
    while True:
        weights = np.asarray(softmax(np.minimum(log_weights, descending[capped - 1])))
        if effective_sample_size(weights) >= _LEAST_EFFECTIVE_SHARE * len(descending):
            return weights
        capped = min(2 * capped, len(descending))
