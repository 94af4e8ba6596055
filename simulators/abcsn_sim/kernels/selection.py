"""Which supernovae a survey keeps."""

import math

from abcsn_sim.arrays import Floats, Ints
from abcsn_sim.kernels import layout
from abcsn_sim.kernels.flux import holds
from abcsn_sim.kernels.jit import inlined
from abcsn_sim.kernels.layout import Filters, Patience
from abcsn_sim.kernels.photometry import first_not_below


@inlined
def efficiency(filters: Filters, magnitude: float) -> float:
    """The chance of selection. A table holds its end values."""
    if math.isnan(magnitude):
        return 0.0
    grid, values = filters.magnitudes, filters.efficiencies
    if len(grid) == 0:
        return 0.5 * math.erfc((magnitude - filters.m50) / (filters.width * math.sqrt(2)))
    high = first_not_below(grid, 1, len(grid) - 1, magnitude)
    fraction = min(max((magnitude - grid[high - 1]) / (grid[high] - grid[high - 1]), 0.0), 1.0)
    return float(values[high - 1] + fraction * (values[high] - values[high - 1]))


@inlined
def passes_salt_cuts(filters: Filters, mB: float, x1: float, c: float) -> bool:
    bounds = filters.bounds
    return (
        holds(bounds, layout.MB, mB) and holds(bounds, layout.X1, x1) and holds(bounds, layout.C, c)
    )


@inlined
def passes_fit_cuts(filters: Filters, result: Floats) -> bool:
    for column in range(filters.bounds.shape[0]):
        if not holds(filters.bounds, column, result[column]):
            return False
    return holds(filters.chi2_bounds, int(result[layout.NDOF]), result[layout.CHI2])


@inlined
def may_try(patience: Patience, tally: Ints, simulation: int, attempt: int) -> bool:
    return bool(
        (patience.repeat or attempt == 0)
        and tally[simulation, layout.TRIED] < patience.tries
        and tally[simulation, layout.OBSERVED] < patience.light_curves
    )
