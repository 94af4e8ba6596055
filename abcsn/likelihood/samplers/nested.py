"""Importance nested sampling by nautilus (Lange 2023), which also gives the evidence."""

import warnings

import nautilus
import numpy as np
from scipy.special import ndtri

from abcsn.likelihood.samplers.target import Draws, Target
from abcsn.posterior import STORED_DRAWS, Floats, resample

_ROUND = 20_000  # evaluations between reports


def nested(target: Target, rng: np.random.Generator) -> Draws:
    size, first = target.dimension, target.evaluations

    def points_at(cube: Floats) -> Floats:
        return np.asarray(ndtri(cube[:, :size].clip(1e-15, 1 - 1e-15)))

    sampler = nautilus.Sampler(
        lambda cube: cube,
        lambda cube: target.log_likelihood(points_at(cube)),
        n_dim=max(size, 2),  # it needs two, and a spare one changes nothing
        n_live=1000,
        n_networks=int(size > 3),  # ellipsoids alone are quicker in few dimensions
        n_batch=200,
        vectorized=True,
        seed=int(rng.integers(2**31)),
    )
    finished = False
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # its networks' training, and sums over empty shells
        while not finished and (
            target.evaluations == first or target.evaluations < target.most_evaluations
        ):
            most = min(sampler.n_like + _ROUND, max(target.most_evaluations - first, _ROUND))
            finished = sampler.run(n_eff=target.wanted, n_like_max=most, discard_exploration=True)
            target.report(sampler.n_eff * sampler.explored)
        cube, log_weights, _ = sampler.posterior()
    points = points_at(cube[resample(np.exp(log_weights), STORED_DRAWS, rng)])
    evidence = {"log_evidence": float(sampler.log_z), "log_evidence_error": sampler.n_eff**-0.5}
    warning = (
        "Nested sampling has not finished, so its numbers are not an answer. "
        "Raise sampling.evaluations."
    )
    reason = "nested sampling finished" if finished else "budget spent before it finished"
    return Draws(
        points, float(sampler.n_eff), finished, reason, evidence, (warning,) * (not finished)
    )
