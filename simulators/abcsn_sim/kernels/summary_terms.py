"""Each supernova's part in the sums that summaries are made of, for data and simulations alike.

Every pass reads source[simulation, row, supernova], known[row, supernova] and what the sums of the
pass before gave, fitted[simulation, number]. It fills terms[simulation, row, supernova].
"""

import math

from abcsn_sim.arrays import Floats
from abcsn_sim.kernels.jit import inlined, kernel
from abcsn_sim.kernels.lanes import single
from abcsn_sim.kernels.residuals import (
    AFTER_SCATTER,
    Six,
    hermite,
    inverse,
    less_trends,
    put,
    put_products,
    root,
    standardised,
    three,
    times,
    window,
)
from abcsn_sim.kernels.working_scores import working_scores

TRIPP, WEIGH, SCORE, SHAPE, WORKING = range(5)

# The rows of each pass's terms. SCORE fills only its first six if it is given no more.
TRIPP_ROWS = 10  # a weight, times each value, times each pair
WEIGHTS, WEIGHTED, VALUES, WEIGH_ROWS = 0, 6, 9, 12
PRODUCTS, SQUARES, ROOTS, PULLS, SCORE_ROWS = 0, 6, 9, 12, 15
SHAPE_ROWS = 22


@inlined
def _tripp(catalogue: Floats, known: Floats, terms: Floats, s: int, i: int) -> None:
    values, covariance = standardised(catalogue, known, s, i)
    terms[s, 0, i] = weight = single(1) / covariance[0]
    weighted = weight * values[0], weight * values[1], weight * values[2]
    put(terms, s, 1, i, weighted)
    put_products(terms, s, 4, i, weighted, values)


@inlined
def _weigh(catalogue: Floats, known: Floats, terms: Floats, s: int, i: int) -> None:
    values, covariance = standardised(catalogue, known, s, i)
    weights = inverse(covariance)
    put(terms, s, WEIGHTS, i, weights[:3])
    put(terms, s, WEIGHTS + 3, i, weights[3:])
    put(terms, s, WEIGHTED, i, times(weights, values))
    put(terms, s, VALUES, i, values)


@inlined
def _score(weighed: Floats, known: Floats, trends: Floats, terms: Floats, s: int, i: int) -> None:
    """Residuals from the trends, times the weight matrix."""
    mu, x1, c = less_trends(three(weighed, s, VALUES, i), known, AFTER_SCATTER, trends, s, i)
    weights = three(weighed, s, WEIGHTS, i) + three(weighed, s, WEIGHTS + 3, i)
    scores = times(weights, (mu, x1, c))
    put_products(terms, s, PRODUCTS, i, scores, scores)
    if terms.shape[1] == SCORE_ROWS:
        roots = root(weights[0]), root(weights[1]), root(weights[2])
        # The residual's pull is the part that x1 and c do not explain.
        pulls = scores[0] / roots[0], x1 * roots[1], c * roots[2]
        put(terms, s, SQUARES, i, (pulls[0] * pulls[0], pulls[1] * pulls[1], pulls[2] * pulls[2]))
        put(terms, s, ROOTS, i, roots)
        put(terms, s, PULLS, i, pulls)


@inlined
def _hermite(scored: Floats, scales: Floats, s: int, quantity: int, i: int) -> Six:
    """A pull, and its first five Hermite polynomials under a wide Gaussian."""
    pull = scored[s, PULLS + quantity, i] * scales[s, quantity]
    damping = window(pull)
    # Well-measured supernovae say most about shape.
    weight = damping * scored[s, ROOTS + quantity, i] * scales[s, 3 + quantity]
    third, fourth, fifth = hermite(pull, weight)
    return pull, pull * damping, (pull * pull - single(0.8)) * damping, third, fourth, fifth


@inlined
def _shape(scored: Floats, scales: Floats, terms: Floats, s: int, i: int) -> None:
    """In the order of the names in abcsn.summaries.extended, and then the residual's mode."""
    mu = _hermite(scored, scales, s, 0, i)
    x1 = _hermite(scored, scales, s, 1, i)
    c = _hermite(scored, scales, s, 2, i)
    core = single(math.exp(-mu[0] * mu[0]))
    put(terms, s, 0, i, (mu[1], x1[1], c[1]))
    put(terms, s, 3, i, (mu[2], x1[2], c[2]))
    put(terms, s, 6, i, (mu[1] * x1[1], mu[1] * c[1], x1[3]))
    put(terms, s, 9, i, (x1[4], c[3], mu[2] * c[1]))
    put(terms, s, 12, i, (x1[5], c[4], c[5]))
    put(terms, s, 15, i, (mu[3], mu[4], core * core))
    put(terms, s, 18, i, (mu[1] * c[2], mu[2] * c[2], mu[2] * x1[1]))
    terms[s, 21, i] = mu[0] * core


@inlined
def _moment_terms(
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


@inlined
def supernova_terms(
    kind: int, source: Floats, known: Floats, fitted: Floats, terms: Floats, s: int, i: int
) -> None:
    """What one thread of a GPU does."""
    if kind == WORKING:
        working_scores(source, known, fitted, terms, s, i)
    else:
        _moment_terms(kind, source, known, fitted, terms, s, i)


@kernel
def fill_terms(kind: int, source: Floats, known: Floats, fitted: Floats, terms: Floats) -> None:
    """The light passes have a loop of their own, which the compiler can split and vectorise."""
    for s in range(terms.shape[0]):
        if kind == WORKING:
            for i in range(terms.shape[2]):
                working_scores(source, known, fitted, terms, s, i)
        else:
            for i in range(terms.shape[2]):
                _moment_terms(kind, source, known, fitted, terms, s, i)
