"""Hubble residuals by Tripp's formula, which every summary of a catalogue starts from."""

from collections.abc import Sequence

import numpy as np

from abcsn_sim.arrays import Floats
from abcsn_sim.kernels import layout
from abcsn_sim.sample import Sample

# These only define the features; any nearby values would give the same posterior.
_ALPHA, _BETA, _M, _OM = 0.14, 3.1, -19.3, 0.3

QUANTITIES = ("Hubble residual", "x1", "c")
PAIRS = ((0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2))
PACKED = np.array([[0, 3, 4], [3, 1, 5], [4, 5, 2]])  # from (row, column) to the place in PAIRS

_TRIPP = np.array([[1, _ALPHA, -_BETA], [0, 1, 0], [0, 0, 1]], np.float32)
# The same change of variables, for packed covariances.
_TRIPP_PAIRS = (_TRIPP @ np.eye(6, dtype=np.float32)[:, PACKED] @ _TRIPP.T)[
    :, *np.transpose(PAIRS)
].T


def reference_magnitude(samples: Sequence[Sample]) -> Floats:
    moduli = np.concatenate([sample.distances.modulus(Om=_OM) for sample in samples])
    return np.asarray(moduli + _M, np.float32)


def standardised(catalogue: Floats, reference: Floats) -> tuple[Floats, Floats]:
    """Values [simulation, quantity, supernova] and their errors [simulation, pair, supernova]."""
    catalogue = catalogue.astype(np.float32, copy=False)
    values = _TRIPP @ catalogue[:, : layout.VAR_MB]
    values[:, 0] -= reference
    return values, _TRIPP_PAIRS @ catalogue[:, layout.VAR_MB : layout.SALT_COLUMNS]


def known_variance(samples: Sequence[Sample]) -> Floats:
    """Of each residual, from velocities, lensing, redshift errors and any covariance file."""
    variances = []
    for sample in samples:
        shared = 0.0 if sample.systematics is None else (sample.systematics**2).sum(axis=1)
        variances.append(sample.line_of_sight_variance() + sample.redshift_variance() + shared)
    return np.concatenate(variances)
