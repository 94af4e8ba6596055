"""Each supernova's part in the sums that summaries are made of, for data and simulations alike.

Every pass reads source[simulation, row, supernova], known[row, supernova] and what the sums of the
pass before gave, fitted[simulation, number]. It fills terms[simulation, row, supernova].
"""

import math

from abcsn_sim.arrays import Floats
from abcsn_sim.kernels import layout
from abcsn_sim.kernels.flux import Single, single
from abcsn_sim.kernels.jit import inlined, kernel

TRIPP, WEIGH, SCORE, SHAPE = range(4)

# Rows of `known`: the magnitude that residuals are taken from, the packed covariance beside
# measurement error, and the regressors.
REFERENCE, SCATTER, REGRESSORS = 0, 1, 7
# The rows of each pass's terms. SCORE fills only its first six if it is given no more.
TRIPP_ROWS = 10  # a weight, times each value, times each pair
WEIGHTS, WEIGHTED, VALUES, WEIGH_ROWS = 0, 6, 9, 12
PRODUCTS, SQUARES, ROOTS, PULLS, SCORE_ROWS = 0, 6, 9, 12, 15
SHAPE_ROWS = 22

# These only define the features; any nearby values would give the same posterior.
_ALPHA, _BETA = single(0.14), single(3.1)

Three = tuple[Single, Single, Single]
Six = tuple[Single, Single, Single, Single, Single, Single]


@inlined
def _three(rows: Floats, s: int, first: int, i: int) -> Three:
    return rows[s, first, i], rows[s, first + 1, i], rows[s, first + 2, i]


@inlined
def _put(rows: Floats, s: int, first: int, i: int, values: Three) -> None:
    rows[s, first, i], rows[s, first + 1, i], rows[s, first + 2, i] = values


@inlined
def _put_products(rows: Floats, s: int, first: int, i: int, a: Three, b: Three) -> None:
    _put(rows, s, first, i, (a[0] * b[0], a[1] * b[1], a[2] * b[2]))
    _put(rows, s, first + 3, i, (a[0] * b[1], a[0] * b[2], a[1] * b[2]))


@inlined
def _times(packed: Six, v: Three) -> Three:
    aa, bb, cc, ab, ac, bc = packed
    return (
        aa * v[0] + ab * v[1] + ac * v[2],
        ab * v[0] + bb * v[1] + bc * v[2],
        ac * v[0] + bc * v[1] + cc * v[2],
    )


@inlined
def _inverse(packed: Six) -> Six:
    aa, bb, cc, ab, ac, bc = packed
    a, d, e = bb * cc - bc * bc, ac * bc - ab * cc, ab * bc - ac * bb
    scale = single(1) / (aa * a + ab * d + ac * e)
    b, c, f = aa * cc - ac * ac, aa * bb - ab * ab, ab * ac - aa * bc
    return scale * a, scale * b, scale * c, scale * d, scale * e, scale * f


@inlined
def _standardised(catalogue: Floats, known: Floats, s: int, i: int) -> tuple[Three, Six]:
    """The Hubble residual by Tripp's formula, x1 and c, and their whole covariance."""
    mB, x1, c = _three(catalogue, s, layout.MB, i)
    errors = _three(catalogue, s, layout.VAR_MB, i) + _three(catalogue, s, layout.COV_MB_X1, i)
    with_mB, with_x1, with_c = _times(errors, (single(1), _ALPHA, -_BETA))
    covariance = (
        known[SCATTER, i] + with_mB + _ALPHA * with_x1 - _BETA * with_c,
        known[SCATTER + 1, i] + errors[1],
        known[SCATTER + 2, i] + errors[2],
        known[SCATTER + 3, i] + with_x1,
        known[SCATTER + 4, i] + with_c,
        known[SCATTER + 5, i] + errors[5],
    )
    return ((mB - known[REFERENCE, i]) + _ALPHA * x1 - _BETA * c, x1, c), covariance


@inlined
def _tripp(catalogue: Floats, known: Floats, terms: Floats, s: int, i: int) -> None:
    values, covariance = _standardised(catalogue, known, s, i)
    terms[s, 0, i] = weight = single(1) / covariance[0]
    weighted = weight * values[0], weight * values[1], weight * values[2]
    _put(terms, s, 1, i, weighted)
    _put_products(terms, s, 4, i, weighted, values)


