"""A Hubble diagram's points."""

from typing import NamedTuple

import numpy as np

from abcsn.posterior import Floats

# A binned diagram has about this many supernovae in a bin, within these numbers of bins.
_PER_BIN, _FEWEST_BINS, _MOST_BINS = 30, 10, 20


class Hubble(NamedTuple):
    """Arrays [supernova]. Its modulus is `model` plus `residual`, in magnitudes, as is `error`."""

    z: Floats
    model: Floats
    residual: Floats
    error: Floats
    survey: np.ndarray

    def binned(self) -> tuple[Floats, Floats, Floats]:
        """Weighted mean redshifts and residuals [bin], and errors that ignore any correlation."""
        count, weights = len(self.z), self.error**-2
        bins = int(np.clip(count // _PER_BIN, min(count, _FEWEST_BINS), _MOST_BINS))
        groups = np.array_split(np.argsort(self.z), bins)
        z, residual = np.transpose(
            [np.average([self.z[r], self.residual[r]], axis=1, weights=weights[r]) for r in groups]
        )
        return z, residual, np.array([weights[rows].sum() ** -0.5 for rows in groups])


def nearest_quarter(z: Floats) -> np.ndarray:
    """The indices of the quarter of the supernovae with the lowest redshifts."""
    return np.argsort(z)[: len(z) // 4 + 1]
