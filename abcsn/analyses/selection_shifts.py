"""What the bias in distances does to the cosmology, if selection is ignored."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import scipy

from abcsn.mocks.bias import SurveyBias
from abcsn.parameters import reached_from
from abcsn.problem import Problem
from abcsn_sim.arrays import Floats
from abcsn_sim.model.cosmology import FIDUCIAL, USUAL_COSMOLOGY, Distances
from abcsn_sim.model.expansion import FormulaCosmology

_USUAL_BOUNDS = {"Om": (0.0, 2.0), "w": (-10.0, 1.0)}  # far wider than any prior

Modulus = Callable[[str, float], Floats]  # μ[bin], when one parameter has this value


def cosmology_shifts(
    problem: Problem,
    truth: Mapping[str, float],
    biases: Sequence[SurveyBias],
    numbers: Sequence[Floats],
) -> dict[str, float]:
    """Fit the biased distances by least squares, with a free magnitude offset.

    One parameter is fitted at a time: each inferred one of a formula for H(z), or else Om and w.
    `numbers` are each survey's supernovae [bin].
    """
    columns = [
        [bias.z, bias.columns["mu_bias"], bias.columns["mu_bias_error"], bias.weight * number]
        for bias, number in zip(biases, numbers, strict=True)
    ]
    z, bias, error, weight = np.hstack(columns)
    z, bias, error, weight = (column[weight > 0] for column in (z, bias, error, weight))
    distances, bounds = Distances.at(z), _bounds_in_formula(problem)
    if bounds:

        def modulus(name: str, value: float) -> Floats:
            values = problem.parameters.with_derived({**truth, name: value})
            return np.asarray(problem.cosmology.modulus(distances, values))
    else:
        bounds, truth = _USUAL_BOUNDS, {**FIDUCIAL, **truth}

        def modulus(name: str, value: float) -> Floats:
            return np.asarray(USUAL_COSMOLOGY.modulus(distances, {**truth, name: value}))

    shifts: dict[str, float] = {}
    for name, ends in bounds.items():
        found = _fit(modulus, name, truth[name], ends, bias, error, weight)
        shifts |= dict(zip((name, f"{name}_error", f"{name}_sigma"), found, strict=True))
    return shifts


def _bounds_in_formula(problem: Problem) -> dict[str, tuple[float, float]]:
    """Of each inferred parameter that a formula for H(z) reads; empty if there are none."""
    if not isinstance(problem.cosmology, FormulaCosmology):
        return {}
    parameters = problem.parameters
    read = reached_from(problem.cosmology.formula.names, parameters.formulas)
    physical = parameters.physical
    return {name: _USUAL_BOUNDS.get(name, physical[name]) for name in physical if name in read}


def _fit(
    modulus: Modulus,
    name: str,
    true_value: float,
    bounds: tuple[float, float],
    bias: Floats,
    error: Floats,
    weight: Floats,
) -> tuple[float, float, float]:
    """The shift, its Monte Carlo error, and the parameter's statistical error."""
    if len(bias) < 2:  # the offset takes up one distance
        return np.nan, np.nan, np.nan
    measured = modulus(name, true_value) + bias

    def misfit(value: Floats) -> Floats:
        residual = measured - modulus(name, value[0])
        return np.asarray(np.sqrt(weight) * (residual - np.average(residual, weights=weight)))

    best = scipy.optimize.least_squares(misfit, [np.clip(true_value, *bounds)], bounds=bounds)
    slope = best.jac[:, 0]
    with np.errstate(divide="ignore", invalid="ignore"):
        noise = np.linalg.norm(slope * np.sqrt(weight) * error) / (slope @ slope)
        return float(best.x[0] - true_value), float(noise), float(1 / np.linalg.norm(slope))
