"""A survey's real data, in the forms that summaries read."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from abcsn.build.observations import Observations
from abcsn.io.supernovae import Supernovae
from abcsn_sim.arrays import Floats
from abcsn_sim.catalogue import Catalogue


def observed_catalogue(observations: Observations, level: str, from_fluxes: bool) -> Catalogue:
    """One data set, as the level's simulator would give it."""
    if level == "distance":
        return Catalogue.of_distances(observations.data["mu"][None])
    columns = observations.catalogue(from_fluxes)
    return Catalogue.of_fits(columns[:3], columns[3:])


def table_columns(observations: Observations) -> Mapping[str, Floats]:
    """The columns [supernova] of the data's table. Each is read only when it is asked for."""
    return _TableColumns(observations.data)


@dataclass(frozen=True)
class _TableColumns(Mapping[str, Floats]):
    data: Supernovae

    def __getitem__(self, name: str) -> Floats:
        if name not in self.data.table:
            raise KeyError(name)
        return self.data.table.numbers(name, blanks=True)

    def __iter__(self) -> Iterator[str]:
        return iter(self.data.table.names)

    def __len__(self) -> int:
        return len(self.data.table.names)
