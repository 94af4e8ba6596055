"""One supernova's scores under a working model: the derivatives of its log density.

The model is a Gaussian in the Hubble residual, x1 and c, perhaps behind exponential dust and among
Gaussian outliers. Dust is cut into slices, so that the whole is a mixture of Gaussians. They share
their x1, and so are worked out in two dimensions, given x1.

For a Gaussian with weight matrix W and residuals r, the score of its mean is s = W r, and that of
its covariance is (s sᵀ − W) / 2. A mixture's scores are its parts', weighted by the chance of each.
"""

import math
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from abcsn_sim.arrays import Floats
from abcsn_sim.kernels import layout
from abcsn_sim.kernels.jit import inlined
from abcsn_sim.kernels.lanes import Single, single
from abcsn_sim.kernels.residuals import (
    AFTER_SCATTER,
    Three,
    hermite,
    less_trends,
    put,
    root,
    standardised,
    window,
)

# The further rows of `known`, which `abcsn_sim.working_model` explains. Regressors come last.
(
    X1_MEAN, C_MEAN, X1_SLOPE, C_SLOPE, X1_VARIANCE, C_VARIANCE,
    DUST, DUST_SLOPE, DUST_SLOPE_VARIANCE,
    OUTLIER_SHARE, OUTLIER_OFFSET, OUTLIER_VARIANCE,
    LIMIT, SHARPNESS, REGRESSORS,
) = range(AFTER_SCATTER, AFTER_SCATTER + 15)  # fmt: skip
# The rows of the terms. Those from SHAPES on are filled only if there is room.
MEANS, FOUND, EXPECTED, SLOPES, FAINT_END, OF_DUST, OF_OUTLIERS = 0, 3, 6, 9, 11, 13, 16
LAW_SHAPES, SHAPES, ROWS = 19, 21, 30


def _slice(low: float, high: float) -> tuple[float, float, float]:
    """The weight, mean and variance of a unit exponential between two values."""
    weight, first, second = (
        polynomial(low) * math.exp(-low) - polynomial(high) * math.exp(-high)
        for polynomial in (lambda x: 1, lambda x: x + 1, lambda x: x * x + 2 * x + 2)
    )
    return weight, first / weight, second / weight - (first / weight) ** 2


# With six slices, the widths of dust's parameters are up to 3% larger; twelve gain nothing.
_EDGES = (0.0, 0.25, 0.6, 1.05, 1.6, 2.3, 3.2, 4.4, 50.0)
_SLICES = [_slice(*ends) for ends in pairwise(_EDGES)]
SLICE_WEIGHTS, SLICE_MEANS, SLICE_VARIANCES = np.array(_SLICES, single).T.copy()
_MOST_CHI2 = single(140)  # beyond it the density would be too small for single precision
_LEAST_DENSITY = single(1e-20)  # a supernova beyond about 10σ has no say, and gives no 0 / 0


@inlined
def dust_covariance(
    dust: Any, slope: Any, slope_variance: Any, mean: Any, variance: Any
) -> tuple[Any, Any, Any]:
    """What a slice adds to the variance of the Hubble residual, to that of c, and between them."""
    in_c = dust * dust * variance
    from_slopes = slope_variance * dust * dust * (mean * mean + variance)
    return slope * slope * in_c + from_slopes, in_c, slope * in_c


@inlined
def _bell(chi2: Single) -> Single:
    """exp(−χ²/2) as the 128th power of a series, good to 7% out to 6σ and quicker."""
    x = min(chi2, _MOST_CHI2) * single(1 / 256)
    power = single(1) - x * (single(1) - single(0.5) * x)
    for _ in range(7):
        power *= power
    return power


class Part(NamedTuple):
    """What one Gaussian adds to the mixture. All are multiplied by its density."""

    first: Three  # one, and the scores of the Hubble residual's mean and of c's
    found: Three  # the products of those scores: each one's square, then the two together
    weights: Three  # the weight matrix, in the same order
    of_dust: Three  # for the scores of its mean, its slope and that slope's variance
    skew: Single  # for that of the slope's skewness


@inlined
def _scaled(values: Three, factor: Single) -> Three:
    return factor * values[0], factor * values[1], factor * values[2]


