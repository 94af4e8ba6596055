"""The light-curve-level loop: draw, select, observe and fit until a supernova is kept."""

import math

from abcsn_sim.arrays import Floats, Ints, Keys
from abcsn_sim.kernels import layout
from abcsn_sim.kernels.efficiency import efficiency
from abcsn_sim.kernels.fit import fit
from abcsn_sim.kernels.flux import LOG_FLUX_PER_MAG, draw_scatter, peak_magnitude, redshift_cell
from abcsn_sim.kernels.flux_features import describe_fluxes
from abcsn_sim.kernels.jit import inlined, kernel
from abcsn_sim.kernels.layout import (
    Filters,
    FluxTables,
    Patience,
    Settings,
    Sites,
    Truth,
    Visits,
    Workspace,
)
from abcsn_sim.kernels.photometry import (
    LOST,
    first_guess,
    first_not_below,
    observe,
    rank_signals,
    schedule,
    spans_peak,
)
from abcsn_sim.kernels.population import draw_supernova
from abcsn_sim.kernels.population_layout import Populations
from abcsn_sim.kernels.random import Key, normal, split, uniform
from abcsn_sim.kernels.selection import count_try, last_cut_passed, may_try, probit
from abcsn_sim.kernels.trigger import triggers

# The draws of one try. The first two take the numbers of their stages.
_HOST, _FOLLOW_UP = layout.HOSTED, layout.SELECTED
_NATURE, _ENTRY, _DATE, _MWEBV, _SCATTER, _PROBIT, _NOISE, _DETECTION = range(3, 11)

# A supernova, its cadence entry, and the redshift and Milky Way dust that the survey believes.
Event = tuple[Truth, int, float, float]


@inlined
def _draw_entry(visits: Visits, sites: Sites, i: int, key: Key) -> int:
    first, stop = sites.entries[i, 0], sites.entries[i, 1]
    weight = visits.cumulative_weight
    target = weight[first] + uniform(key, _ENTRY) * (weight[stop] - weight[first])
    return first_not_below(weight, first + 1, stop, target) - 1


@inlined
def draw_event(
    populations: Populations,
    settings: Settings,
    tables: FluxTables,
    visits: Visits,
    sites: Sites,
    s: int,
    i: int,
    key: Key,
    work: Workspace,
) -> Event:
    entry = _draw_entry(visits, sites, i, key)
    z, mB, x1, c, ebv, rv, _ = draw_supernova(populations, s, i, split(key, _NATURE))
    z_helio = sites.z[i] + (z - populations.z[i]) * (1 + sites.z[i]) / (1 + populations.z[i])
    earliest, latest = visits.peak_range[entry, 0], visits.peak_range[entry, 1]
    t0 = earliest + uniform(key, _DATE) * (latest - earliest)
    mwebv = visits.mwebv[entry] if math.isnan(sites.mwebv[i]) else sites.mwebv[i]
    scale = settings.mwebv_scale[s]
    if settings.mwebv_scatter > 0:
        scale += settings.mwebv_scatter * normal(key, _MWEBV)
    draw_scatter(tables, split(key, _SCATTER), work)
    for band in range(len(work.offsets)):
        work.offsets[band] = LOG_FLUX_PER_MAG * settings.zero_points[s, band]
    truth = Truth(z_helio, t0, mB, x1, c, max(scale, 0.0) * mwebv, ebv, rv)
    return truth, entry, sites.z[i], mwebv


@inlined
def screen(
    settings: Settings,
    tables: FluxTables,
    visits: Visits,
    filters: Filters,
    event: Event,
    known: Floats,
    s: int,
    key: Key,
    work: Workspace,
) -> int:
    """The stage that the cheap tests let a supernova reach: OBSERVED, if it passes them all."""
    truth, entry, z, _ = event
    if math.isnan(truth.mB):
        return layout.TRIED
    cell, luck = redshift_cell(tables, truth.z), uniform(key, _PROBIT)
    candidate = truth, cell, entry, known, settings.shift[s]
    for stage in range(_HOST, _FOLLOW_UP + 1):
        if uniform(key, stage) > efficiency(filters.maps, stage, tables, visits, candidate, work):
            return stage - 1
    if filters.probit >= 0 and luck > probit(
        settings, s, peak_magnitude(tables, cell, filters.probit, truth, work)
    ):
        return layout.HOSTED
    schedule(visits, entry, tables.z_fitted, z, truth.t0, work)
    return layout.OBSERVED if spans_peak(tables, filters, work) else layout.SELECTED


