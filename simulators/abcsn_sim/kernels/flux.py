"""Band fluxes of the SALT model, from its tables."""

import math

import numpy as np

from abcsn_sim.arrays import Floats
from abcsn_sim.kernels.jit import inlined
from abcsn_sim.kernels.layout import (
    CURVE_LENGTH,
    FIRST_PHASE,
    LAST_PHASE,
    LOG_Z_STEP,
    WAVELENGTH_NODES,
    ZERO_POINT,
    FluxTables,
    Truth,
    Workspace,
)
from abcsn_sim.kernels.random import Key, normal

# A bare literal would turn single-precision arithmetic into double.
single = np.float32
Single = np.float32
Four = tuple[Single, Single, Single, Single]
Cell = tuple[int, Single]

LOG_FLUX_PER_MAG = 0.4 * math.log(10)
_PEAK = 2 * (1 - FIRST_PHASE)


@inlined
def amplitude_of(mB: float) -> Single:
    return single(math.exp(LOG_FLUX_PER_MAG * (ZERO_POINT - mB)))


@inlined
def lattice_cell(first_log_z: float, step: float, z: float) -> Cell:
    """The row below `z` of a table that is even in ln(1 + z), and the fraction to the next."""
    position = (math.log(1 + z) - first_log_z) / step
    row = int(position)
    return row, single(position - row)


@inlined
def redshift_cell(tables: FluxTables, z: float) -> Cell:
    return lattice_cell(tables.first_log_z, LOG_Z_STEP, z)


@inlined
def holds(ranges: Floats, row: int, value: float) -> bool:
    return bool(ranges[row, 0] <= value <= ranges[row, 1])


@inlined
def between(low: Single, high: Single, fraction: Single) -> Single:
    return low + fraction * (high - low)


@inlined
def _colour_law(tables: FluxTables, cell: Cell, band: int, node: int) -> Single:
    row, fraction = cell
    law = tables.colour_law
    return between(law[row, band, node], law[row + 1, band, node], fraction)


@inlined
def tabulated(curves: Floats, cell: Cell, band: int, node: int, index: int) -> Single:
    row, fraction = cell
    return between(curves[row, band, node, index], curves[row + 1, band, node, index], fraction)


@inlined
def _smooth_depth(
    tables: FluxTables, cell: Cell, band: int, node: int, c: float, mwebv: float
) -> Single:
    depth = single(c) * _colour_law(tables, cell, band, node)
    return single(depth + single(mwebv) * tables.dust_law[band, node])


@inlined
def draw_scatter(tables: FluxTables, key: Key, work: Workspace) -> None:
    """Give the next supernova its own chromatic scatter."""
    factor = tables.scatter_factor
    for knot in range(len(factor)):
        work.scatter[knot] = normal(key, knot)
    if factor.shape[1] == 1:
        for knot in range(len(factor)):
            work.scatter[knot] *= factor[knot, 0]
        return
    # The factor is lower triangular, so it can be applied in place from the end.
    for knot in range(len(factor) - 1, -1, -1):
        depth = single(0)
        for other in range(knot + 1):
            depth += factor[knot, other] * work.scatter[other]
        work.scatter[knot] = depth


@inlined
def _scatter_depth(tables: FluxTables, cell: Cell, band: int, node: int, knots: Floats) -> Single:
    row, fraction = cell
    places = tables.scatter_place
    place = between(places[row, band, node], places[row + 1, band, node], fraction)
    below = np.int64(place)
    return between(knots[below], knots[below + 1], place - single(below))


@inlined
def _host_depth(tables: FluxTables, cell: Cell, band: int, node: int, truth: Truth) -> Single:
    row, fraction = cell
    law, rv, depth = tables.host_dust, single(truth.rv), single(0)
    for power in range(3, -1, -1):
        term = between(law[row, band, node, power], law[row + 1, band, node, power], fraction)
        depth = depth * rv + term
    return depth * single(truth.ebv) / rv


@inlined
def transmit(tables: FluxTables, cell: Cell, band: int, truth: Truth, work: Workspace) -> None:
    """Weigh each node by all that dims it: colour, both dusts, scatter and the zero point."""
    for node in range(WAVELENGTH_NODES):
        depth = _smooth_depth(tables, cell, band, node, truth.c, truth.mwebv) + work.offsets[band]
        if len(tables.scatter_factor):
            depth += _scatter_depth(tables, cell, band, node, work.scatter)
        if len(tables.host_dust):
            depth += _host_depth(tables, cell, band, node, truth)
        work.node_weights[band, node] = math.exp(-depth)


