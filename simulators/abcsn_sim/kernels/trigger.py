"""Whether a survey's pipeline discovers a supernova."""

import math

import numpy as np

from abcsn_sim.kernels import layout
from abcsn_sim.kernels.efficiency import locate
from abcsn_sim.kernels.flux import LOG_FLUX_PER_MAG, Cell, Single, amplitude_of, single
from abcsn_sim.kernels.jit import inlined
from abcsn_sim.kernels.layout import FluxTables, Templates, Trigger, Truth, Visits, Workspace
from abcsn_sim.kernels.nature import (
    covers,
    load_true_curves,
    observed_phases,
    true_shape,
)
from abcsn_sim.kernels.photometry import measure, rows_in_phase
from abcsn_sim.kernels.random import Key, uniform


@inlined
def _detection_chance(trigger: Trigger, band: int, flux: Single, variance: Single) -> float:
    value = float(flux) / math.sqrt(variance)
    if trigger.against[band] == layout.ON_ABS_SNR:
        value = abs(value)
    elif not value > 0:
        return 0.0
    elif trigger.against[band] == layout.ON_MAGNITUDE:
        value = layout.ZERO_POINT - math.log(flux) / LOG_FLUX_PER_MAG
    low, fraction = locate(trigger.grids[band], 0, trigger.grids.shape[1], value)
    below, above = trigger.chances[band, low], trigger.chances[band, low + 1]
    return float(below + min(max(fraction, 0.0), 1.0) * (above - below))


@inlined
def _satisfies(trigger: Trigger, detections: int) -> bool:
    satisfied = False
    for bands in trigger.combinations:
        if (detections & bands) == bands:
            satisfied = True
    return satisfied


@inlined
def triggers(
    trigger: Trigger,
    nature: FluxTables,
    templates: Templates | None,
    cell: Cell,
    visits: Visits,
    entry: int,
    truth: Truth,
    noise_key: Key,
    detection_key: Key,
    work: Workspace,
) -> bool:
    """Whether enough epochs are detected. Every band that the supernova's model covers counts."""
    phases = observed_phases(templates, truth)
    for band in range(work.curves.shape[0]):
        first, stop = rows_in_phase(visits, entry, band, phases, truth.z, truth.t0)
        for row in range(first, stop):
            work.detections[trigger.epoch_of[row]] = 0
    amplitude, found = amplitude_of(truth.mB), 0
    for band in range(work.curves.shape[0]):
        if not covers(nature, templates, band, truth):
            continue
        first, stop = rows_in_phase(visits, entry, band, phases, truth.z, truth.t0)
        load_true_curves(nature, templates, cell, band, truth, work)
        for row in range(first, stop):
            phase = single((visits.time[row] - truth.t0) / (1 + truth.z))
            flux = amplitude * true_shape(templates, truth, band, phase, work)
            seen, variance = measure(
                visits, band, np.uint64(row), flux, noise_key, trigger.on_measured, work
            )
            chance = _detection_chance(trigger, band, seen, variance)
            if flux <= visits.saturation[row] and uniform(detection_key, row) < chance:
                before = work.detections[trigger.epoch_of[row]]
                after = before | (1 << band)
                work.detections[trigger.epoch_of[row]] = after
                if _satisfies(trigger, after) and not _satisfies(trigger, before):
                    found += 1
                if found == trigger.epochs:
                    return True
    return False
