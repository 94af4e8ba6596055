"""One simulated data set from a study, as FITRES columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from abcsn.errors import InputError
from abcsn.files import PathText, user_path
from abcsn.io.fitres import Columns, fitres_columns, write_fitres
from abcsn.io.supernovae import COVARIANCE_ROW
from abcsn.study.diagram import joint_diagram
from abcsn.study.surveys import LoadedSurvey, blamed_on
from abcsn_sim.errors import ModelError
from abcsn_sim.levels.survey import list_counts
from abcsn_sim.redshifts import discovered_redshifts, exploding_redshifts
from abcsn_sim.sample import Parameters, Sample

_MOCK_STREAM = 2**31  # no run's generation has this number
_PILOTS = 8


@dataclass(frozen=True)
class Mock:
    """A simulated catalogue. `astropy.table.Table(mock.columns)` makes it a table."""

    columns: Columns
    truth: dict[str, float]
    conventions: dict[str, float]  # that a run on the mock must share
    based_on: tuple[Path, ...]  # the study's data files

    def __len__(self) -> int:
        return len(self.columns["CID"])

    def write(self, path: PathText) -> None:
        """Write FITRES. An earlier mock is replaced; any other file is refused."""
        if user_path(path).resolve() in self.based_on:
            raise InputError(f"{path} is the study's own data; write the mock to another file")
        write_fitres(user_path(path), self.columns, self.truth | self.conventions)


def make_mock(
    surveys: Sequence[LoadedSurvey],
    truth: dict[str, float],
    seed: int,
    patience: float,
    origin: str,
) -> Mock:
    rng = np.random.default_rng([seed, _MOCK_STREAM])
    parameters = {name: np.array([value]) for name, value in truth.items()}
    samples, measured = [], []
    for survey in surveys:
        with blamed_on(f"{origin}: {survey.label}"):
            samples.append(_sample(survey, parameters, rng))
            if survey.simulator:
                measured.append(_catalogue(survey, samples[-1], parameters, patience, rng))
    known = [
        _known(s, sample, i) for i, (s, sample) in enumerate(zip(surveys, samples, strict=True))
    ]
    columns = _joined(known)
    observations = [survey.observations for survey in surveys]
    if measured:
        columns |= _joined(measured)
    else:
        diagram = joint_diagram(samples, observations)
        moduli = diagram.simulate(parameters, rng.integers(2**64, size=1, dtype=np.uint64))[0]
        columns |= {"MU": moduli, "MUERR": diagram.error}
    own = {name.lower() for name in columns}
    carried = _joined(
        [{"CID": part["CID"]} | _filtered_on(s) for s, part in zip(surveys, known, strict=True)]
    )
    columns |= {name: column for name, column in carried.items() if name.lower() not in own}
    offset = surveys[0].mag_offset
    conventions = {} if offset is None else {"mag_offset": offset}
    return Mock(
        columns, truth, conventions, tuple(o.data.table.path.resolve() for o in observations if o)
    )


def _sample(survey: LoadedSurvey, parameters: Parameters, rng: np.random.Generator) -> Sample:
    if not np.isfinite(survey.sample.modulus(parameters)).all():
        raise ModelError("this cosmology never reaches the survey's redshifts")
    if survey.observations:
        # A mock's errors are read back as those of measurement alone.
        return replace(survey.sample, errors_hold_scatter=False)
    z_range, count = (survey.sample.z[0], survey.sample.z[1]), survey.spec.supernovae
    if survey.simulator:
        z = discovered_redshifts(survey.simulator, parameters, z_range, count, rng)
    else:
        z = np.sort(exploding_redshifts(parameters, z_range, count, rng))
    return Sample(z, z)


def _catalogue(
    survey: LoadedSurvey,
    sample: Sample,
    parameters: Parameters,
    patience: float,
    rng: np.random.Generator,
) -> Columns:
    assert survey.simulator
    simulator = (
        replace(survey.simulator, sample=sample)
        if survey.observations
        else survey.simulator.at(sample)
    )
    keys = rng.integers(2**64, size=_PILOTS, dtype=np.uint64)
    pilots = {name: np.repeat(value, _PILOTS) for name, value in parameters.items()}
    result = simulator.simulate(
        parameters, keys[:1], simulator.patience_for(pilots, keys, patience)
    )
    if not result.complete[0]:
        counts = list_counts(simulator.describe(result.tally))
        raise ModelError(f"selection and cuts keep too little at these parameters: {counts}")
    return fitres_columns(result.catalogue[0])


def _known(survey: LoadedSurvey, sample: Sample, index: int) -> Columns:
    count, data = len(sample), survey.observations.data if survey.observations else None
    survey_id = data.table.text("IDSURVEY") if data and "IDSURVEY" in data.table else index + 1
    columns = {
        "CID": np.array(data.names if data else [f"{index + 1}-{n + 1}" for n in range(count)]),
        "IDSURVEY": np.full(count, survey_id).astype(str),
        "SURVEY": np.full(count, survey.spec.name or f"survey{index + 1}"),
        "zHD": sample.z,
        "zHEL": sample.z_helio,
    }
    if sample.host_log_mass is not None:
        columns["HOST_LOGMASS"] = sample.host_log_mass
    if survey.observations and survey.observations.covariance_path:
        rows, size = survey.observations.covariance_rows()
        columns[COVARIANCE_ROW] = np.array([f"{row + 1}/{size}" for row in rows])
    return columns


def _filtered_on(survey: LoadedSurvey) -> Columns:
    """The data's columns that the study's `where` and cuts will look for in the mock."""
    if survey.observations is None:
        return {}
    data = survey.observations.data
    cut = {"fitprob": "FITPROB", "t0_err": "PKMJDERR"}
    columns: Columns = {name: data[q] for q, name in cut.items() if q in survey.spec.cuts.limits}
    return columns | {name.upper(): data.table.text(name).astype(str) for name in survey.spec.where}


def _joined(parts: Sequence[Columns]) -> Columns:
    sizes = [len(next(iter(part.values()))) for part in parts]
    return {
        name: np.concatenate(
            [p.get(name, np.full(n, -9)) for p, n in zip(parts, sizes, strict=True)]
        )
        for name in dict.fromkeys(name for part in parts for name in part)
    }
