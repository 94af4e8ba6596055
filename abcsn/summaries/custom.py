"""A user's own summary of a study's data."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from abcsn.errors import InputError
from abcsn_sim.arrays import Floats
from abcsn_sim.catalogue import Catalogue

UserSummary = Callable[[Mapping[str, Floats]], ArrayLike]


@dataclass(frozen=True)
class CustomSummary:
    """Hands `function` arrays [simulation, supernova] by name, and expects [simulation, k]."""

    function: UserSummary
    z: Floats
    observed: Catalogue

    @cached_property
    def names(self) -> list[str]:
        return [f"summary {i}" for i in range(self._of(self.observed).shape[1])]

    def __call__(self, catalogue: Catalogue) -> Floats:
        """The user's function never sees a data set that failed."""
        data = catalogue.on_host()
        complete = data.complete
        summaries = np.full((len(data), len(self.names)), np.nan)
        if complete.any():
            summaries[complete] = self._of(data.data_sets(complete))
        return summaries

    def _of(self, data: Catalogue) -> Floats:
        columns = {"z": np.broadcast_to(self.z, (len(data), len(self.z)))}
        if "mu" in data:
            columns["mu"] = data["mu"]
        for name in ("mB", "x1", "c") if "mB" in data else ():
            columns |= {name: data[name], f"{name}_err": np.sqrt(data[f"var_{name}"])}
        summaries = np.array(self.function(columns), dtype=float)
        if summaries.ndim not in (1, 2) or len(summaries) != len(data):
            raise InputError(
                f"summary: it must return one row for each of {len(data)} data sets, "
                f"not shape {summaries.shape}"
            )
        return summaries.reshape(len(data), -1)
