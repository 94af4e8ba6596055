"""What every summary is, and several of them side by side."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from abcsn_sim.arrays import Floats
from abcsn_sim.catalogue import Catalogue


class Summary(Protocol):
    @property
    def names(self) -> list[str]: ...

    def __call__(self, catalogue: Catalogue, /) -> Floats:
        """Features [data set, feature]."""


@runtime_checkable
class SummaryOfSums(Summary, Protocol):
    """One that is a smooth function of sums over independent supernovae."""

    def influences(self, data_set: Catalogue, /) -> Floats:
        """To first order, [block of supernovae, feature]; see `influence.py`."""


@dataclass(frozen=True)
class Joined:
    parts: Sequence[Summary]

    @property
    def names(self) -> list[str]:
        """A name that comes again gets a number, as in "mean x1 (2)"."""
        names, seen = [], Counter[str]()
        for part in self.parts:
            for name in part.names:
                seen[name] += 1
                names.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
        return names

    def __call__(self, catalogue: Catalogue) -> Floats:
        return np.hstack([part(catalogue) for part in self.parts])
