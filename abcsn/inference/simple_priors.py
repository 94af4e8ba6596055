"""Uniform and normal priors that need no scipy.stats, which takes half a second to import."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import scipy
from numpy.typing import ArrayLike
from scipy.special import ndtri


@dataclass(frozen=True)
class SimplePrior:
    """Stands for `scipy.stats.uniform(location, scale)` or `scipy.stats.norm(location, scale)`.

    The methods that every run calls are in closed form. Any other is scipy's own.
    """

    family: Literal["uniform", "norm"]
    location: float
    scale: float

    @cached_property
    def in_scipy(self) -> Any:
        return getattr(scipy.stats, self.family)(self.location, self.scale)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # copy and pickle ask for these before the fields are set
            raise AttributeError(name)
        return getattr(self.in_scipy, name)

    def ppf(self, q: ArrayLike) -> Any:
        """The value with the probability `q` below it."""
        level = np.asarray(q, dtype=float)
        if self.family == "norm":
            return ndtri(level) * self.scale + self.location
        return np.where((level >= 0) & (level <= 1), level, np.nan) * self.scale + self.location

    def isf(self, q: ArrayLike) -> Any:
        """The value with the probability `q` above it."""
        level = np.asarray(q, dtype=float)
        if self.family == "norm":
            return -ndtri(level) * self.scale + self.location
        return self.ppf(1 - level)

    def support(self) -> tuple[float, float]:
        return self.ppf(0.0), self.ppf(1.0)

    def median(self) -> float:
        return float(self.ppf(0.5))

    def std(self) -> float:
        variance = 1.0 if self.family == "norm" else 1 / 12
        return math.sqrt(variance * self.scale * self.scale)


def as_scipy(prior: Any) -> Any:
    """The frozen scipy distribution that `prior` is, or stands for."""
    return prior.in_scipy if isinstance(prior, SimplePrior) else prior
