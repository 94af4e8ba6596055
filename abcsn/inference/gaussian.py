"""The summaries as a Gaussian about the emulator's mean, and the information that this loses.

It loses some if the noise is not Gaussian, or if the noise's covariance depends on the parameters.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import chdtri, ndtri

from abcsn.inference.emulator import NOISELESS, Emulator
from abcsn.inference.history import Simulations
from abcsn.posterior import Floats

_CHANCE_ERRORS = 3.5  # standard errors that are put down to chance
_MAX_DRAWS = 2000  # from the posterior
_MAX_TRAINING = 20_000
# Of the fit of varying noise.
_SCORING_STEPS = 4
_SIGNIFICANT_TERM = 3  # standard errors
_MAX_INPUT = 6.0  # standard deviations; a quadratic is not extrapolated farther
_MAX_SQUARED_RESIDUAL = 25  # so that no outlier counts as more than 5σ
# Of the test of the noise's shape.
_BINS = 12  # each as likely as the others, for a Gaussian
_FALSE_SHAPE_CHANCE = 1e-5
# Of the test of the covariance: how many cosines are tried. A fit of varying noise leaves nothing
# in the lowest ones, whether it is right or wrong, so it is tested on more.
_COSINES_FOR_FIXED = 2
_COSINES_FOR_VARYING = 5
_MAX_NOISE = 6  # σ


class Losses(NamedTuple):
    """The information that a Gaussian likelihood loses, by cause."""

    shape: float  # the noise is not Gaussian
    covariance: float  # its covariance changes with the parameters

    @property
    def total(self) -> float:
        return self.shape + self.covariance


@dataclass(frozen=True)
class VaryingNoise:
    """ln of each summary's noise as a quadratic in the parameters. Correlations stay fixed."""

    in_prior_coordinates: bool
    centre: Floats
    scale: Floats
    coefficients: Floats  # [term, summary]
    whitening: Floats  # of the residuals over their widths

    @classmethod
    def fit(cls, training: Simulations, residuals: Floats, in_prior_coordinates: bool) -> Self:
        """Fit `residuals` [n, summary] by Fisher scoring, keeping only the significant terms."""
        inputs = training.points if in_prior_coordinates else training.theta
        centre, scale = inputs.mean(axis=0), inputs.std(axis=0)
        design = _quadratic(((inputs - centre) / scale).clip(-_MAX_INPUT, _MAX_INPUT))
        basis, triangle = np.linalg.qr(design)
        amplitudes = np.zeros((design.shape[1], residuals.shape[1]))  # of the orthonormal basis
        amplitudes[0] = basis[:, 0].sum() * np.log(residuals.std(axis=0).clip(min=1e-300))
        for _ in range(_SCORING_STEPS):
            squared = (residuals * np.exp(-basis @ amplitudes)) ** 2
            excess = np.minimum(squared, _MAX_SQUARED_RESIDUAL) - 1
            amplitudes += basis.T @ excess / 2
            is_significant = np.abs(amplitudes[1:]) > _SIGNIFICANT_TERM * excess.std(axis=0) / 2
            amplitudes[1:] = np.where(is_significant, amplitudes[1:], 0.0)
        scaled = residuals * np.exp(-basis @ amplitudes)
        covariance = scaled.T @ scaled / len(scaled) + 1e-12 * np.eye(scaled.shape[1])
        whitening = np.linalg.inv(np.linalg.cholesky(covariance)).T
        coefficients = np.linalg.lstsq(triangle, amplitudes)[0]
        return cls(in_prior_coordinates, centre, scale, coefficients, whitening)

    def log_widths(self, points: Floats, theta: Floats) -> Floats:
        """ln of the noise [n, summary], at `points` and `theta` [n, d]."""
        inputs = points if self.in_prior_coordinates else theta
        inputs = ((inputs - self.centre) / self.scale).clip(-_MAX_INPUT, _MAX_INPUT)
        return _quadratic(inputs) @ self.coefficients


