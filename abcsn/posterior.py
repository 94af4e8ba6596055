"""What every inference method returns."""

from dataclasses import dataclass, field
from html import escape
from typing import Any

import numpy as np
from numpy.typing import NDArray

from abcsn.notation import rounded

Floats = NDArray[np.floating[Any]]

STORED_DRAWS = 20_000
MISFIT_P, CHI2_MISFIT_P = 0.01, 1e-3  # below these, the model does not fit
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
    blinded: tuple[str, ...] = ()  # the parameters whose values are shifted
    ranges: dict[str, list[float]] = field(default_factory=dict, repr=False)  # of the priors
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

    @property
    def fits(self) -> bool | None:
        """Whether the model reproduces the data; None if the method has no test of that."""
        if self.misfit_p is not None:
            return self.misfit_p >= MISFIT_P
        return self.statistics["p_value"] >= CHI2_MISFIT_P if "p_value" in self.statistics else None

    @property
    def cautions(self) -> tuple[str, ...]:
        """What must be read before the numbers."""
        blinded = f"Blinded: hidden offsets are added to {', '.join(self.blinded)}."
        return (blinded,) * bool(self.blinded) + self.warnings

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

    def table(self) -> list[list[str]]:
        """Headings, and then a row of rounded numbers for each parameter."""
        if self.sampler == "anneal":
            return [["parameter", "best fit"], *([n, f"{v:.5g}"] for n, v in self.best_fit.items())]
        rows = ([name, *rounded(row)] for name, row in self.summary().items())
        return [["parameter", "mean", "sd", "16%", "84%"], *rows]

    def _caption(self) -> str:
        fit = {True: "; the model fits", False: "; the model does NOT fit", None: ""}[self.fits]
        state = "converged" if self.converged else "NOT converged"
        return f"{self.method}: {state}{fit}; {self.ess:,.0f} effective samples"

    def __str__(self) -> str:
        table = self.table()
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = ("  ".join(map(str.rjust, row, widths)) for row in table)
        return "\n".join([*self.cautions, self._caption(), *lines])

    def _repr_html_(self) -> str:
        rows = (
            "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row)
            for number, row in enumerate(self.table())
            for tag in ["td" if number else "th"]
        )
        cautions = "".join(f"<p><strong>{escape(text)}</strong></p>" for text in self.cautions)
        body = "".join(f"<tr>{row}</tr>" for row in rows)
        return f"{cautions}<p>{escape(self._caption())}</p><table>{body}</table>"
