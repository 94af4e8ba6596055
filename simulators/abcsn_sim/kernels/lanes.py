"""Arithmetic on several single-precision numbers at once.

A CPU works on eight neighbouring epochs with each instruction, and a GPU thread on one. So that one
source serves both, kernels step through their arrays by `width()`, and use these functions and the
usual operators on what `load` gives. The functions here are the definitions, for one lane. They
serve the GPU, and any number that is not a vector. `lanes_cpu.py` compiles them for eight.

Lanes cannot be branched on: use `where`. A variable that will hold lanes must start as `spread`.
"""

import math
from typing import Any

import numpy as np

from abcsn_sim.arrays import Floats, Ints
from abcsn_sim.kernels.jit import inlined

# A bare literal would turn single-precision arithmetic into double.
single = np.float32
Single = np.float32
Lanes = Any  # `width()` singles
Mask = Any  # as many booleans, from comparing lanes; combine them with & and |
Index = int | np.uint64
Four = tuple[Lanes, Lanes, Lanes, Lanes]

CPU_WIDTH = 8


@inlined
def width() -> int:
    return 1


@inlined
def align_stack() -> None:
    """Call it first in a kernel. Lanes that leave the registers then never straddle cache lines."""


@inlined
def spread(value: float | Single) -> Lanes:
    """The value in every lane."""
    return single(value)


@inlined
def before(start: Index, stop: int) -> Mask:
    """Which of the lanes that begin at the index `start` come before `stop`."""
    return start < stop


@inlined
def load(values: Floats, start: Index) -> Lanes:
    """The singles from `start` on. The array must reach a whole width beyond it."""
    return values[start]


@inlined
def load_where(mask: Mask, values: Floats, start: Index) -> Lanes:
    """The same for an array that may end sooner. Lanes outside the mask are zero."""
    return values[start] if mask else single(0)


@inlined
def load_less(mask: Mask, doubles: Floats, start: Index, origin: float) -> Lanes:
    """As `load_where` for dates, which become singles only once `origin` is taken off."""
    return single((doubles[start] if mask else 0.0) - origin)


@inlined
def prefetch(values: Floats | Ints, index: Index) -> None:
    """Tell a CPU that this part of an array will soon be read. Any index is safe."""


@inlined
def store(values: Floats, start: Index, lanes: Lanes) -> None:
    values[start] = lanes


@inlined
def four_at(values: Floats, place: Lanes, offset: int) -> Four:
    """The four singles from `place + offset` on, where each lane's place is a whole number."""
    start = np.uint32(place) + offset
    return values[start], values[start + 1], values[start + 2], values[start + 3]


@inlined
def where(mask: Mask, if_true: Lanes, if_false: Lanes) -> Lanes:
    return if_true if mask else if_false


@inlined
def maximum(a: Lanes, b: Lanes) -> Lanes:
    """`b` if `a` is NaN."""
    return where(a > b, a, b)


@inlined
def minimum(a: Lanes, b: Lanes) -> Lanes:
    """`b` if `a` is NaN."""
    return where(a < b, a, b)


@inlined
def floor(lanes: Lanes) -> Lanes:
    """Of values that are not negative."""
    return single(np.int32(lanes))


@inlined
def sqrt(lanes: Lanes) -> Lanes:
    return single(math.sqrt(lanes))


@inlined
def exp(lanes: Lanes) -> Lanes:
    return single(math.exp(lanes))


@inlined
def log(lanes: Lanes) -> Lanes:
    return single(math.log(lanes))


@inlined
def first_lane(lanes: Lanes) -> Single:
    return single(lanes)


@inlined
def total(lanes: Lanes) -> Single:
    return single(lanes)


@inlined
def largest(lanes: Lanes) -> Single:
    return single(lanes)


@inlined
def count(mask: Mask) -> int:
    return 1 if mask else 0
