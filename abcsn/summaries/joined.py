"""What every summary is, and several of them side by side."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from abcsn_sim.arrays import Floats
from abcsn_sim.catalogue import Catalogue


class Summary(Protocol):
    @property
    def names(self) -> list[str]: ...

    def __call__(self, catalogue: Catalogue, /) -> Floats:
        """Features [data set, feature]."""


@dataclass(frozen=True)
class Joined:
    parts: Sequence[Summary]

    @property
    def names(self) -> list[str]:
        return [name for part in self.parts for name in part.names]

    def __call__(self, catalogue: Catalogue) -> Floats:
        return np.hstack([part(catalogue) for part in self.parts])
