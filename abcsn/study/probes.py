"""A study's `[[probe]]` tables, read and checked."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np

from abcsn.errors import InputError, suggestion
from abcsn.files import user_path
from abcsn.io.bao import read_bao
from abcsn.io.covariance import positive_factor, read_covariance, symmetric
from abcsn.likelihood.probes import Probe
from abcsn.likelihood.term import Values
from abcsn.study.schema import ProbeSpec
from abcsn_sim.arrays import Floats
from abcsn_sim.standard_rulers import SHIFT_PARAMETERS, Bao, shift_parameters

MEASURED = "measured "  # begins the name of a summary that is a parameter itself


def load_probe(spec: ProbeSpec, parameters: Collection[str], folder: Path, place: str) -> Probe:
    if spec.data is not None:
        z, values, quantities = read_bao(user_path(spec.data, folder))
        names = [f"{quantity}/rd at z = {at:g}" for quantity, at in zip(quantities, z, strict=True)]
        return Probe(names, values, _factor(spec, len(z), folder, place), Bao(z, quantities))
    known = [*parameters, *SHIFT_PARAMETERS]
    for name in spec.quantities:
        if name not in known:
            raise InputError(
                f"{place}: quantities: this study has no '{name}'; {suggestion(name, known)}"
            )
    shifts = bool({*spec.quantities} & {*SHIFT_PARAMETERS})
    if spec.kind == "cmb" and not shifts:
        raise InputError(f"{place}: quantities: a CMB probe needs R or lA")

    def predict(values: Values, xp: Any) -> Any:
        values = {**values, **(shift_parameters(values, xp) if shifts else {})}
        return xp.stack([values[name] for name in spec.quantities], axis=1)

    factor = _factor(spec, len(spec.mean), folder, place)
    return Probe(
        [MEASURED + name for name in spec.quantities], np.array(spec.mean), factor, predict
    )


def _factor(spec: ProbeSpec, size: int, folder: Path, place: str) -> Floats:
    if isinstance(spec.covariance, str):
        path = user_path(spec.covariance, folder)
        return positive_factor(read_covariance(path, size), path)
    key = "correlation" if spec.covariance is None else "covariance"
    rows, place = getattr(spec, key), f"{place}: {key}"
    if rows is not None and [len(row) for row in rows] != [size] * size:
        raise InputError(f"{place}: expected {size} rows of {size} numbers")
    matrix = np.eye(size) if rows is None else np.array(rows)
    if key == "correlation" and not np.allclose(np.diag(matrix), 1):
        raise InputError(f"{place}: its diagonal must be 1")
    factor = positive_factor(symmetric(matrix, place), place)
    return np.asarray(np.array(spec.sd or [1.0])[:, None] * factor)
