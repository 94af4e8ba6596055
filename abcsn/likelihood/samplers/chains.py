"""MCMC by emcee (Foreman-Mackey et al. 2013), with three choices of move.

Warm-up fits the proposals to the posterior; after it they stay fixed.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import emcee
import numpy as np
from scipy.special import softmax

from abcsn.inference.mixture import Mixture, fit_mixture, thin_weighted
from abcsn.likelihood.samplers.convergence import run_to_convergence
from abcsn.likelihood.samplers.optimise import approximate, starting_points
from abcsn.likelihood.samplers.target import OPTIMAL_STEP, Draws, Target
from abcsn.posterior import Floats

# Takes points [n, d] like the posterior's, and whether warm-up is over. Returns emcee's moves, each
# with the share of the steps that use it.
Moves = Callable[[Floats, bool], list[tuple[Any, float]]]

_WALKERS = 32
_NOISY_WALKERS = 8  # fewer, since each evaluation of a noisy likelihood costs simulations
_WARM_UP_ROUNDS = 3
_WARM_UP_STEPS = 80  # in each round,
_WARM_UP_STEPS_PER_DIMENSION = 6  # and this many more for each parameter
_RANDOM_WALK_SLOWNESS = 2  # a random walk gets this many times as long a warm-up
_STARTING_POINTS = 2000  # that the first round's moves are fitted to
# After each round, a walker is moved onto another if its ln posterior is this far below the
# median, plus one for each parameter.
_STRAGGLING = 12.0

# Of the refinement of the mixture that the ensemble's independent draws come from.
_REFINEMENTS = 12
_POINTS_PER_DIMENSION = 400  # drawn in each
_POOLED_REFINEMENTS = 6  # each fit uses the points of this many
_FLATTENING = 0.8  # the power that the posterior is raised to
_CAPPED_WEIGHTS = 10  # the largest are cut to the least of them, so that no point dominates


def ensemble(target: Target, rng: np.random.Generator) -> Draws:
    """Differential evolution (ter Braak 2006), with independent draws from a fitted mixture."""

    def moves(points: Floats, warmed_up: bool) -> list[tuple[Any, float]]:
        components = 3 if warmed_up else 1
        fitted = fit_mixture(points, np.ones(len(points)), rng, 10, components=components)
        if warmed_up and not target.noisy:
            fitted = _refined(target, fitted, rng)
        mixture = _with_tails(fitted)

        def propose(current: Floats, _: Any) -> tuple[Floats, Floats]:
            proposed = mixture.draw(len(current), rng)
            return proposed, mixture.log_density(current) - mixture.log_density(proposed)

        independent = emcee.moves.MHMove(propose)
        evolution = emcee.moves.DEMove(live_dangerously=True)
        if warmed_up:  # the mixture now fits well, so most of its draws are accepted
            return [(independent, 0.85), (evolution, 0.15)]
        return [(independent, 0.5), (evolution, 0.5)]

    return _run(target, moves, rng)


def _with_tails(mixture: Mixture) -> Mixture:
    """Add wider copies: a walker sticks wherever the proposal is thin beside the posterior."""
    return Mixture.of([(0.85, mixture), (0.12, mixture.widened(1.4)), (0.03, mixture.widened(3))])


def _refined(target: Target, mixture: Mixture, rng: np.random.Generator) -> Mixture:
    """Population Monte Carlo on a flattened posterior, which covers a thin ridge to its ends."""
    count = _POINTS_PER_DIMENSION * target.dimension
    pool_size = _POOLED_REFINEMENTS * count
    points: Floats = np.empty((0, target.dimension))
    log_posterior: Floats = np.empty(0)
    proposals = []
    for _ in range(_REFINEMENTS):
        proposals.append(_with_tails(mixture))
        drawn = proposals[-1].draw(count, rng)
        points = np.vstack([points, drawn])[-pool_size:]
        log_posterior = np.concatenate([log_posterior, target.log_posterior(drawn)])[-pool_size:]
        pooled = proposals[-_POOLED_REFINEMENTS:]
        log_proposal = np.logaddexp.reduce([proposal.log_density(points) for proposal in pooled])
        weights = softmax(_FLATTENING * log_posterior - log_proposal)
        weights = np.minimum(weights, np.sort(weights)[-_CAPPED_WEIGHTS])
        mixture = fit_mixture(*thin_weighted(points, weights, 2 * count, rng), rng, 15)
    return mixture


def metropolis(target: Target, rng: np.random.Generator) -> Draws:
    """Independent chains of a Gaussian random walk."""

    def moves(points: Floats, warmed_up: bool) -> list[tuple[Any, float]]:
        axes = _covariance_axes(points) * OPTIMAL_STEP / np.sqrt(target.dimension)
        return [(_random_walk(axes, rng), 1.0)]

    return _run(target, moves, rng, _RANDOM_WALK_SLOWNESS)


def gibbs(target: Target, rng: np.random.Generator) -> Draws:
    """Metropolis within Gibbs: each step moves one of the decorrelated coordinates."""

    def moves(points: Floats, warmed_up: bool) -> list[tuple[Any, float]]:
        axes = _covariance_axes(points)
        return [(_random_walk(OPTIMAL_STEP * axis[None], rng), 1.0) for axis in axes]

    return _run(target, moves, rng, _RANDOM_WALK_SLOWNESS)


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


def _run(target: Target, moves: Moves, rng: np.random.Generator, slowness: int = 1) -> Draws:
    """Warm up, refitting the moves after each round, and then sample until convergence."""
    dimension, start = target.dimension, approximate(target, rng)
    walkers = max(_NOISY_WALKERS if target.noisy else _WALKERS, 2 * dimension + 2)
    points = start.draw(_STARTING_POINTS, rng) if target.start is None else target.start
    state = emcee.State(starting_points(target, start, walkers, rng))
    state.log_prob = target.log_posterior(state.coords)
    state.random_state = np.random.MT19937(rng.integers(2**63)).state

    def sampler_for(points: Floats, warmed_up: bool) -> Any:
        return emcee.EnsembleSampler(
            walkers, dimension, target.log_posterior, moves=moves(points, warmed_up), vectorize=True
        )

    def advance(sampler: Any, steps: int) -> Floats:
        nonlocal state
        chain = np.empty((steps, walkers, dimension))
        states = sampler.sample(state, iterations=steps, store=False, skip_initial_state_check=True)
        with np.errstate(invalid="ignore"):  # two points of zero likelihood differ by NaN
            for step, latest in enumerate(states):
                chain[step], state = latest.coords, latest
        return chain

    # Noisy chains cannot afford a warm-up, and start from an emulated posterior instead.
    rounds = 0 if target.noisy else _WARM_UP_ROUNDS
    steps = slowness * (_WARM_UP_STEPS + _WARM_UP_STEPS_PER_DIMENSION * dimension)
    for _ in range(rounds):
        chain = advance(sampler_for(points, warmed_up=False), steps)[steps // 4 :]
        kept = state.log_prob > np.median(state.log_prob) - _STRAGGLING - dimension
        points = chain[:, kept].reshape(-1, dimension)
        donors = np.where(kept, np.arange(walkers), rng.choice(np.flatnonzero(kept), walkers))
        state.coords, state.log_prob = state.coords[donors], state.log_prob[donors]
    sampler = sampler_for(points, warmed_up=True)
    first_steps = 2 * target.wanted // walkers
    return run_to_convergence(target, partial(advance, sampler), first_steps, cost=walkers)
