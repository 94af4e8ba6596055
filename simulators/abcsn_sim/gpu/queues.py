"""What the GPU's passes hand to each other, and the small kernels that keep those lists.

A slot is one supernova of one simulation. In a round, each slot that is still open makes `width`
tries at once. Slots are numbered with the simulation running fastest and the supernovae in
`Sites.order`, so that neighbouring threads read the same rows of the flux tables.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import cuda

from abcsn_sim.arrays import Bools, Floats, Ints
from abcsn_sim.gpu.jit import DeviceArray, cuda_kernel
from abcsn_sim.kernels import layout
from abcsn_sim.kernels.jit import inlined

PUT_OFF = -1  # in place of a stage: the try was not finished, and a later round makes it again
# The lengths in `Round.counts`.
SCREENED, CHOSEN, REOPENED = range(3)
_STAGES = layout.KEPT + 1


class Round(NamedTuple):
    """Try number t of a round is try t % width of the slot `slots[t // width]`."""

    open_slots: int
    width: int
    slots: Ints
    attempts: Ints  # [slot], the tries that earlier rounds have settled
    given_up: DeviceArray  # [simulation]
    stages: Ints  # [try], the last that it has passed
    counts: DeviceArray
    screened: Ints  # the tries that go to the trigger
    chosen: Ints  # the tries that are observed
    result_of: Ints  # [try], its place in `chosen` and in `results`
    results: Floats  # [column, chosen try]


class LightCurves(NamedTuple):
    """Those of some chosen tries, on their way to the fit. Each array is [..., light curve]."""

    first_chosen: int  # the place in `Round.chosen` where these tries start
    stored: DeviceArray  # [1], of those that are worth a fit
    tries: Ints
    # As in `Workspace`.
    first_epoch: Ints
    first_row: Ints
    phase: Floats
    flux: Floats
    flux_variance: Floats


@inlined
def site_of(slot: int, order: Ints, simulations: int) -> tuple[int, int]:
    """A slot's simulation and supernova."""
    return slot % simulations, order[slot // simulations]


@cuda_kernel
def choose(round_: Round, most: int) -> None:
    """Queue each slot's first few triggered tries. Later ones would seldom be needed."""
    index = cuda.grid(1)
    if index >= round_.open_slots:
        return
    found = 0
    for number in range(index * round_.width, (index + 1) * round_.width):
        if round_.stages[number] == layout.TRIGGERED:
            if found == most:
                round_.stages[number] = PUT_OFF
                return
            place = cuda.atomic.add(round_.counts, CHOSEN, 1)
            round_.chosen[place], round_.result_of[number] = number, place
            found += 1


@cuda_kernel
def settle(round_: Round, order: Ints, catalogue: Floats, ends: Ints, reopened: Ints) -> None:
    """Keep each slot's first try that passed, as the CPU would, or else reopen the slot.

    ends[simulation, stage] counts the tries up to that one by the last stage that they passed.
    """
    index = cuda.grid(1)
    if index >= round_.open_slots:
        return
    slot = round_.slots[index]
    s, i = site_of(slot, order, len(catalogue))
    if round_.given_up[s]:
        return
    ended = cuda.local.array(_STAGES, np.int32)
    for stage in range(_STAGES):
        ended[stage] = 0
    settled = 0
    for number in range(index * round_.width, (index + 1) * round_.width):
        stage = round_.stages[number]
        if stage == PUT_OFF:
            break
        ended[stage] += 1
        settled += 1
        if stage == layout.KEPT:
            for column in range(catalogue.shape[1]):
                catalogue[s, column, i] = round_.results[column, round_.result_of[number]]
            break
    for stage in range(_STAGES):
        if ended[stage]:
            cuda.atomic.add(ends, (s, stage), ended[stage])
    if not ended[layout.KEPT]:
        round_.attempts[slot] += settled
        reopened[cuda.atomic.add(round_.counts, REOPENED, 1)] = slot


@cuda_kernel
def open_all(slots: Ints, attempts: Ints) -> None:
    slot = cuda.grid(1)
    if slot < len(slots):
        slots[slot], attempts[slot] = slot, 0


@cuda_kernel
def blank(given_up: Bools, catalogue: Floats) -> None:
    """Fill with NaN the catalogue of each simulation that was given up."""
    s, i = divmod(cuda.grid(1), catalogue.shape[2])
    if s < len(catalogue) and given_up[s]:
        for column in range(catalogue.shape[1]):
            catalogue[s, column, i] = math.nan
