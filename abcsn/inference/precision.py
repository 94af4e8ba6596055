"""The Monte Carlo errors that a finite number of simulations leaves in an emulator's posterior.

A small change in ln L moves a posterior mean by its covariance with that parameter, over the
posterior. So each source of noise in the fit gives an error by one sum over the draws.
"""

import numpy as np

from abcsn.inference import tuning
from abcsn.inference.emulator import Emulator
from abcsn.inference.history import Simulations
from abcsn.posterior import Floats

_MAX_TRAINING = 20_000
_MAX_NOISE = 6.0  # σ; wilder simulations were left out of the fit


def mean_errors(emulator: Emulator, training: Simulations, points: Floats, theta: Floats) -> Floats:
    """The error [d] of each mean, in σ, from the noise in the coefficients and the covariance.

    `points` and `theta` [n, d] are draws from the posterior, whose two halves are independent.
    """
    thinned = training.thinned(_MAX_TRAINING)
    design = emulator.design(thinned.points, thinned.theta)
    gram = design @ design.T * (len(training) / len(thinned))
    factor = np.linalg.cholesky(gram + np.diag(1e-10 * np.diag(gram) + 1e-20))
    offsets = emulator.expected_offset(points, theta)
    # Wide simulations are noisier than those at the posterior, by which the noise is whitened.
    noise_size = np.sqrt(np.mean(emulator.noise(thinned).clip(-_MAX_NOISE, _MAX_NOISE) ** 2))
    by_coefficients = max(noise_size, 1) * np.linalg.solve(factor, emulator.design(points, theta))
    first_nonlinear = 1 + theta.shape[1]  # after the constant and the linear terms
    by_coefficients[first_nonlinear:] *= tuning.ERROR_OF_CHOSEN_TERMS
    by_covariance = offsets.T / np.sqrt(2 * emulator.noise_samples)
    # With these rows, both errors are sums of squares of Cov(parameter, row × offset).
    rows = np.vstack([by_coefficients, by_covariance])
    # The product of the estimates from two halves of the draws is free of their own noise.
    half = len(theta) // 2
    first, second = (
        _covariances(theta[part], rows[:, part], offsets[part])
        for part in (slice(half), slice(half, None))
    )
    return np.asarray(np.sqrt(np.einsum("pij,pij->p", first, second).clip(min=0)))


def _covariances(theta: Floats, rows: Floats, offsets: Floats) -> Floats:
    """[parameter, row, direction]: the covariance of a standardised parameter with each product."""
    scores = _standardised(theta) / len(theta)
    rows, offsets = rows.astype(np.float32), offsets.astype(np.float32)
    return np.array([rows @ (offsets * score[:, None]) for score in scores.T.astype(np.float32)])


def proven_bias(emulator: Emulator, central: Simulations, points: Floats, theta: Floats) -> float:
    """How far the simulations at the posterior show one of its means to be wrong, in σ.

    The mean of their residuals is the emulator's error there. What chance could explain is taken
    off. `points` and `theta` are draws from the posterior.
    """
    offsets = emulator.expected_offset(points, theta)
    shifts = emulator.noise(central) @ (offsets.T @ _standardised(theta) / len(theta))
    chance = tuning.CHANCE_ERRORS * shifts.std(axis=0) / np.sqrt(len(shifts))
    return max(float((np.abs(shifts.mean(axis=0)) - chance).max()), 0.0)


def _standardised(theta: Floats) -> Floats:
    return np.asarray((theta - theta.mean(axis=0)) / theta.std(axis=0).clip(min=1e-300))
