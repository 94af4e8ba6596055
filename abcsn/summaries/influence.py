"""Each supernova's first-order influence on features that are smooth functions of sums.

Supernovae are independent, so the influences in one data set are many samples of the features'
noise. In a large sample they are added up in interleaved blocks.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from abcsn_sim.arrays import Floats
from abcsn_sim.catalogue import Catalogue

_MOST_BLOCKS = 2000
_MOST_LEVERAGE = 0.95
_STEP = 1e-4  # of a sum's noise, for derivatives in double precision


class Influenced(NamedTuple):
    """An array that was found from one data set, and what each block of supernovae adds to it."""

    value: Floats  # [1, ...]
    changes: Floats  # [block, ...]


def in_blocks(rows: Floats) -> Floats:
    """From [supernova, ...] to sums [block, ...]."""
    blocks = _block_count(len(rows))
    sums = np.zeros((blocks, *rows.shape[1:]))
    for start in range(0, len(rows), blocks):
        layer = rows[start : start + blocks]
        sums[: len(layer)] += layer
    return sums


def block_sums(terms: Floats, basis: Floats) -> Floats:
    """[block, term, column], from terms[term, supernova] and basis[supernova, column]."""
    return np.stack([in_blocks(term[:, None] * basis) for term in terms], axis=1)


def restored(leverage: Floats) -> Floats:
    """The factor that gives a residual back the share of its variance that a fit took."""
    return np.asarray((1 - np.minimum(leverage, _MOST_LEVERAGE)) ** -0.5)


def propagated(function: Callable[..., Floats], inputs: Sequence[Influenced]) -> Floats:
    """Influences [block, output] on a function of arrays [row, ...] that gives [row, output]."""
    point = np.concatenate([part.value.ravel() for part in inputs])
    changes = np.hstack([part.changes.reshape(len(part.changes), -1) for part in inputs])
    steps = _STEP * np.linalg.norm(changes, axis=0)
    steps[steps == 0] = _STEP
    points = np.vstack([point, point + np.diag(steps)])
    columns = np.split(points, np.cumsum([part.value.size for part in inputs])[:-1], axis=1)
    shapes = [(len(points), *part.value.shape[1:]) for part in inputs]
    outputs = function(*map(np.reshape, columns, shapes))
    return np.asarray(changes @ ((outputs[1:] - outputs[0]) / steps[:, None]))


def of_each_data_set(
    influences: Callable[[Catalogue], Floats], catalogue: Catalogue, features: int
) -> Floats:
    """[data set, block, feature], from a function of one data set. One that failed has NaN."""
    catalogue = catalogue.on_host()
    found = np.full((len(catalogue), _block_count(catalogue.supernovae), features), np.nan)
    for index in np.flatnonzero(catalogue.complete):
        found[index] = influences(catalogue.data_sets([int(index)]))
    return found


def _block_count(supernovae: int) -> int:
    return math.ceil(supernovae / math.ceil(supernovae / _MOST_BLOCKS))
