"""The light-curve level's own parts: the model, a cadence and its bands."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from abcsn.config.light_curve_model import ModelSpec
from abcsn.config.schema import StudySpec
from abcsn.config.survey import CadenceSpec, SurveySpec
from abcsn.errors import InputError, suggestion
from abcsn.files import user_path
from abcsn.io.bands import load_bands
from abcsn.io.given import Given, text_table
from abcsn.io.light_curves import LightCurveSet, cadence_from, is_light_curves, read_light_curves
from abcsn.io.light_curves.reading import Sources
from abcsn.io.visits import read_cadence, visits_cadence
from abcsn_sim.errors import ModelError
from abcsn_sim.levels.light_curve import LightCurveSurvey
from abcsn_sim.model.sample import Sample
from abcsn_sim.sed.scatter import with_scatter
from abcsn_sim.sed.sources import SaltModel, folder_model, named_model
from abcsn_sim.sed.tables import build_tables
from abcsn_sim.survey.cadence import Cadence, matching
from abcsn_sim.survey.presets import PRESETS
from abcsn_sim.survey.selection import Selection, make_filters

_FROM_LIGHT_CURVES = (
    'cadence: for light curves, write { light_curves = "FOLDER", targeted = true or false }'
)


def load_light_curves(source: str | Given, folder: Path, spec: SurveySpec) -> LightCurveSet:
    return read_as_stated(source.tables if isinstance(source, Given) else source, folder, spec)


def read_as_stated(sources: Sources, folder: Path, spec: SurveySpec) -> LightCurveSet:
    """What the survey states of flags and velocities overrides what the files do."""
    curves = read_light_curves(sources, folder, spec.photflag_mask)
    if spec.vpec_sign is None:
        return curves
    return replace(curves, vpec_sign=np.full(len(curves), float(spec.vpec_sign)))


def load_model(spec: ModelSpec, folder: Path) -> SaltModel:
    path = user_path(spec.source, folder)
    if spec.source == "builtin" or not path.is_dir():
        model = named_model(spec.source, spec.shape, spec.parameters)
    elif spec.shape or spec.parameters:
        raise ModelError(f"{path} is a SALT model, so it takes neither shape nor parameters")
    else:
        model = folder_model(path)
    conventions = {"mag_offset", "phase_range", "wave_range"}
    return replace(model, **spec.model_dump(include=conventions, exclude_none=True))


@dataclass(frozen=True)
class Instrument:
    cadence: Cadence
    bands: list[Any]  # sncosmo's, in the cadence's order

    def survey(
        self, model: SaltModel, sample: Sample, selection: Selection, study: StudySpec
    ) -> LightCurveSurvey:
        visits = self.cadence.visits()
        tables = build_tables(model, self.bands, *sample.helio_range)
        notes = self.cadence.notes
        if selection.pipeline and (idle := selection.pipeline.idle_letters(self.cadence.bands)):
            notes += (
                f"The trigger names {', '.join(idle)}, but a band without visits or without a "
                "detection curve detects nothing. Add them, or take it out of the trigger.",
            )
        return LightCurveSurvey(
            sample=sample,
            selection=selection,
            filters=make_filters(selection, self.cadence, visits),
            tables=with_scatter(tables, study.scatter, model.source),
            cadence=replace(self.cadence, notes=notes),
            visits=visits,
            mwebv_scatter=study.systematics.mwebv_scatter,
        )


def load_instrument(spec: SurveySpec, folder: Path) -> Instrument:
    _check_stated_conventions(spec, folder)
    cadence = _cadence(spec, folder)
    for band in spec.bands if isinstance(spec.bands, dict) else ():
        if not matching(band, cadence.bands):
            raise ModelError(
                f"bands: the cadence has no band '{band}'; {suggestion(band, cadence.bands)}"
            )
    bands = survey_bands(spec, cadence.bands, folder)
    cadence = cadence.without([band for band in cadence.bands if band not in bands])
    cadence = cadence.noisier(spec.noise_scale, spec.error_floor)
    return Instrument(cadence.by_redshift(), list(bands.values()))


def _check_stated_conventions(spec: SurveySpec, folder: Path) -> None:
    if isinstance(spec.data, Given):
        has_curves = spec.data.are_light_curves
    else:
        has_curves = spec.data is not None and is_light_curves(user_path(spec.data, folder))
    if spec.vpec_sign is not None and not has_curves:
        raise ModelError("vpec_sign: needs light curves as the survey's data")
    if spec.photflag_mask is not None and not (has_curves or isinstance(spec.cadence, CadenceSpec)):
        raise ModelError("photflag_mask: needs light curves as the survey's data or cadence")


def survey_bands(spec: SurveySpec, labels: tuple[str, ...], folder: Path) -> dict[str, Any]:
    """The band of each label that is not "none". A preset brings its own."""
    names = spec.bands
    if isinstance(names, dict) and isinstance(spec.cadence, str) and spec.cadence in PRESETS:
        names = PRESETS[spec.cadence].bands | names
    try:
        return load_bands(names or None, labels, folder)
    except InputError as error:
        raise ModelError(str(error)) from None


def _cadence(spec: SurveySpec, folder: Path) -> Cadence:
    assert spec.cadence is not None
    if isinstance(spec.cadence, CadenceSpec):
        curves = load_light_curves(spec.cadence.light_curves, folder, spec)
        return cadence_from(curves, spec.cadence.targeted)
    if isinstance(spec.cadence, Given) and not spec.cadence.are_light_curves:
        return visits_cadence(text_table(spec.cadence.tables[0], spec.cadence.path))
    if isinstance(spec.cadence, Given):
        raise ModelError(_FROM_LIGHT_CURVES)
    if spec.cadence in PRESETS:
        return PRESETS[spec.cadence].cadence()
    path = user_path(spec.cadence, folder)
    if not path.exists():
        raise InputError(f"{path}: no such cadence file; the presets are {', '.join(PRESETS)}")
    if path.is_dir():
        raise ModelError(_FROM_LIGHT_CURVES)
    return read_cadence(path)
