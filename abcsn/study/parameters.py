"""The parameters of a study: which are fixed, and the priors of the rest."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np
from scipy import stats

from abcsn.errors import InputError, suggestion
from abcsn.study.schema import ParameterSpec
from abcsn_sim.arrays import Floats
from abcsn_sim.cosmology import COSMOLOGY_PARAMETERS
from abcsn_sim.sample import Sample


@dataclass(frozen=True)
class Definition:
    usual: float  # held, or used for mocks, when a study leaves the parameter out
    prior: tuple[float, float] | None = None  # if set, a parameter left out is inferred
    least: float = -math.inf


_PRESSED = 1.6  # σ from mean to edge; a Gaussian cut at its peak has 1.3

DEFINITIONS = {
    "Om": Definition(0.3, (0.0, 1.0), least=0.0),
    "w": Definition(-1.0),
    "wa": Definition(0.0),
    "Ok": Definition(0.0),
    "H0": Definition(70.0, least=1.0),
    "M": Definition(-19.36, (-20.0, -18.5)),
    "alpha": Definition(0.14, (0.0, 0.3)),
    "beta": Definition(3.1, (1.0, 5.0)),
    "sigma_int": Definition(0.1, (0.0, 0.3), least=0.0),
    "x1_mean": Definition(0.0, (-1.5, 1.5)),
    "x1_sigma": Definition(1.0, (0.2, 2.0), least=0.0),
    "c_mean": Definition(0.0, (-0.2, 0.2)),
    "c_sigma": Definition(0.08, (0.01, 0.2), least=0.0),
    "gamma": Definition(0.0, (-0.2, 0.2)),
    "sigma_v": Definition(300.0, least=0.0),
    "sigma_lens": Definition(0.055, least=0.0),
}


@dataclass(frozen=True)
class ParameterSet:
    """Every parameter of a level: the study's own in its order, then those it leaves out."""

    specs: dict[str, ParameterSpec]
    defaulted: frozenset[str]

    @classmethod
    def of(
        cls, given: Mapping[str, ParameterSpec], level: str, samples: Sequence[Sample], origin: str
    ) -> Self:
        names = COSMOLOGY_PARAMETERS if level == "distance" else tuple(DEFINITIONS)
        has_hosts = any(sample.host_log_mass is not None for sample in samples)
        for name, spec in given.items():
            cause = _objection(name, spec, level, has_hosts)
            if name in ("sigma_v", "sigma_lens") and all(s.errors_hold_scatter for s in samples):
                cause = "is not used, since these data's errors already hold it"
            if cause:
                raise InputError(f"{origin}: parameters.{name}: {cause}")
        defaults = {name: _default(name, has_hosts) for name in names if name not in given}
        if "M" in defaults and "H0" in given:
            defaults["M"] = _magnitude_prior(given["H0"])
        return cls(dict(given) | defaults, frozenset(defaults))

    @property
    def fixed(self) -> dict[str, float]:
        return {name: spec.fixed for name, spec in self.specs.items() if spec.fixed is not None}

    @property
    def priors(self) -> dict[str, Any]:
        return {n: _distribution(n, spec) for n, spec in self.specs.items() if spec.fixed is None}

    def describe_priors(self) -> dict[str, str]:
        described = {}
        for name, spec in self.specs.items():
            if spec.uniform:
                default = " (default)" * (name in self.defaulted)
                described[name] = (
                    f"uniform from {spec.uniform[0]:g} to {spec.uniform[1]:g}{default}"
                )
            elif spec.normal:
                least = DEFINITIONS[name].least
                cut = f", above {least:g}" * math.isfinite(least)
                described[name] = f"normal {spec.normal[0]:g} ± {spec.normal[1]:g}{cut}"
        return described

    def edge_warnings(self, summary: Mapping[str, Mapping[str, float]]) -> list[str]:
        """A posterior pressed against a prior's edge drags the other parameters with it."""
        return [
            f"{name} is pressed against the edge of its prior at {edge:g}, which may bias the "
            "other parameters. Widen that prior."
            for name, spec in self.specs.items()
            for edge in spec.uniform or ()
            if edge != DEFINITIONS[name].least
            and abs(summary[name]["mean"] - edge) < _PRESSED * summary[name]["sd"]
            and summary[name]["sd"] < 0.1 * np.ptp(spec.uniform or 0)
        ]

    def expand(self, theta: Floats) -> dict[str, Floats]:
        """Every parameter's values, given theta[n, inferred parameter]."""
        inferred = [name for name, spec in self.specs.items() if spec.fixed is None]
        fixed = {name: np.full(len(theta), value) for name, value in self.fixed.items()}
        return fixed | dict(zip(inferred, np.array(theta.T, dtype=float), strict=True))

    def truth(self, values: Mapping[str, float]) -> dict[str, float]:
        """For a mock: the value given, else fixed, else the stated prior's median, else usual."""
        for name, value in values.items():
            if name not in self.specs:
                raise InputError(
                    f"cannot set '{name}' in this study; {suggestion(name, self.specs)}"
                )
            if not (
                isinstance(value, Real)
                and math.isfinite(value)
                and value >= DEFINITIONS[name].least
            ):
                raise InputError(
                    f"cannot set {name} to {value!r}: it must be a number in its physical range"
                )
        truth = {name: DEFINITIONS[name].usual for name in self.specs} | self.fixed
        stated = {n: p for n, p in self.priors.items() if n not in self.defaulted}
        truth |= {name: float(f"{prior.median():.12g}") for name, prior in stated.items()}
        truth |= {name: float(value) for name, value in values.items()}
        if "M" in self.defaulted and "M" not in values:
            truth["M"] += _magnitude_shift(truth["H0"])
        return truth


