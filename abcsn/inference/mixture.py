"""Gaussian mixtures: the family that proposals are drawn from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from abcsn.posterior import Floats, effective_sample_size, resample

_MOST_COMPONENTS = 12
_POINTS_PER_NUMBER = 5  # effective points for each fitted mean or covariance
_RIDGE = 1e-12
_BLOCK = 2048


@dataclass(frozen=True)
class Mixture:
    shares: Floats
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

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        component = rng.choice(len(self.shares), count, p=self.shares / self.shares.sum())
        points = rng.standard_normal((count, self.means.shape[1]))
        for k, (mean, factor) in enumerate(zip(self.means, self.factors, strict=True)):
            points[component == k] = mean + points[component == k] @ factor.T
        return points

    def log_density(self, points: Floats) -> Floats:
        blocks = (points[start : start + _BLOCK] for start in range(0, len(points), _BLOCK))
        return np.concatenate([self.membership(block)[1] for block in blocks])

    def assign(self, points: Floats, rng: np.random.Generator) -> NDArray[np.intp]:
        """Draw the component that each point came from."""
        below = np.cumsum(self.membership(points)[0][:-1], axis=0) < rng.random(len(points))
        return np.asarray(below.sum(axis=0))

    def membership(self, points: Floats) -> tuple[Floats, Floats]:
        """Each component's share of each point [component, point], and the log density."""
        inverses, log_heights = self._inverted
        standardised = inverses @ (points.T - self.means[:, :, None])
        log_parts = log_heights[:, None] - 0.5 * np.einsum(
            "kdn,kdn->kn", standardised, standardised
        )
        top = log_parts.max(axis=0)
        parts = np.exp(np.maximum(log_parts - top, -100))  # denormal numbers are slow
        total = parts.sum(axis=0)
        return parts / total, top + np.log(total)

    @cached_property
    def _inverted(self) -> tuple[Floats, Floats]:
        widths = np.sqrt(2 * np.pi) * np.diagonal(self.factors, axis1=1, axis2=2)
        return np.linalg.inv(self.factors), np.log(self.shares) - np.log(widths).sum(axis=1)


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
) -> Mixture:
    """Fit weighted points by expectation-maximisation; by default the ESS sets the size."""
    weights = weights / weights.sum()
    membership = (
        _seed_clusters(points, weights, components, rng)
        if start is None
        else start.membership(points)[0]
    )
    mixture = _from_membership(points, weights, membership)
    for _ in range(iterations - 1):
        mixture = _from_membership(points, weights, mixture.membership(points)[0])
    return mixture


def _seed_clusters(
    points: Floats, weights: Floats, count: int | None, rng: np.random.Generator
) -> Floats:
    """Assign points to k-means++ seeds (Arthur & Vassilvitskii 2007)."""
    dimension = points.shape[1]
    supported = effective_sample_size(weights) / (
        _POINTS_PER_NUMBER * dimension * (dimension + 3) / 2
    )
    whole = _from_membership(points, weights, np.ones((1, len(points))))
    standardised = np.linalg.solve(whole.factors[0], (points - whole.means[0]).T).T
    distances: list[Floats] = []
    chance = weights
    while not distances or (
        len(distances) < (count or min(supported, _MOST_COMPONENTS)) and chance.any()
    ):
        seed = standardised[rng.choice(len(points), p=chance / chance.sum())]
        distances.append(((standardised - seed) ** 2).sum(axis=1))
        chance = weights * np.min(distances, axis=0)
    return np.asarray(np.eye(len(distances))[:, np.argmin(distances, axis=0)])


def _from_membership(points: Floats, weights: Floats, membership: Floats) -> Mixture:
    dimension = points.shape[1]
    parts = membership * weights
    support = parts.sum(axis=1) ** 2 / np.maximum((parts**2).sum(axis=1), 1e-300)
    kept = support >= min(2 * dimension + 2, support.max())
    parts, support = parts[kept], support[kept]
    shares = parts.sum(axis=1)
    parts = parts / shares[:, None]
    means = parts @ points
    offsets = points.T - means[:, :, None]
    covariances = (offsets * parts[:, None, :]) @ offsets.transpose(0, 2, 1)
    # A covariance from few points is too narrow in some directions.
    covariances *= (1 + dimension / support)[:, None, None]
    ridge = _RIDGE * np.trace(covariances, axis1=1, axis2=2) + _RIDGE**2
    covariances += ridge[:, None, None] * np.eye(dimension)
    return Mixture(shares / shares.sum(), means, np.linalg.cholesky(covariances))
