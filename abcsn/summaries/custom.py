"""A user's own summary of a study's data."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from abcsn.errors import InputError
from abcsn_sim.arrays import Floats
from abcsn_sim.device import CPU, Device, Rows
from abcsn_sim.kernels import layout

UserSummary = Callable[[Mapping[str, Floats]], ArrayLike]


@dataclass(frozen=True)
class CustomSummary:
    """Hands `function` arrays [simulation, supernova] by name, and expects [simulation, k]."""

    function: UserSummary
    z: Floats
    observed: Floats

    @cached_property
    def names(self) -> list[str]:
        return [f"summary {i}" for i in range(self._of(self.observed[None]).shape[1])]

    def __call__(self, rows: Rows, device: Device = CPU) -> Floats:
        """The user's function never sees a data set that failed."""
        data = device.on_host(rows)
        complete = np.isfinite(data).reshape(len(data), -1).all(axis=1)
        summaries = np.full((len(data), len(self.names)), np.nan)
        if complete.any():
            summaries[complete] = self._of(data[complete])
        return summaries

    def _of(self, data: Floats) -> Floats:
        data = data.astype(float)
        columns = {"z": np.broadcast_to(self.z, (len(data), len(self.z)))}
        if data.ndim == 2:
            columns["mu"] = data
        for i, name in enumerate(("mB", "x1", "c") if data.ndim == 3 else ()):
            columns |= {name: data[:, i], f"{name}_err": np.sqrt(data[:, layout.VAR_MB + i])}
        summaries = np.array(self.function(columns), dtype=float)
        if summaries.ndim not in (1, 2) or len(summaries) != len(data):
            raise InputError(
                f"summary: it must return one row for each of {len(data)} data sets, "
                f"not shape {summaries.shape}"
            )
        return summaries.reshape(len(data), -1)