@inlined
def _plus(a: Three, b: Three) -> Three:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@inlined
def _added(a: Part, b: Part) -> Part:
    first, found = _plus(a.first, b.first), _plus(a.found, b.found)
    weights, of_dust = _plus(a.weights, b.weights), _plus(a.of_dust, b.of_dust)
    return Part(first, found, weights, of_dust, a.skew + b.skew)


@inlined
def _nothing() -> Part:
    zeros = single(0), single(0), single(0)
    return Part(zeros, zeros, zeros, zeros, single(0))


@inlined
def _part(
    residuals: tuple[Single, Single],
    covariance: Three,
    law: Three,
    mean: Single,
    variance: Single,
    chance: Single,
    is_mixed: bool,
) -> Part:
    """For E(B−V) with this `mean` and `variance`, in units of the dust's own mean."""
    dust, slope, slope_variance = law
    mm, cc, mc = _plus(covariance, dust_covariance(dust, slope, slope_variance, mean, variance))
    scale = single(1) / (mm * cc - mc * mc)
    w_mm, w_cc, w_mc = scale * cc, scale * mm, -scale * mc
    r_m, r_c = residuals[0] - slope * dust * mean, residuals[1] - dust * mean
    s_m, s_c = w_mm * r_m + w_mc * r_c, w_mc * r_m + w_cc * r_c
    if is_mixed:
        chance *= root(scale) * _bell(s_m * r_m + s_c * r_c)
    excess_mm, excess_mc = s_m * s_m - w_mm, s_m * s_c - w_mc
    of_dust = (
        # E(B−V) less its mean is the exponential's own score. The slices' derivative would ripple.
        mean - single(1) + dust * variance * (slope * s_m + s_c),
        mean * s_m + dust * variance * (slope * excess_mm + excess_mc),
        (mean * mean + variance) * excess_mm,
    )
    return Part(
        _scaled((single(1), s_m, s_c), chance),
        _scaled((s_m * s_m, s_c * s_c, s_m * s_c), chance),
        _scaled((w_mm, w_cc, w_mc), chance),
        _scaled(of_dust, chance),
        chance * mean * mean * mean * s_m * (excess_mm - single(2) * w_mm),
    )


@inlined
def _faint_end(mB: Single, known: Floats, terms: Floats, s: int, i: int) -> None:
    """The score of a probit's limit is an inverse Mills ratio, which this follows to 0.1."""
    beyond = (mB - known[LIMIT, i]) * known[SHARPNESS, i]
    x = single(1.6) * beyond + single(0.95)
    decay = single(math.exp(-abs(x)))
    softplus = max(x, single(0)) + single(math.log1p(decay))
    terms[s, FAINT_END, i] = softplus
    terms[s, FAINT_END + 1, i] = softplus * beyond


@inlined
def _shapes(score: Single, information: Single) -> Three:
    """A skew or kurtosis shows through the errors as the third or fourth power of the precision."""
    precision = root(information)
    pull = score / precision
    third, fourth, fifth = hermite(pull, window(pull) * information * precision)
    return third, fourth * precision, fifth * information


