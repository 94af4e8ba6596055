"""MCMC by emcee (Foreman-Mackey et al. 2013), with three choices of move.

Warm-up fits the proposals to the posterior; after it they stay fixed.
"""

from collections.abc import Callable
from typing import Any

import emcee
import numpy as np

from abcsn.inference.mixture import Mixture, fit_mixture
from abcsn.likelihood.samplers.adaptation import Adaptation
from abcsn.likelihood.samplers.convergence import run_to_convergence
from abcsn.likelihood.samplers.optimise import approximate, starting_points
from abcsn.likelihood.samplers.proposal import Proposal, with_tails
from abcsn.likelihood.samplers.target import OPTIMAL_STEP, Draws, Target
from abcsn.posterior import Floats

Moves = list[tuple[Any, float]]  # emcee's moves, each with the share of the steps that use it

_WALKERS = 32
_NOISY_WALKERS = 8  # fewer, since each evaluation of a noisy likelihood costs simulations
_STARTING_POINTS = 2000  # that the first moves are fitted to

# Of the ensemble.
_INDEPENDENT_SHARE = 0.85  # of its steps
_NOISY_COMPONENTS, _NOISY_FITTING_STEPS = 3, 10
# Chains that take this many times the predicted evaluations have met a place that the proposal
# underrates. It is fitted again, and they start anew with twice the patience.
_PATIENCE = 3
_LEAST_PATIENT_STEPS = 400  # R-hat needs about these, however few samples are wanted

# Of the random walks' warm-up.
_WARM_UP_ROUNDS = 3
_WARM_UP_STEPS = 160  # in each round,
_WARM_UP_STEPS_PER_DIMENSION = 12  # and this many more for each parameter
# After each round, a walker is moved onto another if its ln posterior is this far below the
# median, plus one for each parameter.
_STRAGGLING = 12.0


def ensemble(target: Target, rng: np.random.Generator) -> Draws:
    """Differential evolution (ter Braak 2006), with independent draws from a fitted mixture."""
    if target.noisy:  # it cannot afford a warm-up, and starts from an emulated posterior instead
        start = approximate(target, rng)
        points = _points_like_posterior(target, start, rng)
        fitted = fit_mixture(
            points, np.ones(len(points)), rng, _NOISY_FITTING_STEPS, components=_NOISY_COMPONENTS
        )
        walkers = _Walkers(target, starting_points(target, start, _walker_count(target), rng), rng)
        return walkers.converge(_ensemble_moves(with_tails(fitted), rng))

    adaptation, patience = Adaptation(target, rng), _PATIENCE
    adaptation.adapt()
    while True:
        walkers = _Walkers(target, adaptation.posterior_points(_WALKERS), rng)
        predicted = max(
            target.wanted * adaptation.autocorrelation_time, _LEAST_PATIENT_STEPS * _WALKERS
        )
        limit = target.evaluations + patience * predicted
        if 2 * limit > target.most_evaluations:  # too little would be left to start anew
            return walkers.converge(_ensemble_moves(adaptation.proposal, rng))
        draws = walkers.converge(_ensemble_moves(adaptation.proposal, rng), limit)
        if draws.converged:
            return draws
        adaptation.adapt(underrated=_resting_places(draws.points))
        patience *= 2


def _ensemble_moves(proposal: Proposal | Mixture, rng: np.random.Generator) -> Moves:
    def propose(current: Floats, _: Any) -> tuple[Floats, Floats]:
        proposed = proposal.draw(len(current), rng)
        here, there = proposal.log_density(np.vstack([current, proposed])).reshape(2, -1)
        return proposed, here - there

    # The independent draws reach every direction, so evolution may have fewer than 2d walkers.
    evolution = emcee.moves.DEMove(live_dangerously=True)
    return [(emcee.moves.MHMove(propose), _INDEPENDENT_SHARE), (evolution, 1 - _INDEPENDENT_SHARE)]


def _resting_places(points: Floats) -> Floats:
    """Of the chains' `points` [n, d], the ones that were repeated most: one for each walker."""
    places, repeats = np.unique(points, axis=0, return_counts=True)
    return np.asarray(places[np.argsort(-repeats)[:_WALKERS]])


