"""An astropy cosmology as the truth of a mock, with its radiation and neutrinos."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from abcsn_sim.arrays import Floats
from abcsn_sim.errors import ModelError
from abcsn_sim.model.cosmology import SPEED_OF_LIGHT, Cosmology, Distances, Values

# astropy integrates once for each redshift. Beyond this many, a spline through this many of
# its distances stands in, and is good to 1e-8 mag.
_MOST_INTEGRALS = 256


@dataclass(frozen=True, eq=False)
class AstropyCosmology(Cosmology):
    """It has no free parameters: of `values` it reads only how many sets there are."""

    universe: Any  # an astropy.cosmology.FLRW

    def __post_init__(self) -> None:
        from astropy.cosmology import FLRW  # slow to import, and few runs need it

        if not isinstance(self.universe, FLRW):
            raise ModelError(
                "expected an astropy cosmology, such as astropy.cosmology.Planck18, "
                f"not {type(self.universe).__name__}"
            )

    @property
    def names(self) -> tuple[str, ...]:
        return ("H0",)

    @property
    def parameters(self) -> dict[str, float]:
        """Its values of the usual cosmology's parameters, to report as a mock's truth.

        `Om` includes massive neutrinos, which are matter at a supernova's redshift. `w` and `wa`
        are w(a) and -dw/da today.
        """
        universe, step = self.universe, 1e-5
        w = float(universe.w(0.0))
        neutrinos = universe.Onu0 if universe.has_massive_nu else 0.0
        return {
            "Om": float(universe.Om0 + neutrinos),
            "w": w,
            "wa": round((float(universe.w(1 / (1 - step) - 1)) - w) / step, 6),
            "Ok": float(universe.Ok0),
            "H0": float(universe.H0.to_value("km / (s Mpc)")),
        }

    def modulus(self, distances: Distances, values: Values, xp: Any = np) -> Any:
        # With H0 = c, the unit of distance is 1 Mpc.
        with np.errstate(invalid="ignore"):
            modulus = distances.modulus_from(self._comoving(distances.z), SPEED_OF_LIGHT, np)
        return _for_each_set(modulus, values)

    def expansion(self, z: Floats, values: Values, xp: Any = np) -> Any:
        return _for_each_set(self.universe.efunc(z), values)

    def _curvature(self, values: Mapping[str, float]) -> float:
        return float(self.universe.Ok0 / self.universe.hubble_distance.to_value("Mpc") ** 2)

    def _comoving(self, z: Floats) -> Floats:
        """The transverse comoving distance in Mpc."""
        if len(z) <= _MOST_INTEGRALS:
            try:
                return np.asarray(self.universe.comoving_transverse_distance(z).to_value("Mpc"))
            except TypeError:  # astropy's integrand is complex where H(z)² is negative
                return np.full(len(z), np.nan)
        log_z = np.log1p(z)
        grid = np.linspace(0, log_z.max(), _MOST_INTEGRALS + 1)[1:]
        nearly_constant = self._comoving(np.expm1(grid)) / grid
        if not np.isfinite(nearly_constant).all():
            return np.full(len(z), np.nan)
        return np.asarray(scipy.interpolate.CubicSpline(grid, nearly_constant)(log_z) * log_z)


def _for_each_set(curve: Floats, values: Values) -> Floats:
    return np.tile(curve, (*np.shape(values["H0"]), 1))
