"""Launch the CUDA kernels. Catalogues stay on the GPU, and only their sums come back."""

import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from functools import cached_property
from threading import BoundedSemaphore
from typing import Any

import numpy as np
from numba import cuda
from numba.cuda.cudadrv.driver import CudaAPIError

from abcsn_sim.arrays import Floats, Keys
from abcsn_sim.device import NOTHING_FITTED, Device, Rows
from abcsn_sim.errors import ModelError
from abcsn_sim.gpu import kernels
from abcsn_sim.kernels import layout
from abcsn_sim.kernels.layout import Patience, Settings
from abcsn_sim.kernels.population_layout import Populations
from abcsn_sim.levels.light_curve import LightCurveSurvey
from abcsn_sim.levels.packing import is_impossible
from abcsn_sim.levels.survey import Simulated, Survey
from abcsn_sim.survey.cadence import most_epochs

MOST_EPOCHS = 2048  # every thread that could be resident is given room for them
_SUPERNOVAE_IN_A_SUM = 1024
_TURNS = BoundedSemaphore(4)  # tasks at once: enough to keep it fed, within 1 GB of its memory


def require_gpu() -> None:
    if not cuda.is_available():
        cause = str(cuda.cuda_error() or "none was found").strip().partition("\n")[0]
        raise ModelError(f"no NVIDIA GPU can be used here ({cause}); use the device cpu")


def uploaded(value: Any) -> Any:
    """An array, or tuples of arrays and numbers, in the GPU's memory."""
    if isinstance(value, np.ndarray):
        if not value.size:
            return cuda.device_array(value.shape, value.dtype)
        return cuda.to_device(np.ascontiguousarray(value))
    if hasattr(value, "_fields"):
        return type(value)(*map(uploaded, value))
    return tuple(map(uploaded, value)) if isinstance(value, tuple) else value


def _launch(kernel: Any, threads: int, *arguments: Any) -> None:
    kernel[math.ceil(threads / kernels.THREADS), kernels.THREADS](*map(uploaded, arguments))


@dataclass(frozen=True)
class GpuSurvey(LightCurveSurvey):
    """It serves runs alone: catalogues have no true values, and no try is replayed."""

    @cached_property
    def kernel(self) -> Any:
        epochs = most_epochs(self.visits, float(self.sites.z.max()), self.templates)
        sizes = epochs, int(self.filters.trigger.epoch_of.max(initial=0)) + 1
        if max(sizes) > MOST_EPOCHS:
            raise ModelError(f"on a GPU, a light curve may have {MOST_EPOCHS:,} epochs")
        # Surveys of a similar size share one compilation.
        epochs, trigger_epochs = (2 ** math.ceil(math.log2(size)) for size in sizes)
        has_templates = self.templates is not None
        return kernels.simulator(len(self.cadence.bands), epochs, trigger_epochs, has_templates)

    @cached_property
    def resident(self) -> tuple[Any, ...]:
        fitter = uploaded(self.tables)
        nature = fitter if self.nature is None else uploaded(self.nature)
        sources = self.sources._replace(nature=nature, fitter=fitter)
        any_templates = () if self.templates is None else (self.templates,)
        return sources, *map(uploaded, (any_templates, self.visits, self.sites, self.filters))

    def draw(
        self,
        populations: Populations,
        settings: Settings,
        keys: Keys,
        patience: Patience,
        in_full: bool = False,
    ) -> Simulated:
        assert patience.repeat
        shape = len(keys), layout.FIT_COLUMNS if in_full else layout.SALT_COLUMNS, len(self.sample)
        catalogue = cuda.device_array(shape, np.float32)
        spent = np.zeros((len(keys), 2), np.int64)
        spent[is_impossible(populations), kernels.TRIES] = patience.tries
        ends = uploaded(np.zeros((len(keys), layout.KEPT + 1), np.int64))
        inputs = populations, settings, *self.resident, patience, keys
        _launch(self.kernel, len(keys) * len(self.sample), *inputs, catalogue, spent, ends)
        tally = ends.copy_to_host()[:, ::-1].cumsum(axis=1)[:, ::-1]
        return Simulated(catalogue, tally, np.empty((0, 0), np.int64))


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
