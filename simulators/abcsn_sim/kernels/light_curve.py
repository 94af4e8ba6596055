"""The light-curve-level loop: draw, select, observe and fit until a supernova is kept."""

import math

from abcsn_sim.arrays import Floats, Ints, Keys
from abcsn_sim.kernels import layout
from abcsn_sim.kernels.fit import fit
from abcsn_sim.kernels.flux import Cell, peak_magnitude, redshift_cell
from abcsn_sim.kernels.jit import inlined, kernel
from abcsn_sim.kernels.layout import (
    Filters,
    FluxTables,
    Patience,
    Populations,
    Sites,
    Supernova,
    Visits,
    Workspace,
)
from abcsn_sim.kernels.photometry import MIN_BANDS, first_not_below, observe, schedule, spans_peak
from abcsn_sim.kernels.random import Key, normal, split, uniform
from abcsn_sim.kernels.selection import efficiency, may_try, passes_fit_cuts

# The draws of one try.
_X1, _C, _GREY, _ENTRY, _DATE, _SELECTION, _NOISE = range(7)


@inlined
def _draw_entry(visits: Visits, sites: Sites, i: int, key: Key) -> int:
    first, stop = sites.entries[i, 0], sites.entries[i, 1]
    weight = visits.cumulative_weight
    target = weight[first] + uniform(key, _ENTRY) * (weight[stop] - weight[first])
    return first_not_below(weight, first + 1, stop, target) - 1


@inlined
def _draw_supernova(
    populations: Populations, visits: Visits, sites: Sites, s: int, i: int, entry: int, key: Key
) -> Supernova:
    x1 = populations.x1_mean[s] + populations.x1_sigma[s] * normal(key, _X1)
    c = populations.c_mean[s] + populations.c_sigma[s] * normal(key, _C)
    grey = math.sqrt(populations.grey_variance[s, i]) * normal(key, _GREY)
    mB = populations.magnitude[s, i] - populations.alpha[s] * x1 + populations.beta[s] * c + grey
    earliest, latest = visits.peak_range[entry, 0], visits.peak_range[entry, 1]
    t0 = earliest + uniform(key, _DATE) * (latest - earliest)
    mwebv = visits.mwebv[entry] if math.isnan(sites.mwebv[i]) else sites.mwebv[i]
    return Supernova(sites.z[i], t0, mB, x1, c, mwebv)


@inlined
def _last_stage(
    tables: FluxTables,
    cell: Cell,
    visits: Visits,
    filters: Filters,
    supernova: Supernova,
    entry: int,
    key: Key,
    work: Workspace,
) -> int:
    """Follow one supernova through the survey, cheapest test first."""
    luck = uniform(key, _SELECTION)
    on_peak = filters.band >= 0
    if on_peak and luck > efficiency(
        filters, peak_magnitude(tables, cell, filters.band, supernova)
    ):
        return layout.TRIED
    schedule(visits, entry, tables.z_fitted, supernova, work)
    if not spans_peak(tables, work):
        return layout.SELECTED
    if observe(tables, cell, visits, supernova, split(key, _NOISE), work) < MIN_BANDS:
        return layout.OBSERVED
    if not fit(tables, cell, supernova, work):
        return layout.FITTED
    selected = on_peak or luck <= efficiency(filters, work.result[layout.MB])
    return layout.KEPT if selected and passes_fit_cuts(filters, work.result) else layout.CONVERGED


@inlined
def _keep(supernova: Supernova, work: Workspace, row: Floats) -> None:
    work.result[layout.TRUE_MB] = supernova.mB
    work.result[layout.TRUE_X1] = supernova.x1
    work.result[layout.TRUE_C] = supernova.c
    for column in range(layout.ALL_COLUMNS):
        row[column] = work.result[column]


@kernel
def simulate_light_curves(
    populations: Populations,
    tables: FluxTables,
    visits: Visits,
    sites: Sites,
    filters: Filters,
    patience: Patience,
    keys: Keys,
    work: Workspace,
    catalogue: Floats,
    tally: Ints,
) -> None:
    """Fill each simulation's catalogue and tally."""
    for i in sites.order:
        cell = redshift_cell(tables, sites.z[i])
        for s in range(len(keys)):
            attempt = 0
            while may_try(patience, tally, s, attempt):
                key = split(split(keys[s], i), attempt)
                entry = _draw_entry(visits, sites, i, key)
                supernova = _draw_supernova(populations, visits, sites, s, i, entry, key)
                last = _last_stage(tables, cell, visits, filters, supernova, entry, key, work)
                for stage in range(last + 1):
                    tally[s, stage] += 1
                if last == layout.KEPT:
                    _keep(supernova, work, catalogue[s, :, i])
                    break
                attempt += 1
