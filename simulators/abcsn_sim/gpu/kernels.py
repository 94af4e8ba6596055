"""CUDA kernels. They only share the work out; the physics is that of `abcsn_sim.kernels`."""

import math
from functools import cache
from typing import Any

import numpy as np
from numba import cuda

from abcsn_sim.arrays import Floats, Ints, Keys
from abcsn_sim.kernels import layout
from abcsn_sim.kernels.jit import cached
from abcsn_sim.kernels.layout import (
    ALL_COLUMNS,
    CURVE_LENGTH,
    MOST_AXES,
    MOST_SCATTER_KNOTS,
    WAVELENGTH_NODES,
    Epochs,
    Filters,
    Patience,
    Settings,
    Sites,
    Sources,
    Templates,
    Visits,
    Workspace,
)
from abcsn_sim.kernels.light_curve import draw_event, follow, screen
from abcsn_sim.kernels.population_layout import Populations
from abcsn_sim.kernels.random import split
from abcsn_sim.kernels.summary_terms import supernova_terms

THREADS = 128  # in a block; at 255 registers each, two blocks fill a multiprocessor
TRIES, LIGHT_CURVES = range(2)  # the columns of what each simulation has spent


def _kernel(function: Any) -> Any:
    if cuda.config.ENABLE_CUDASIM:
        return cuda.jit(function)
    return cached(function, cuda.jit, cuda.dispatcher.CUDACache)


@cache
def simulator(bands: int, epochs: int, trigger_epochs: int, has_templates: bool = False) -> Any:
    """The kernel for one size of workspace. A thread's own arrays must be sized when compiled."""
    edges = bands + 1
    contaminant_epochs = epochs if has_templates else 1

    def simulate(
        populations: Populations,
        settings: Settings,
        sources: Sources,
        any_templates: tuple[Templates, ...],
        visits: Visits,
        sites: Sites,
        filters: Filters,
        patience: Patience,
        keys: Keys,
        catalogue: Floats,
        spent: Ints,
        ends: Ints,
    ) -> None:
        """One thread keeps one supernova, from the same random numbers as on the CPU.

        spent[simulation] counts tries and light curves, and ends[simulation] each try's last stage.
        A kernel cannot be given None, so `any_templates` holds the templates or is empty.
        """
        # Neighbouring threads share a redshift, and so read the same rows of the tables.
        place, s = divmod(cuda.grid(1), len(keys))
        if place >= len(sites.order):
            return
        templates = any_templates[0] if has_templates else None
        work = Workspace(
            curves=cuda.local.array((bands, CURVE_LENGTH), np.float32),
            colour_slopes=cuda.local.array((bands, CURVE_LENGTH), np.float32),
            law_mean=cuda.local.array(bands, np.float32),
            law_variance=cuda.local.array(bands, np.float32),
            node_weights=cuda.local.array((bands, WAVELENGTH_NODES), np.float32),
            scatter=cuda.local.array(MOST_SCATTER_KNOTS, np.float32),
            offsets=cuda.local.array(bands, np.float32),
            host=cuda.local.array((bands, 4), np.float32),
            fractions=cuda.local.array(MOST_AXES, np.float64),
            detections=cuda.local.array(trigger_epochs, np.int64),
            first_epoch=cuda.local.array(edges, np.int64),
            first_row=cuda.local.array(bands, np.int64),
            phase=cuda.local.array(epochs, np.float32),
            flux=cuda.local.array(epochs, np.float32),
            flux_variance=cuda.local.array(epochs, np.float32),
            fitted=cuda.local.array(epochs, np.float32),
            matrix=cuda.local.array((5, 5), np.float64),
            curvature=cuda.local.array((5, 5), np.float32),
            result=cuda.local.array(ALL_COLUMNS, np.float64),
            contaminant=Epochs(
                first_row=cuda.local.array((1, edges), np.int64),
                time=cuda.local.array(contaminant_epochs, np.float64),
                flux=cuda.local.array(contaminant_epochs, np.float32),
                flux_variance=cuda.local.array(contaminant_epochs, np.float32),
            ),
        )
        i, attempt, last = sites.order[place], 0, layout.TRIED
        nature, known = sources.nature, sites.known[i]
        work.first_epoch[0] = 0
        for column in range(catalogue.shape[1]):
            catalogue[s, column, i] = math.nan
        while last != layout.KEPT:
            # The cheap tests have a loop of their own, so that a warp starts its fits together.
            while True:
                if cuda.atomic.add(spent, (s, TRIES), 1) >= patience.tries:
                    return
                key = split(split(keys[s], i), attempt)
                attempt += 1
                event = draw_event(
                    populations, settings, nature, templates, visits, sites, s, i, key, work
                )
                last = screen(
                    settings, sources, templates, visits, filters, event, known, s, key, work
                )
                if last == layout.OBSERVED:
                    break
                cuda.atomic.add(ends, (s, last), 1)
            if cuda.atomic.add(spent, (s, LIGHT_CURVES), 1) >= patience.light_curves:
                cuda.atomic.max(spent, (s, TRIES), patience.tries)  # which stops the other threads
                return
            last = follow(settings, sources, templates, visits, filters, event, s, key, work)
            cuda.atomic.add(ends, (s, last), 1)
        for column in range(catalogue.shape[1]):
            catalogue[s, column, i] = work.result[column]

    return _kernel(simulate)


@_kernel
def copy_into(part: Floats, whole: Floats, first: int) -> None:
    s, i = divmod(cuda.grid(1), part.shape[2])
    if s < len(part):
        for row in range(part.shape[1]):
            whole[s, row, first + i] = part[s, row, i]


@_kernel
def fill_terms(kind: int, source: Floats, known: Floats, fitted: Floats, terms: Floats) -> None:
    s, i = divmod(cuda.grid(1), terms.shape[2])
    if s < len(terms):
        supernova_terms(kind, source, known, fitted, terms, s, i)


@_kernel
def partial_sums(terms: Floats, basis: Floats, sums: Floats) -> None:
    """Fill sums[simulation, row, part, column]. Without atomics, every run adds in one order."""
    rest, column = divmod(cuda.grid(1), sums.shape[3])
    rest, part = divmod(rest, sums.shape[2])
    s, row = divmod(rest, sums.shape[1])
    if s < len(sums):
        total = 0.0
        for i in range(part, len(basis), sums.shape[2]):
            total += terms[s, row, i] * basis[i, column]
        sums[s, row, part, column] = total
