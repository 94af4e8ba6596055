"""From the Sun's frame to the CMB's."""

import numpy as np

from abcsn_sim.arrays import Floats
from abcsn_sim.model.cosmology import SPEED_OF_LIGHT

# The Sun's motion against the CMB (Planck 2018): km/s, towards this RA and DEC.
_DIPOLE_SPEED, _DIPOLE_APEX = 369.82, np.radians([167.942, -6.944])


def dipole_boost(ra: Floats, dec: Floats) -> Floats:
    """(1 + zCMB) / (1 + zHEL) [supernova], towards `ra` and `dec` [supernova] in degrees."""
    (apex_ra, apex_dec), ra, dec = _DIPOLE_APEX, np.radians(ra), np.radians(dec)
    cosine = np.sin(dec) * np.sin(apex_dec) + np.cos(dec) * np.cos(apex_dec) * np.cos(ra - apex_ra)
    return np.asarray(1 / (1 - _DIPOLE_SPEED / SPEED_OF_LIGHT * cosine))
