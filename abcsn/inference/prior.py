"""Priors, seen through coordinates in which they are a standard normal.

In those coordinates nothing has bounds or units, so proposals need to know neither.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtr

from abcsn.errors import InputError
from abcsn.posterior import Floats

_FARTHEST = 8.0


@dataclass(frozen=True)
class Prior:
    distributions: Mapping[str, Any]  # frozen, continuous scipy.stats distributions

    def __post_init__(self) -> None:
        if not isinstance(self.distributions, Mapping) or not self.distributions:
            raise InputError("prior: give a dict of names and frozen scipy.stats distributions")
        for name, distribution in self.distributions.items():
            if not all(hasattr(distribution, method) for method in ("dist", "pdf", "ppf", "isf")):
                raise InputError(
                    f"prior '{name}': expected a frozen, continuous scipy.stats distribution, "
                    "such as scipy.stats.uniform(0, 1)"
                )
            with np.errstate(invalid="ignore"):
                low, high = distribution.ppf(0.25), distribution.ppf(0.75)
            if np.ndim(low) or not low < high:
                raise InputError(f"prior '{name}': needs scalar arguments and a positive width")

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.distributions)

    def parameters(self, points: Floats) -> Floats:
        """The parameters [n, d] at standard normal coordinates `points`."""
        theta = np.empty_like(points)
        tail = ndtr(-np.minimum(np.abs(points), _FARTHEST))
        for i, distribution in enumerate(self.distributions.values()):
            upper = points[:, i] > 0
            theta[upper, i] = distribution.isf(tail[upper, i])
            theta[~upper, i] = distribution.ppf(tail[~upper, i])
        return theta


def log_prior(points: Floats) -> Floats:
    return np.asarray(-0.5 * ((points**2).sum(axis=1) + points.shape[1] * np.log(2 * np.pi)))