def _default(name: str, has_hosts: bool) -> ParameterSpec:
    definition = DEFINITIONS[name]
    if definition.prior is None or (name == "gamma" and not has_hosts):
        return ParameterSpec(fixed=definition.usual)
    return ParameterSpec(uniform=definition.prior)


def _magnitude_shift(H0: float) -> float:
    """Supernovae measure only M - 5 log10(H0), and the defaults for M are at the usual H0."""
    return 5 * math.log10(H0 / DEFINITIONS["H0"].usual)


def _magnitude_prior(H0: ParameterSpec) -> ParameterSpec:
    slow, fast = [H0.fixed] * 2 if H0.fixed else _distribution("H0", H0).ppf([1e-4, 1 - 1e-4])
    low, high = DEFINITIONS["M"].prior or (0, 0)
    return ParameterSpec(
        uniform=(round(low + _magnitude_shift(slow), 2), round(high + _magnitude_shift(fast), 2))
    )


def _distribution(name: str, spec: ParameterSpec) -> Any:
    if spec.uniform:
        return stats.uniform(spec.uniform[0], spec.uniform[1] - spec.uniform[0])
    assert spec.normal
    (mean, sd), least = spec.normal, DEFINITIONS[name].least
    if least < mean - 9 * sd:
        return stats.norm(mean, sd)
    return stats.truncnorm((least - mean) / sd, math.inf, mean, sd)


def _objection(name: str, spec: ParameterSpec, level: str, has_hosts: bool) -> str | None:
    if name not in DEFINITIONS:
        return f"unknown parameter; {suggestion(name, DEFINITIONS)}"
    if level == "distance" and (name == "M" or (name == "H0" and spec.fixed is None)):
        return "a magnitude offset is always marginalised at the distance level, so remove it"
    if level == "distance" and name not in COSMOLOGY_PARAMETERS:
        return "is not used at the distance level, where the errors are taken as given"
    if name == "gamma" and not has_hosts and spec.fixed != 0:
        return "needs a HOST_LOGMASS column with hosts on both sides of 10"
    lowest = (spec.uniform or spec.normal or (spec.fixed or 0.0,))[0]
    if lowest < DEFINITIONS[name].least:
        return f"cannot be below {DEFINITIONS[name].least:g}"
    return None
