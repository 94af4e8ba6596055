"""Gaussian mixtures, which proposals are drawn from.

They are fitted by expectation-maximisation (Dempster, Laird & Rubin 1977) to weighted points, which
scikit-learn's mixtures do not take.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from abcsn.posterior import Floats, effective_sample_size, resample

_MAX_COMPONENTS = 12
_POINTS_PER_NUMBER = 5  # effective points for each fitted element of a mean or covariance
# These keep a covariance positive definite.
_RIDGE = 1e-12  # a share of each variance
_RESOLUTION = 1e-15  # the least width, in the prior's coordinates
_BLOCK = 2048  # points handled at once
GAIN_FOR_A_PROPOSAL = 0.001  # nats for each dimension; less is not worth an iteration


@dataclass(frozen=True)
class Mixture:
    """Its methods take points [n, d]."""

    shares: Floats  # [component]
    means: Floats  # [component, d]
    factors: Floats  # [component, d, d], Cholesky factors of the covariances

    @staticmethod
    def standard(dimension: int) -> "Mixture":
        return Mixture(np.ones(1), np.zeros((1, dimension)), np.eye(dimension)[None])

    @staticmethod
    def of(parts: Sequence[tuple[float, "Mixture"]]) -> "Mixture":
        """Join (share, mixture) pairs."""
        return Mixture(
            np.concatenate([share * part.shares for share, part in parts]),
            np.concatenate([part.means for _, part in parts]),
            np.concatenate([part.factors for _, part in parts]),
        )

    def widened(self, scale: float) -> "Mixture":
        return Mixture(self.shares, self.means, self.factors * scale)

    def merged(self) -> "Mixture":
        """One Gaussian with the same mean and covariance."""
        mean = self.shares @ self.means
        parts = np.concatenate([self.factors, (self.means - mean)[:, :, None]], axis=2)
        rows = np.hstack(list(parts * np.sqrt(self.shares)[:, None, None]))
        triangle = np.asarray(np.linalg.qr(rows.T, mode="r"))
        return Mixture(np.ones(1), mean[None], (triangle.T * np.sign(np.diag(triangle)))[None])

    @property
    def log_volume(self) -> float:
        """Half of ln det of the covariance, averaged over the components."""
        return float(self.shares @ np.log(np.diagonal(self.factors, axis1=1, axis2=2)).sum(axis=1))

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        """Points [count, d]."""
        component = rng.choice(len(self.shares), count, p=self.shares / self.shares.sum())
        points = rng.standard_normal((count, self.means.shape[1]))
        for k, (mean, factor) in enumerate(zip(self.means, self.factors, strict=True)):
            points[component == k] = mean + points[component == k] @ factor.T
        return points

    def log_density(self, points: Floats) -> Floats:
        blocks = (points[start : start + _BLOCK] for start in range(0, len(points), _BLOCK))
        return np.concatenate([self.membership(block)[1] for block in blocks])

    def squared_distance(self, points: Floats) -> Floats:
        """The squared Mahalanobis distance [n] to the nearest component."""
        blocks = (points[start : start + _BLOCK] for start in range(0, len(points), _BLOCK))
        return np.concatenate([self._squared(block).min(axis=0) for block in blocks])

    def assign(self, points: Floats, rng: np.random.Generator) -> NDArray[np.intp]:
        """Draw the component that each point came from."""
        below = np.cumsum(self.membership(points)[0][:-1], axis=0) < rng.random(len(points))
        return np.asarray(below.sum(axis=0))

    def membership(self, points: Floats) -> tuple[Floats, Floats]:
        """Each component's share of each point [component, point], and the log density."""
        log_parts = self._log_heights[:, None] - 0.5 * self._squared(points)
        top = log_parts.max(axis=0)
        parts = np.exp(np.maximum(log_parts - top, -100))  # denormal numbers are slow
        total = parts.sum(axis=0)
        return parts / total, top + np.log(total)

    def _squared(self, points: Floats) -> Floats:
        standardised = self._inverse_factors @ (points.T - self.means[:, :, None])
        return np.asarray(np.einsum("kdn,kdn->kn", standardised, standardised))

    @cached_property
    def _inverse_factors(self) -> Floats:
        return np.linalg.inv(self.factors)

    @cached_property
    def _log_heights(self) -> Floats:
        """ln of each component's share times its density at its mean."""
        widths = np.sqrt(2 * np.pi) * np.diagonal(self.factors, axis1=1, axis2=2)
        return np.asarray(np.log(self.shares) - np.log(widths).sum(axis=1))


