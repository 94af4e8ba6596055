"""Smooth functions of redshift."""

import numpy as np
from numpy.polynomial.legendre import legvander

from abcsn_sim.arrays import Floats

_OFFSET = 0.15  # shares the resolution between nearby and distant supernovae


def redshift_basis(z: Floats, terms: int) -> Floats:
    """Polynomials [supernova, order] in ln(z + 0.15), orthonormal over these redshifts.

    There are fewer than `terms` where there are too few distinct redshifts.
    """
    x = np.log(z + _OFFSET)
    terms = min(terms, len(np.unique(x.round(4))))
    unit = (2 * x - x.min() - x.max()) / max(np.ptp(x), 1e-12)
    basis, triangle = np.linalg.qr(legvander(unit, terms - 1))
    return np.asarray(basis * np.sign(np.diag(triangle)) * np.sqrt(len(z)))
