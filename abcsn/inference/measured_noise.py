"""The summaries' noise covariance, as the simulator itself measures it.

Where summaries are sums over independent objects, one simulation holds as many samples of their
noise as it has objects. The residuals of N simulations hold only N, and that would move each
posterior mean by √((k − d) / N) σ (Dodelson & Schneider 2013).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from abcsn.posterior import Floats

_FEWEST_PARTS = 4
_WILD_DEVIATION = 4.0  # times the median
_REDUNDANT = 1e-8  # an eigenvalue of the correlations; below it, summaries repeat one another


class Scatter(NamedTuple):
    """Sums of squares and products about the mean, over a few simulations at similar θ."""

    products: Floats  # [k, k]
    freedom: int  # the number of simulations, less one


@dataclass(frozen=True)
class MeasuredNoise:
    covariance: Floats  # [k, k]
    worth: float  # the number of whole simulations whose sample covariance would be as precise
    simulations: int  # that were measured

    @classmethod
    def of(cls, parts: Sequence[Scatter]) -> Self | None:
        """None if there are too few parts to tell how well they agree."""
        parts = [part for part in parts if part.freedom > 0]
        if len(parts) < _FEWEST_PARTS:
            return None
        freedom = np.array([part.freedom for part in parts], float)
        simulations = int(freedom.sum()) + len(parts)
        covariances = np.array([part.products / part.freedom for part in parts])
        deviations = _deviations(covariances, freedom)
        # One simulation far out in the posterior may have many times the usual noise.
        usual = deviations <= _WILD_DEVIATION * np.median(deviations)
        covariances, freedom = covariances[usual], freedom[usual]
        worth = freedom.sum() * (len(freedom) - 1) / _deviations(covariances, freedom).sum()
        return cls(np.average(covariances, axis=0, weights=freedom), float(worth), simulations)

    @classmethod
    def pooled(cls, measurements: Sequence[Self]) -> Self:
        worths = [float(part.worth) for part in measurements]
        covariances = [part.covariance for part in measurements]
        simulations = sum(part.simulations for part in measurements)
        return cls(np.average(covariances, axis=0, weights=worths), sum(worths), simulations)

    def simulations_for(self, worth: float) -> int:
        """How many more must be measured for it to be worth this."""
        return max(math.ceil(self.simulations * (worth / self.worth - 1)), 0)


def _deviations(covariances: Floats, freedom: Floats) -> Floats:
    """How far each covariance [part, k, k] lies from their mean.

    It is the variance of a whitened element times the freedom, which is one for a plain sample.
    """
    mean = np.average(covariances, axis=0, weights=freedom)
    scale = np.sqrt(np.diag(mean)).clip(min=1e-300)
    variances, axes = np.linalg.eigh(mean / scale / scale[:, None])
    varies = variances > _REDUNDANT
    whitening = axes[:, varies] / np.sqrt(variances[varies]) / scale[:, None]
    squares = ((whitening.T @ (covariances - mean) @ whitening) ** 2).sum(axis=(1, 2))
    size = max(int(varies.sum()), 1)
    return np.asarray(freedom * squares / (size * (size + 1))).clip(min=1e-30)
