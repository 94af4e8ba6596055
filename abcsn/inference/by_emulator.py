"""The posterior from the emulator's Gaussian likelihood, where the simulations support it.

This is a synthetic likelihood (Wood 2010) whose mean is the emulator's. It costs no further
simulations, so it can be sampled as finely as is needed.
"""

from dataclasses import replace

import numpy as np

from abcsn.inference import tuning
from abcsn.inference.algorithm import Task
from abcsn.inference.assessment import Emulation
from abcsn.inference.emulated_posterior import EmulatedPosterior
from abcsn.inference.estimate import Estimate
from abcsn.inference.gaussian import GaussianLikelihood, Losses
from abcsn.inference.history import Simulations
from abcsn.inference.moments import Moments
from abcsn.posterior import Floats, resample

_PARTICLES = 6000
# Along a thin ridge particles hardly move, so a low ESS is answered with more of them.
_AMPLE_ESS = 800
_PARTICLES_FOR_A_RIDGE = 4 * _PARTICLES
# Whitened noise is one, unless it lies under the emulator's floor. Between these two sizes it is
# more than rounding error, but the emulator has not resolved it.
_ROUNDING_NOISE = 0.02
RESOLVED_NOISE = 0.5
_CHANCE_ERRORS = 4  # Monte Carlo errors; the worst of many parameters strays this far by chance


def by_emulator(
    task: Task, emulation: Emulation, abc_moments: Moments | None, rng: np.random.Generator
) -> Estimate | None:
    """None if the simulations contradict it. `abc_moments` are of the weighted simulations."""
    if not emulation.is_accurate:
        return None
    likelihood = GaussianLikelihood(emulation.emulator)
    posterior = EmulatedPosterior(likelihood, task, emulation.history.generations[-1])
    draws = posterior.sample(_PARTICLES, rng)
    if draws is None:
        return None

    points = draws.points[resample(draws.weights, _PARTICLES, rng)]
    likelihood, losses = _least_lossy(
        likelihood, emulation.training, points, task.summaries_are_final
    )
    if likelihood.varying_noise:
        posterior = replace(posterior, likelihood=likelihood)
        draws = posterior.sample(_PARTICLES, rng)
    if (emulation.noise_sizes > _ROUNDING_NOISE).any():
        losses = losses._replace(shape=losses.shape + emulation.jitter_share)
    is_accepted = task.summaries_are_final and losses.shape < tuning.MAX_ACCEPTED_SHAPE_LOSS
    if draws is None or not (losses.total <= tuning.MAX_LOSS or is_accepted):
        return None
    if draws.ess < _AMPLE_ESS:
        draws = posterior.sample(_PARTICLES_FOR_A_RIDGE, rng) or draws

    estimate = Estimate.sampled("Gaussian emulator", draws, posterior.log_likelihood, task, rng)
    theta = task.prior.parameters(estimate.draws)
    can_compare = (emulation.noise_sizes > RESOLVED_NOISE).all()
    if (
        abc_moments
        and can_compare
        and not Moments.of(theta).agrees_with(abc_moments, errors=_CHANCE_ERRORS)
    ):
        return None
    error = likelihood.fit_error(emulation.training, estimate.draws, theta)
    estimate = replace(estimate, statistics={"emulator_error": error}, gaussian=likelihood)
    estimate = estimate.with_error(error).doubted(_doubt(emulation, estimate.draws, error))
    return estimate.with_loss(losses.total, task.summaries_are_final)


def _least_lossy(
    fixed: GaussianLikelihood, training: Simulations, points: Floats, only_moved: bool
) -> tuple[GaussianLikelihood, Losses]:
    """The likelihood with a fixed covariance, unless one with varying noise loses less."""
    best, least = fixed, fixed.losses(training, points, only_moved)
    if least.total > tuning.LOSS_TO_REFINE:
        for varying in GaussianLikelihood.with_varying_noise(fixed.emulator, training):
            losses = varying.losses(training, points, only_moved)
            if losses.total < least.total:
                best, least = varying, losses
    return best, least


def _doubt(emulation: Emulation, points: Floats, fit_error: float) -> str:
    """The first check that a posterior with these draws fails; empty if it passes them all."""
    if emulation.history.is_near(points).mean() < tuning.MIN_COVERED_SHARE:
        return "the simulations have not reached the posterior"
    sizes = emulation.noise_sizes
    if ((sizes > _ROUNDING_NOISE) & (sizes < RESOLVED_NOISE)).any():
        return "the priors are too wide for the emulator to resolve the summaries' small noise"
    if fit_error > tuning.MAX_FIT_ERROR:
        return f"the emulator leaves the posterior means uncertain by up to {fit_error:.1f}σ"
    return ""
