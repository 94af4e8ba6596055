"""A supernova's Hubble residual, x1 and c with their covariance, for the terms of summaries."""

import math

from abcsn_sim.arrays import Floats
from abcsn_sim.kernels import layout
from abcsn_sim.kernels.jit import inlined
from abcsn_sim.kernels.lanes import Single, single

# The first rows of `known`: the magnitude that residuals are taken from, and the packed covariance
# beside measurement error.
REFERENCE, SCATTER, AFTER_SCATTER = 0, 1, 7

# These only define the features; any nearby values would give the same posterior.
ALPHA, BETA = single(0.14), single(3.1)

Three = tuple[Single, Single, Single]
Six = tuple[Single, Single, Single, Single, Single, Single]


@inlined
def three(rows: Floats, s: int, first: int, i: int) -> Three:
    return rows[s, first, i], rows[s, first + 1, i], rows[s, first + 2, i]


@inlined
def put(rows: Floats, s: int, first: int, i: int, values: Three) -> None:
    rows[s, first, i], rows[s, first + 1, i], rows[s, first + 2, i] = values


@inlined
def put_products(rows: Floats, s: int, first: int, i: int, a: Three, b: Three) -> None:
    put(rows, s, first, i, (a[0] * b[0], a[1] * b[1], a[2] * b[2]))
    put(rows, s, first + 3, i, (a[0] * b[1], a[0] * b[2], a[1] * b[2]))


@inlined
def times(packed: Six, v: Three) -> Three:
    aa, bb, cc, ab, ac, bc = packed
    return (
        aa * v[0] + ab * v[1] + ac * v[2],
        ab * v[0] + bb * v[1] + bc * v[2],
        ac * v[0] + bc * v[1] + cc * v[2],
    )


@inlined
def inverse(packed: Six) -> Six:
    aa, bb, cc, ab, ac, bc = packed
    a, d, e = bb * cc - bc * bc, ac * bc - ab * cc, ab * bc - ac * bb
    scale = single(1) / (aa * a + ab * d + ac * e)
    b, c, f = aa * cc - ac * ac, aa * bb - ab * ab, ab * ac - aa * bc
    return scale * a, scale * b, scale * c, scale * d, scale * e, scale * f


@inlined
def standardised(catalogue: Floats, known: Floats, s: int, i: int) -> tuple[Three, Six]:
    """The Hubble residual by Tripp's formula, x1 and c, and their whole covariance."""
    mB, x1, c = three(catalogue, s, layout.MB, i)
    errors = three(catalogue, s, layout.VAR_MB, i) + three(catalogue, s, layout.COV_MB_X1, i)
    with_mB, with_x1, with_c = times(errors, (single(1), ALPHA, -BETA))
    covariance = (
        known[SCATTER, i] + with_mB + ALPHA * with_x1 - BETA * with_c,
        known[SCATTER + 1, i] + errors[1],
        known[SCATTER + 2, i] + errors[2],
        known[SCATTER + 3, i] + with_x1,
        known[SCATTER + 4, i] + with_c,
        known[SCATTER + 5, i] + errors[5],
    )
    return ((mB - known[REFERENCE, i]) + ALPHA * x1 - BETA * c, x1, c), covariance


@inlined
def root(value: Single) -> Single:
    return single(math.sqrt(value))


@inlined
def less_trends(values: Three, known: Floats, first: int, trends: Floats, s: int, i: int) -> Three:
    """The regressors are the rows of `known` from `first` on."""
    mu, x1, c = values
    count = len(known) - first
    for k in range(count):
        regressor = known[first + k, i]
        mu -= trends[s, k] * regressor
        x1 -= trends[s, count + k] * regressor
        c -= trends[s, 2 * count + k] * regressor
    return mu, x1, c


@inlined
def window(pull: Single) -> Single:
    """A Gaussian of twice the pulls' width, which bounds what one wild supernova can add."""
    return single(math.exp(pull * pull * single(-1 / 8)))


@inlined
def hermite(pull: Single, weight: Single) -> Three:
    """The polynomials of orders 3 to 5 that are orthogonal under the window, times `weight`."""
    square = pull * pull
    third = pull * (square - single(2.4)) * weight
    fourth = (square * (square - single(4.8)) + single(1.92)) * weight
    return third, fourth, pull * fourth - single(3.2) * third
