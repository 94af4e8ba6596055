"""A Hubble diagram's points."""

from typing import NamedTuple

import numpy as np

from abcsn.posterior import Floats


class Hubble(NamedTuple):
    """Each supernova's modulus is `model` plus `residual`."""

    z: Floats
    model: Floats
    residual: Floats
    error: Floats
    survey: np.ndarray

    def binned(self) -> tuple[Floats, Floats, Floats]:
        """Weighted mean redshifts and residuals, and errors that ignore any correlation."""
        count, weights = len(self.z), self.error**-2
        groups = np.array_split(np.argsort(self.z), int(np.clip(count // 30, min(count, 10), 20)))
        z, residual = np.transpose(
            [np.average([self.z[r], self.residual[r]], axis=1, weights=weights[r]) for r in groups]
        )
        return z, residual, np.array([weights[rows].sum() ** -0.5 for rows in groups])


def nearest_quarter(z: Floats) -> np.ndarray:
    return np.argsort(z)[: len(z) // 4 + 1]
