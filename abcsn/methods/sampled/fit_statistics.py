"""A likelihood's best fit, and what χ² there says of the model."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import chdtr, chdtrc

from abcsn.likelihood.samplers.target import Target
from abcsn.likelihood.term import Term
from abcsn.methods.sampled.likelihood import Likelihood
from abcsn.methods.sampled.scatter import free_scatters
from abcsn.posterior import CHI2_MISFIT_P, Floats, Posterior

# Published errors are often a little generous: χ²/dof is 0.9 for DES-SN5YR, which its 1,829
# supernovae make very improbable. Errors count as too large only below this.
_LEAST_CHI2_PER_DOF = 0.8
_BETWEEN_MODELS = ("log_likelihood", "aic", "bic", "log_evidence", "log_evidence_error")


def with_fit(
    posterior: Posterior, likelihood: Likelihood, target: Target, point: Floats
) -> Posterior:
    """Add the best fit, which is at this `point`, and its statistics."""
    theta = target.space.parameters(point[None])
    height = float(target.log_likelihood(point[None])[0])
    free, warnings = likelihood.size - likelihood.dof, posterior.warnings
    statistics = posterior.statistics | {
        "log_likelihood": height,
        "aic": 2 * (free - height),
        "bic": free * math.log(likelihood.size) - 2 * height,
    }
    if all(term.chi2 for term in likelihood.terms):
        tests, misfits = _test_chi2(likelihood, theta)
        statistics, warnings = statistics | tests, (*warnings, *misfits)
    if likelihood.scatters and _fitted_scatters(likelihood):
        # Every model would get the errors that make it fit, so these could not compare two.
        statistics = {key: v for key, v in statistics.items() if key not in _BETWEEN_MODELS}
    best = dict(zip(posterior.names, theta[0].tolist(), strict=True)) | dict(likelihood.scatters)
    return replace(posterior, best_fit=best, statistics=statistics, warnings=warnings)


def _fitted_scatters(likelihood: Likelihood) -> int:
    """How many were inferred, or were set for χ²/dof = 1 without stopping at a bound."""
    free, found = free_scatters(likelihood.problem), likelihood.scatters
    return sum(found.get(name) not in (ends.low, ends.high) for name, ends in free.items())


def _test_chi2(likelihood: Likelihood, theta: Floats) -> tuple[dict[str, float], list[str]]:
    """The statistics, and a warning if the model does not fit."""
    terms, values, dof = likelihood.terms, likelihood.values()(theta, np), likelihood.dof
    parts = [float(term.chi2(values)[0]) for term in terms if term.chi2]
    statistics = {"chi2": (chi2 := sum(parts)), "dof": dof}
    if dof <= 0:
        return statistics, []
    p_value, (worst_p, cause) = 1.0, _worst_part(terms, parts, len(likelihood.names))
    statistics |= {"chi2_per_dof": chi2 / dof, "worst_part_p": worst_p}
    if fitted := _fitted_scatters(likelihood):
        statistics["scatters_set"] = fitted
    else:
        statistics["p_value"] = p_value = float(chdtrc(dof, chi2))
    if p_value < CHI2_MISFIT_P:
        cause = f"χ² = {chi2:.1f} for {dof} degrees of freedom."
    elif worst_p >= CHI2_MISFIT_P:
        return statistics, []
    if likelihood.scatters and not fitted:
        cause += " No sigma_int within its prior makes χ²/dof = 1."
    return statistics, [f"The model does not fit: {cause}"]


def _worst_part(terms: Sequence[Term], parts: Sequence[float], free: int) -> tuple[float, str]:
    """The least p of any survey or probe, allowing for their number, and what it means.

    A part may have used none or all of the free parameters, so each tail of its χ² is tested with
    the degrees of freedom that favour it.
    """
    tests = []
    for term, chi2 in zip(terms, parts, strict=True):
        most = term.size - term.marginalised
        found = f"χ² = {chi2:.1f} for the {term.size:,} measurements of {term.label}"
        tests.append((float(chdtrc(most, chi2)), f"{found}."))
        if chi2 < _LEAST_CHI2_PER_DOF * (most - free):
            cause = f"{found} is far too low. The errors are too large, or are counted twice."
            tests.append((float(chdtr(most - free, chi2)), cause))
    p, cause = min(tests)
    return min(p * len(terms), 1.0), cause