@dataclass(frozen=True)
class GaussianLikelihood:
    emulator: Emulator
    varying_noise: VaryingNoise | None = None  # None for a fixed covariance

    @classmethod
    def with_varying_noise(cls, emulator: Emulator, training: Simulations) -> list[Self]:
        """Two likelihoods: one whose noise is a function of `theta`, and one of `points`."""
        residuals = emulator.residuals(training)
        return [
            cls(emulator, VaryingNoise.fit(training, residuals, choice)) for choice in (False, True)
        ]

    def log_likelihood(self, points: Floats, theta: Floats) -> Floats:
        """ln L [n] at `points` and `theta` [n, d], up to a constant."""
        if self.varying_noise is None:
            offsets = self.emulator.expected_offset(points, theta)[:, : self.emulator.rank]
            return np.asarray(-0.5 * np.einsum("ij,ij->i", offsets, offsets))
        log_widths = self.varying_noise.log_widths(points, theta)
        scaled = self.emulator.expected(points, theta) * np.exp(-log_widths)
        offsets = scaled @ self.varying_noise.whitening
        return np.asarray(-0.5 * np.einsum("ij,ij->i", offsets, offsets) - log_widths.sum(axis=1))

    def losses(self, training: Simulations, draws: Floats, only_moved: bool = False) -> Losses:
        """The information lost, for a posterior with the points `draws` [draw, d].

        With `only_moved`, the shape counts only in the directions that the parameters move.
        """
        training = training.thinned(_MAX_TRAINING)
        residuals = self.emulator.residuals(training)
        if self.varying_noise is None:
            noise = residuals @ self.emulator.whitening
        else:
            residuals = residuals * np.exp(
                -self.varying_noise.log_widths(training.points, training.theta)
            )
            noise = residuals @ self.varying_noise.whitening
        is_noisy = noise.std(axis=0) > NOISELESS
        if not is_noisy.any():
            return Losses(0.0, 0.0)
        tested: Floats = noise[:, is_noisy]
        if only_moved:
            tested = self.emulator.noise(training)[:, : self.emulator.moved]
        elif is_noisy.all():
            # Whitening mixes the summaries, and a sum of skewed ones looks Gaussian: test both.
            tested = np.hstack([residuals, noise])
        cosines = _COSINES_FOR_VARYING if self.varying_noise else _COSINES_FOR_FIXED
        return Losses(
            shape_loss(tested),
            _covariance_loss(noise[:, is_noisy], training.points, draws[:_MAX_DRAWS], cosines),
        )

    def fit_error(self, training: Simulations, points: Floats, theta: Floats) -> float:
        """How far the noise in the emulator's coefficients moves a posterior mean, at most, in σ.

        `points` and `theta` are draws from the posterior.
        """
        emulator, points, theta = self.emulator, points[:_MAX_DRAWS], theta[:_MAX_DRAWS]
        thinned = training.thinned(_MAX_TRAINING)
        design = emulator.design(thinned.points, thinned.theta)
        gram = design @ design.T * (len(training) / len(thinned))
        factor = np.linalg.cholesky(gram + np.diag(1e-10 * np.diag(gram) + 1e-20))
        leverage = np.linalg.solve(factor, emulator.design(points, theta))
        offsets = emulator.expected_offset(points, theta)
        # A change in ln L moves a mean by its covariance with that parameter over the posterior.
        scores = (theta - theta.mean(axis=0)) / theta.std(axis=0).clip(min=1e-300)
        variances = [0.0]
        for score in scores.T:
            # The product of the estimates from two halves of the draws is free of their noise.
            even, odd = ((leverage * score)[:, i::2] @ offsets[i::2] for i in (0, 1))
            variances.append((even * odd).sum() / (len(score) / 2) ** 2)
        return float(np.sqrt(max(variances)))


def shape_loss(noise: Floats) -> float:
    """The loss from taking `noise` [n, column] to be Gaussian, in the column where it is largest.

    It is the larger of two estimates: from the skewness and kurtosis, and from a histogram.
    """
    noise = noise[:, np.ptp(noise, axis=0) > 0]
    standard = (noise - noise.mean(axis=0)) / noise.std(axis=0)
    squared, chance = standard**2, _CHANCE_ERRORS / np.sqrt(len(noise))
    skewness = np.abs((squared * standard).mean(axis=0)) - np.sqrt(6) * chance
    kurtosis = np.abs((squared**2).mean(axis=0) - 3) - np.sqrt(24) * chance
    by_moments = skewness.clip(min=0) ** 2 / 2 + kurtosis.clip(min=0) ** 2 / 6
    # The histogram is needed because a flat core with a few outliers has a Gaussian's moments.
    below = [(standard < edge).mean(axis=0) for edge in ndtri(np.arange(1, _BINS) / _BINS)]
    shares = np.diff(below, axis=0, prepend=0, append=1)
    by_chance = chdtri(_BINS - 1, _FALSE_SHAPE_CHANCE) / len(noise)
    divergence = _BINS * (shares**2).sum(axis=0) - 1 - by_chance
    # In a Hermite series, the χ² divergence is Σ c² and the Fisher information Σ n c², with n ≥ 3.
    return float(np.maximum(by_moments, 3 * divergence).max(initial=0))


def covariance_signal(noise: Floats, target: Floats) -> float:
    """The share of the variance of `target` [n] that products of `noise` [n, column] predict.

    The target is standardised and the noise is whitened. What chance could explain is taken off.
    """
    count, size = noise.shape
    change = (noise.T * target) @ noise / count
    by_chance = (target**2) @ np.einsum("ij,ij->i", noise, noise) ** 2 / count**2
    error = 2 * by_chance / np.sqrt(size * (size + 1))
    return max(float((change**2).sum() - by_chance - _CHANCE_ERRORS * error) / 2, 0.0)


def _covariance_loss(noise: Floats, points: Floats, draws: Floats, cosines: int) -> float:
    """The loss from changes in the covariance of `noise` [n, column], for the worst parameter.

    The simulations at `points` [n, d] are ranked along a direction, and changes are sought as
    cosines of the rank. Each counts as far as it varies over the posterior's `draws` [draw, d].
    """
    centre = draws.mean(axis=0)
    # What moves one parameter's mean is a change along its column of the posterior's covariance.
    simulated_covariance = np.atleast_2d(np.cov(points.T))
    posterior_covariance = np.atleast_2d(np.cov(draws.T))
    directions = np.linalg.lstsq(simulated_covariance, posterior_covariance, rcond=1e-14)[0]
    noise = noise.clip(-_MAX_NOISE, _MAX_NOISE)
    worst = 0.0
    for direction in directions.T:
        simulated, drawn = (points - centre) @ direction, (draws - centre) @ direction
        ordered = np.sort(simulated)
        simulated_angle = np.pi * np.searchsorted(ordered, simulated) / len(ordered)
        drawn_angle = np.pi * np.searchsorted(ordered, drawn) / len(ordered)
        loss = 0.0
        for order in range(1, cosines + 1):
            wave = np.sqrt(2) * np.cos(order * simulated_angle)
            drawn_wave = np.sqrt(2) * np.cos(order * drawn_angle)
            loss += covariance_signal(noise, wave - wave.mean()) * drawn_wave.var()
        worst = max(worst, loss)
    return worst


def _quadratic(inputs: Floats) -> Floats:
    return np.column_stack([np.ones(len(inputs)), inputs, inputs**2])
