"""What BAO and the CMB measure of a cosmology. Every function takes an array namespace."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from abcsn_sim.arrays import Floats
from abcsn_sim.model.cosmology import (
    SPEED_OF_LIGHT,
    USUAL_COSMOLOGY,
    Cosmology,
    Distances,
    expansion_squared,
    transverse,
)

BAO_QUANTITIES = ("DM", "DH", "DV")  # each over the sound horizon
SHIFT_PARAMETERS = ("R", "lA")

_HUBBLE_DISTANCE = SPEED_OF_LIGHT / 100  # Mpc/h
_POWER_OF_DM = {"DM": 1.0, "DH": 0.0, "DV": 2 / 3}
_TEMPERATURE = 2.7255 / 2.7  # the CMB's, in units of 2.7 K
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(48)


class Bao:
    """Predicts BAO measurements: one of `BAO_QUANTITIES` at each redshift."""

    def __init__(
        self, z: Floats, quantities: Sequence[str], cosmology: Cosmology = USUAL_COSMOLOGY
    ) -> None:
        self._cosmology = cosmology
        self._distances = Distances.at(z, np.zeros_like(z))  # without the dimming by 1 + z
        # Each quantity is factor * DM**power * DH**(1 - power).
        self._power = np.array([_POWER_OF_DM[quantity] for quantity in quantities])
        self._factor = np.where(np.array(quantities) == "DV", np.cbrt(z), 1.0)

    def __call__(self, values: Mapping[str, Any], xp: Any) -> Any:
        """The distances over the sound horizon, [set, measurement]."""
        across = self._cosmology.comoving_over_h(self._distances, values, xp)
        along = _HUBBLE_DISTANCE / self._cosmology.expansion(self._distances.z, values, xp)
        distance = self._factor * across**self._power * along ** (1 - self._power)
        return distance / values["rd_h"][:, None]


def shift_parameters(values: Mapping[str, Any], xp: Any) -> dict[str, Any]:
    """R[set] and the acoustic scale lA[set] of the usual cosmology (Chen, Huang & Wang 2019)."""
    Om, w, wa, Ok, H0, baryons = (
        values[name][:, None] for name in ("Om", "w", "wa", "Ok", "H0", "Obh2")
    )
    matter = Om * (H0 / 100) ** 2
    z_equality = 2.5e4 * matter / _TEMPERATURE**4
    radiation = Om / (1 + z_equality)
    # The redshift of decoupling (Hu & Sugiyama 1996). Their 0.0783 would put lA 3σ off Planck's.
    g1, g2 = (
        0.0738 * baryons**-0.238 / (1 + 39.5 * baryons**0.763),
        0.56 / (1 + 21.1 * baryons**1.81),
    )
    z = 1048 * (1 + 0.00124 * baryons**-0.738) * (1 + g1 * matter**g2)
    root_at_decoupling = (1 + z) ** -0.5

    def comoving(start: Any, end: Any, with_sound_speed: bool) -> Any:
        """An integral over the square root of the scale factor, in which it is smooth."""
        root_a = start + (end - start) * (_NODES + 1) / 2
        a = root_a**2
        squared = expansion_squared(1 / a, Om, w, wa, Ok, xp, radiation)
        if with_sound_speed:
            squared = squared * 3 * (1 + 31_500 * baryons / _TEMPERATURE**4 * a)
        return (end - start) * ((1 / (a * root_a * xp.sqrt(squared))) @ _WEIGHTS)[:, None]

    with np.errstate(invalid="ignore", over="ignore", divide="ignore"):
        distance = transverse(comoving(root_at_decoupling, 1.0, with_sound_speed=False), Ok, xp)
        scale = np.pi * distance / comoving(0.0, root_at_decoupling, with_sound_speed=True)
    return {"R": (xp.sqrt(Om) * distance)[:, 0], "lA": scale[:, 0]}