def thin_weighted(
    points: Floats, weights: Floats, most: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """At most `most` different points, with weights that stand for the same distribution."""
    rows, counts = np.unique(resample(weights, most, rng), return_counts=True)
    return points[rows], counts / most


def fit_mixture(
    points: Floats,
    weights: Floats,
    rng: np.random.Generator,
    iterations: int,
    start: Mixture | None = None,
    components: int | None = None,
    least_gain: float = -np.inf,
) -> Mixture:
    """Fit `points` [n, d] with `weights` [n]. By default, their ESS sets the number of components.

    It stops early once an iteration gains less than `least_gain` nats for each dimension.
    """
    weights = weights / weights.sum()
    membership = (
        _seed_clusters(points, weights, components, rng)
        if start is None
        else start.membership(points)[0]
    )
    mixture = _from_membership(points, weights, membership)
    score = -np.inf
    for _ in range(iterations - 1):
        membership, log_density = mixture.membership(points)
        if weights @ log_density - score < least_gain * points.shape[1]:
            break
        mixture, score = _from_membership(points, weights, membership), weights @ log_density
    return mixture


def _seed_clusters(
    points: Floats, weights: Floats, count: int | None, rng: np.random.Generator
) -> Floats:
    """Membership [cluster, n] of the nearest k-means++ seed (Arthur & Vassilvitskii 2007)."""
    dimension = points.shape[1]
    numbers_per_component = dimension * (dimension + 3) / 2
    affordable = effective_sample_size(weights) / (_POINTS_PER_NUMBER * numbers_per_component)
    wanted = count or min(affordable, _MAX_COMPONENTS)
    whole = _from_membership(points, weights, np.ones((1, len(points))))
    standardised = np.linalg.solve(whole.factors[0], (points - whole.means[0]).T).T
    distances: list[Floats] = []  # squared, from each seed
    chance = weights
    while True:
        seed = standardised[rng.choice(len(points), p=chance / chance.sum())]
        distances.append(((standardised - seed) ** 2).sum(axis=1))
        chance = weights * np.min(distances, axis=0)
        if len(distances) >= wanted or not chance.any():
            return np.asarray(np.eye(len(distances))[:, np.argmin(distances, axis=0)])


def _from_membership(points: Floats, weights: Floats, membership: Floats) -> Mixture:
    """The maximisation step. It drops components with too few points to have a covariance."""
    dimension = points.shape[1]
    parts = membership * weights
    ess = parts.sum(axis=1) ** 2 / np.maximum((parts**2).sum(axis=1), 1e-300)
    kept = ess >= min(2 * dimension + 2, ess.max())
    parts, ess = parts[kept], ess[kept]
    shares = parts.sum(axis=1)
    parts = parts / shares[:, None]
    means = parts @ points
    offsets = points.T - means[:, :, None]
    covariances = (offsets * parts[:, None, :]) @ offsets.transpose(0, 2, 1)
    # A covariance from few points is too narrow in some directions.
    covariances *= (1 + dimension / ess)[:, None, None]
    covariances += (_RIDGE * covariances + _RESOLUTION**2) * np.eye(dimension)
    return Mixture(shares / shares.sum(), means, np.linalg.cholesky(covariances))
