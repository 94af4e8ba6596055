"""What every inference method returns."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]

_EQUAL_DRAWS = 10_000
_QUANTILES = {"q16": 0.16, "q50": 0.5, "q84": 0.84}


def effective_sample_size(weights: Floats) -> float:
    return float(weights.sum() ** 2 / (weights @ weights))


@dataclass(frozen=True, eq=False)
class Posterior:
    """A weighted sample from a posterior, with the record of how it was made."""

    names: tuple[str, ...]
    particles: Floats = field(repr=False)  # [particle, parameter]; meaningless without `weights`
    weights: Floats = field(repr=False)
    unadjusted_weights: Floats = field(repr=False)  # plain ABC, which is wider
    n_simulations: int
    n_failed: int
    failed_share: float  # of the posterior's mass, where simulations fail
    epsilons: tuple[float, ...]  # after each generation
    seconds: float
    stop_reason: str
    converged: bool  # if not, the numbers are no answer
    misfit_p: float | None = None
    pulls: dict[str, float] = field(default_factory=dict, repr=False)
    warnings: tuple[str, ...] = ()
    counts: dict[str, int] = field(default_factory=dict, repr=False)  # of tries, by stage reached

    @property
    def ess(self) -> float:
        """The effective sample size."""
        return effective_sample_size(self.weights)

    @property
    def samples(self) -> Floats:
        """10,000 equally weighted draws [draw, parameter]."""
        return self.draw(_EQUAL_DRAWS)

    def draw(self, n: int, seed: int = 0) -> Floats:
        """`n` equally weighted draws [draw, parameter], in random order."""
        rng = np.random.default_rng(seed)
        # Systematic resampling adds the least noise.
        total = np.cumsum(self.weights)
        chosen = np.searchsorted(total, (rng.random() + np.arange(n)) / max(n, 1) * total[-1])
        return np.take(self.particles, rng.permutation(chosen), axis=0)

    def summary(self) -> dict[str, dict[str, float]]:
        """Mean, standard deviation and the 16, 50 and 84% quantiles of each parameter."""
        return {
            name: _describe(values, self.weights)
            for name, values in zip(self.names, self.particles.T, strict=True)
        }


def _describe(values: Floats, weights: Floats) -> dict[str, float]:
    mean = np.average(values, weights=weights)
    sd = np.sqrt(np.average((values - mean) ** 2, weights=weights))
    levels = list(_QUANTILES.values())
    quantiles = np.quantile(values, levels, weights=weights, method="inverted_cdf")
    return {"mean": float(mean), "sd": float(sd)} | dict(
        zip(_QUANTILES, map(float, quantiles), strict=True)
    )
