"""The light-curve-level loop: draw, select, observe and fit until a supernova is kept.

Throughout, `s` numbers the simulation and `i` the supernova.
"""

import math
from typing import NamedTuple

from abcsn_sim.arrays import Floats, Ints, Keys
from abcsn_sim.kernels import layout
from abcsn_sim.kernels.contaminants import draw_template, measure_contaminant
from abcsn_sim.kernels.efficiency import Candidate, Observer, efficiency
from abcsn_sim.kernels.fit import fit
from abcsn_sim.kernels.flux import LOG_FLUX_PER_MAG, draw_scatter, redshift_cell
from abcsn_sim.kernels.flux_features import describe_fluxes
from abcsn_sim.kernels.jit import inlined, kernel
from abcsn_sim.kernels.layout import (
    SALT_MODEL,
    Filters,
    FluxTables,
    Patience,
    Settings,
    Sites,
    Sources,
    Templates,
    Truth,
    Visits,
    Workspace,
)
from abcsn_sim.kernels.nature import observed_phases, true_peak
from abcsn_sim.kernels.photometry import (
    LOST,
    first_guess,
    first_not_below,
    observe,
    place_host,
    rank_signals,
    schedule,
    spans_peak,
)
from abcsn_sim.kernels.population import draw_supernova
from abcsn_sim.kernels.population_layout import Populations
from abcsn_sim.kernels.random import Key, normal, split, uniform
from abcsn_sim.kernels.selection import count_try, heliocentric, last_cut_passed, may_try, probit
from abcsn_sim.kernels.trigger import triggers

# The numbers of one try's random draws. Those for efficiency maps are HOSTED and SELECTED.
_SUPERNOVA, _ENTRY, _DATE, _MWEBV, _SCATTER, _PROBIT, _NOISE, _DETECTION, _TEMPLATE = range(3, 12)


class Event(NamedTuple):
    """One try: a supernova, and what the survey believes about it."""

    truth: Truth
    non_ia: bool
    entry: int  # of the cadence
    z: float  # heliocentric, as observed
    mwebv: float  # as the dust map gives it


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
    nature: FluxTables,
    templates: Templates | None,
    visits: Visits,
    sites: Sites,
    s: int,
    i: int,
    key: Key,
    work: Workspace,
) -> Event:
    """Also puts its chromatic scatter and the zero-point errors in the workspace."""
    entry = _draw_entry(visits, sites, i, key)
    drawn = draw_supernova(populations, s, i, split(key, _SUPERNOVA))
    mB, x1, c, template = drawn.mB, drawn.x1, drawn.c, SALT_MODEL
    if templates is not None and drawn.non_ia:
        template, magnitude = draw_template(templates, split(key, _TEMPLATE))
        mB, x1, c = mB + magnitude + settings.template_offset[s], 0.0, 0.0
    z = heliocentric(drawn.z, populations.z[i], sites.z[i])
    earliest, latest = visits.peak_range[entry, 0], visits.peak_range[entry, 1]
    t0 = earliest + uniform(key, _DATE) * (latest - earliest)
    mwebv = visits.mwebv[entry] if math.isnan(sites.mwebv[i]) else sites.mwebv[i]
    scale = settings.mwebv_scale[s]
    if settings.mwebv_scatter > 0:
        scale += settings.mwebv_scatter * normal(key, _MWEBV)
    draw_scatter(nature, split(key, _SCATTER), work)
    place_host(visits, sites, i, entry, work)
    for band in range(len(work.offsets)):
        work.offsets[band] = LOG_FLUX_PER_MAG * settings.zero_points[s, band]
    truth = Truth(z, t0, mB, x1, c, max(scale, 0.0) * mwebv, drawn.ebv, drawn.rv, template)
    return Event(truth, drawn.non_ia, entry, sites.z[i], mwebv)


@inlined
def screen(
    settings: Settings,
    sources: Sources,
    templates: Templates | None,
    visits: Visits,
    filters: Filters,
    event: Event,
    known: Floats,
    s: int,
    key: Key,
    work: Workspace,
) -> int:
    """The stage that the cheap tests let a supernova reach: OBSERVED, if it passes them all."""
    truth, nature, fitter = event.truth, sources.nature, sources.fitter
    if math.isnan(truth.mB):
        return layout.TRIED
    cell = redshift_cell(nature, truth.z)
    if len(filters.maps.stage):
        candidate = Candidate(truth, event.entry, known, settings.shift[s])
        observer = Observer(nature, templates, cell, visits, work)
        for stage in range(layout.HOSTED, layout.SELECTED + 1):
            chance = efficiency(filters.maps, stage, candidate, observer, work.fractions)
            if uniform(key, stage) > chance:
                return stage - 1
    if filters.probit >= 0:
        peak = true_peak(nature, templates, cell, filters.probit, truth, work)
        if uniform(key, _PROBIT) > probit(settings, s, peak):
            return layout.HOSTED
    phases = observed_phases(templates, truth)
    schedule(visits, event.entry, fitter.z_fitted, phases, event.z, truth.t0, work)
    if templates is not None and truth.template != SALT_MODEL:
        in_season = work.first_epoch[-1] > 0  # only its fit can tell where its peak seems to be
    else:
        in_season = spans_peak(fitter, filters, work)
    return layout.OBSERVED if in_season else layout.SELECTED