@inlined
def _weigh(catalogue: Floats, known: Floats, terms: Floats, s: int, i: int) -> None:
    values, covariance = _standardised(catalogue, known, s, i)
    weights = _inverse(covariance)
    _put(terms, s, WEIGHTS, i, weights[:3])
    _put(terms, s, WEIGHTS + 3, i, weights[3:])
    _put(terms, s, WEIGHTED, i, _times(weights, values))
    _put(terms, s, VALUES, i, values)


@inlined
def _score(weighed: Floats, known: Floats, trends: Floats, terms: Floats, s: int, i: int) -> None:
    """Residuals from the trends, times the weight matrix."""
    mu, x1, c = _three(weighed, s, VALUES, i)
    count = len(known) - REGRESSORS
    for k in range(count):
        regressor = known[REGRESSORS + k, i]
        mu -= trends[s, k] * regressor
        x1 -= trends[s, count + k] * regressor
        c -= trends[s, 2 * count + k] * regressor
    weights = _three(weighed, s, WEIGHTS, i) + _three(weighed, s, WEIGHTS + 3, i)
    scores = _times(weights, (mu, x1, c))
    _put_products(terms, s, PRODUCTS, i, scores, scores)
    if terms.shape[1] == SCORE_ROWS:
        roots = _root(weights[0]), _root(weights[1]), _root(weights[2])
        # The residual's pull is the part that x1 and c do not explain.
        pulls = scores[0] / roots[0], x1 * roots[1], c * roots[2]
        _put(terms, s, SQUARES, i, (pulls[0] * pulls[0], pulls[1] * pulls[1], pulls[2] * pulls[2]))
        _put(terms, s, ROOTS, i, roots)
        _put(terms, s, PULLS, i, pulls)


@inlined
def _root(value: Single) -> Single:
    return single(math.sqrt(value))


@inlined
def _hermite(scored: Floats, scales: Floats, s: int, quantity: int, i: int) -> Six:
    """A pull, and its first five Hermite polynomials under a wide Gaussian."""
    pull = scored[s, PULLS + quantity, i] * scales[s, quantity]
    square = pull * pull
    window = single(math.exp(square * single(-1 / 8)))
    # Well-measured supernovae say most about shape.
    weighted = window * scored[s, ROOTS + quantity, i] * scales[s, 3 + quantity]
    third = pull * (square - single(2.4)) * weighted
    fourth = (square * (square - single(4.8)) + single(1.92)) * weighted
    fifth = pull * fourth - single(3.2) * third
    return pull, pull * window, (square - single(0.8)) * window, third, fourth, fifth


@inlined
def _shape(scored: Floats, scales: Floats, terms: Floats, s: int, i: int) -> None:
    """In the order of the names in abcsn.summaries.extended, and then the residual's mode."""
    mu = _hermite(scored, scales, s, 0, i)
    x1 = _hermite(scored, scales, s, 1, i)
    c = _hermite(scored, scales, s, 2, i)
    core = single(math.exp(-mu[0] * mu[0]))
    _put(terms, s, 0, i, (mu[1], x1[1], c[1]))
    _put(terms, s, 3, i, (mu[2], x1[2], c[2]))
    _put(terms, s, 6, i, (mu[1] * x1[1], mu[1] * c[1], x1[3]))
    _put(terms, s, 9, i, (x1[4], c[3], mu[2] * c[1]))
    _put(terms, s, 12, i, (x1[5], c[4], c[5]))
    _put(terms, s, 15, i, (mu[3], mu[4], core * core))
    _put(terms, s, 18, i, (mu[1] * c[2], mu[2] * c[2], mu[2] * x1[1]))
    terms[s, 21, i] = mu[0] * core


@inlined
def supernova_terms(
    kind: int, source: Floats, known: Floats, fitted: Floats, terms: Floats, s: int, i: int
) -> None:
    if kind == TRIPP:
        _tripp(source, known, terms, s, i)
    elif kind == WEIGH:
        _weigh(source, known, terms, s, i)
    elif kind == SCORE:
        _score(source, known, fitted, terms, s, i)
    else:
        _shape(source, fitted, terms, s, i)


@kernel
def fill_terms(kind: int, source: Floats, known: Floats, fitted: Floats, terms: Floats) -> None:
    for s in range(terms.shape[0]):
        for i in range(terms.shape[2]):
            supernova_terms(kind, source, known, fitted, terms, s, i)
