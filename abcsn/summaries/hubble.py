"""The summary of a Hubble diagram: its shape, by generalised least squares."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from abcsn.summaries.basis import redshift_basis
from abcsn_sim.arrays import Floats
from abcsn_sim.levels.distance import HubbleDiagram

_TERMS = 9


@dataclass(frozen=True)
class ShapeSummary:
    """Uncorrelated, unit-variance amplitudes of polynomials in the Hubble residual.

    They are blind to a constant, which marginalises the magnitude offset exactly.
    """

    reference: Floats
    projection: Floats  # [supernova, feature]

    @classmethod
    def of(cls, diagram: HubbleDiagram) -> Self:
        """Raises `LinAlgError` if the diagram's covariance is singular."""
        sample = diagram.sample
        basis = redshift_basis(sample.z, _TERMS)
        if sample.systematics is None:
            weight = 1 / diagram.error[:, None]
            projection = weight * np.linalg.qr(weight * basis)[0]
        else:
            covariance = np.diag(diagram.error**2) + sample.systematics @ sample.systematics.T
            factor = cholesky(covariance, lower=True)
            whitened = np.linalg.qr(solve_triangular(factor, basis, lower=True))[0]
            projection = solve_triangular(factor.T, whitened)
        return cls(sample.distances.modulus(Om=0.3), projection[:, 1:])

    @property
    def names(self) -> list[str]:
        return [f"Hubble residual, order {i + 1} in z" for i in range(self.projection.shape[1])]

    def __call__(self, moduli: Floats) -> Floats:
        return (moduli - self.reference) @ self.projection
