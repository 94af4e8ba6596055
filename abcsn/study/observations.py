"""A survey's real data, after its `where` and cuts."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from abcsn.errors import InputError
from abcsn.io import supernovae as formats
from abcsn.io.covariance import read_covariance
from abcsn.io.supernovae import Supernovae
from abcsn.io.table import TextTable, read_table
from abcsn.study.schema import Condition, SurveySpec
from abcsn_sim.arrays import Bools, Floats
from abcsn_sim.sample import Sample


@dataclass(frozen=True)
class Observations:
    data: Supernovae
    covariance_path: Path | None
    notes: list[str]

    def covariance(self) -> Floats:
        """The whole matrix of the data file, before any row is cut."""
        assert self.covariance_path
        return read_covariance(self.covariance_path, self.data.table.rows_in_file)


def read_observations(spec: SurveySpec, level: str, folder: Path) -> Observations:
    assert spec.data is not None
    table = read_table(folder / Path(spec.data).expanduser())
    counts = [f"{len(table):,} rows"]
    for column, condition in spec.where.items():
        table = table.subset(_matches(table, column, condition))
        counts.append(f"{len(table):,} after where.{column}")
    data = formats.recognise(table)
    if len(data) and level == "distance":
        data = formats.with_distances(data, has_covariance=spec.covariance is not None)
    elif len(data):
        data = formats.with_salt_fits(data)
        _check_uncorrected(data, spec, level)
    for quantity, (low, high) in spec.cuts.limits.items():
        data = data.subset((low <= data[quantity]) & (data[quantity] <= high))
        counts.append(f"{len(data):,} after cuts.{quantity}")
    if not len(data):
        raise InputError(f"{table.path}: no supernova is left: {', '.join(counts)}")

    notes = [f"{table.path.name} read as {data.format.name}: {', '.join(counts)}."]
    if level != "distance":
        data, mended = formats.with_valid_errors(data)
        if mended:
            notes.append(
                f"Error matrices not positive definite: {mended}. Their correlations were shrunk."
            )
    if formats.is_raw_lcparam(data):
        notes.append("Its errors already hold the scatter, so sigma_int is only what they miss.")
    repeats = sum(count - 1 for count in Counter(data.names).values())
    if repeats and spec.covariance is None:
        notes.append(f"Rows that repeat a name: {repeats}. Each is taken as another supernova.")
    covariance = None if spec.covariance is None else folder / Path(spec.covariance).expanduser()
    return Observations(data, covariance, notes)


def sample_of(data: Supernovae, level: str) -> Sample:
    z_helio = data["z_helio"] if data.has("z_helio") else data["z"]
    return Sample(
        z=data["z"],
        z_helio=z_helio,
        host_log_mass=None if level == "distance" else data.get("host_log_mass"),
        mwebv=data.get("mwebv") if level == "light-curve" else None,
        errors_hold_scatter=formats.is_raw_lcparam(data),
    )


def _matches(table: TextTable, column: str, condition: Condition) -> Bools:
    keep = np.ones(len(table), bool)
    if condition.values is not None:
        words = [value for value in condition.values if isinstance(value, str)]
        numbers = [value for value in condition.values if not isinstance(value, str)]
        keep = np.isin(table.text(column).astype(str), words)
        if numbers:
            keep |= np.isin(table.numbers(column), numbers)
    if condition.model_fields_set & {"min", "max"}:
        values = table.numbers(column)
        keep &= (condition.min <= values) & (values <= condition.max)
    return keep


def _check_uncorrected(data: Supernovae, spec: SurveySpec, level: str) -> None:
    selects = spec.selection and (spec.selection.probit or spec.selection.table)
    if formats.is_raw_lcparam(data) and (selects or level == "light-curve"):
        raise InputError(
            f"{data.table.path}: lcparam magnitudes are already bias-corrected, and their errors "
            'are not those of a fit; use level = "catalogue" with selection = "none"'
        )
