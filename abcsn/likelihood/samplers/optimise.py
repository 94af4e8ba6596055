"""Find the best fit, and the Gaussian around it that chains start from.

Points are in the prior's coordinates, so lengths are in units of the prior's σ.
"""

from collections.abc import Callable

import numpy as np
import scipy

from abcsn.errors import InputError
from abcsn.inference.mixture import Mixture
from abcsn.likelihood.samplers.target import Draws, Target
from abcsn.posterior import Floats

Function = Callable[[Floats], Floats]  # points [n, d] -> values [n]

_EDGE = 6.0  # of the search; annealing covers half of this
_GRADIENT_STEP = 1e-6
_CURVATURE_STEP = 3e-4  # larger, since a second difference loses more digits
# Searches start from the best few of this many draws from the prior, and more for each parameter.
_STARTS = 3
_PRIOR_DRAWS = 200
_PRIOR_DRAWS_PER_DIMENSION = 30
_POSTERIOR_DRAWS = 200  # or from the best of this many from the posterior
_ANNEALING_STEPS = 300
_HUGE = 1e30  # stands for infinity, which the optimisers cannot take
_WALL = 1e3  # where the likelihood is zero, a line search sees ln L this far below its start
# A starting point of zero likelihood is drawn again, each time closer to the centre.
_REDRAWS = 30
_SHRINKAGE = 0.7


def anneal(target: Target, rng: np.random.Generator) -> Draws:
    """The best fit alone, by scipy's dual annealing and then a climb."""
    objective, starts = _objective(target), _best_prior_draws(target, rng)
    annealed = scipy.optimize.dual_annealing(
        lambda point: min(-objective(point[None])[0], _HUGE),
        [(-_EDGE / 2, _EDGE / 2)] * target.dimension,
        maxiter=_ANNEALING_STEPS,
        no_local_search=True,
        rng=rng,
        x0=starts[0].clip(-_EDGE / 2, _EDGE / 2),
    )
    # Annealing can miss a peak as thin as the CMB's, which a climb from the prior finds.
    peaks = np.array([best_fit(target, start) for start in (annealed.x, *starts)])
    best = peaks[objective(peaks).argmax()]
    return Draws(best[None], ess=1.0, converged=True, stop_reason="best fit only")


def best_fit(target: Target, start: Floats) -> Floats:
    """The point [d] where likelihood × prior density is highest, by a climb from `start` [d]."""
    return _climb(_objective(target), start)


def best_point(target: Target, draws: Floats) -> Floats:
    """The best fit [d], by a climb from the likeliest of some posterior `draws` [n, d]."""
    candidates = draws[:_POSTERIOR_DRAWS]
    return best_fit(target, candidates[target.log_likelihood(candidates).argmax()])


def approximate(target: Target, rng: np.random.Generator) -> Mixture:
    """A Gaussian like the posterior: that of `target.start`, or else Laplace's approximation."""
    if target.start is not None:
        mean, covariance = target.start.mean(axis=0), np.atleast_2d(np.cov(target.start.T))
        return Mixture(np.ones(1), mean[None], np.linalg.cholesky(covariance)[None])
    starts = _best_prior_draws(target, rng)
    peaks = np.array([_climb(target.log_posterior, start) for start in starts])
    peak = peaks[target.log_posterior(peaks).argmax()]

    def gradients(points: Floats) -> Floats:
        return np.array([_value_and_gradient(target.log_posterior, point)[1] for point in points])

    steps = _CURVATURE_STEP * np.eye(target.dimension)
    above, below = gradients(peak + steps), gradients(peak - steps)
    curvature = (below - above) / (2 * _CURVATURE_STEP)
    precisions, axes = np.linalg.eigh((curvature + curvature.T) / 2)
    covariance = (axes / np.maximum(precisions, 1.0)) @ axes.T  # never wider than the prior
    return Mixture(np.ones(1), peak[None], np.linalg.cholesky(covariance)[None])


def starting_points(
    target: Target, around: Mixture, count: int, rng: np.random.Generator
) -> Floats:
    """Different points [count, d] at which the likelihood is not zero."""
    points = around.draw(count, rng)
    if target.noisy:  # checking them would cost simulations
        return points
    for scale in _SHRINKAGE ** np.arange(_REDRAWS):
        impossible = np.isinf(target.log_likelihood(points))
        if not impossible.any():
            break
        points[impossible] = around.widened(scale).draw(int(impossible.sum()), rng)
    return points


def _objective(target: Target) -> Function:
    """ln(likelihood × the prior's density in θ), in which a uniform prior pulls nowhere."""
    space = target.space
    return lambda points: (
        target.log_likelihood(points) + space.log_density(space.parameters(points))
    )


def _best_prior_draws(target: Target, rng: np.random.Generator) -> Floats:
    count = _PRIOR_DRAWS + _PRIOR_DRAWS_PER_DIMENSION * target.dimension
    points = rng.standard_normal((count, target.dimension))
    log_posterior = target.log_posterior(points)
    if np.isinf(log_posterior).all():
        raise InputError(
            "the likelihood is zero wherever it was tried; do the priors allow the data?"
        )
    return points[np.argsort(-log_posterior)[: min(_STARTS, np.isfinite(log_posterior).sum())]]


def _value_and_gradient(function: Function, point: Floats) -> tuple[float, Floats]:
    """By central differences. The gradient is zero along an axis that meets zero likelihood."""
    steps = _GRADIENT_STEP * np.eye(len(point))
    values = np.maximum(function(np.vstack([point, point + steps, point - steps])), -_HUGE)
    above, below = values[1:].reshape(2, -1)
    differences = np.where(np.minimum(above, below) > -_HUGE, above - below, 0)
    return values[0], differences / 2 / _GRADIENT_STEP


def _climb(function: Function, start: Floats) -> Floats:
    """The local maximum [d] above `start`."""
    at_start = function(start[None])[0]

    def negated(point: Floats) -> tuple[float, Floats]:
        value, gradient = _value_and_gradient(function, point)
        if value > -_HUGE:
            return -value, -gradient
        # A line search backs away from a finite wall, but gives up at an infinite one.
        return _WALL - at_start, np.zeros_like(gradient)

    options = {"maxcor": 30, "ftol": 1e-12, "maxiter": 500}
    bounds = [(-_EDGE, _EDGE)] * len(start)
    return np.asarray(
        scipy.optimize.minimize(
            negated, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options
        ).x
    )
