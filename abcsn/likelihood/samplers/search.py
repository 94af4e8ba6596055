"""Search the whole prior for every mode and ridge of a cheap likelihood, by tempered SMC."""

import numpy as np

from abcsn.inference.mixture import Mixture, fit_mixture
from abcsn.inference.tempering import sample_weighted
from abcsn.likelihood.samplers.target import Target

_PARTICLES = 2000
_POWER = 0.25  # each mode is then twice as wide, and faint ones stand out
_FITTING_STEPS = 15


def wide_posterior(target: Target, rng: np.random.Generator) -> Mixture | None:
    """A mixture like the prior times the likelihood's fourth root, which covers the posterior.

    None if the likelihood is too costly for the search, or the search fails.
    """
    if not target.is_cheap:
        return None
    found = sample_weighted(
        lambda points: _POWER * target.log_likelihood(points),
        Mixture.standard(target.dimension),
        _PARTICLES,
        rng,
    )
    return None if found is None else fit_mixture(found.points, found.weights, rng, _FITTING_STEPS)