@inlined
def follow(
    settings: Settings,
    tables: FluxTables,
    visits: Visits,
    filters: Filters,
    event: Event,
    s: int,
    key: Key,
    work: Workspace,
) -> int:
    """The stage that a screened supernova reaches, through its light curve, fit and cuts."""
    truth, entry, z, mwebv = event
    cell, luck = redshift_cell(tables, truth.z), uniform(key, _PROBIT)
    keys = split(key, _NOISE), split(key, _DETECTION)
    if filters.trigger.epochs and not triggers(
        filters.trigger, tables, cell, visits, entry, truth, keys, work
    ):
        return layout.OBSERVED
    saturated = observe(tables, cell, visits, truth, z, keys[0], work)
    rank_signals(work)
    if not work.result[layout.SNR2] > filters.least_snr or (
        saturated and not spans_peak(tables, filters, work)
    ):
        return layout.TRIGGERED
    if filters.fits:
        cell = redshift_cell(tables, z)
        measured = fit(tables, cell, first_guess(tables, cell, truth, z, mwebv, work), work)
    else:
        measured, work.result[layout.MWEBV] = describe_fluxes(tables, z, work), mwebv
    if not measured:
        return layout.FITTED
    if filters.probit == layout.PROBIT_ON_MB and luck > probit(settings, s, work.result[layout.MB]):
        return layout.CONVERGED
    return last_cut_passed(filters, work.result)


@inlined
def _keep(truth: Truth, non_ia: bool, result: Floats, row: Floats) -> None:
    result[layout.TRUE_MB], result[layout.TRUE_X1] = truth.mB, truth.x1
    result[layout.TRUE_C], result[layout.TRUE_Z] = truth.c, truth.z
    result[layout.TRUE_T0], result[layout.NON_IA] = truth.t0, non_ia
    result[layout.TRUE_EBV], result[layout.TRUE_RV] = truth.ebv, truth.rv
    for column in range(len(row)):
        row[column] = result[column]


@kernel
def simulate_light_curves(
    populations: Populations,
    settings: Settings,
    tables: FluxTables,
    visits: Visits,
    sites: Sites,
    filters: Filters,
    patience: Patience,
    keys: Keys,
    work: Workspace,
    catalogue: Floats,
    tally: Ints,
    attempts: Ints,
) -> None:
    """Fill each simulation's catalogue and tally, and the number of each try that was kept."""
    for i in sites.order:
        for s in range(len(keys)):
            attempt = 0
            while may_try(patience, tally, s, attempt):
                key = split(split(keys[s], i), attempt)
                event = draw_event(populations, settings, tables, visits, sites, s, i, key, work)
                last = screen(
                    settings, tables, visits, filters, event, sites.known[i], s, key, work
                )
                if last == layout.OBSERVED:
                    last = follow(settings, tables, visits, filters, event, s, key, work)
                count_try(tally, s, last)
                if last == layout.KEPT:
                    non_ia = draw_supernova(populations, s, i, split(key, _NATURE)).non_ia
                    _keep(event[0], non_ia, work.result, catalogue[s, :, i])
                    attempts[s, i] = attempt
                    break
                attempt += 1


@kernel
def replay(
    populations: Populations,
    settings: Settings,
    tables: FluxTables,
    visits: Visits,
    sites: Sites,
    keys: Keys,
    attempts: Ints,
    work: Workspace,
    first_epoch: Ints,
    rows: Ints,
    fluxes: Floats,
) -> None:
    """Observe the first simulation's kept supernovae again, in every band that the model covers.

    Fills `first_epoch`, and as much of the cadence rows and fluxes[(value, variance), epoch] as
    there is room for.
    """
    count = 0
    for i in range(len(sites.z)):
        key = split(split(keys[0], i), attempts[i])
        truth, entry, z, _ = draw_event(
            populations, settings, tables, visits, sites, 0, i, key, work
        )
        schedule(visits, entry, tables.z_covered, z, truth.t0, work)
        observe(tables, redshift_cell(tables, truth.z), visits, truth, z, split(key, _NOISE), work)
        for band in range(len(work.first_row)):
            for epoch in range(work.first_epoch[band], work.first_epoch[band + 1]):
                if work.phase[epoch] != LOST:
                    if count < len(rows):
                        rows[count] = work.first_row[band] + epoch - work.first_epoch[band]
                        fluxes[0, count] = work.flux[epoch]
                        fluxes[1, count] = work.flux_variance[epoch]
                    count += 1
        first_epoch[i + 1] = count