@inlined
def peak_magnitude(
    tables: FluxTables, cell: Cell, band: int, truth: Truth, work: Workspace
) -> float:
    """The observed magnitude at phase zero; NaN where the model's flux is negative."""
    transmit(tables, cell, band, truth, work)
    flux = single(0)
    for node in range(WAVELENGTH_NODES):
        m0 = tabulated(tables.curves, cell, band, node, _PEAK)
        m1 = tabulated(tables.curves, cell, band, node, _PEAK + 1)
        flux += work.node_weights[band, node] * (m0 + single(truth.x1) * m1)
    return truth.mB - math.log(flux) / LOG_FLUX_PER_MAG


@inlined
def sum_nodes(curves: Floats, cell: Cell, band: int, weights: Floats, out: Floats) -> None:
    for index in range(CURVE_LENGTH):
        total = single(0)
        for node in range(WAVELENGTH_NODES):
            total += weights[band, node] * tabulated(curves, cell, band, node, index)
        out[band, index] = total


@inlined
def load_interval(
    tables: FluxTables, cell: Cell, band: int, phase: Single, work: Workspace
) -> None:
    """Load only the four knots of M0 and M1 around a phase, with the node weights already set."""
    first = np.uint64(2) * knot_position(phase, 1)[0]
    for offset in range(np.uint64(8)):
        total = single(0)
        for node in range(WAVELENGTH_NODES):
            flux = tabulated(tables.curves, cell, band, node, first + offset)
            total += work.node_weights[band, node] * flux
        work.curves[band, first + offset] = total


@inlined
def load_curves(
    tables: FluxTables, cell: Cell, band: int, c: float, mwebv: float, work: Workspace
) -> None:
    """Reduce one band's table to M0 and M1 against phase, as the fit sees them."""
    for node in range(WAVELENGTH_NODES):
        work.node_weights[band, node] = math.exp(-_smooth_depth(tables, cell, band, node, c, mwebv))
    sum_nodes(tables.curves, cell, band, work.node_weights, work.curves)


@inlined
def load_dimmed_curves(
    tables: FluxTables, cell: Cell, band: int, truth: Truth, work: Workspace
) -> None:
    """The same as nature makes them, with all that the fit does not know of."""
    transmit(tables, cell, band, truth, work)
    sum_nodes(tables.curves, cell, band, work.node_weights, work.curves)


@inlined
def load_colour_slopes(tables: FluxTables, cell: Cell, band: int, work: Workspace) -> None:
    """Add what a fit needs to move c away from the value given to `load_curves`."""
    reddened = first = second = single(0)
    for node in range(WAVELENGTH_NODES):
        law = _colour_law(tables, cell, band, node)
        peak = work.node_weights[band, node] * tabulated(tables.curves, cell, band, node, _PEAK)
        reddened += peak
        first += peak * law
        second += peak * law * law
    mean = first / reddened
    work.law_mean[band] = mean
    work.law_variance[band] = second / reddened - mean * mean
    for node in range(WAVELENGTH_NODES):
        work.node_weights[band, node] *= mean - _colour_law(tables, cell, band, node)
    sum_nodes(tables.curves, cell, band, work.node_weights, work.colour_slopes)


@inlined
def knot_position(phase: Single, knots_per_day: int) -> tuple[np.uint32, Single]:
    """The interval that holds `phase`, and the fraction of the way through it."""
    position = (phase - single(FIRST_PHASE)) * single(knots_per_day)
    interval = np.uint32(position)
    return interval, position - single(interval)


@inlined
def knots_of(curves: Floats, band: int, interval: np.uint32, component: int) -> Four:
    """The four values of M0 or M1 around an interval."""
    first = 2 * np.int64(interval) + component
    return (
        curves[band, first],
        curves[band, first + 2],
        curves[band, first + 4],
        curves[band, first + 6],
    )


@inlined
def plus_multiple(a: Four, factor: Single, b: Four) -> Four:
    return a[0] + factor * b[0], a[1] + factor * b[1], a[2] + factor * b[2], a[3] + factor * b[3]


@inlined
def cubic(knots: Four, t: Single) -> tuple[Single, Single, Single]:
    """The Catmull-Rom spline, which defines SALT models between knots, and two derivatives."""
    half = single(0.5)
    linear = half * (knots[2] - knots[0])
    third = half * (knots[3] - knots[0]) + single(1.5) * (knots[1] - knots[2])
    second = knots[2] - knots[1] - linear - third
    value = knots[1] + t * (linear + t * (second + t * third))
    half_bend = second + single(3) * t * third
    return value, linear + t * (second + half_bend), half_bend + half_bend


@inlined
def spline(knots: Four, interval: np.uint32, t: Single) -> Single:
    """The model at any phase. Its first and last intervals are straight lines."""
    if interval == 0 or interval == LAST_PHASE - FIRST_PHASE - 1:
        return between(knots[1], knots[2], t)
    return cubic(knots, t)[0]
