"""MCMC by emcee. Warm-up fits the proposals to the posterior; after it they stay fixed."""

from collections.abc import Callable
from typing import Any

import emcee
import numpy as np
from scipy.special import softmax

from abcsn.inference.mixture import Mixture, fit_mixture, thin_weighted
from abcsn.likelihood.samplers.convergence import run_to_convergence
from abcsn.likelihood.samplers.optimise import approximate, sound_points
from abcsn.likelihood.samplers.target import Draws, Target
from abcsn.posterior import Floats

# From points like the posterior's, and whether warm-up is over, to emcee's moves and their shares.
Moves = Callable[[Floats, bool], list[tuple[Any, float]]]

_WALKERS, _NOISY_WALKERS = 32, 8
_WARM_UP_ROUNDS = 3
_POINTS_PER_DIMENSION, _REFINEMENTS, _POOLED = 400, 12, 6
_FLATTENING, _LEVELLED = 0.8, 10
_STRAGGLING = 12.0  # nats below the median walker, beside one for each dimension


def ensemble(target: Target, rng: np.random.Generator) -> Draws:
    """Differential evolution, mixed with independent draws from a fitted Gaussian mixture."""

    def moves(points: Floats, last: bool) -> list[tuple[Any, float]]:
        fitted = fit_mixture(points, np.ones(len(points)), rng, 10, components=1 + 2 * last)
        mixture = _with_tails(
            _refined(target, fitted, rng) if last and not target.noisy else fitted
        )

        def independent(current: Floats, _: Any) -> tuple[Floats, Floats]:
            proposed = mixture.draw(len(current), rng)
            return proposed, mixture.log_density(current) - mixture.log_density(proposed)

        evolving = emcee.moves.DEMove(live_dangerously=True)
        return [
            (emcee.moves.MHMove(independent), 0.85 if last else 0.5),
            (evolving, 0.15 if last else 0.5),
        ]

    return _run(target, moves, 1, rng)


def _with_tails(mixture: Mixture) -> Mixture:
    return Mixture.of([(0.85, mixture), (0.12, mixture.widened(1.4)), (0.03, mixture.widened(3))])


def _refined(target: Target, mixture: Mixture, rng: np.random.Generator) -> Mixture:
    """Population Monte Carlo on a flattened posterior, which covers a thin ridge to its ends."""
    count = _POINTS_PER_DIMENSION * target.dimension
    points, heights, proposals = np.empty((0, target.dimension)), np.empty(0), []
    for _ in range(_REFINEMENTS):
        proposals.append(_with_tails(mixture))
        drawn = proposals[-1].draw(count, rng)
        points = np.vstack([points, drawn])[-_POOLED * count :]
        heights = np.r_[heights, target.log_posterior(drawn)][-_POOLED * count :]
        proposed = np.logaddexp.reduce([p.log_density(points) for p in proposals[-_POOLED:]])
        weights = softmax(_FLATTENING * heights - proposed)
        weights = np.minimum(weights, np.sort(weights)[-_LEVELLED])
        mixture = fit_mixture(*thin_weighted(points, weights, 2 * count, rng), rng, 15)
    return mixture


def metropolis(target: Target, rng: np.random.Generator) -> Draws:
    """Independent chains of a Gaussian random walk."""

    def moves(points: Floats, last: bool) -> list[tuple[Any, float]]:
        return [(_walk(_factor(points).T * 2.38 / np.sqrt(target.dimension), rng), 1.0)]

    return _run(target, moves, 2, rng)


def gibbs(target: Target, rng: np.random.Generator) -> Draws:
    """Metropolis within Gibbs: each step moves one of the decorrelated coordinates."""

    def moves(points: Floats, last: bool) -> list[tuple[Any, float]]:
        return [(_walk(2.38 * axis[None], rng), 1.0) for axis in _factor(points).T]

    return _run(target, moves, 2, rng)


def _factor(points: Floats) -> Floats:
    return np.linalg.cholesky(np.atleast_2d(np.cov(points.T)))


def _walk(axes: Floats, rng: np.random.Generator) -> Any:
    def propose(current: Floats, _: Any) -> tuple[Floats, Floats]:
        # A range of step sizes serves both the wide and the thin parts of a curved ridge.
        sizes = np.exp(rng.uniform(-1, 0.5, (len(current), 1)))
        steps = sizes * rng.standard_normal((len(current), len(axes))) @ axes
        return current + steps, np.zeros(len(current))

    return emcee.moves.MHMove(propose)


def _run(target: Target, moves: Moves, slowness: int, rng: np.random.Generator) -> Draws:
    size, start = target.dimension, approximate(target, rng)
    walkers = max(_NOISY_WALKERS if target.noisy else _WALKERS, 2 * size + 2)
    points = start.draw(2000, rng) if target.start is None else target.start
    state = emcee.State(sound_points(target, start, walkers, rng))
    state.log_prob = target.log_posterior(state.coords)
    state.random_state = np.random.MT19937(rng.integers(2**63)).state
    steps = slowness * (80 + 6 * size)

    def advance(count: int) -> Floats:
        nonlocal state
        chain = np.empty((count, walkers, size))
        with np.errstate(invalid="ignore"):  # two hopeless points differ by NaN
            for step, latest in enumerate(
                sampler.sample(state, iterations=count, store=False, skip_initial_state_check=True)
            ):
                chain[step], state = latest.coords, latest
        return chain

    # Noisy chains cannot afford a warm-up, and start from an emulated posterior instead.
    for remaining in reversed(range(1 + _WARM_UP_ROUNDS * (not target.noisy))):
        sampler = emcee.EnsembleSampler(
            walkers, size, target.log_posterior, moves=moves(points, not remaining), vectorize=True
        )
        if remaining:
            chain = advance(steps)[steps // 4 :]
            sound = state.log_prob > np.median(state.log_prob) - _STRAGGLING - size
            points = chain[:, sound].reshape(-1, size)
            donors = np.where(sound, np.arange(walkers), rng.choice(np.flatnonzero(sound), walkers))
            state.coords, state.log_prob = state.coords[donors], state.log_prob[donors]
    return run_to_convergence(target, advance, 2 * target.wanted // walkers, walkers)
