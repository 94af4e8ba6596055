"""The chance that a survey follows a supernova up, from its efficiency maps."""

import math

from abcsn_sim.arrays import Floats
from abcsn_sim.kernels import layout
from abcsn_sim.kernels.flux import Cell, peak_magnitude
from abcsn_sim.kernels.jit import inlined
from abcsn_sim.kernels.layout import FluxTables, Maps, Truth, Visits, Workspace
from abcsn_sim.kernels.photometry import first_not_below

# One supernova on one cadence entry, with its row of `Sites.known` and the maps' shift.
Candidate = tuple[Truth, Cell, int, Floats, float]


@inlined
def locate(grid: Floats, start: int, stop: int, value: float) -> tuple[int, float]:
    """The cell of `grid[start:stop]` nearest to a value, and the fraction of the way through."""
    high = first_not_below(grid, start + 1, stop - 1, value)
    return high - 1, (value - grid[high - 1]) / (grid[high] - grid[high - 1])


@inlined
def _days_from_peak(visits: Visits, entry: int, t0: float) -> float:
    nearest = math.inf
    for band in range(visits.first_row.shape[1] - 1):
        start, stop = visits.first_row[entry, band], visits.first_row[entry, band + 1]
        after = first_not_below(visits.time, start, stop, t0)
        for row in range(max(after - 1, start), min(after + 1, stop)):
            if abs(visits.time[row] - t0) < abs(nearest):
                nearest = visits.time[row] - t0
    return nearest


@inlined
def _value_on(
    maps: Maps, axis: int, tables: FluxTables, visits: Visits, candidate: Candidate, work: Workspace
) -> float:
    truth, cell, entry, known, shift = candidate
    kind = maps.axes[axis, 0]
    if kind == layout.BY_KNOWN:
        return float(known[maps.axes[axis, 1]])
    if kind == layout.BY_DAYS_FROM_PEAK:
        return _days_from_peak(visits, entry, truth.t0)
    if kind >= layout.BY_MB:
        return float((truth.mB - shift, truth.x1, truth.c, truth.z, truth.t0)[kind - layout.BY_MB])
    value = 0.0 if kind == layout.BY_COLOUR else -shift
    for place in range(1 + (kind == layout.BY_COLOUR)):
        band = maps.axes[axis, 1 + place]
        value += (1 - 2 * place) * peak_magnitude(tables, cell, band, truth, work)
    return value


@inlined
def _multilinear(maps: Maps, first_axis: int, count: int, corner: int, fractions: Floats) -> float:
    total = 0.0
    for bits in range(1 << count):
        index, weight = corner, 1.0
        for axis in range(count):
            high = (bits >> axis) & 1
            index += high * maps.axes[first_axis + axis, 5]
            weight *= fractions[axis] if high else 1 - fractions[axis]
        total += weight * maps.values[index]
    return total


@inlined
def _map_efficiency(
    maps: Maps, m: int, tables: FluxTables, visits: Visits, candidate: Candidate, work: Workspace
) -> float:
    holds_ends, first_axis, stop_axis = maps.headers[m, 2], maps.headers[m, 3], maps.headers[m, 4]
    corner = maps.headers[m, 5]
    for axis in range(first_axis, stop_axis):
        kind, start, stop = maps.axes[axis, 0], maps.axes[axis, 3], maps.axes[axis, 4]
        value = _value_on(maps, axis, tables, visits, candidate, work)
        low, fraction = locate(maps.grids, start, stop, value)
        too_low = fraction < 0 and kind != layout.BY_PEAK and kind != layout.BY_MB
        if math.isnan(value) or (not holds_ends and (too_low or fraction > 1)):
            return 0.0
        corner += (low - start) * maps.axes[axis, 5]
        work.fractions[axis - first_axis] = min(max(fraction, 0.0), 1.0)
    return _multilinear(maps, first_axis, stop_axis - first_axis, corner, work.fractions)


@inlined
def efficiency(
    maps: Maps,
    stage: int,
    tables: FluxTables,
    visits: Visits,
    candidate: Candidate,
    work: Workspace,
) -> float:
    """Every required map of this stage must select, and any one of the others."""
    required, missed, optional = 1.0, 1.0, False
    for m in range(len(maps.headers)):
        if maps.headers[m, 0] == stage and maps.applies[m, candidate[2]]:
            chance = _map_efficiency(maps, m, tables, visits, candidate, work)
            if maps.headers[m, 1]:
                required *= chance
            else:
                missed, optional = missed * (1 - chance), True
    return required * (1 - missed) if optional else required
