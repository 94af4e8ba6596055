"""A study's `[[probe]]` tables, read and checked."""

from collections.abc import Collection, Sequence
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from abcsn.config.schema import ProbeSpec, StudySpec
from abcsn.errors import InputError, suggestion
from abcsn.files import user_path
from abcsn.io.bao import read_bao
from abcsn.io.covariance import cholesky_factor, inverted, read_covariance, symmetric
from abcsn.likelihood.probes import Probe
from abcsn.likelihood.term import Values
from abcsn_sim.arrays import Floats
from abcsn_sim.model.cosmology import USUAL_COSMOLOGY, Cosmology
from abcsn_sim.model.distance_nodes import NodeCosmology
from abcsn_sim.model.standard_rulers import SHIFT_PARAMETERS, Bao, shift_parameters

MEASURED = "measured "  # begins the name of a summary that is a parameter itself
_SAME_DIGITS = 1e-3  # of an error: how far a copy of a measurement may differ from it
_SHARED_BAO = 3  # two surveys may meet at one redshift, with its two measurements, by chance
_WEAKEST_BAO = 0.1  # a typical relative error; the weakest detections reach half of this


def load_probes(
    study: StudySpec,
    parameters: Collection[str],
    folder: Path,
    origin: str,
    cosmology: Cosmology = USUAL_COSMOLOGY,
) -> list[Probe]:
    """One for each of the study's, in its order."""
    probes = [
        load_probe(spec, parameters, folder, f"{origin}: probe[{number}]", cosmology)
        for number, spec in enumerate(study.probe, 1)
    ]
    for i, j in combinations(range(len(probes)), 2):
        both = f"{origin}: probe[{i + 1}] and probe[{j + 1}]"
        if name := _repeated_measurement(probes[i], probes[j]):
            raise InputError(
                f"{both} hold the same {name}, which would count twice; keep it in one of them"
            )
        if all({*SHIFT_PARAMETERS} & {*study.probe[k].quantities} for k in (i, j)):
            raise InputError(
                f"{both} both measure the CMB, which would count twice; give one probe with all "
                "its quantities and their correlations"
            )
    return probes


def _repeated_measurement(first: Probe, second: Probe) -> str | None:
    """The name of a measurement that has the same value and error in both."""
    errors, other_errors = (np.linalg.norm(probe.factor, axis=1) for probe in (first, second))
    for name, value, error in zip(first.names, first.observed, errors, strict=True):
        is_same = np.array(second.names) == name
        is_same &= np.abs(second.observed - value) <= _SAME_DIGITS * error
        is_same &= np.abs(other_errors - error) <= _SAME_DIGITS * error
        if is_same.any():
            return name
    return None


def probe_warnings(study: StudySpec, probes: Sequence[Probe]) -> list[str]:
    """Probes that are no copies, but may rest on the same observations."""
    warnings = []
    for i, j in combinations(range(len(probes)), 2):
        shared = {*probes[i].names} & {*probes[j].names}
        if study.probe[i].kind == "bao" and len(shared) >= _SHARED_BAO:
            warnings.append(
                f"probe[{i + 1}] and probe[{j + 1}] have {len(shared)} measurements at the same "
                "redshifts, and count as independent. If they are two releases of one survey, "
                "keep only the later."
            )
    has_calibrators = any(survey.calibrators for survey in study.survey)
    if has_calibrators and any("H0" in probe.quantities for probe in study.probe):
        warnings.append(
            "A probe and the calibrators both measure H0, and count as independent. If the probe "
            "comes from the same Cepheids, remove it."
        )
    return warnings


