"""Array types, and memory for the kernels."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Keys = NDArray[np.uint64]


def aligned_singles(*shape: int) -> Floats:
    """Zeros that start on a cache line. numpy's do not, and vector loads then straddle two."""
    size = math.prod(shape)
    padded = np.zeros(size + 16, np.float32)
    start = -padded.ctypes.data % 64 // padded.itemsize
    return padded[start : start + size].reshape(shape)


def aligned_copy(content: bytes, shape: tuple[int, ...]) -> Floats:
    singles = aligned_singles(*shape)
    singles[...] = np.frombuffer(content, np.float32).reshape(shape)
    return singles


def new_keys(rng: np.random.Generator, *shape: int) -> Keys:
    return rng.integers(2**64, size=shape, dtype=np.uint64)
