"""What the catalogue and light-curve simulators share."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

import numpy as np

from abcsn_sim.arrays import Bools, Floats, Ints, Keys
from abcsn_sim.kernels import layout
from abcsn_sim.kernels.layout import Filters, Patience, Populations
from abcsn_sim.sample import Parameters, Sample

_NEVER = np.iinfo(np.int64).max
ONE_TRY_EACH = Patience(_NEVER, _NEVER, repeat=False)

_PILOTS, _PILOTS_TO_FINISH = 8, 3
_HEADROOM = 30
_MOST_GROWTH = np.array([1000, 30])  # of the tries and of the far dearer light curves
_POOLED_STAGES = [layout.TRIED, layout.OBSERVED]


class Simulated(NamedTuple):
    catalogue: Floats  # [simulation, column, supernova]; NaN for a supernova never kept
    tally: Ints  # [simulation, stage]

    @property
    def complete(self) -> Bools:
        return np.asarray(self.tally[:, layout.KEPT] == self.catalogue.shape[2])


@dataclass(frozen=True)
class Survey(ABC):
    """Draws supernovae at each redshift of a sample until one passes selection and cuts."""

    sample: Sample
    filters: Filters

    columns: ClassVar[int]
    stages: ClassVar[tuple[int, ...]]  # those that its tallies count

    @abstractmethod
    def at(self, sample: Sample) -> Self:
        """The same survey at other redshifts, for a mock."""

    @abstractmethod
    def _fill(
        self, populations: Populations, keys: Keys, patience: Patience, out: Simulated
    ) -> None:
        """Run the kernel."""

    def simulate(self, parameters: Parameters, keys: Keys, patience: Patience) -> Simulated:
        """One catalogue for each key. A result depends on its own key and parameters alone."""
        populations = self.sample.populations(parameters, self.sample.correlated_offsets(keys))
        return self.draw(populations, keys, patience)

    def draw(self, populations: Populations, keys: Keys, patience: Patience) -> Simulated:
        catalogue = np.full((len(keys), self.columns, len(self.sample)), np.nan, np.float32)
        tally = np.zeros((len(keys), len(layout.STAGES)), np.int64)
        # A universe that never reached these redshifts starts with its tries used up.
        impossible = ~np.isfinite(populations.magnitude.sum(axis=1))
        tally[impossible, layout.TRIED] = patience.tries
        self._fill(populations, keys, patience, Simulated(catalogue, tally))
        tally[impossible] = 0
        return Simulated(catalogue, tally)

    def patience_for(self, parameters: Parameters, keys: Keys, factor: float = 1.0) -> Patience:
        """Many times the effort that the easier simulations of this batch need.

        A fixed cap would be a hidden prior where efficiency is low, and a waste where parameters
        are hopeless. Batches close in on the posterior, and so does this measure.
        """
        pilots = {name: values[:_PILOTS] for name, values in parameters.items()}
        keys = keys[:_PILOTS]
        rank = _PILOTS_TO_FINISH - 1
        least = np.full(2, (10_000 + _HEADROOM * len(self.sample)) * factor)
        if len(keys) < _PILOTS:  # too few to judge by
            return _patience(least * np.minimum(_HEADROOM, _MOST_GROWTH))
        for growth in (1, 30, 1000):
            pool = least * np.minimum(growth, _MOST_GROWTH)
            result = self.simulate(pilots, keys, _patience(pool))
            if result.complete.sum() > rank:
                effort = np.sort(result.tally[result.complete][:, _POOLED_STAGES], axis=0)[rank]
                return _patience(np.clip(_HEADROOM * factor * effort, least, least * _MOST_GROWTH))
        return _patience(least)

    def describe(self, tally: Ints) -> dict[str, int]:
        """The number of tries that reached each stage."""
        return {layout.STAGES[stage]: int(tally[..., stage].sum()) for stage in self.stages}


def _patience(pool: Floats) -> Patience:
    return Patience(int(pool[0]), int(pool[1]))


def list_counts(counts: Mapping[str, float]) -> str:
    return ", ".join(f"{count:,.0f} {stage}" for stage, count in counts.items())
