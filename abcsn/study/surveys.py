"""Each survey of a study, loaded, checked and ready to simulate."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from abcsn.errors import InputError
from abcsn.files import user_path
from abcsn.io.efficiency import read_efficiency
from abcsn.io.supernovae import salt_columns
from abcsn.study import feasibility
from abcsn.study.observations import Observations, covariance_root, read_observations, sample_of
from abcsn.study.rules import survey_label
from abcsn.study.schema import StudySpec, SurveySpec
from abcsn_sim.errors import ModelError
from abcsn_sim.kernels import layout
from abcsn_sim.levels.catalogue import CatalogueSurvey, typical_errors
from abcsn_sim.levels.survey import Survey
from abcsn_sim.presets import PRESETS
from abcsn_sim.sample import STEP_LOG_MASS, Sample
from abcsn_sim.selection import Probit, Selection, make_filters

if TYPE_CHECKING:
    from abcsn_sim.sources import SaltModel

_USUAL_REDSHIFTS = (0.02, 1.0)


@dataclass(frozen=True)
class LoadedSurvey:
    label: str
    spec: SurveySpec
    observations: Observations | None
    sample: Sample  # without data, the two ends of the redshift range
    simulator: Survey | None = None  # above the distance level
    notes: list[str] = field(default_factory=list)
    mag_offset: float | None = None  # at the light-curve level


@contextmanager
def blamed_on(place: str) -> Iterator[None]:
    """Say where in the study a request that the physics refuses was made."""
    try:
        yield
    except ModelError as error:
        raise InputError(f"{place}: {error}") from None


def load_surveys(spec: StudySpec, folder: Path, origin: str) -> list[LoadedSurvey]:
    surveys = [_with_data(spec, index, folder, origin) for index in range(len(spec.survey))]
    _check_no_overlap(surveys, origin)
    if spec.level == "distance":
        return surveys
    if not _split_by_host(surveys):
        surveys = [replace(s, sample=replace(s.sample, host_log_mass=None)) for s in surveys]
    model = None
    if spec.model:
        # sncosmo takes seconds to import, and the other levels do without it.
        from abcsn.study.instrument import load_model

        with blamed_on(f"{origin}: model.source"):
            model = load_model(spec.model, folder)
    loaded = []
    for survey in surveys:
        with blamed_on(f"{origin}: {survey.label}"):
            loaded.append(_with_simulator(survey, model, folder))
    return loaded


def _with_data(study: StudySpec, index: int, folder: Path, origin: str) -> LoadedSurvey:
    spec, label = study.survey[index], survey_label(study, index)
    if spec.data is not None:
        observations = read_observations(spec, study.level, folder)
        sample = sample_of(observations.data, study.level)
        return LoadedSurvey(label, spec, observations, sample, notes=observations.notes)
    usual = PRESETS[spec.cadence].z_range if spec.cadence in PRESETS else _USUAL_REDSHIFTS
    ends = np.clip(spec.redshifts or usual, *(spec.cuts.z or (0, np.inf)))
    if ends[0] >= ends[1]:
        raise InputError(f"{origin}: {label}: cuts.z leaves none of the survey's redshifts")
    return LoadedSurvey(label, spec, None, Sample(ends, ends))


def _with_simulator(survey: LoadedSurvey, model: "SaltModel | None", folder: Path) -> LoadedSurvey:
    spec, observations, sample = survey.spec, survey.observations, survey.sample
    if observations and observations.covariance_path:
        sample = replace(sample, systematics=covariance_root([observations]))
    selection, notes = _selection(spec, folder), list(survey.notes)
    simulator: Survey
    if model is None:
        errors = typical_errors(sample.z)
        if observations:
            errors = salt_columns(observations.data)[layout.VAR_MB :]
        simulator = CatalogueSurvey(sample, make_filters(selection, spec.cuts.limits), errors)
    else:
        from abcsn.study.instrument import load_instrument

        instrument = load_instrument(spec, folder)
        simulator = instrument.survey(model, sample, selection, spec)
        notes += instrument.notes
        survey = replace(survey, mag_offset=model.mag_offset or 0.0)
        if observations:
            notes += feasibility.check_amplitude_convention(observations.data, model.mag_offset)
            notes += feasibility.check_light_curves(simulator, observations.data)
    if observations:
        feasibility.check_selectable(simulator, selection, observations.data)
    return replace(survey, sample=sample, simulator=simulator, notes=notes)


def _selection(spec: SurveySpec, folder: Path) -> Selection:
    assert spec.selection is not None
    if spec.selection.table is not None:
        return read_efficiency(user_path(spec.selection.table, folder))
    return Probit(**spec.selection.probit.model_dump()) if spec.selection.probit else None


def _split_by_host(surveys: list[LoadedSurvey]) -> bool:
    masses = [s.sample.host_log_mass for s in surveys if s.sample.host_log_mass is not None]
    return any((m < STEP_LOG_MASS).any() for m in masses) and any(
        (m >= STEP_LOG_MASS).any() for m in masses
    )


def _check_no_overlap(surveys: list[LoadedSurvey], origin: str) -> None:
    owners: dict[tuple[Path, int], str] = {}
    for survey in surveys:
        if survey.observations:
            table = survey.observations.data.table
            path = table.path.resolve()
            for line in table.lines.tolist():
                if owners.setdefault((path, line), survey.label) != survey.label:
                    raise InputError(
                        f"{origin}: {owners[path, line]} and {survey.label} both use line {line} "
                        f"of {table.path}; split the rows with `where`"
                    )
