"""Observe one supernova on a cadence, with noise."""

import math

import numpy as np

from abcsn_sim.arrays import Floats
from abcsn_sim.kernels import layout
from abcsn_sim.kernels.ceilings import step_of
from abcsn_sim.kernels.flux import Cell, Single, amplitude_of, holds, load_curves, single
from abcsn_sim.kernels.jit import inlined
from abcsn_sim.kernels.layout import (
    Filters,
    FluxTables,
    Sites,
    Supernova,
    Templates,
    Truth,
    Visits,
    Workspace,
)
from abcsn_sim.kernels.nature import Phases, load_true_curves, true_shape
from abcsn_sim.kernels.population import on_grid, reddened
from abcsn_sim.kernels.random import Key, normal, split

LOST = 1000.0  # the phase given to a saturated or poor epoch, which puts it outside every fit
_LEAST_CORRELATED_SNR = 2.0  # below it, SNANA draws an epoch's excess noise independently
_LEAST_FLUX = 1e-10  # keeps the logarithm of the S/N finite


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
def dates_of(phases: Phases, z: float, t0: float) -> tuple[float, float]:
    return t0 + phases[0] * (1 + z), t0 + phases[1] * (1 + z)


@inlined
def rows_near(visits: Visits, entry: int, band: int, start: float, end: float) -> tuple[int, int]:
    """(first, stop) cadence rows that hold all those between two dates, and a few more."""
    origin, per_day = visits.date_bins[entry, 0], visits.date_bins[entry, 1]
    bins = visits.row_by_date.shape[1] - 1
    low, high = step_of((start - origin) * per_day, bins), step_of((end - origin) * per_day, bins)
    rows = visits.row_by_date
    return int(rows[entry, low, band]), int(rows[entry, high + np.uint64(1), band])


@inlined
def rows_in_phase(
    visits: Visits, entry: int, band: int, phases: Phases, z: float, t0: float
) -> tuple[int, int]:
    """The (first, stop) cadence rows within these rest-frame `phases`."""
    start, end = dates_of(phases, z, t0)
    first, stop = rows_near(visits, entry, band, start, end)
    while first < stop and visits.time[np.uint64(first)] < start:
        first += 1
    while first < stop and visits.time[np.uint64(stop - 1)] > end:
        stop -= 1
    return first, stop


@inlined
def schedule(
    visits: Visits,
    entry: int,
    band_ranges: Floats,
    phases: Phases,
    z: float,
    t0: float,
    work: Workspace,
) -> None:
    """List the phases of the visits within `phases`, in the bands whose range holds z."""
    earliest, _ = phases
    epoch = 0
    for band in range(band_ranges.shape[0]):
        if holds(band_ranges, band, z):
            first, stop = rows_in_phase(visits, entry, band, phases, z, t0)
            work.first_row[band] = first
            for row in range(np.uint64(first), np.uint64(stop)):
                work.phase[np.uint64(epoch)] = max((visits.time[row] - t0) / (1 + z), earliest)
                epoch += 1
        work.first_epoch[band + 1] = epoch


@inlined
def has_epochs(work: Workspace, band: int) -> bool:
    return bool(work.first_epoch[band + 1] > work.first_epoch[band])


@inlined
def spans_peak(tables: FluxTables, filters: Filters, work: Workspace) -> bool:
    """Whether the fit would have an early epoch and a late one."""
    first, last = tables.rules.first_phase, tables.rules.last_phase
    early = late = False
    for epoch in range(np.uint64(work.first_epoch[-1])):
        if first < work.phase[epoch] <= filters.early:
            early = True
        if filters.late < work.phase[epoch] < last:
            late = True
        if early and late:
            return True
    return False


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
def _error_scale(visits: Visits, band: int, row: np.uint64, flux: Single) -> Single:
    if not len(visits.error_scale):
        return single(1)
    flux = max(flux, single(_LEAST_FLUX))
    variance = visits.sky_variance[row] + visits.flux_per_electron[row] * flux
    log_snr = math.log(flux * flux / (variance + visits.template_error[row] ** 2)) / math.log(100)
    position = (log_snr - layout.FIRST_LOG_SNR) / layout.LOG_SNR_STEP
    return single(on_grid(visits.error_scale, band, position))


