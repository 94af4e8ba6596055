"""Give discrete summaries a density, which the emulator needs.

Each repeated value is spread evenly over a cell of its own. The density at the observed value is
then its probability over a constant, so the posterior is unchanged.
"""

import numpy as np

from abcsn.posterior import Floats

_MIN_TIED_SHARE = 0.02  # a summary is discrete if more of its values than this repeat another
_MIN_POINT_MASS = 0.02  # the share of simulations that must equal the data to count as a point mass
# A point mass gets a wider cell if the lattice's is under this × its share × the summary's width.
_NARROW_CELL = 0.2
_SIMULATIONS_TO_INSPECT = 5000
_RESOLUTION = 1e-14  # relative; closer values differ only by rounding


def dequantised(summaries: Floats, observed: Floats, rng: np.random.Generator) -> Floats:
    """`summaries` [n, k] with jitter in the discrete columns; the same array if there are none."""
    sample = summaries[:: max(len(summaries) // _SIMULATIONS_TO_INSPECT, 1)]
    ordered = np.sort(sample[np.isfinite(sample[:, 0])], axis=0)
    if len(ordered) < 2:
        return summaries
    steps, tolerance = np.diff(ordered, axis=0), _RESOLUTION * np.abs(ordered).max(axis=0)
    tied_share = (steps <= tolerance).mean(axis=0)
    discrete = np.flatnonzero((tied_share > _MIN_TIED_SHARE) & (tied_share < 1))
    if not len(discrete):
        return summaries
    jittered = summaries.copy()
    for j in discrete:
        cell = steps[steps[:, j] > tolerance[j], j].min()
        jitter = rng.uniform(-0.5, 0.5, len(summaries))
        jittered[:, j] += cell * jitter
        # The data may sit on a point mass amid continuous values, such as an exact zero. It is
        # then spread over a wide cell, and the other values move aside to make room.
        point_mass = np.mean(np.abs(ordered[:, j] - observed[j]) <= tolerance[j])
        width = ordered[:, j].std()
        if point_mass > _MIN_POINT_MASS and cell < _NARROW_CELL * point_mass * width:
            offset = summaries[:, j] - observed[j]
            equals_data = np.abs(offset) <= tolerance[j]
            jittered[:, j] += width * np.where(equals_data, jitter, np.sign(offset) / 2)
    return jittered
