"""Distance moduli for ΛCDM, wCDM and w0-wa, flat or curved, without radiation."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.polynomial import chebyshev

from abcsn_sim.arrays import Floats, Ints

SPEED_OF_LIGHT = 299_792.458  # km/s
COSMOLOGY_PARAMETERS = ("Om", "w", "wa", "Ok", "H0")
_NODES = 96  # enough for closed universes that loiter
_GRID = 4096  # interpolating on it is good to 1e-7 mag


@dataclass(frozen=True)
class Distances:
    """The distance modulus at fixed redshifts, for many cosmologies at once.

    The comoving integral is linear in 1/E(z), so it is one matrix product with 1/E at
    Chebyshev nodes in ln(1+z).
    """

    node_scale: Floats  # 1 + z at each node
    quadrature: Floats  # [node, redshift]
    z_helio: Floats
    # For many redshifts, the quadrature is on a grid: each one's cell, and its two weights.
    between: tuple[Ints, Floats, Floats] | None = None
    # The modulus at 1 Mpc. In a blinded study it holds the hidden Δμ of each redshift too.
    zero_point: Floats | float = field(default=25.0, repr=False)

    @classmethod
    def at(cls, z: Floats, z_helio: Floats | None = None) -> Self:
        """Prepare for cosmological redshifts `z`; `z_helio` sets the (1+z) dimming."""
        if len(z) > _GRID and np.ptp(z):
            return cls._interpolated(z, z if z_helio is None else z_helio)
        half_range = np.log1p(np.max(z)) / 2
        nodes = chebyshev.chebpts1(_NODES)
        integrals = chebyshev.chebint(
            np.linalg.inv(chebyshev.chebvander(nodes, _NODES - 1)), lbnd=-1, scl=half_range
        )
        quadrature = chebyshev.chebvander(np.log1p(z) / half_range - 1, _NODES) @ integrals
        scale = np.exp((nodes + 1) * half_range)
        return cls(scale, (quadrature * scale).T.copy(), z if z_helio is None else z_helio)

    @classmethod
    def _interpolated(cls, z: Floats, z_helio: Floats) -> Self:
        """The distance over ln(1+z) is nearly straight, even near zero."""
        log_z = np.log1p(z)
        grid = np.linspace(log_z.min(), log_z.max(), _GRID)
        below = np.searchsorted(grid, log_z).clip(1, _GRID - 1) - 1
        share = (log_z - grid[below]) / (grid[1] - grid[0])
        weights = (1 - share) * log_z / grid[below], share * log_z / grid[below + 1]
        return replace(cls.at(np.expm1(grid)), z_helio=z_helio, between=(below, *weights))

    def modulus(
        self, Om: Any, w: Any = -1.0, wa: Any = 0.0, Ok: Any = 0.0, H0: Any = 70.0, xp: Any = np
    ) -> Any:
        """Return μ[..., redshift] in the array namespace `xp`.

        It is not finite for a universe that never reached one of the redshifts.
        """
        Om, w, wa, Ok, H0 = (xp.asarray(value)[..., None] for value in (Om, w, wa, Ok, H0))
        with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
            squared = expansion_squared(self.node_scale, Om, w, wa, Ok, xp)
            radial = (1 / xp.sqrt(squared)) @ self.quadrature
            if self.between:
                below, lower, upper = self.between
                radial = xp.take(radial, below, -1) * lower + xp.take(radial, below + 1, -1) * upper
            luminosity = (1 + self.z_helio) * transverse(radial, Ok, xp) * (SPEED_OF_LIGHT / H0)
            return 5 * xp.log10(luminosity) + self.zero_point


@dataclass(frozen=True, repr=False)
class HiddenCosmology:
    """For blinding: the Δμ(z) that gives the `hidden` universe the `fiducial` one's distances."""

    fiducial: Mapping[str, float]
    hidden: Mapping[str, float]
    magnitude: float = 0.0  # the offset that the absolute magnitude is to take

    def added_to(self, distances: Distances) -> Distances:
        change = distances.modulus(**self.fiducial) - distances.modulus(**self.hidden)
        return replace(distances, zero_point=distances.zero_point + change - self.magnitude)


def expansion_squared(
    scale: Any, Om: Any, w: Any, wa: Any, Ok: Any, xp: Any, radiation: Any = 0.0
) -> Any:
    """(H / H0)² at `scale` = 1 + z."""
    dark_energy = xp.exp(3 * (1 + w + wa) * xp.log(scale) - 3 * wa * (1 - 1 / scale))
    known = scale**2 * (Ok + scale * (Om + scale * radiation))
    return known + (1 - Om - Ok - radiation) * dark_energy


def transverse(radial: Any, Ok: Any, xp: Any) -> Any:
    if xp is np and not Ok.any():
        return radial
    # The offset keeps flat space, and its gradient, finite.
    root = xp.sqrt(xp.abs(Ok) + 1e-30)
    return xp.where(Ok > 0, xp.sinh(root * radial), xp.sin(root * radial)) / root


def magnitude_per_velocity(z: Floats) -> Floats:
    """The scatter in μ that 1 km/s of peculiar velocity causes at redshift `z`."""
    return np.asarray(5 / np.log(10) * (1 + z) / (z * (1 + z / 2)) / SPEED_OF_LIGHT)
