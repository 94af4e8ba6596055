"""Regression of many outputs on a polynomial whose terms are chosen by the data."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import chdtri

from abcsn.posterior import Floats

Term = tuple[int, ...]  # the inputs that are multiplied, in order

_HIGHEST_DEGREE = 6
_POINTS_PER_TERM = 5
_MOST_CANDIDATES = 300
_MOST_POINTS_TO_CHOOSE = 8000
_FALSE_TERM_CHANCE = 0.002
_COLLINEAR = 1e-9


@dataclass(frozen=True)
class Polynomial:
    centre: Floats
    scale: Floats
    terms: list[Term]
    coefficients: Floats  # [term, output]

    def __call__(self, inputs: Floats, xp: Any = np) -> Any:
        return _design((inputs - self.centre) / self.scale, self.terms, xp).T @ self.coefficients


def fit_polynomial(inputs: Floats, outputs: Floats, noise_floor: Floats) -> Polynomial:
    """Start from the linear terms, and add the products that lower the residual significantly.

    `noise_floor` is the least standard deviation that each output is taken to have.
    """
    centre, scale = inputs.mean(axis=0), inputs.std(axis=0)
    scale[scale == 0] = 1
    inputs = (inputs - centre) / scale
    stride = -(-len(inputs) // _MOST_POINTS_TO_CHOOSE)
    terms = _choose_terms(inputs[::stride], outputs[::stride] / noise_floor)
    design = _design(inputs, terms)
    return Polynomial(centre, scale, terms, _least_squares(design, outputs.T).T)


def _design(inputs: Floats, terms: list[Term], xp: Any = np) -> Any:
    """[term, point]. Each term's row is an earlier row times one input."""
    columns = np.ascontiguousarray(inputs.T) if xp is np else inputs.T
    known: dict[Term, Floats] = {(): xp.ones(len(inputs))}

    def row(term: Term) -> Floats:
        if term not in known:
            known[term] = row(term[:-1]) * columns[term[-1]]
        return known[term]

    return xp.stack([row(term) for term in terms])


def _least_squares(design: Floats, targets: Floats) -> Floats:
    """Coefficients [target, term] for rows of `targets`."""
    gram = design @ design.T
    gram[np.diag_indices_from(gram)] *= 1 + 1e-13
    gram[np.diag_indices_from(gram)] += 1e-20
    return np.linalg.solve(gram, design @ targets.T).T


def _choose_terms(inputs: Floats, outputs: Floats) -> list[Term]:
    count, dimension = inputs.shape
    newest: list[Term] = [(i,) for i in range(dimension)]
    terms: list[Term] = [(), *newest]
    for _ in range(_HIGHEST_DEGREE - 1):
        room = (count - outputs.shape[1]) // _POINTS_PER_TERM - len(terms)
        products = dict.fromkeys(tuple(sorted((*t, i))) for t in newest for i in range(dimension))
        # Even and odd functions skip a degree.
        products |= dict.fromkeys(tuple(sorted((*t, i, i))) for t in newest for i in set(t))
        candidates = [t for t in products if t not in terms and len(t) <= _HIGHEST_DEGREE]
        if room <= 0 or not candidates:
            break
        newest = _forward_select(inputs, outputs, terms, candidates[:_MOST_CANDIDATES], room)
        terms += newest
    return terms


def _forward_select(
    inputs: Floats, outputs: Floats, terms: list[Term], candidates: list[Term], room: int
) -> list[Term]:
    """The candidates that pass a likelihood-ratio test, strongest first."""
    count, n_outputs = outputs.shape
    rows = _design(inputs, terms + candidates)
    design, rest = rows[: len(terms)], np.vstack([rows[len(terms) :], outputs.T])
    size = np.einsum("ij,ij->i", rest, rest)[: len(candidates)]
    rest -= _least_squares(design, rest) @ design
    products = rest @ rest.T
    out = slice(len(candidates), None)
    threshold = chdtri(n_outputs, _FALSE_TERM_CHANCE)
    chosen: list[Term] = []
    while len(chosen) < room:
        noise = products[out, out] + np.diag(count + _COLLINEAR * np.diag(products)[out])
        cross, left = products[out, : len(candidates)], np.diag(products)[: len(candidates)]
        usable = left > _COLLINEAR * size
        explained = (cross * np.linalg.solve(noise, cross)).sum(axis=0) / np.where(
            usable, left, np.inf
        )
        best = int(np.argmax(explained))
        freedom = count - len(terms) - len(chosen) - n_outputs / 2
        if -freedom * np.log1p(-min(explained[best], 1 - 1e-12)) < threshold:
            break
        chosen.append(candidates[best])
        products -= np.outer(products[best], products[best] / products[best, best])
    return chosen
