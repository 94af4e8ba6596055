"""How CUDA kernels are compiled and launched."""

import math
from typing import Any

import numpy as np
from numba import cuda

from abcsn_sim.kernels.jit import cached

THREADS = 128  # in a block
DeviceArray = Any  # an array in the GPU's memory


def cuda_kernel(function: Any, most_registers: int | None = None) -> Any:
    """Compile a kernel, which is cached on disk."""
    if cuda.config.ENABLE_CUDASIM:
        return cuda.jit(function)
    return cached(function, cuda.jit(max_registers=most_registers), cuda.dispatcher.CUDACache)


def uploaded(value: Any) -> Any:
    """An array, or tuples of arrays and numbers, in the GPU's memory."""
    if isinstance(value, np.ndarray):
        if not value.size:
            return cuda.device_array(value.shape, value.dtype)
        return cuda.to_device(np.ascontiguousarray(value))
    if hasattr(value, "_fields"):
        return type(value)(*map(uploaded, value))
    return tuple(map(uploaded, value)) if isinstance(value, tuple) else value


def launch(kernel: Any, threads: int, *arguments: Any) -> None:
    """Run a kernel on at least this many threads. Its arrays must be on the GPU."""
    kernel[math.ceil(threads / THREADS), THREADS](*arguments)