def metropolis(target: Target, rng: np.random.Generator) -> Draws:
    """Independent chains of a Gaussian random walk."""

    def moves(points: Floats) -> Moves:
        axes = _covariance_axes(points) * OPTIMAL_STEP / np.sqrt(target.dimension)
        return [(_random_walk(axes, rng), 1.0)]

    return _walk(target, moves, rng)


def gibbs(target: Target, rng: np.random.Generator) -> Draws:
    """Metropolis within Gibbs: each step moves one of the decorrelated coordinates."""

    def moves(points: Floats) -> Moves:
        axes = _covariance_axes(points)
        return [(_random_walk(OPTIMAL_STEP * axis[None], rng), 1.0) for axis in axes]

    return _walk(target, moves, rng)


def _covariance_axes(points: Floats) -> Floats:
    """Rows [d, d] along which the points are uncorrelated, each 1σ long."""
    return np.linalg.cholesky(np.atleast_2d(np.cov(points.T))).T


def _random_walk(axes: Floats, rng: np.random.Generator) -> Any:
    def propose(current: Floats, _: Any) -> tuple[Floats, Floats]:
        # A range of step sizes serves both the wide and the thin parts of a curved ridge.
        sizes = np.exp(rng.uniform(-1, 0.5, (len(current), 1)))
        steps = sizes * rng.standard_normal((len(current), len(axes))) @ axes
        return current + steps, np.zeros(len(current))

    return emcee.moves.MHMove(propose)


def _walk(target: Target, moves: Callable[[Floats], Moves], rng: np.random.Generator) -> Draws:
    """Warm up, fitting the `moves` to the points [n, d] of each round, and then sample."""
    dimension, start, count = target.dimension, approximate(target, rng), _walker_count(target)
    points = _points_like_posterior(target, start, rng)
    walkers = _Walkers(target, starting_points(target, start, count, rng), rng)
    # Noisy chains cannot afford a warm-up, and start from an emulated posterior instead.
    rounds = 0 if target.noisy else _WARM_UP_ROUNDS
    steps = _WARM_UP_STEPS + _WARM_UP_STEPS_PER_DIMENSION * dimension
    for _ in range(rounds):
        chain, state = walkers.advance(moves(points), steps)[steps // 4 :], walkers.state
        kept = state.log_prob > np.median(state.log_prob) - _STRAGGLING - dimension
        points = chain[:, kept].reshape(-1, dimension)
        donors = np.where(kept, np.arange(count), rng.choice(np.flatnonzero(kept), count))
        state.coords, state.log_prob = state.coords[donors], state.log_prob[donors]
    return walkers.converge(moves(points))


def _walker_count(target: Target) -> int:
    """Enough for their spread to show the posterior's in every direction."""
    return max(_NOISY_WALKERS if target.noisy else _WALKERS, 2 * target.dimension + 2)


def _points_like_posterior(target: Target, start: Mixture, rng: np.random.Generator) -> Floats:
    return start.draw(_STARTING_POINTS, rng) if target.start is None else target.start


class _Walkers:
    """emcee's state, which lasts while the moves change."""

    def __init__(self, target: Target, points: Floats, rng: np.random.Generator) -> None:
        self._target, self.state = target, emcee.State(points)
        self.state.log_prob = target.log_posterior(points)
        self.state.random_state = np.random.MT19937(rng.integers(2**63)).state

    def advance(self, moves: Moves, steps: int) -> Floats:
        """The chain [step, walker, parameter]."""
        shape = self.state.coords.shape
        sampler = emcee.EnsembleSampler(
            *shape, self._target.log_posterior, moves=moves, vectorize=True
        )
        states = sampler.sample(
            self.state, iterations=steps, store=False, skip_initial_state_check=True
        )
        chain = np.empty((steps, *shape))
        with np.errstate(invalid="ignore"):  # two points of zero likelihood differ by NaN
            for step, state in enumerate(states):
                chain[step], self.state = state.coords, state
        return chain

    def converge(self, moves: Moves, most_evaluations: float | None = None) -> Draws:
        """Sample until convergence, or until the target's count of evaluations reaches a limit."""
        count = len(self.state.coords)
        return run_to_convergence(
            self._target,
            lambda steps: self.advance(moves, steps),
            steps=2 * self._target.wanted // count,
            cost=count,
            most_evaluations=most_evaluations,
        )