@inlined
def working_scores(
    catalogue: Floats, known: Floats, shifts: Floats, terms: Floats, s: int, i: int
) -> None:
    """Of the values less `shifts`. In names, m stands for the Hubble residual and x for x1."""
    zero, half, one, two = single(0), single(0.5), single(1), single(2)
    values, (cov_mm, cov_xx, cov_cc, cov_mx, cov_mc, cov_xc) = standardised(catalogue, known, s, i)
    m, x, c = less_trends(values, known, REGRESSORS, shifts, s, i)
    x, c = x - known[X1_MEAN, i], c - known[C_MEAN, i]

    # From here on, the other two are given x1.
    x_weight = one / cov_xx
    m_per_x, c_per_x = cov_mx * x_weight, cov_xc * x_weight
    m, c = m - m_per_x * x, c - c_per_x * x
    cov_mm, cov_cc = cov_mm - m_per_x * cov_mx, cov_cc - c_per_x * cov_xc
    cov_mc -= m_per_x * cov_xc

    law = known[DUST, i], known[DUST_SLOPE, i], known[DUST_SLOPE_VARIANCE, i]
    dust, share = law[0], known[OUTLIER_SHARE, i]
    residuals, covariance = (m, c), (cov_mm, cov_cc, cov_mc)
    if dust > zero:
        sums = _nothing()
        for k in range(len(SLICE_WEIGHTS)):
            chance, mean, variance = SLICE_WEIGHTS[k], SLICE_MEANS[k], SLICE_VARIANCES[k]
            part = _part(residuals, covariance, law, mean, variance, chance * (one - share), True)
            sums = _added(sums, part)
    else:
        sums = _part(residuals, covariance, law, one, one, one - share, share > zero)
    outliers = _nothing()
    if share > zero:
        residuals = m - known[OUTLIER_OFFSET, i], c
        covariance = cov_mm + known[OUTLIER_VARIANCE, i], cov_cc, cov_mc
        outliers = _part(residuals, covariance, law, one, one, share, True)
        sums = _added(sums, outliers)

    norm = one / (sums.first[0] + _LEAST_DENSITY)
    _, score_m, score_c = _scaled(sums.first, norm)
    found_mm, found_cc, found_mc = _scaled(sums.found, norm)
    weight_mm, weight_cc, weight_mc = _scaled(sums.weights, norm)
    of_dust, of_slope, of_slope_variance = _scaled(sums.of_dust, norm)
    of_dust /= max(dust, _LEAST_DENSITY)
    put(terms, s, OF_DUST, i, (of_dust, dust * of_slope, half * dust * dust * of_slope_variance))
    chance, of_offset, _ = _scaled(outliers.first, norm)
    of_share = (chance - share) / max(share * (one - share), _LEAST_DENSITY)
    of_breadth = norm * half * (outliers.found[0] - outliers.weights[0])
    put(terms, s, OF_OUTLIERS, i, (of_share, of_offset, of_breadth))

    # A change in the true x1 or c also moves the Hubble residual, by its slope. One in x1 moves
    # what is taken as given too, and so moves the other two by these amounts.
    x_slope, c_slope = known[X1_SLOPE, i], known[C_SLOPE, i]
    by_m, by_c, alone = x_slope - m_per_x, -c_per_x, x * x_weight
    through = by_m * score_m + by_c * score_c
    found_mx = by_m * found_mm + by_c * found_mc
    weight_mx = by_m * weight_mm + by_c * weight_mc
    found_x = alone * (alone + two * through) + by_m * found_mx
    found_x += by_c * (by_m * found_mc + by_c * found_cc)
    weight_x = x_weight + by_m * weight_mx + by_c * (by_m * weight_mc + by_c * weight_cc)
    found_c = found_cc + c_slope * (two * found_mc + c_slope * found_mm)
    weight_c = weight_cc + c_slope * (two * weight_mc + c_slope * weight_mm)
    score_x, score_c = alone + through, score_c + c_slope * score_m
    put(terms, s, MEANS, i, (score_m, score_x, score_c))
    put(terms, s, FOUND, i, (found_mm, found_x, found_c))
    put(terms, s, EXPECTED, i, (weight_mm, weight_x, weight_c))
    with_x = alone * score_m + found_mx - weight_mx
    with_c = found_mc - weight_mc + c_slope * (found_mm - weight_mm)
    terms[s, SLOPES, i] = known[X1_MEAN, i] * score_m + known[X1_VARIANCE, i] * with_x
    terms[s, SLOPES + 1, i] = known[C_MEAN, i] * score_m + known[C_VARIANCE, i] * with_c
    # The model leaves out that R_V is skewed by its lower bound, and that β scatters. These are
    # roughly the scores of a little of each.
    true_c = known[C_MEAN, i] + known[C_VARIANCE, i] * score_c
    terms[s, LAW_SHAPES, i] = norm * dust * dust * dust * sums.skew
    terms[s, LAW_SHAPES + 1, i] = true_c * true_c * (found_mm - weight_mm)

    if known[SHARPNESS, i] > zero:
        _faint_end(catalogue[s, layout.MB, i], known, terms, s, i)
    else:
        terms[s, FAINT_END, i] = terms[s, FAINT_END + 1, i] = zero
    if terms.shape[1] == ROWS:
        put(terms, s, SHAPES, i, _shapes(score_m, weight_mm + _LEAST_DENSITY))
        put(terms, s, SHAPES + 3, i, _shapes(score_x, weight_x))
        put(terms, s, SHAPES + 6, i, _shapes(score_c, weight_c + _LEAST_DENSITY))
