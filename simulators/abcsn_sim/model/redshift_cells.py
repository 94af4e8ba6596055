"""The comoving integral by the midpoint rule, which needs no smoothness of H(z)."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from abcsn_sim.arrays import Floats, Ints

# Beyond z = 0.001, each cell is 0.67% wider than the last in ln(1+z). A step in H(z) is then
# misplaced by at most 0.33% of its distance, which for a step of 10% is 0.0008 mag.
_CELLS_PER_E_FOLD = 150
_NEARBY, _NEARBY_CELLS = 0.001, 20  # below that redshift, the cells are equal


@dataclass(frozen=True)
class RedshiftCells:
    edges: Floats  # [cell + 1], in ln(1+z)
    middle_z: Floats  # [cell]
    width_z: Floats  # [cell]
    cell: Ints  # [redshift]: the one that holds it
    share_beyond: Floats  # [redshift]: how much of that cell lies beyond it

    @classmethod
    def reaching(cls, z: Floats) -> Self:
        """Cells from zero to the highest of `z`. Only the last one depends on `z`."""
        log_z = np.log1p(z)
        count = np.ceil(_CELLS_PER_E_FOLD * np.log(log_z.max() / _NEARBY))
        nearby = np.linspace(0, _NEARBY, _NEARBY_CELLS, endpoint=False)
        edges = np.append(nearby, _NEARBY * np.exp(np.arange(count) / _CELLS_PER_E_FOLD))
        edges = np.append(edges[edges < log_z.max()], log_z.max())
        widths = np.diff(edges)
        middle_z = np.expm1(edges[:-1] + widths / 2)
        cell = np.searchsorted(edges[1:], log_z)
        share_beyond = (edges[cell + 1] - log_z) / widths[cell]
        return cls(edges, middle_z, widths * (1 + middle_z), cell, share_beyond)

    @classmethod
    def interpolation(cls, z: Floats) -> tuple[Floats, Floats]:
        """The redshifts of the edges beside any of `z`, and weights[z, edge] to interpolate by.

        A distance has no kink within a cell, however rough H(z) is.
        """
        log_z = np.log1p(z)
        cells = cls.reaching(z)
        edges = np.maximum(cells.edges, log_z.min())  # there is no μ at z = 0
        edges = np.unique(edges[np.r_[cells.cell, cells.cell + 1]])
        weights = np.column_stack([np.interp(log_z, edges, unit) for unit in np.eye(len(edges))])
        # Rounding must not carry the last edge beyond the supernovae, into one more cell.
        return np.minimum(np.expm1(edges), z.max()), weights

    def radial_distance(self, expansion: Any, xp: Any) -> Any:
        """In units of c/H0, [..., redshift], given H/H0 [..., cell] at `middle_z`."""
        lengths = self.width_z / expansion
        to_far_edge = xp.take(xp.cumsum(lengths, axis=-1), self.cell, axis=-1)
        return to_far_edge - xp.take(lengths, self.cell, axis=-1) * self.share_beyond
