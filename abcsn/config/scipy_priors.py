"""A scipy distribution, given from Python as a parameter's prior."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from abcsn.errors import InputError
from abcsn.inference.prior import Prior
from abcsn_sim.arrays import Floats

_DIGEST_LEVELS = np.r_[1e-6, np.linspace(0.001, 0.999, 200), 1 - 1e-6]


@dataclass(frozen=True)
class ScipyPrior:
    """scipy has two families of distributions, which name the same functions differently."""

    name: str
    given: Any

    @property
    def quantile(self) -> Callable[[Any], Floats]:
        return self.given.ppf if hasattr(self.given, "ppf") else self.given.icdf  # type: ignore[no-any-return]

    @property
    def digest(self) -> str:
        listed = " ".join(f"{value:.9g}" for value in self.quantile(_DIGEST_LEVELS))
        return hashlib.sha256(listed.encode()).hexdigest()

    def share_within(self, least: float, most: float) -> float:
        return float(self.given.cdf(most) - self.given.cdf(least))

    def cut_off(self, least: float, most: float) -> Any:
        """A frozen distribution of scipy's first family, within these bounds."""
        given, quantile = self.given, self.quantile
        below, share = float(given.cdf(least)), self.share_within(least, most)
        if share == 1 and hasattr(given, "dist"):
            return given

        class CutOff(scipy.stats.rv_continuous):  # type: ignore[misc]
            def _pdf(self, x: Floats) -> Any:
                return given.pdf(x) / share

            def _cdf(self, x: Floats) -> Any:
                return (given.cdf(x) - below) / share

            def _ppf(self, level: Floats) -> Any:
                return np.clip(quantile(below + share * level), self.a, self.b)

            def _stats(self) -> tuple[float, float, None, None]:
                # scipy's own integration misses a narrow peak in an endless range.
                values = self._ppf((np.arange(100_000) + 0.5) / 100_000)
                return values.mean(), values.var(), None, None

        low, high = np.clip(given.support(), least, most)
        return CutOff(a=low, b=high, name=self.name)()


def stated_prior(given: Any) -> dict[str, Any]:
    """The keys of a `ParameterSpec`. Uniform and normal priors are those of a study file."""
    try:
        Prior({"prior": given})
    except InputError:
        raise ValueError(
            "a prior must be a frozen, continuous scipy.stats distribution of one variable, with "
            "a positive width, such as scipy.stats.lognorm(0.3, scale=0.1)"
        ) from None
    name = given.dist.name if hasattr(given, "dist") else type(given).__name__
    if name == "uniform":
        return {"uniform": [float(end) for end in given.support()]}
    if name == "norm":
        return {"normal": [float(given.mean()), float(given.std())]}
    return {"distribution": ScipyPrior(name, given)}
