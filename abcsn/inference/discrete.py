"""Give discrete summaries a density, which the emulator needs.

Each repeated value is spread evenly over a cell of its own. The density at the observed value is
then its probability over a constant, so the posterior is unchanged.
"""

import numpy as np

from abcsn.posterior import Floats

_LEAST_TIES = 0.02  # the share of simulations that repeat another's value
_LEAST_ATOM = 0.02
_MOST_TO_INSPECT = 5000
_RESOLUTION = 1e-14  # relative; closer values differ only by rounding


def dequantised(summaries: Floats, observed: Floats, rng: np.random.Generator) -> Floats:
    """`summaries` itself if none is discrete. Rows of NaN stay so."""
    sample = summaries[:: max(len(summaries) // _MOST_TO_INSPECT, 1)]
    ordered = np.sort(sample[np.isfinite(sample[:, 0])], axis=0)
    if len(ordered) < 2:
        return summaries
    steps, tolerance = np.diff(ordered, axis=0), _RESOLUTION * np.abs(ordered).max(axis=0)
    tied = (steps <= tolerance).mean(axis=0)
    discrete = np.flatnonzero((tied > _LEAST_TIES) & (tied < 1))
    spread = summaries.copy() if len(discrete) else summaries
    for j in discrete:
        cell = steps[steps[:, j] > tolerance[j], j].min()
        offset, jitter = summaries[:, j] - observed[j], rng.uniform(-0.5, 0.5, len(summaries))
        spread[:, j] += cell * jitter
        # A point mass amid continuous values, such as a zero, needs room made for it.
        share, width = (
            np.mean(np.abs(ordered[:, j] - observed[j]) <= tolerance[j]),
            ordered[:, j].std(),
        )
        if share > _LEAST_ATOM and cell < 0.2 * share * width:
            spread[:, j] += width * np.where(
                np.abs(offset) <= tolerance[j], jitter, np.sign(offset) / 2
            )
    return spread
