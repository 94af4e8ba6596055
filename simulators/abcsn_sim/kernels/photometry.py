"""Observe one supernova on a cadence, with noise."""

import math

import numpy as np

from abcsn_sim.arrays import Floats
from abcsn_sim.kernels import layout
from abcsn_sim.kernels.flux import (
    Cell,
    Single,
    amplitude_of,
    holds,
    knot_position,
    knots_of,
    load_curves,
    plus_multiple,
    single,
    spline,
)
from abcsn_sim.kernels.jit import inlined
from abcsn_sim.kernels.layout import (
    FIRST_PHASE,
    LAST_PHASE,
    FluxTables,
    Supernova,
    Visits,
    Workspace,
)
from abcsn_sim.kernels.random import Key, normal, split

# What a light curve needs before it is fitted (the DES-SN5YR requirements).
PIVOT_PHASE = 5.0
MIN_SIGNAL_TO_NOISE = 5.0
MIN_BANDS = 2

_LAST_TABULATED_PHASE = LAST_PHASE - 1e-4


@inlined
def first_not_below(values: Floats, start: int, stop: int, target: float) -> int:
    """Bisect the sorted `values[start:stop]`."""
    while start < stop:
        middle = (start + stop) >> 1
        if values[middle] < target:
            start = middle + 1
        else:
            stop = middle
    return start


@inlined
def schedule(
    visits: Visits, entry: int, band_ranges: Floats, supernova: Supernova, work: Workspace
) -> None:
    """List the phases of the visits that the model covers, in bands whose range holds z."""
    dilation = 1 + supernova.z
    epoch = 0
    for band in range(band_ranges.shape[0]):
        if holds(band_ranges, band, supernova.z):
            start, stop = visits.first_row[entry, band], visits.first_row[entry, band + 1]
            row = first_not_below(visits.time, start, stop, supernova.t0 + FIRST_PHASE * dilation)
            work.first_row[band] = row
            while row < stop:
                phase = (visits.time[np.uint64(row)] - supernova.t0) / dilation
                if phase > _LAST_TABULATED_PHASE:
                    break
                work.phase[np.uint64(epoch)] = max(phase, FIRST_PHASE)
                epoch += 1
                row += 1
        work.first_epoch[band + 1] = epoch


@inlined
def has_epochs(work: Workspace, band: int) -> bool:
    return bool(work.first_epoch[band + 1] > work.first_epoch[band])


@inlined
def spans_peak(tables: FluxTables, work: Workspace) -> bool:
    """Whether the fit would have an epoch on each side of the pivot phase."""
    first, last = tables.fit_phases
    early = late = False
    for epoch in range(work.first_epoch[-1]):
        early |= first < work.phase[epoch] <= PIVOT_PHASE
        late |= PIVOT_PHASE < work.phase[epoch] < last
    return early and late


@inlined
def rank_signals(work: Workspace) -> None:
    """Put the peak signal-to-noise ratios of the three best bands in `work.result`."""
    best = second = third = single(0)
    for band in range(work.curves.shape[0]):
        peak = single(0)
        for epoch in range(
            np.uint64(work.first_epoch[band]), np.uint64(work.first_epoch[band + 1])
        ):
            peak = max(peak, work.flux[epoch] * abs(work.flux[epoch]) / work.flux_variance[epoch])
        best, second, third = (
            max(best, peak),
            max(second, min(best, peak)),
            max(third, min(second, peak)),
        )
    work.result[layout.SNR1] = math.sqrt(best)
    work.result[layout.SNR2] = math.sqrt(second)
    work.result[layout.SNR3] = math.sqrt(third)


@inlined
def _measure(visits: Visits, row: np.uint64, flux: Single, key: Key) -> tuple[Single, Single]:
    """A measured flux and its quoted variance, by SNANA's noise model."""
    template_error = visits.template_error[row]
    fixed = visits.sky_variance[row] + visits.zero_point_variance[row] * flux * flux
    variance = fixed + visits.flux_per_electron[row] * max(flux, single(0))
    measured = flux + single(math.sqrt(variance)) * single(normal(key, row + np.uint64(1)))
    if template_error > 0:
        measured += template_error * single(normal(split(key, 0), visits.template[row]))
    quoted = fixed + visits.flux_per_electron[row] * max(measured, single(0))
    return measured, quoted + template_error * template_error


@inlined
def observe(
    tables: FluxTables, cell: Cell, visits: Visits, supernova: Supernova, key: Key, work: Workspace
) -> int:
    """Fill in the scheduled fluxes. Returns the number of bands with a firm detection."""
    amplitude, x1 = amplitude_of(supernova.mB), single(supernova.x1)
    detected_bands = 0
    for band in range(work.curves.shape[0]):
        if not has_epochs(work, band):
            continue
        load_curves(tables, cell, band, supernova.c, supernova.mwebv, work)
        detected = False
        row = np.uint64(work.first_row[band])
        for epoch in range(
            np.uint64(work.first_epoch[band]), np.uint64(work.first_epoch[band + 1])
        ):
            interval, t = knot_position(work.phase[epoch], 1)
            m0 = knots_of(work.curves, band, interval, 0)
            m1 = knots_of(work.curves, band, interval, 1)
            shape = spline(plus_multiple(m0, x1, m1), interval, t)
            flux, variance = _measure(visits, row, amplitude * shape, key)
            work.flux[epoch] = flux
            work.flux_variance[epoch] = variance
            detected |= bool(flux * abs(flux) > single(MIN_SIGNAL_TO_NOISE**2) * variance)
            row += np.uint64(1)
        detected_bands += detected
    rank_signals(work)
    return detected_bands
