"""Read a study's errors of calibration."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from abcsn.config.schema import StudySpec, SystematicsSpec
from abcsn.errors import InputError, suggestion
from abcsn.files import user_path
from abcsn.io.covariance import read_covariance, square_root
from abcsn.surveys import FittedSurvey, LoadedSurvey
from abcsn.systematics import Systematics
from abcsn_sim.arrays import Bools, Floats
from abcsn_sim.errors import ModelError
from abcsn_sim.levels.light_curve import LightCurveSurvey
from abcsn_sim.survey.cadence import matching

_LARGEST_ERROR = 0.5  # mag, as for a survey's own zero_point_error


def load_systematics(
    study: StudySpec, surveys: Sequence[LoadedSurvey], folder: Path
) -> Systematics:
    bands = {survey.name: _bands_of(survey) for survey in surveys}
    errors = [
        error
        for (name, labels), spec in zip(bands.items(), study.survey, strict=True)
        for error in _independent_errors(name, labels, spec.zero_point_error)
    ]
    # [band of any survey, source of error]: one source for each band that has an error.
    root = np.diag(np.array(errors, dtype=float))[:, np.flatnonzero(errors)]
    if study.systematics.zero_point_covariance:
        root = np.hstack([root, _correlated_errors(study.systematics, bands, folder)])
    ends = np.cumsum([len(labels) for labels in bands.values()])
    by_survey = dict(zip(bands, np.split(root, ends), strict=False))
    return Systematics(by_survey, study.systematics.mwebv_scale)


def _bands_of(survey: LoadedSurvey) -> Sequence[str]:
    if isinstance(survey, FittedSurvey) and isinstance(survey.simulator, LightCurveSurvey):
        return survey.simulator.cadence.bands
    return ()


def _independent_errors(
    survey: str, labels: Sequence[str], stated: float | Mapping[str, float]
) -> list[float]:
    """The zero-point error of each of a survey's bands, in magnitudes."""
    if not isinstance(stated, Mapping):
        return [stated] * len(labels)
    named = [_in_full(band, labels) for band in stated]
    places = _places(named, labels, f"survey '{survey}': zero_point_error")
    by_place = dict(zip(places, stated.values(), strict=True))
    return [by_place.get(place, 0.0) for place in range(len(labels))]


def _correlated_errors(
    spec: SystematicsSpec, bands: Mapping[str, Sequence[str]], folder: Path
) -> Floats:
    """F [band of any survey, source of error], where F Fᵀ is the zero points' covariance."""
    path = user_path(spec.zero_point_covariance or "", folder)
    used = np.array(spec.zero_point_bands) != "none"
    if not used.any():
        raise ModelError('systematics.zero_point_bands: every row is "none"')
    pairs = (name.rpartition(".") for name in spec.zero_point_bands if name != "none")
    names = [survey + dot + _in_full(band, bands.get(survey, ())) for survey, dot, band in pairs]
    known = [f"{survey}.{band}" for survey, labels in bands.items() for band in labels]
    places = _places(names, known, "systematics.zero_point_bands")
    return np.asarray(np.eye(len(known))[:, places] @ square_root(_covariance(path, used), path))


def _covariance(path: Path, used: Bools) -> Floats:
    matrix = read_covariance(path, len(used))[np.ix_(used, used)]
    if (largest := np.diag(matrix).max()) > _LARGEST_ERROR**2:
        raise InputError(
            f"{path}: its diagonal reaches {largest:g}, a zero-point error of over "
            f"{_LARGEST_ERROR:g} mag. Give a covariance in mag², not in mmag², and not its inverse "
            "or a correlation matrix"
        )
    return matrix


def _in_full(band: str, labels: Sequence[str]) -> str:
    """A single letter stands for the one band that it matches."""
    alike = matching(band, labels)
    return alike[0] if len(alike) == len(band) == 1 else band


def _places(names: Sequence[str], known: Sequence[str], key: str) -> list[int]:
    for name in names:
        if name not in known:
            raise ModelError(f"{key}: there is no band '{name}'; {suggestion(name, known)}")
        if names.count(name) > 1:
            raise ModelError(f"{key}: '{name}' is named twice")
    return [known.index(name) for name in names]
