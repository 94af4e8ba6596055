"""Calibration errors, which each simulation draws afresh and so marginalises."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from abcsn.config.schema import StudySpec
from abcsn.errors import InputError, suggestion
from abcsn.files import user_path
from abcsn.io.covariance import read_covariance, square_root
from abcsn_sim.arrays import Bools, Floats, Keys
from abcsn_sim.errors import ModelError
from abcsn_sim.model.sample import normal_rows
from abcsn_sim.survey.cadence import matching

_STREAM = 2
_LARGEST_ERROR = 0.5  # mag, as for a survey's own zero_point_error


@dataclass(frozen=True)
class Systematics:
    zero_points: Mapping[str, Floats]  # by survey, [band, source of error] in magnitudes
    mwebv_scale: float

    @classmethod
    def of(cls, study: StudySpec, bands: Mapping[str, Sequence[str]], folder: Path) -> Self:
        """`bands` are each survey's labels."""
        labels = [f"{survey}.{band}" for survey, own in bands.items() for band in own]
        errors: list[float] = []
        for (name, own), survey in zip(bands.items(), study.survey, strict=True):
            stated = survey.zero_point_error
            by_band = stated if isinstance(stated, dict) else dict.fromkeys(own, stated)
            named = [_in_full(band, own) for band in by_band]
            places = _places(named, own, f"survey '{name}': zero_point_error")
            errors += (
                np.bincount(places, [*by_band.values()], len(own)).tolist()
                if places
                else [0.0] * len(own)
            )
        root = np.diag(np.array(errors, dtype=float))[:, np.flatnonzero(errors)]
        spec = study.systematics
        if spec.zero_point_covariance:
            path = user_path(spec.zero_point_covariance, folder)
            used = np.array(spec.zero_point_bands) != "none"
            pairs = (name.rpartition(".") for name in spec.zero_point_bands if name != "none")
            names = [s + dot + _in_full(band, bands.get(s, ())) for s, dot, band in pairs]
            if not names:
                raise ModelError('systematics.zero_point_bands: every row is "none"')
            places = _places(names, labels, "systematics.zero_point_bands")
            shared = square_root(_covariance(path, used), path)
            root = np.hstack([root, np.eye(len(labels))[:, places] @ shared])
        ends = np.cumsum([len(own) for own in bands.values()])
        return cls(dict(zip(bands, np.split(root, ends), strict=False)), spec.mwebv_scale)

    def draw(self, keys: Keys) -> dict[str, dict[str, Floats]]:
        """By survey, the parameters that hold one draw of the errors for each key."""
        sources = max((root.shape[1] for root in self.zero_points.values()), default=0)
        if not (sources or self.mwebv_scale):
            return {}
        deviates = normal_rows(keys, 1 + sources, _STREAM)
        shared = {"mwebv_scale": 1 + self.mwebv_scale * deviates[:, 0]}
        return {
            survey: shared | {"zero_points": deviates[:, 1:] @ root.T}
            for survey, root in self.zero_points.items()
        }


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
    alike = matching(band, labels)
    return alike[0] if len(alike) == len(band) == 1 else band


def _places(names: Sequence[str], known: Sequence[str], key: str) -> list[int]:
    for name in names:
        if name not in known:
            raise ModelError(f"{key}: there is no band '{name}'; {suggestion(name, known)}")
        if names.count(name) > 1:
            raise ModelError(f"{key}: '{name}' is named twice")
    return [known.index(name) for name in names]
