"""A cosmology whose H(z)/H0 is the user's formula."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from abcsn_sim.arrays import Floats
from abcsn_sim.errors import ModelError
from abcsn_sim.model.cosmology import Cosmology, Distances, Values, transverse
from abcsn_sim.model.formulas import Formula
from abcsn_sim.model.redshift_cells import RedshiftCells

_TODAY = 1e-9  # not quite zero, where a formula such as log(1 + z) / z is undefined
_TODAY_TOLERANCE = 1e-3  # lets radiation be added to a formula without rebalancing the rest


@dataclass(frozen=True)
class FormulaCosmology(Cosmology):
    """Space is flat unless the formula reads `Ok`, which then bends the distances too."""

    formula: Formula  # of z and parameters

    is_smooth = False

    @property
    def names(self) -> tuple[str, ...]:
        return (*(name for name in self.formula.names if name not in ("z", "H0")), "H0")

    def describe(self) -> dict[str, Any]:
        return {"expansion": self.formula.text}

    def expansion(self, z: Floats, values: Values, xp: Any = np) -> Any:
        found = self._evaluate(z, values, xp)
        return xp.where(found > 0, found, np.nan)

    def modulus(self, distances: Distances, values: Values, xp: Any = np) -> Any:
        cells = distances.cells
        with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
            comoving = cells.radial_distance(self.expansion(cells.middle_z, values, xp), xp)
            if "Ok" in self.names:
                comoving = transverse(comoving, xp.asarray(values["Ok"])[..., None], xp)
            return distances.modulus_from(comoving, xp.asarray(values["H0"])[..., None], xp)

    def interpolation(self, z: Floats) -> tuple[Floats, Floats]:
        """Linear, between several hundred redshifts."""
        return RedshiftCells.interpolation(z)

    def check_today(self, values: Values) -> None:
        """Raise `ModelError` unless the formula is 1 at z = 0 for these values, each [set].

        Any other value would rescale H0, and through it M, the calibrators and BAO.
        """
        today = self._evaluate(np.array([_TODAY]), values, np)[:, 0]
        is_wrong = np.abs(today - 1) > _TODAY_TOLERANCE  # an undefined universe is only rejected
        if not is_wrong.any() and not np.isnan(today).all():
            return
        first = int(np.argmax(is_wrong))
        read = [f"{name} = {values[name][first]:.4g}" for name in self.formula.names if name != "z"]
        where = f" for {', '.join(read)}" if read else ""
        raise ModelError(
            f"H(z) / H0 must be 1 at z = 0, but this is {today[first]:.4g}{where}. Leave out the "
            "factor H0, and make the densities add up to 1, as (1 - Om) does for dark energy\n"
            + self.formula.pointing_at("H0")
        )

    def _evaluate(self, z: Floats, values: Values, xp: Any) -> Any:
        read = {name: xp.asarray(values[name])[..., None] for name in self.names}
        shape = np.broadcast_shapes(z.shape, *(value.shape for value in read.values()))
        return xp.broadcast_to(self.formula({**read, "z": z}, xp), shape)
