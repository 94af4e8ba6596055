"""Where to simulate next: the emulator's posterior, pooled with the weighted simulations."""

import numpy as np

from abcsn.inference.assessment import Assessment
from abcsn.inference.history import History
from abcsn.inference.likelihood import EmulatedLikelihood
from abcsn.inference.mixture import Mixture, fit_mixture, thin_weighted
from abcsn.inference.prior import Prior, log_prior
from abcsn.inference.weights import normalised
from abcsn.posterior import Floats, effective_sample_size

_MOST_STEPS = 40
_KEPT_ESS = 0.25
_PARTICLE_SHARE = 0.3
_PARTICLES_PER_DIMENSION = 50


def propose(
    history: History,
    assessment: Assessment,
    prior: Prior,
    temperature: float,
    rng: np.random.Generator,
) -> Mixture:
    """A mixture near prior × likelihood^(1/temperature)."""
    dimension = len(prior.names)
    size = 2000 + 400 * dimension
    start = history.generations[-1].proposal
    points, weights = _emulated_posterior(
        assessment.likelihood, prior, start, temperature, size, rng
    )
    weighting = assessment.weighting
    if weighting.converged:
        # Real simulations know shapes and modes that the emulator does not.
        share = _PARTICLE_SHARE * min(1, weighting.ess / (_PARTICLES_PER_DIMENSION * dimension))
        particles = thin_weighted(
            history.simulations.successes().points, weighting.weights, size, rng
        )
        points = np.vstack([points, particles[0]])
        weights = np.concatenate([(1 - share) * weights, share * particles[1]])
    return fit_mixture(points, weights, rng, iterations=30)


def _emulated_posterior(
    likelihood: EmulatedLikelihood,
    prior: Prior,
    mixture: Mixture,
    temperature: float,
    size: int,
    rng: np.random.Generator,
) -> tuple[Floats, Floats]:
    """Weighted points, by tempered population Monte Carlo (Cappé et al. 2008)."""
    for step in range(_MOST_STEPS):
        points = mixture.draw(size, rng)
        log_target = likelihood.log_likelihood(points, prior.parameters(points)) / temperature
        weights, power = _tempered(log_target + log_prior(points) - mixture.log_density(points))
        if power == 1:
            break
        # Fresh clusters now and then replace the components that have died.
        fresh = step % 4 == 0
        mixture = fit_mixture(points, weights, rng, 8 if fresh else 4, None if fresh else mixture)
    return points, weights


def _tempered(log_weights: Floats) -> tuple[Floats, float]:
    """The weights at the highest power, up to one, that keeps enough of the points."""
    power = 1.0
    while True:
        weights = normalised(power * log_weights)
        if effective_sample_size(weights) >= _KEPT_ESS * len(weights) or power < 1e-30:
            return weights, power
        power *= 0.7
