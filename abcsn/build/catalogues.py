"""A survey's real data, in the forms that summaries read."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from abcsn.build.observations import Observations
from abcsn.build.where import quantity_followed
from abcsn.config.simulated_columns import names_a_fitted_quantity
from abcsn.errors import InputError
from abcsn.io.supernovae import MISSING_CODES, Supernovae
from abcsn.summaries.columns import FIT_DETAILS
from abcsn_sim.arrays import Floats
from abcsn_sim.catalogue import FITTED, Catalogue
from abcsn_sim.model.sample import HOST_MASS

_OTHER_NAMES = {"t0": ("PKMJD", "t0"), "chi2": ("FITCHI2", "chi2")}  # which no cut reads
_MAY_BE_NEGATIVE = ("first_phase", "last_phase")  # so -9 is no code for a missing value
_NOT_KNOWN = (
    "so a simulation would have other values in it. Read the simulated columns: mu at the distance "
    f"level; else mB, x1, c and their errors, and with light curves {', '.join(FIT_DETAILS)}"
)


def observed_catalogue(observations: Observations, level: str, from_fluxes: bool) -> Catalogue:
    """One data set, as the level's simulator would give it."""
    if level == "distance":
        return Catalogue.of_distances(observations.data["mu"][None])
    columns = observations.catalogue(from_fluxes)
    catalogue = Catalogue.of_fits(fits=columns[: len(FITTED)], errors=columns[len(FITTED) :])
    if level == "catalogue" or from_fluxes:
        return catalogue
    return catalogue.with_light_curve_fit(_fit_details(observations.data))


def _fit_details(data: Supernovae) -> dict[str, Floats]:
    """Those that the table has. Few runs read them, so a faulty value is NaN and no error."""
    details = {}
    for name, in_catalogue in FIT_DETAILS.items():
        if column := data.column(name) or data.table.first_of(_OTHER_NAMES.get(name, ())):
            with suppress(InputError):
                values = data.table.numbers_or_nan(column)
                if name not in _MAY_BE_NEGATIVE:
                    values = _without_missing_codes(values)
                details[in_catalogue] = values**2 if name == "t0_err" else values
    return details


def table_columns(observations: Observations) -> Mapping[str, np.ndarray]:
    """The columns [supernova] of the data's table that every simulation shares with the data.

    Each is read when it is asked for: as numbers, with NaN where one is missing, or else as text.
    Asking for a column that comes from the light curve raises `InputError`.
    """
    return _TableColumns(observations.data)


@dataclass(frozen=True)
class _TableColumns(Mapping[str, np.ndarray]):
    data: Supernovae

    def __getitem__(self, name: str) -> np.ndarray:
        data, table = self.data, self.data.table
        if name.upper() == HOST_MASS and data.has("host_log_mass"):
            return data["host_log_mass"]
        if name not in table:
            raise KeyError(name)
        if names_a_fitted_quantity(name):
            raise InputError(f"summary: {name} comes from the light curve, {_NOT_KNOWN}")
        try:
            values = _without_missing_codes(table.numbers(name, blanks=True))
        except InputError:  # some cells are words, as in FIELD
            return table.text(name).astype(str)
        known, level = np.isfinite(values), "distance" if "mu" in data.values else "catalogue"
        if quantity := quantity_followed(values[known], data.subset(known), level):
            raise InputError(f"summary: {name} follows {quantity}, {_NOT_KNOWN}")
        return values

    def __iter__(self) -> Iterator[str]:
        return (name for name in self.data.table.names if not names_a_fitted_quantity(name))

    def __len__(self) -> int:
        return len(list(iter(self)))

    def __contains__(self, name: object) -> bool:
        try:
            return super().__contains__(name)
        except InputError:
            return False


def _without_missing_codes(values: Floats) -> Floats:
    return np.where(np.isin(values, MISSING_CODES), np.nan, values)
