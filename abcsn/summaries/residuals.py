"""What every summary of a catalogue takes as known about each supernova."""

from collections.abc import Sequence

import numpy as np

from abcsn_sim.arrays import Floats
from abcsn_sim.kernels.layout import PAIRS
from abcsn_sim.model.sample import Sample

QUANTITIES = ("Hubble residual", "x1", "c")
USUAL_SCATTER = np.array([0.1, 1.0, 0.08])
FIRST, SECOND = np.transpose(PAIRS)

# These only define the features; any nearby values would give the same posterior.
_M, _OM = -19.3, 0.3


def known_rows(samples: Sequence[Sample], regressors: Floats) -> Floats:
    """[row, supernova], as `kernels.summary_terms` reads them."""
    reference = np.concatenate([sample.distances.modulus(Om=_OM) for sample in samples]) + _M
    scatter = np.tile(np.diag(USUAL_SCATTER**2)[FIRST, SECOND, None], len(reference))
    scatter[0] += np.concatenate([sample.known_variance() for sample in samples])
    return np.ascontiguousarray(np.vstack([reference, scatter, regressors.T]), np.float32)
