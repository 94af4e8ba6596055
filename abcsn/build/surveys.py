"""Each survey of a study, loaded, checked and ready to simulate."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from abcsn.blame import blamed_on
from abcsn.build.observations import (
    SOUND_FIT,
    Observations,
    ReadMatrix,
    covariance_root,
    data_source,
    read_observations,
    sample_of,
)
from abcsn.build.overlap import check_no_overlap, overlap_warnings
from abcsn.build.selection import load_selection
from abcsn.config.rules import survey_label
from abcsn.config.schema import StudySpec
from abcsn.config.survey import CutsSpec, SurveySpec
from abcsn.io.covariance import read_covariance
from abcsn.io.supernovae import salt_columns
from abcsn_sim.errors import ModelError
from abcsn_sim.kernels import layout
from abcsn_sim.levels.catalogue import CatalogueSurvey, typical_errors
from abcsn_sim.levels.survey import Survey
from abcsn_sim.model.population import Bounds
from abcsn_sim.model.rates import Rate
from abcsn_sim.model.sample import Sample
from abcsn_sim.survey.presets import PRESETS
from abcsn_sim.survey.selection import make_filters

if TYPE_CHECKING:
    from abcsn.build.fitting import Fits
    from abcsn_sim.sed.sources import SaltModel

_USUAL_REDSHIFTS = (0.02, 1.0)


@dataclass(frozen=True)
class LoadedSurvey:
    name: str
    label: str  # for messages
    spec: SurveySpec
    observations: Observations | None
    sample: Sample  # without data, the two ends of the redshift range
    simulator: Survey | None = None  # above the distance level
    notes: list[str] = field(default_factory=list)
    model: "SaltModel | None" = None  # at the light-curve level


def load_surveys(spec: StudySpec, folder: Path, origin: str) -> list[LoadedSurvey]:
    model = None
    if spec.model:
        # sncosmo takes seconds to import, and the other levels do without it.
        from abcsn.build.instrument import load_model

        with blamed_on(f"{origin}: model.source"):
            model = load_model(spec.model, folder)
    surveys, read_matrix = [], cache(read_covariance)  # surveys may share a matrix
    for index in range(len(spec.survey)):
        with blamed_on(f"{origin}: {survey_label(spec, index)}"):
            survey = _with_data(spec, index, model, folder, read_matrix)
            surveys.append(
                survey if spec.level == "distance" else _with_simulator(survey, spec, folder)
            )
    check_no_overlap(_observed(surveys), origin)
    return surveys


def _with_data(
    study: StudySpec, index: int, model: "SaltModel | None", folder: Path, read_matrix: ReadMatrix
) -> LoadedSurvey:
    spec, names = study.survey[index], (study.survey_names[index], survey_label(study, index))
    rate = Rate(**study.rate.model_dump()) if study.rate else Rate()
    if spec.data is not None:
        fits = _fits(spec, model, folder) if model else None
        if study.abc.features == "fluxes" and fits is None:
            raise ModelError('data: must be light curves, for features = "fluxes"')
        if fits and study.abc.features != "fluxes":
            spec = spec.model_copy(update={"cuts": CutsSpec(**SOUND_FIT | spec.cuts.limits)})
        observations = read_observations(spec, study, folder, read_matrix, fits)
        sample = sample_of(observations.data, spec, study.level, rate)
        return LoadedSurvey(*names, spec, observations, sample, None, observations.notes, model)
    preset = PRESETS.get(spec.cadence) if isinstance(spec.cadence, str) else None
    usual = preset.z_range if preset else _USUAL_REDSHIFTS
    ends = np.clip(spec.redshifts or usual, *(spec.cuts.z or (0, np.inf)))
    if ends[0] >= ends[1]:
        raise ModelError("cuts.z leaves none of the survey's redshifts")
    sample = Sample(ends, ends, redshift_error=float(spec.redshift_error), rate=rate)
    return LoadedSurvey(*names, spec, None, sample, model=model)


def _fits(spec: SurveySpec, model: "SaltModel", folder: Path) -> "Fits | None":
    """The fits of the survey's data, if those are light curves."""
    from abcsn.build.fitting import fit_light_curves
    from abcsn.build.instrument import load_light_curves, survey_bands
    from abcsn.io.light_curves import is_light_curves

    assert spec.data is not None
    source = data_source(spec, folder)
    if not (is_light_curves(source) if isinstance(source, Path) else source.are_light_curves):
        return None
    curves = load_light_curves(spec.data, folder, spec)
    return fit_light_curves(curves, model, survey_bands(spec, curves.bands, folder))


def _with_simulator(survey: LoadedSurvey, study: StudySpec, folder: Path) -> LoadedSurvey:
    spec, observations, sample = survey.spec, survey.observations, survey.sample
    if observations and observations.covariance_paths:
        sample = replace(sample, systematics=covariance_root([observations]))
    simulator: Survey
    if survey.model is None:
        errors = typical_errors(sample.z)
        if observations:
            errors = salt_columns(observations.data)[layout.VAR_MB :]
        selection = load_selection(spec, folder, None)
        simulator = CatalogueSurvey(sample, selection, make_filters(selection), errors)
    else:
        from abcsn.build.instrument import load_instrument

        instrument = load_instrument(spec, folder)
        selection = load_selection(spec, folder, instrument.cadence.bands)
        simulator = instrument.survey(survey.model, sample, selection, study)
        survey = replace(survey, notes=[*survey.notes, *simulator.cadence.notes])
    return replace(survey, sample=sample, simulator=replace(simulator, bounds=_bounds(study, spec)))


def _bounds(study: StudySpec, survey: SurveySpec) -> Bounds:
    ranges = {
        "x1": survey.population.x1_range or study.population.x1_range,
        "c": survey.population.c_range or study.population.c_range,
    }
    return {quantity: ends for quantity, ends in ranges.items() if ends}


def _observed(surveys: Sequence[LoadedSurvey]) -> dict[str, Observations]:
    return {survey.label: survey.observations for survey in surveys if survey.observations}


def data_warnings(surveys: Sequence[LoadedSurvey]) -> list[str]:
    """What was left out of the data or not read, and supernovae that count twice."""
    observed = _observed(surveys)
    own = [f"{label}: {text}" for label, found in observed.items() for text in found.warnings]
    return own + overlap_warnings(observed)
