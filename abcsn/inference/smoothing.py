"""Equally weighted draws that do not repeat: local kernels around the weighted particles.

Each particle is shrunk towards its cluster's mean and jittered by the cluster's covariance, which
keeps both (Liu & West 2001). Held-out particles choose the clusters and the bandwidth.
"""

import numpy as np
from scipy.special import logsumexp

from abcsn.inference.mixture import Mixture, fit_mixture, thin_weighted
from abcsn.posterior import Floats, effective_sample_size, resample

_CLUSTERS = (1, 2, 3, 5, 8, 12, 18, 27, 40)
_BANDWIDTHS = (0.1, 0.2, 0.35, 0.5, 0.7, 0.85, 1.0)
_MOST_PARTICLES, _MOST_KERNELS, _MOST_TESTS = 10_000, 3000, 800
_LEAST_ESS = 100


def smooth_draws(points: Floats, weights: Floats, count: int, rng: np.random.Generator) -> Floats:
    """`count` draws in the prior's coordinates."""
    chosen = points[resample(weights, count, rng)]
    if effective_sample_size(weights) < _LEAST_ESS:
        return chosen
    points, weights = thin_weighted(points, weights, _MOST_PARTICLES, rng)
    held_out = np.arange(len(points)) % 4 == 0
    training, test = (points[~held_out], weights[~held_out]), (points[held_out], weights[held_out])
    mixture = _best_mixture(training, test, rng)
    bandwidth = _best_bandwidth(
        mixture,
        thin_weighted(*training, _MOST_KERNELS, rng),
        thin_weighted(*test, _MOST_TESTS, rng),
        rng,
    )
    mixture = fit_mixture(points, weights, rng, iterations=10, start=mixture)
    cluster = mixture.assign(chosen, rng)
    jitter = np.einsum("nij,nj->ni", mixture.factors[cluster], rng.standard_normal(chosen.shape))
    centres = mixture.means[cluster]
    return np.asarray(centres + np.sqrt(1 - bandwidth**2) * (chosen - centres) + bandwidth * jitter)


def _best_mixture(
    training: tuple[Floats, Floats], test: tuple[Floats, Floats], rng: np.random.Generator
) -> Mixture:
    fits: list[Mixture] = []
    scores: list[float] = []
    for count in _CLUSTERS:
        fits.append(
            fit_mixture(*training, rng, iterations=1 if count == 1 else 40, components=count)
        )
        scores.append(float(fits[-1].log_density(test[0]) @ test[1]))
        if len(scores) - np.argmax(scores) > 2:
            break
    return fits[np.argmax(scores)]


def _best_bandwidth(
    mixture: Mixture,
    training: tuple[Floats, Floats],
    test: tuple[Floats, Floats],
    rng: np.random.Generator,
) -> float:
    points, weights = training
    cluster = mixture.assign(points, rng)
    parts: list[list[Floats]] = [[] for _ in _BANDWIDTHS]
    for k in np.unique(cluster):
        inverse = np.linalg.inv(mixture.factors[k])
        x, y = ((p - mixture.means[k]) @ inverse.T for p in (points[cluster == k], test[0]))
        cross, x_squared, y_squared = y @ x.T, (x**2).sum(axis=1), (y**2).sum(axis=1)[:, None]
        for found, h in zip(parts, _BANDWIDTHS, strict=True):
            squared = y_squared - 2 * np.sqrt(1 - h**2) * cross + (1 - h**2) * x_squared
            nearest = squared.min(axis=1, keepdims=True)
            total = (
                np.exp(np.maximum((nearest - squared) / (2 * h**2), -50)) @ weights[cluster == k]
            )
            log_height = np.log(np.diag(inverse) / h).sum()
            found.append(np.log(total) - nearest[:, 0] / (2 * h**2) + log_height)
    return _BANDWIDTHS[np.argmax([logsumexp(found, axis=0) @ test[1] for found in parts])]
