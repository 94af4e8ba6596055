"""A SALT-form model that needs no download, derived from the Hsiao template in sncosmo.

It serves demos, tests and mocks. Catalogues fitted with a real model need that model.
"""

import io
from functools import cache
from typing import Any

import numpy as np
import sncosmo
from sncosmo.salt2utils import SALT2ColorLaw

from abcsn_sim.arrays import Floats

_PHASES = np.arange(-20.0, 51.0)
_WAVES = np.arange(2000.0, 11001.0, 25.0)
_STRETCH_PER_X1 = 0.1
_FILE_UNIT = 1e-12  # sncosmo multiplies SALT files by this

# SALT's conventions at x0 = 1 and c = 0, in AB magnitudes, and the SALT2.4 colour law.
_PEAK_B = 10.51
_PEAK_B_MINUS_V = -0.09
_COLOUR_COEFFICIENTS = (-0.504294, 0.787691, -0.461715, 0.0815619)
_COLOUR_RANGE = (2800.0, 7000.0)

_RELATIVE_ERROR = 0.02
_ERROR_FLOOR = 0.005  # of the peak at each wavelength
_DISPERSION = {2000: 0.4, 2500: 0.25, 3000: 0.1, 3500: 0.04, 4000: 0.02, 11000: 0.02}


@cache
def builtin_source() -> Any:
    """The built-in model as an `sncosmo.SALT3Source`."""
    m0 = _normalised_template() / _FILE_UNIT
    m1 = -_STRETCH_PER_X1 * _PHASES[:, None] * np.gradient(m0, _PHASES, axis=0)
    variance = (_RELATIVE_ERROR * m0) ** 2 + (_ERROR_FLOOR * m0.max(axis=0)) ** 2
    colour_law = [len(_COLOUR_COEFFICIENTS), *_COLOUR_COEFFICIENTS, "Salt2ExtinctionLaw.version 1"]
    colour_law += ["Salt2ExtinctionLaw.min_lambda", _COLOUR_RANGE[0]]
    colour_law += ["Salt2ExtinctionLaw.max_lambda", _COLOUR_RANGE[1]]
    return sncosmo.SALT3Source(
        m0file=_grid_file(m0),
        m1file=_grid_file(m1),
        lcrv00file=_grid_file(variance),
        lcrv11file=_grid_file(variance / 10),
        lcrv01file=_grid_file(np.zeros_like(variance)),
        clfile=io.StringIO(" ".join(map(str, colour_law))),
        cdfile=io.StringIO("\n".join(f"{wave} {value}" for wave, value in _DISPERSION.items())),
        name="builtin",
    )


def _normalised_template() -> Floats:
    # The template's spline rings below zero before the explosion.
    flux = np.maximum(sncosmo.get_source("hsiao-subsampled").flux(_PHASES, _WAVES), 0)
    colour_law = SALT2ColorLaw(_COLOUR_RANGE, _COLOUR_COEFFICIENTS)(_WAVES)
    for _ in range(3):
        source = sncosmo.TimeSeriesSource(_PHASES, _WAVES, flux)
        b, v = source.bandmag(["bessellb", "bessellv"], "ab", 0.0)
        flux = flux * 10 ** (-0.4 * (_PEAK_B - b + (_PEAK_B_MINUS_V - (b - v)) * colour_law))
    return np.asarray(flux)


def _grid_file(values: Floats) -> io.StringIO:
    lines = (
        f"{phase} {wave} {value:.7g}"
        for phase, row in zip(_PHASES.tolist(), values.tolist(), strict=True)
        for wave, value in zip(_WAVES.tolist(), row, strict=True)
    )
    return io.StringIO("\n".join(lines))
