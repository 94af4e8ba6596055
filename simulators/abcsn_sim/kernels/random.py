"""Counter-based random numbers: a draw depends only on its key and its number.

Keys are split with the SplitMix64 finaliser (Steele, Lea & Flood 2014). Normal deviates use the
ziggurat method (Marsaglia & Tsang 2000).
"""

import math

import numpy as np

from abcsn_sim.arrays import Floats
from abcsn_sim.kernels.jit import inlined

Key = np.uint64

_LAYERS = 256
_TAIL_START = 3.654152885361009


def _ziggurat_edges() -> Floats:
    """Half-widths of equal-area layers under exp(-x²/2), from the base to the top."""
    height = math.exp(-(_TAIL_START**2) / 2)
    area = _TAIL_START * height + math.sqrt(math.pi / 2) * math.erfc(_TAIL_START / math.sqrt(2))
    edges = [area / height, _TAIL_START]
    for _ in range(_LAYERS - 2):
        height += area / edges[-1]
        edges.append(math.sqrt(-2 * math.log(height)))
    return np.array([*edges, 0.0])


_EDGES = _ziggurat_edges()
_HEIGHTS = np.exp(-(_EDGES**2) / 2)


@inlined
def split(key: Key, number: int | np.uint64) -> Key:
    """The `number`-th independent key below `key`."""
    bits = key + (np.uint64(number) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inlined
def uniform(key: Key, number: int | np.uint64) -> float:
    """A draw from the open interval (0, 1)."""
    return (float(np.int64(split(key, number) >> np.uint64(12))) + 0.5) * 2.0**-52


@inlined
def normal_above(bound: float, key: Key) -> float:
    """A standard normal draw beyond a `bound` that is not negative (Robert 1995)."""
    rate = (bound + math.sqrt(bound * bound + 4)) / 2
    attempt = 0
    while True:
        x = bound - math.log(uniform(key, attempt)) / rate
        if not (x - rate) ** 2 > -2 * math.log(uniform(key, attempt + 1)):
            return x
        attempt += 2


@inlined
def normal(key: Key, number: int | np.uint64) -> float:
    """A standard normal draw."""
    bits = split(key, number)
    while True:
        layer = np.int64(bits & np.uint64(_LAYERS - 1))
        x: float = float(np.int64(bits) >> 11) * 2.0**-52 * _EDGES[layer]
        if abs(x) < _EDGES[layer + 1]:
            return x
        if layer == 0:
            return math.copysign(normal_above(_TAIL_START, bits), x)
        height = _HEIGHTS[layer] + uniform(bits, 0) * (_HEIGHTS[layer + 1] - _HEIGHTS[layer])
        if height < math.exp(-x * x / 2):
            return x
        bits = split(bits, 1)


@inlined
def normal_below(bound: float, key: Key) -> float:
    """A standard normal draw below any `bound`."""
    if not bound > 0:
        return -normal_above(-bound, key)
    attempt = 0
    while True:
        x = normal(key, attempt)
        if x < bound:
            return x
        attempt += 1