def load_probe(
    spec: ProbeSpec,
    parameters: Collection[str],
    folder: Path,
    place: str,
    cosmology: Cosmology = USUAL_COSMOLOGY,
) -> Probe:
    """`parameters` are the names of the study's, and `place` begins each message."""
    _check_predictable(spec, cosmology, place)
    if spec.data is not None:
        z, values, quantities = read_bao(user_path(spec.data, folder))
        names = [f"{quantity}/rd at z = {at:g}" for quantity, at in zip(quantities, z, strict=True)]
        return Probe(
            names,
            values,
            _cholesky_factor(spec, values, folder, place),
            Bao(z, quantities, cosmology),
        )
    known = [*parameters, *SHIFT_PARAMETERS]
    for name in spec.quantities:
        if name not in known:
            raise InputError(
                f"{place}: quantities: this study has no '{name}'; {suggestion(name, known)}"
            )
    has_shift_parameters = bool({*spec.quantities} & {*SHIFT_PARAMETERS})
    if spec.kind == "cmb" and not has_shift_parameters:
        raise InputError(f"{place}: quantities: a CMB probe needs R or lA")

    def predict(values: Values, xp: Any) -> Any:
        if has_shift_parameters:
            values = {**values, **shift_parameters(values, xp)}
        return xp.stack([values[name] for name in spec.quantities], axis=1)

    factor = _cholesky_factor(spec, np.array(spec.mean), folder, place)
    return Probe(
        [MEASURED + name for name in spec.quantities], np.array(spec.mean), factor, predict
    )


def _check_predictable(spec: ProbeSpec, cosmology: Cosmology, place: str) -> None:
    if spec.kind == "bao" and isinstance(cosmology, NodeCosmology):
        raise InputError(
            f"{place}: BAO need H(z), which free distances at `nodes` do not give. Remove the "
            "probe, or give [cosmology] an `expansion`"
        )
    if cosmology != USUAL_COSMOLOGY and {*spec.quantities} & {*SHIFT_PARAMETERS}:
        raise InputError(
            f"{place}: R and lA need the radiation era, the matter density and the sound horizon, "
            "which this study's [cosmology] does not describe. Remove the probe, or replace it "
            "with a Gaussian one on your own parameters"
        )


def _cholesky_factor(spec: ProbeSpec, values: Floats, folder: Path, place: str) -> Floats:
    """Of the covariance of these measured `values`."""
    size = len(values)
    if spec.covariance is None:
        place = f"{place}: correlation"
        matrix = _square_matrix(spec.correlation or np.eye(size).tolist(), size, place)
        if not np.allclose(np.diag(matrix), 1):
            raise InputError(f"{place}: its diagonal must be 1")
        return np.asarray(np.array(spec.sd)[:, None] * cholesky_factor(matrix, place))
    if isinstance(spec.covariance, str):
        path = user_path(spec.covariance, folder)
        matrix, place = read_covariance(path, size), str(path)
    else:
        place = f"{place}: covariance"
        matrix = _square_matrix(spec.covariance, size, place)
    if spec.covariance_holds == "inverse":
        matrix = inverted(matrix, place)
    factor = cholesky_factor(matrix, place)
    if spec.covariance_holds is None:
        _check_is_covariance(matrix, values, spec.kind, place)
    return factor


def _square_matrix(rows: list[list[float]], size: int, place: str) -> Floats:
    if [len(row) for row in rows] != [size] * size:
        raise InputError(f"{place}: expected {size} rows of {size} numbers")
    return symmetric(np.array(rows), place)


def _check_is_covariance(matrix: Floats, values: Floats, kind: str, place: str) -> None:
    """Likelihoods are also released as inverses, whose errors then make no sense."""
    errors = np.sqrt(np.diag(matrix))
    if kind == "bao":
        too_large = np.median(errors / values) > _WEAKEST_BAO
    else:
        too_large = (errors > np.maximum(np.abs(values), 1)).any()
    if len(values) > 1 and np.allclose(errors, 1):
        cause = "its diagonal is 1, as a correlation matrix's is"
    elif too_large:
        cause = f"its errors reach {errors.max():.3g}, so it looks like an inverse"
    else:
        return
    raise InputError(
        f"{place}: {cause}. Give the covariance, or state the probe's covariance_holds: "
        '"inverse", or "total" if this is the covariance'
    )
