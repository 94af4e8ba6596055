"""Rough Hubble residuals, for checks on a table that come before any cosmology."""

import numpy as np
import scipy

from abcsn_sim.arrays import Floats

_DEGREE = 2  # in ln(1 + z); this follows any usual cosmology to a few hundredths of a magnitude


def rough_residuals(z: Floats, magnitudes: Floats) -> Floats:
    """Residuals [supernova] in magnitudes, about a smooth fitted curve in z."""
    return _least_squares_residuals(*_basis_and_excess(z, magnitudes))


def rough_deviance(z: Floats, magnitudes: Floats, factor: Floats) -> float:
    """χ² + ln det C about that curve. `factor` [n, n] is the Cholesky factor of C, in mag."""
    basis, excess = (
        scipy.linalg.solve_triangular(factor, part, lower=True)
        for part in _basis_and_excess(z, magnitudes)
    )
    return float(
        (_least_squares_residuals(basis, excess) ** 2).sum() + 2 * np.log(np.diag(factor)).sum()
    )


def _basis_and_excess(z: Floats, magnitudes: Floats) -> tuple[Floats, Floats]:
    """Powers of ln(1 + z) [supernova, power], and the magnitudes less the linear Hubble law."""
    return np.vander(np.log1p(z), _DEGREE + 1), magnitudes - 5 * np.log10(z)


def _least_squares_residuals(basis: Floats, values: Floats) -> Floats:
    return np.asarray(values - basis @ np.linalg.lstsq(basis, values)[0])
