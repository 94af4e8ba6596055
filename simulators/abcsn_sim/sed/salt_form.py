"""A SALT source made from arrays, with SALT2's colour law and a simple model variance."""

import numpy as np
import sncosmo
from scipy.interpolate import InterpolatedUnivariateSpline
from sncosmo.salt2utils import BicubicInterpolator, SALT2ColorLaw

from abcsn_sim.arrays import Floats

PHASES = np.arange(-20.0, 51.0)
STRETCH_PER_X1 = 0.1
COLOUR_LAW = SALT2ColorLaw((2800.0, 7000.0), (-0.504294, 0.787691, -0.461715, 0.0815619))  # SALT2.4

_RELATIVE_ERROR = 0.02
_ERROR_FLOOR = 0.005  # of the peak at each wavelength
_DISPERSION = {2000: 0.4, 2500: 0.25, 3000: 0.1, 3500: 0.04, 4000: 0.02, 11000: 0.02}


class SaltForm(sncosmo.SALT3Source):  # type: ignore[misc]
    """`m0` and `m1` are [PHASES, waves], at x0 = 1."""

    def __init__(self, name: str, waves: Floats, m0: Floats, m1: Floats) -> None:
        # sncosmo's own constructor reads text files, and sets these same attributes.
        variance = (_RELATIVE_ERROR * m0) ** 2 + (_ERROR_FLOOR * m0.max(axis=0)) ** 2
        surfaces = {"M0": m0, "M1": m1, "LCRV00": variance, "LCRV11": variance / 10}
        surfaces["LCRV01"] = np.zeros_like(variance)
        self.name, self.version = name, None
        self._parameters = np.array([1.0, 0.0, 0.0])
        self._phase, self._wave = PHASES, waves
        self._model = {key: BicubicInterpolator(PHASES, waves, v) for key, v in surfaces.items()}
        self._colorlaw = COLOUR_LAW
        self._colordisp = InterpolatedUnivariateSpline(*zip(*_DISPERSION.items(), strict=True), k=1)


def stretch_derivative(m0: Floats) -> Floats:
    """The M1 for which x1 stretches `m0` in time."""
    return np.asarray(-STRETCH_PER_X1 * PHASES[:, None] * np.gradient(m0, PHASES, axis=0))
