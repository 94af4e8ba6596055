"""Covariance files: N and then N² values, or a plain square matrix."""

import io
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from abcsn.errors import InputError
from abcsn.files import read_text
from abcsn_sim.arrays import Floats

MOST_COVARIANCE_ROWS = 4000
_ROUNDING = 1e-3  # released matrices are printed with few digits


def read_covariance(path: Path, size: int) -> Floats:
    """The symmetric matrix for a data file of `size` rows."""
    if size > MOST_COVARIANCE_ROWS:
        raise InputError(
            f"{path}: a covariance may have {MOST_COVARIANCE_ROWS:,} rows, not {size:,}"
        )
    values = np.fromiter(_numbers(path), float)
    if len(values) == size**2 + 1 and values[0] == size:
        values = values[1:]
    if len(values) != size**2:
        raise InputError(
            f"{path}: {len(values):,} numbers, but a data file of {size:,} rows needs "
            f"{size**2:,}, which may follow the number {size}"
        )
    matrix = values.reshape(size, size)
    if not np.isfinite(matrix).all():
        row, column = np.argwhere(~np.isfinite(matrix))[0] + 1
        raise InputError(f"{path}: row {row}, column {column} is not finite")
    skew = np.abs(matrix - matrix.T)
    if skew.max() > _ROUNDING * np.abs(matrix).max():
        row, column = np.array(np.unravel_index(skew.argmax(), skew.shape)) + 1
        raise InputError(f"{path}: the matrix is not symmetric at row {row}, column {column}")
    return np.asarray((matrix + matrix.T) / 2)


def _numbers(path: Path) -> Iterator[float]:
    for number, line in enumerate(io.StringIO(read_text(path)), 1):
        for word in line.partition("#")[0].replace(",", " ").replace(";", " ").split():
            try:
                yield float(word)
            except ValueError:
                raise InputError(f"{path}, line {number}: '{word}' is not a number") from None


def square_root(matrix: Floats, path: Path) -> Floats:
    """F with F Fᵀ = `matrix`. Systematics matrices are singular, so Cholesky will not do."""
    variances, directions = np.linalg.eigh(matrix)
    if variances[0] < -_ROUNDING * max(variances[-1], 0):
        raise InputError(f"{path}: not a covariance: it has the eigenvalue {variances[0]:.3g}")
    kept = variances > 0
    return np.asarray(directions[:, kept] * np.sqrt(variances[kept]))
