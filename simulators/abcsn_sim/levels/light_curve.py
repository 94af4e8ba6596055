"""The light-curve level: fluxes on a cadence, noise, selection, the SALT fit and cuts."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from abcsn_sim.arrays import Bools, Floats, Keys
from abcsn_sim.cadence import Cadence, new_workspace
from abcsn_sim.kernels import layout
from abcsn_sim.kernels.layout import FluxTables, Patience, Populations, Sites, Visits
from abcsn_sim.kernels.light_curve import simulate_light_curves
from abcsn_sim.levels.survey import Simulated, Survey
from abcsn_sim.sample import Sample


@dataclass(frozen=True)
class LightCurveSurvey(Survey):
    tables: FluxTables  # must span the sample's heliocentric redshifts
    cadence: Cadence
    visits: Visits  # the cadence's

    columns = layout.ALL_COLUMNS
    stages = tuple(range(len(layout.STAGES)))

    def at(self, sample: Sample) -> Self:
        return replace(self, sample=sample)

    @cached_property
    def sites(self) -> Sites:
        z = np.array(self.sample.z_helio, dtype=float)
        mwebv = np.full(len(z), np.nan if self.sample.mwebv is None else self.sample.mwebv)
        return Sites(z, mwebv, self.cadence.entry_ranges(z), np.argsort(-z, kind="stable"))

    def bands_within(self, z_ranges: Floats) -> Bools:
        """[supernova, band]: whether the redshift is in that band's range."""
        z = self.sites.z[:, None]
        return np.asarray((z_ranges[:, 0] <= z) & (z <= z_ranges[:, 1]))

    def _fill(
        self, populations: Populations, keys: Keys, patience: Patience, out: Simulated
    ) -> None:
        survey = self.tables, self.visits, self.sites, self.filters
        simulate_light_curves(
            populations, *survey, patience, keys, new_workspace(self.visits), *out
        )
