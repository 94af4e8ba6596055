"""What every inference method returns."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]

STORED_DRAWS = 20_000
PREDICTIVE_LEVELS = (0.025, 0.16, 0.5, 0.84, 0.975)
_QUANTILES = {"q16": 0.16, "q50": 0.5, "q84": 0.84}


def effective_sample_size(weights: Floats) -> float:
    return float(weights.sum() ** 2 / (weights @ weights))


def resample(weights: Floats, count: int, rng: np.random.Generator) -> NDArray[np.intp]:
    """Rows drawn by weight, in random order. Systematic resampling adds the least noise."""
    total = np.cumsum(weights)
    places = (rng.random() + np.arange(count)) / max(count, 1) * total[-1]
    return rng.permutation(np.searchsorted(total, places))


@dataclass(frozen=True, eq=False)
class Population:
    """The state of a run after one generation."""

    simulations: int  # so far
    epsilon: float
    ess: float
    particles: Floats = field(repr=False)  # a few, equally weighted
    distances: Floats = field(repr=False)


def _empty() -> Floats:
    return np.empty(0)


@dataclass(frozen=True, eq=False)
class Posterior:
    """Draws from a posterior, with the record of how they were made."""

    names: tuple[str, ...]
    samples: Floats = field(repr=False)  # [draw, parameter], equally weighted
    seconds: float
    stop_reason: str
    converged: bool  # if not, the numbers are no answer
    warnings: tuple[str, ...]
    method: str = "abc"
    # Of the methods that sample a likelihood.
    sampler: str | None = None
    best_fit: dict[str, float] = field(default_factory=dict, repr=False)
    statistics: dict[str, float] = field(default_factory=dict, repr=False)
    unused: tuple[str, ...] = ()  # the parts of the study that the method ignores
    # Of the methods that simulate.
    particles: Floats = field(default_factory=_empty, repr=False)  # meaningless without weights
    weights: Floats = field(default_factory=_empty, repr=False)
    unadjusted_weights: Floats = field(default_factory=_empty, repr=False)  # plain ABC's
    populations: tuple[Population, ...] = field(default=(), repr=False)
    n_simulations: int = 0
    n_failed: int = 0
    failed_share: float = 0.0  # of the posterior's mass, where simulations fail
    summary_names: tuple[str, ...] = field(default=(), repr=False)
    observed: Floats = field(default_factory=_empty, repr=False)
    predictive: Floats = field(default_factory=_empty, repr=False)  # [PREDICTIVE_LEVELS, summary]
    misfit_p: float | None = None
    pulls: dict[str, float] = field(default_factory=dict, repr=False)
    counts: dict[str, int] = field(default_factory=dict, repr=False)  # of tries, by stage reached

    @property
    def ess(self) -> float:
        """The effective sample size."""
        return self.statistics["ess"] if self.sampler else effective_sample_size(self.weights)

    @property
    def epsilons(self) -> tuple[float, ...]:
        """ε after each generation."""
        return tuple(population.epsilon for population in self.populations)

    def draw(self, n: int, seed: int = 0) -> Floats:
        """`n` equally weighted draws [draw, parameter]. They repeat once `samples` runs out."""
        rows = np.random.default_rng(seed).permutation(max(n, len(self.samples)))[:n]
        return np.take(self.samples, rows, axis=0, mode="wrap")

    def summary(self) -> dict[str, dict[str, float]]:
        """Mean, standard deviation and the 16, 50 and 84% quantiles of each parameter."""
        return {
            name: {"mean": float(values.mean()), "sd": float(values.std())}
            | {key: float(np.quantile(values, level)) for key, level in _QUANTILES.items()}
            for name, values in zip(self.names, self.samples.T, strict=True)
        }
