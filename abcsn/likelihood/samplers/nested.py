"""Importance nested sampling by nautilus (Lange 2023), which also gives the evidence."""

import warnings

import nautilus
import numpy as np
from scipy.special import ndtri

from abcsn.likelihood.samplers.target import Draws, Target
from abcsn.posterior import STORED_DRAWS, Floats, RunWarning, resample

_LIVE_POINTS = 1000
_BATCH = 200  # points in one call of the likelihood
_MAX_ELLIPSOID_DIMENSIONS = 3  # up to this, ellipsoids alone are quicker than with a network
_ROUND = 20_000  # evaluations between reports


def nested(target: Target, rng: np.random.Generator) -> Draws:
    dimension, spent_before = target.dimension, target.evaluations

    def points_at(cube: Floats) -> Floats:
        """From nautilus's unit cube to the prior's coordinates."""
        return np.asarray(ndtri(cube[:, :dimension].clip(1e-15, 1 - 1e-15)))

    sampler = nautilus.Sampler(
        lambda cube: cube,
        lambda cube: target.log_likelihood(points_at(cube)),
        n_dim=max(dimension, 2),  # it needs two, and a spare one changes nothing
        n_live=_LIVE_POINTS,
        n_networks=1 if dimension > _MAX_ELLIPSOID_DIMENSIONS else 0,
        n_batch=_BATCH,
        vectorized=True,
        seed=int(rng.integers(2**31)),
    )
    budget = max(target.most_evaluations - spent_before, _ROUND)  # it always gets one round
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # its networks' training, and sums over empty shells
        while True:
            most = min(sampler.n_like + _ROUND, budget)
            finished = sampler.run(n_eff=target.wanted, n_like_max=most, discard_exploration=True)
            target.report(sampler.n_eff if sampler.explored else 0.0)
            if finished or target.evaluations >= target.most_evaluations:
                break
        cube, log_weights, _ = sampler.posterior()
    points = points_at(cube[resample(np.exp(log_weights), STORED_DRAWS, rng)])
    ess = float(sampler.n_eff)
    statistics = {"log_evidence": float(sampler.log_z), "log_evidence_error": sampler.n_eff**-0.5}
    if finished:
        return Draws(points, ess, True, "nested sampling finished", statistics)
    warning = RunWarning(
        "unconverged",
        "Nested sampling has not finished, so its numbers are not an answer. "
        "Raise sampling.evaluations.",
    )
    return Draws(points, ess, False, "budget spent before it finished", statistics, (warning,))
