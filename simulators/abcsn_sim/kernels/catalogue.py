"""The catalogue-level loop: fitted mB, x1 and c drawn directly, at each redshift."""

import math

from abcsn_sim.arrays import Floats, Ints, Keys
from abcsn_sim.kernels import layout
from abcsn_sim.kernels.jit import inlined, kernel
from abcsn_sim.kernels.layout import Filters, Patience, Populations
from abcsn_sim.kernels.random import Key, normal, normal_below, split
from abcsn_sim.kernels.selection import may_try, passes_salt_cuts


@inlined
def measured_moments(
    populations: Populations, errors: Floats, s: int, i: int
) -> tuple[tuple[float, float, float], tuple[float, float, float, float, float, float]]:
    """Mean of the measured (mB, x1, c) before selection, and its covariance in layout order."""
    alpha, beta = populations.alpha[s], populations.beta[s]
    x1, c = populations.x1_mean[s], populations.c_mean[s]
    var_x1, var_c = populations.x1_sigma[s] ** 2, populations.c_sigma[s] ** 2
    var_mB = populations.grey_variance[s, i] + alpha * alpha * var_x1 + beta * beta * var_c
    return (populations.magnitude[s, i] - alpha * x1 + beta * c, x1, c), (
        var_mB + errors[0, i],
        var_x1 + errors[1, i],
        var_c + errors[2, i],
        -alpha * var_x1 + errors[3, i],
        beta * var_c + errors[4, i],
        errors[5, i],
    )


@inlined
def _selected_deviate(
    filters: Filters, mean: float, variance: float, repeat: bool, key: Key
) -> float:
    """A standardised mB that passed the probit; NaN if its only try did not.

    The probit keeps a supernova when mB plus Gaussian noise is below m50. Drawing that sum from
    its truncated distribution takes one try however low the efficiency is.
    """
    if math.isinf(filters.m50):
        return normal(key, 0)
    total = math.sqrt(variance + filters.width**2)
    bound = (filters.m50 - mean) / total
    blurred = normal_below(bound, split(key, 1)) if repeat else normal(key, 1)
    if blurred > bound:
        return math.nan
    return (math.sqrt(variance) * blurred + filters.width * normal(key, 0)) / total


@inlined
def _draw(
    populations: Populations,
    errors: Floats,
    filters: Filters,
    s: int,
    i: int,
    repeat: bool,
    key: Key,
) -> tuple[float, float, float]:
    mean, (var_mB, var_x1, var_c, mB_x1, mB_c, x1_c) = measured_moments(populations, errors, s, i)
    first = _selected_deviate(filters, mean[0], var_mB, repeat, key)
    second, third = normal(key, 2), normal(key, 3)
    # The Cholesky factor, written out.
    mB_scale = math.sqrt(var_mB)
    x1_first, c_first = mB_x1 / mB_scale, mB_c / mB_scale
    x1_second = math.sqrt(var_x1 - x1_first**2)
    c_second = (x1_c - x1_first * c_first) / x1_second
    c_third = math.sqrt(var_c - c_first**2 - c_second**2)
    return (
        mean[0] + mB_scale * first,
        mean[1] + x1_first * first + x1_second * second,
        mean[2] + c_first * first + c_second * second + c_third * third,
    )


@kernel
def simulate_catalogues(
    populations: Populations,
    errors: Floats,
    filters: Filters,
    patience: Patience,
    keys: Keys,
    catalogue: Floats,
    tally: Ints,
) -> None:
    """Fill mB, x1 and c of each simulation's catalogue, and its tally."""
    for s in range(len(keys)):
        for i in range(catalogue.shape[2]):
            key = split(keys[s], i)
            attempt = 0
            while may_try(patience, tally, s, attempt):
                mB, x1, c = _draw(
                    populations, errors, filters, s, i, patience.repeat, split(key, attempt)
                )
                if passes_salt_cuts(filters, mB, x1, c):
                    catalogue[s, layout.MB, i] = mB
                    catalogue[s, layout.X1, i] = x1
                    catalogue[s, layout.C, i] = c
                    tally[s, layout.TRIED] += 1
                    tally[s, layout.KEPT] += 1
                    break
                tally[s, layout.TRIED] += 1
                attempt += 1