@inlined
def _measure_type_ia(
    sources: Sources, filters: Filters, event: Event, saturated: bool, work: Workspace
) -> int:
    """Fit the workspace's light curve. Returns the stage reached: CONVERGED, if it was measured."""
    fitter = sources.fitter
    if saturated and not spans_peak(fitter, filters, work):
        return layout.TRIGGERED
    if filters.fits:
        cell = redshift_cell(fitter, event.z)
        start = first_guess(
            fitter, sources.identical, cell, event.truth, event.z, event.mwebv, work
        )
        measured = fit(fitter, cell, start, work)
    else:
        measured = describe_fluxes(fitter, event.z, work)
        work.result[layout.MWEBV] = event.mwebv
    return layout.CONVERGED if measured else layout.FITTED


@inlined
def follow(
    settings: Settings,
    sources: Sources,
    templates: Templates | None,
    visits: Visits,
    filters: Filters,
    event: Event,
    s: int,
    key: Key,
    work: Workspace,
) -> int:
    """The stage that a screened supernova reaches, through its light curve, fit and cuts."""
    truth, nature, trigger = event.truth, sources.nature, filters.trigger
    cell = redshift_cell(nature, truth.z)
    noise_key, detection_key = split(key, _NOISE), split(key, _DETECTION)
    if trigger.epochs and not triggers(
        trigger, nature, templates, cell, visits, event.entry, truth, noise_key, detection_key, work
    ):
        return layout.OBSERVED
    saturated = observe(nature, templates, cell, visits, truth, event.z, noise_key, work)
    rank_signals(work)
    if not work.result[layout.SNR2] > filters.least_snr:
        return layout.TRIGGERED
    if templates is not None and truth.template != SALT_MODEL:
        stage = measure_contaminant(sources.fitter, visits, filters, event.z, event.mwebv, work)
    else:
        stage = _measure_type_ia(sources, filters, event, saturated, work)
    if stage != layout.CONVERGED:
        return stage
    on_mB = filters.probit == layout.PROBIT_ON_MB
    if on_mB and uniform(key, _PROBIT) > probit(settings, s, work.result[layout.MB]):
        return layout.CONVERGED
    return last_cut_passed(filters, work.result)


@inlined
def _keep(event: Event, result: Floats, row: Floats) -> None:
    truth = event.truth
    result[layout.TRUE_MB], result[layout.TRUE_X1] = truth.mB, truth.x1
    result[layout.TRUE_C], result[layout.TRUE_Z] = truth.c, truth.z
    result[layout.TRUE_EBV], result[layout.TRUE_RV] = truth.ebv, truth.rv
    result[layout.TRUE_T0] = truth.t0
    result[layout.NON_IA], result[layout.TEMPLATE] = event.non_ia, truth.template
    for column in range(len(row)):
        row[column] = result[column]


@kernel
def simulate_light_curves(
    populations: Populations,
    settings: Settings,
    sources: Sources,
    templates: Templates | None,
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
    nature = sources.nature
    for i in sites.order:
        known = sites.known[i]
        for s in range(len(keys)):
            attempt = 0
            while may_try(patience, tally, s, attempt):
                key = split(split(keys[s], i), attempt)
                event = draw_event(
                    populations, settings, nature, templates, visits, sites, s, i, key, work
                )
                last = screen(
                    settings, sources, templates, visits, filters, event, known, s, key, work
                )
                if last == layout.OBSERVED:
                    last = follow(
                        settings, sources, templates, visits, filters, event, s, key, work
                    )
                count_try(tally, s, last)
                if last == layout.KEPT:
                    _keep(event, work.result, catalogue[s, :, i])
                    attempts[s, i] = attempt
                    break
                attempt += 1


@kernel
def replay(
    populations: Populations,
    settings: Settings,
    nature: FluxTables,
    templates: Templates | None,
    visits: Visits,
    sites: Sites,
    keys: Keys,
    attempts: Ints,
    work: Workspace,
    first_epoch: Ints,
    rows: Ints,
    flux: Floats,
    flux_variance: Floats,
) -> None:
    """Observe the first simulation's kept supernovae again, in every band that nature covers.

    Fills `first_epoch`, and as much of the cadence `rows`, `flux` and `flux_variance` as there is
    room for.
    """
    count = 0
    for i in range(len(sites.z)):
        key = split(split(keys[0], i), attempts[i])
        event = draw_event(populations, settings, nature, templates, visits, sites, 0, i, key, work)
        truth, cell = event.truth, redshift_cell(nature, event.truth.z)
        covered = nature.z_covered
        if templates is not None and truth.template != SALT_MODEL:
            covered = templates.z_covered[truth.template - 1]
        phases = observed_phases(templates, truth)
        schedule(visits, event.entry, covered, phases, event.z, truth.t0, work)
        observe(nature, templates, cell, visits, truth, event.z, split(key, _NOISE), work)
        for band in range(len(work.first_row)):
            for epoch in range(work.first_epoch[band], work.first_epoch[band + 1]):
                if work.phase[epoch] != LOST:
                    if count < len(rows):
                        rows[count] = work.first_row[band] + epoch - work.first_epoch[band]
                        flux[count] = work.flux[epoch]
                        flux_variance[count] = work.flux_variance[epoch]
                    count += 1
        first_epoch[i + 1] = count
