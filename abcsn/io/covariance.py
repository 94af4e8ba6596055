"""Covariance files: N and then N² values, a plain square matrix, or a packed inverse."""

import io
import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from abcsn.errors import InputError
from abcsn.files import read_text
from abcsn_sim.arrays import Floats

MOST_COVARIANCE_ROWS = 4000
_ROUNDING = 1e-3  # released matrices are printed with few digits


def read_covariance(path: Path, size: int, is_symmetric: bool = True) -> Floats:
    """The matrix for a data file of `size` rows, or else the symmetric part of it."""
    if size > MOST_COVARIANCE_ROWS:
        raise InputError(
            f"{path}: a covariance may have {MOST_COVARIANCE_ROWS:,} rows, not {size:,}"
        )
    if is_whole_error(path):
        return _inverse_of_packed(path, size)
    values = np.fromiter(_numbers(path), float)
    if len(values) == size**2 + 1 and values[0] == size:
        values = values[1:]
    if len(values) != size**2:
        raise InputError(
            f"{path}: {len(values):,} numbers, but {size:,} rows of data need "
            f"{size**2:,}, which may follow the number {size}"
        )
    matrix = values.reshape(size, size)
    return symmetric(matrix if is_symmetric else (matrix + matrix.T) / 2, path)


def symmetric(matrix: Floats, path: Path | str) -> Floats:
    if not np.isfinite(matrix).all():
        row, column = np.argwhere(~np.isfinite(matrix))[0] + 1
        raise InputError(f"{path}: row {row}, column {column} is not finite")
    # Each element is judged on its own scale, or one large variance would hide every fault.
    scale = np.sqrt(np.abs(np.diag(matrix)))
    scale += 1e-4 * np.median(scale)
    skew = np.abs(matrix - matrix.T) - _ROUNDING * np.outer(scale, scale)
    if skew.max() > 0:
        row, column = np.array(np.unravel_index(skew.argmax(), skew.shape)) + 1
        raise InputError(f"{path}: the matrix is not symmetric at row {row}, column {column}")
    return np.asarray((matrix + matrix.T) / 2)


def is_whole_error(path: Path) -> bool:
    """DES's npz files hold the inverse of the statistical and systematic covariance together."""
    return path.suffix.lower() == ".npz"


def _inverse_of_packed(path: Path, size: int) -> Floats:
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
            stated, packed = (np.ravel(stored[name]).astype(float) for name in stored.files[:2])
    except (OSError, ValueError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{path}: expected an npz of N and an upper triangle ({error})") from None
    if stated.tolist() != [size] or len(packed) != size * (size + 1) // 2:
        raise InputError(
            f"{path}: {len(packed):,} numbers, but {size:,} rows of data need the number "
            f"{size} and then {size * (size + 1) // 2:,}"
        )
    inverse = np.zeros((size, size))
    inverse[np.triu_indices(size)] = packed
    root = np.linalg.inv(positive_factor(symmetric(inverse + np.triu(inverse, 1).T, path), path))
    return np.asarray(root.T @ root)


def positive_factor(matrix: Floats, path: Path | str) -> Floats:
    """Cholesky's."""
    try:
        return np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        raise InputError(f"{path}: the matrix is not positive definite") from None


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
    typical = len(matrix) * np.median(np.diag(matrix)) or np.inf
    if variances[0] < -_ROUNDING * max(min(variances[-1], typical), 0):
        raise InputError(f"{path}: not a covariance: it has the eigenvalue {variances[0]:.3g}")
    kept = variances > 0
    return np.asarray(directions[:, kept] * np.sqrt(variances[kept]))