@inlined
def place_host(visits: Visits, sites: Sites, i: int, entry: int, work: Workspace) -> None:
    """Put in `work.host` how the host of supernova `i` adds to the noise of this cadence entry."""
    for band in range(len(work.host)):
        work.host[band, layout.HOST_FLUX] = sites.host_flux[i, band]
        scale = sites.error_scale[i, visits.error_map[entry, band]]
        work.host[band, layout.HOST_ERROR_SCALE] = scale
        work.host[band, layout.HOST_CORRELATION] = visits.excess_correlation[entry, band]
        work.host[band, layout.HOST_DEVIATE] = visits.excess_deviate[entry, band]


@inlined
def measure(
    visits: Visits, band: int, row: np.uint64, flux: Single, key: Key, noisy: bool, work: Workspace
) -> tuple[Single, Single]:
    """A measured flux and its quoted variance, by SNANA's noise model."""
    zero, per_electron = single(0), visits.flux_per_electron[row]
    scale, host_scale = (
        _error_scale(visits, band, row, flux),
        work.host[band, layout.HOST_ERROR_SCALE],
    )
    source = per_electron * max(flux, zero)
    host = visits.host_variance[row] * work.host[band, layout.HOST_FLUX]
    photons = visits.sky_variance[row] + host + source
    calibration, template = (
        visits.zero_point_variance[row] * flux * flux,
        visits.template_error[row],
    )
    quoted = (scale * host_scale) ** 2 * (photons + calibration + template * template)
    if not noisy:
        return flux, quoted
    excess, shared = (host_scale * host_scale - single(1)) * photons, zero
    if flux > single(_LEAST_CORRELATED_SNR) * math.sqrt(photons + template * template):
        shared = work.host[band, layout.HOST_CORRELATION] * max(excess, zero)
    independent = photons + calibration + excess - shared
    noise = single(math.sqrt(independent)) * single(normal(key, row + np.uint64(1)))
    if template > 0:
        noise += host_scale * template * single(normal(split(key, 0), visits.template[row]))
    if shared > 0:
        number = np.uint64(work.host[band, layout.HOST_DEVIATE])
        noise += single(math.sqrt(shared)) * single(normal(split(split(key, 0), 0), number))
    seen = flux + scale * noise
    # The quoted error has the photon noise of the measured flux, not of the true one.
    return seen, quoted + min(scale * scale, single(1)) * (per_electron * max(seen, zero) - source)


@inlined
def observe(
    nature: FluxTables,
    templates: Templates | None,
    cell: Cell,
    visits: Visits,
    truth: Truth,
    scheduled_z: float,
    key: Key,
    work: Workspace,
) -> bool:
    """Fill in the scheduled fluxes. Returns whether any is lost to the fit."""
    amplitude = amplitude_of(truth.mB)
    stretch = single((1 + scheduled_z) / (1 + truth.z))
    saturated = False
    for band in range(work.curves.shape[0]):
        if not has_epochs(work, band):
            continue
        load_true_curves(nature, templates, cell, band, truth, work)
        row = np.uint64(work.first_row[band])
        for epoch in range(
            np.uint64(work.first_epoch[band]), np.uint64(work.first_epoch[band + 1])
        ):
            flux = amplitude * true_shape(templates, truth, band, stretch * work.phase[epoch], work)
            work.flux[epoch], work.flux_variance[epoch] = measure(
                visits, band, row, flux, key, True, work
            )
            if flux > visits.fitted_below[row]:
                work.phase[epoch], work.flux[epoch], saturated = LOST, 0, True
            row += np.uint64(1)
    return saturated


@inlined
def first_guess(
    fitter: FluxTables,
    fitter_made_it: bool,
    cell: Cell,
    truth: Truth,
    z: float,
    mwebv: float,
    work: Workspace,
) -> Supernova:
    """Where the fit of an observed Type Ia starts. Loads the fitter's curves for that start."""
    mB, c = reddened(truth)
    # The curves that made the light curve are still loaded, and serve if nothing differs.
    same_place = z == truth.z and mwebv == truth.mwebv
    same_spectrum = fitter_made_it and c == truth.c and not len(fitter.scatter_factor)
    for band in range(work.curves.shape[0]):
        loaded = same_place and same_spectrum and work.offsets[band] == 0
        if has_epochs(work, band) and not loaded:
            load_curves(fitter, cell, band, c, mwebv, work)
    return Supernova(z, truth.t0, mB, truth.x1, c, mwebv)
