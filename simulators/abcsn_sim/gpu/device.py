"""Launch the CUDA kernels. Catalogues stay on the GPU, and only their sums come back."""

import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields
from threading import BoundedSemaphore
from typing import Any

import numpy as np
from numba import cuda
from numba.cuda.cudadrv.driver import CudaAPIError

from abcsn_sim.arrays import Floats
from abcsn_sim.device import NOTHING_FITTED, Device, Rows
from abcsn_sim.errors import ModelError
from abcsn_sim.gpu import kernels
from abcsn_sim.gpu.jit import launch, uploaded
from abcsn_sim.gpu.survey import GpuSurvey
from abcsn_sim.levels.survey import Survey

_SUPERNOVAE_IN_A_SUM = 1024
_TURNS = BoundedSemaphore(4)  # tasks at once: enough to keep it fed, within 2 GB of its memory


def require_gpu() -> None:
    if not cuda.is_available():
        cause = str(cuda.cuda_error() or "none was found").strip().partition("\n")[0]
        raise ModelError(f"no NVIDIA GPU can be used here ({cause}); use the device cpu")


def _launch(kernel: Any, threads: int, *arguments: Any) -> None:
    launch(kernel, threads, *uploaded(arguments))


class Gpu(Device):
    supernovae_per_task, simulations_per_task = 1_000_000, 512

    def __init__(self) -> None:
        # By id, each constant array with its copy. Holding the array keeps its id its own.
        self._constants: dict[int, tuple[Floats, Any]] = {}

    @contextmanager
    def turn(self) -> Iterator[None]:
        with _TURNS:
            try:
                yield
            except CudaAPIError as error:
                raise ModelError(f"the GPU failed: {error}") from None

    def survey(self, survey: Survey) -> Survey:
        require_gpu()
        warnings.filterwarnings("ignore", ".*Grid size")  # pilots are small on purpose
        return GpuSurvey(**{part.name: getattr(survey, part.name) for part in fields(survey)})

    def joined(self, catalogues: Sequence[Rows]) -> Rows:
        if len(catalogues) == 1:
            return catalogues[0]
        ends = np.cumsum([0, *(part.shape[2] for part in catalogues)]).tolist()
        whole = cuda.device_array((*catalogues[0].shape[:2], ends[-1]), np.float32)
        for part, first in zip(catalogues, ends, strict=False):
            _launch(kernels.copy_into, len(part) * part.shape[2], part, whole, first)
        return whole

    def on_host(self, rows: Rows) -> Floats:
        return np.asarray(rows.copy_to_host())

    def terms(
        self, kind: int, count: int, source: Rows, known: Floats, fitted: Floats = NOTHING_FITTED
    ) -> Rows:
        terms = cuda.device_array((len(source), count, source.shape[2]), np.float32)
        inputs = source, self._constant(known), fitted.astype(np.float32)
        _launch(kernels.fill_terms, len(source) * source.shape[2], kind, *inputs, terms)
        return terms

    def sums(self, terms: Rows, count: int, basis: Floats) -> Floats:
        shape = len(terms), count, math.ceil(len(basis) / _SUPERNOVAE_IN_A_SUM), basis.shape[1]
        sums = cuda.device_array(shape, np.float64)
        _launch(kernels.partial_sums, math.prod(shape), terms, self._constant(basis), sums)
        return np.asarray(self.on_host(sums).sum(axis=2))

    def _constant(self, array: Floats) -> Any:
        if id(array) not in self._constants:
            self._constants[id(array)] = array, uploaded(array)
        return self._constants[id(array)][1]
