"""Pairs of simulations at one θ, which tell the simulator's noise from the emulator's error.

Twins have independent noise but share the error. Each is still a draw from the proposal, so it
serves every other purpose too.
"""

import numpy as np
from numpy.typing import NDArray

from abcsn.posterior import Floats

_SIMULATIONS_PER_PAIR = 8  # so a quarter of the simulations are twins
# Twins differ by this share of the distance to another point, in case a simulator caches its
# results or seeds itself by θ.
_NUDGE = 1e-7
_MIN_PAIRS = 20  # with fewer, a correlation cannot be told from chance
_CHANCE_ERRORS = 3.5  # standard errors that are put down to chance
_MAX_RESIDUAL = 8.0  # median deviations; so that one outlier does not decide
_MIN_VARIANCE = 0.02  # whitened residuals below it are under the noise floor, and do not matter


def first_twins(size: int) -> NDArray[np.intp]:
    """The rows of a generation of this size whose twin is the next row."""
    return 2 * np.arange(size // _SIMULATIONS_PER_PAIR)


def with_twins(points: Floats) -> Floats:
    """A copy of `points` [n, d] in which each of the `first_twins` is repeated in the next row."""
    rows, paired = first_twins(len(points)), points.copy()
    paired[rows + 1] = points[rows] + _NUDGE * (points[rows + 1] - points[rows])
    return paired


def shared_variance(first: Floats, second: Floats) -> float:
    """The share of the residuals' variance that twins have in common, in the worst column.

    What chance could explain is taken off. The residuals [pair, column] are about one in size.
    """
    if len(first) < _MIN_PAIRS:
        return 0.0
    limit = _MAX_RESIDUAL * np.median(np.abs(first), axis=0)
    first, second = np.clip(first, -limit, limit), np.clip(second, -limit, limit)
    variance = np.maximum((first**2 + second**2).mean(axis=0) / 2, _MIN_VARIANCE)
    correlation = (first * second).mean(axis=0) / variance
    return max(float(correlation.max() - _CHANCE_ERRORS / np.sqrt(len(first))), 0.0)
