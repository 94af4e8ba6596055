"""A study that is quick to calibrate, and calibrations that are wrong in a known way."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtr, ndtri

import abcsn


def small_distance_study(folder):
    mock = abcsn.Study({"level": "distance", "survey": {"supernovae": 100}}).simulate()
    mock.write(folder / "m.fitres")
    content = {"level": "distance", "survey": {"data": "m.fitres"}, "abc": {"simulations": 700}}
    return abcsn.Study(content, folder)


def overconfident(calibration, factor=0.7):
    """The same posteriors, squeezed in normal scores."""
    rank = ndtr(ndtri(calibration.rank.clip(1e-5, 1 - 1e-5)) / factor)
    return replace(calibration, rank=rank, sd=factor * calibration.sd)


def returning_the_prior(calibration, priors):
    def each(describe):
        columns = [
            describe(prior, truth)
            for prior, truth in zip(priors.values(), calibration.truth.T, strict=True)
        ]
        return np.broadcast_to(np.transpose(columns), calibration.truth.shape)

    rank, mean = each(lambda prior, truth: prior.cdf(truth)), each(lambda prior, _: prior.mean())
    return replace(calibration, rank=rank, mean=mean, sd=each(lambda prior, _: prior.std()))
