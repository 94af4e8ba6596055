"""The light-curve level: fluxes on a cadence, noise, selection, the SALT fit and cuts."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, NamedTuple, Self

import numpy as np

from abcsn_sim.arrays import Bools, Floats, Ints, Keys
from abcsn_sim.errors import ModelError
from abcsn_sim.kernels import layout
from abcsn_sim.kernels.layout import FluxTables, Patience, Settings, Sites, Visits
from abcsn_sim.kernels.light_curve import replay, simulate_light_curves
from abcsn_sim.kernels.population_layout import Populations
from abcsn_sim.levels.survey import Simulated, Survey
from abcsn_sim.model.sample import Parameters, Sample, batch_size
from abcsn_sim.survey.cadence import Cadence, new_workspace
from abcsn_sim.survey.efficiency import Axis


class Photometry(NamedTuple):
    """Light curves, end to end."""

    first_epoch: Ints  # [supernova + 1]
    time: Floats
    band: Ints
    flux: Floats
    error: Floats


@dataclass(frozen=True)
class LightCurveSurvey(Survey):
    tables: FluxTables  # must span the sample's heliocentric redshifts
    cadence: Cadence
    visits: Visits  # the cadence's
    mwebv_scatter: float = 0.0

    all_columns = layout.ALL_COLUMNS
    own_stages: ClassVar[dict[int, str]] = {
        layout.OBSERVED: "in season",
        layout.FITTED: "detected and fitted",
        layout.CONVERGED: "converged",
    }

    def at(self, sample: Sample) -> Self:
        return replace(self, sample=sample)

    @cached_property
    def sites(self) -> Sites:
        z = np.array(self.sample.z_helio, dtype=float)
        mwebv = np.full(len(z), np.nan if self.sample.mwebv is None else self.sample.mwebv)
        known = np.empty((len(z), len(self.selection.host_axes)))
        for column, axis in enumerate(self.selection.host_axes):
            known[:, column] = self._host_values(axis)
        return Sites(z, mwebv, known, self.cadence.entry_ranges(z), np.argsort(-z, kind="stable"))

    def _host_values(self, axis: Axis) -> Floats:
        """A host whose value is missing takes the sample's median."""
        if axis.quantity == "host_mass":
            values, column = self.sample.host_log_mass, "HOST_LOGMASS"
        else:
            values = self.sample.host_magnitudes.get(axis.bands[0])
            column = f"HOST_MAG_{axis.bands[0]}"
        if values is None or np.isnan(values).all():
            raise ModelError(f"selection: an efficiency map needs data with the column {column}")
        return np.where(np.isnan(values), np.nanmedian(values), values)

    def bands_within(self, z_ranges: Floats) -> Bools:
        """[supernova, band]: whether the redshift is in that band's range."""
        z = self.sites.z[:, None]
        return np.asarray((z_ranges[:, 0] <= z) & (z <= z_ranges[:, 1]))

    def settings(self, parameters: Parameters) -> Settings:
        shape = batch_size(parameters), len(self.cadence.bands)
        zero_points = np.full(shape, parameters.get("zero_points", 0.0), dtype=float)
        settings = super().settings(parameters)
        return settings._replace(zero_points=zero_points, mwebv_scatter=float(self.mwebv_scatter))

    def photometry(self, parameters: Parameters, keys: Keys, result: Simulated) -> Photometry:
        """The light curves behind the first simulation of `result`, which must be complete."""
        populations, settings = self.populations(parameters, keys), self.settings(parameters)
        inputs = populations, settings, self.tables, self.visits, self.sites, keys
        first_epoch, work = np.zeros(len(self.sample) + 1, np.int64), new_workspace(self.visits)
        for _ in ("count", "fill"):
            rows, fluxes = np.zeros(first_epoch[-1], np.int64), np.zeros((2, first_epoch[-1]))
            replay(*inputs, result.attempts[0], work, first_epoch, rows, fluxes)
        groups = np.searchsorted(self.visits.first_row[:, :-1].ravel(), rows, "right") - 1
        band = groups % len(self.cadence.bands)
        return Photometry(first_epoch, self.visits.time[rows], band, fluxes[0], np.sqrt(fluxes[1]))

    def _fill(
        self,
        populations: Populations,
        settings: Settings,
        keys: Keys,
        patience: Patience,
        out: Simulated,
    ) -> None:
        survey = self.tables, self.visits, self.sites, self.filters
        work = new_workspace(self.visits)
        simulate_light_curves(populations, settings, *survey, patience, keys, work, *out)
