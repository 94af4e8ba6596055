"""Markov chains for many parameters, where independent draws from a mixture are never accepted.

Each step is a preconditioned Crank–Nicolson step (Cotter et al. 2013) about a Student's t fitted to
the chains, as in Grumitt, Karamanis & Seljak (2024). It would always be accepted if the target were
that t, so its length is limited by the target's shape and not by its dimension.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from abcsn.inference.straightening import Straightening
from abcsn.posterior import Floats

_FREEDOM = 20.0  # of the t, whose tails must be heavier than the target's
_ACCEPTANCE = 0.3  # the step's length adapts towards this rate
_RIDGE_STEP = 1.5  # σ
_STEPS_IN_A_ROUND = 2
_MAX_ROUNDS = 75  # in one call


@dataclass(frozen=True)
class _Frame:
    """Coordinates in which the chains are near a standard normal. Its methods take [n, d]."""

    straightening: Straightening
    centre: Floats
    factor: Floats

    @classmethod
    def of(cls, points: Floats) -> Self:
        straightening = Straightening.fit(points)
        straight = straightening.straightened(points)
        covariance = np.cov(straight.T) * (1 + 1e-12 * np.eye(points.shape[1]))
        return cls(straightening, straight.mean(axis=0), np.linalg.cholesky(covariance))

    @property
    def ridges(self) -> Floats:
        """Unit vectors [bend, d] in whitened coordinates, along each column that bends others."""
        rows = self.factor[[bend.column for bend in self.straightening.bends]]
        return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True))

    def whitened(self, points: Floats) -> Floats:
        offsets = self.straightening.straightened(points) - self.centre
        return np.linalg.solve(self.factor, offsets.T).T.copy()

    def points(self, whitened: Floats) -> Floats:
        return self.straightening.bent(self.centre + whitened @ self.factor.T)


class Chains:
    """Many chains that step together. `log_density` takes points [n, d]."""

    def __init__(
        self,
        log_density: Callable[[Floats], Floats],
        points: Floats,
        step: float,
        rng: np.random.Generator,
    ) -> None:
        self._log_density, self._rng = log_density, rng
        self.points, self.step = points.copy(), step
        self._heights = log_density(points)

    def move(self, correlation: float) -> float:
        """Step until no parameter keeps more than this correlation with its start.

        Returns the largest that is left, which is higher if the steps ran out.
        """
        start, frame = self.points.copy(), _Frame.of(self.points)
        whitened = frame.whitened(start)
        for _ in range(_MAX_ROUNDS):
            for _ in range(_STEPS_IN_A_ROUND):
                self._step(whitened, frame)
            for direction in frame.ridges:
                self._slide(whitened, frame, direction)
            left = _largest_correlation(start, self.points)
            if left <= correlation:
                break
        return left

    def _step(self, whitened: Floats, frame: _Frame) -> None:
        rng, (count, dimension) = self._rng, whitened.shape
        shape = (dimension + _FREEDOM) / 2
        before = _FREEDOM + np.einsum("ij,ij->i", whitened, whitened)
        spread = self.step * np.sqrt(before / (2 * rng.standard_gamma(shape, count)))
        proposed = rng.standard_normal(whitened.shape, np.float32) * spread[:, None]
        proposed += np.sqrt(1 - self.step**2) * whitened
        after = _FREEDOM + np.einsum("ij,ij->i", proposed, proposed)
        rate = self._accept_or_reject(whitened, proposed, frame, shape * np.log(after / before))
        self.step = min(self.step * float(np.exp(rate - _ACCEPTANCE)), 1.0)

    def _slide(self, whitened: Floats, frame: _Frame, direction: Floats) -> None:
        """A random walk along a ridge, whose far end the t would seldom propose."""
        lengths = _RIDGE_STEP * self._rng.standard_normal((len(whitened), 1))
        self._accept_or_reject(whitened, whitened + lengths * direction, frame, 0.0)

    def _accept_or_reject(
        self, whitened: Floats, proposed: Floats, frame: _Frame, hastings: Floats | float
    ) -> float:
        """The Metropolis–Hastings test, which updates `whitened`. Returns the share accepted."""
        points = frame.points(proposed)
        heights = self._log_density(points)
        gain = heights - self._heights + hastings
        accepted = np.flatnonzero(gain > -self._rng.standard_exponential(len(points)))
        whitened[accepted], self.points[accepted] = proposed[accepted], points[accepted]
        self._heights[accepted] = heights[accepted]
        return len(accepted) / len(points)


def _largest_correlation(first: Floats, second: Floats) -> float:
    """Between the same column of two arrays [n, d]."""
    first, second = first - first.mean(axis=0), second - second.mean(axis=0)
    scale = np.sqrt((first**2).sum(axis=0) * (second**2).sum(axis=0))
    return float(((first * second).sum(axis=0) / scale).max())
