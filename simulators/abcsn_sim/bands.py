"""Bandpasses by name."""

from typing import Any

import numpy as np
import sncosmo

from abcsn_sim.errors import ModelError

_SPECLITE_PREFIX = "speclite:"
_LEAK_LEVEL = 0.01  # speclite's curves leak far outside the band, and past the models' range


class OffsetBand(sncosmo.Bandpass):  # type: ignore[misc]
    """A band whose reported magnitudes are AB plus `offset`."""

    def __init__(self, wave: Any, transmission: Any, name: str, offset: float) -> None:
        super().__init__(wave, transmission, name=name)
        self.offset = offset


def offset_from_ab(band: Any) -> float:
    return band.offset if isinstance(band, OffsetBand) else 0.0


def load_band(name: str) -> Any:
    """An `sncosmo.Bandpass` from its sncosmo name, or from "speclite:" and its speclite name."""
    try:
        if name.startswith(_SPECLITE_PREFIX):
            return _speclite_band(name)
        return sncosmo.get_bandpass(name)
    except Exception as error:  # sncosmo raises bare Exception for unknown names
        cause = str(error).partition(" Registered names")[0]
        raise ModelError(f"band '{name}' could not be loaded ({cause})") from error


def _speclite_band(name: str) -> Any:
    from speclite.filters import load_filter

    curve = load_filter(name.removeprefix(_SPECLITE_PREFIX))
    bright = np.flatnonzero(curve.response > _LEAK_LEVEL * curve.response.max())
    kept = slice(max(bright[0] - 1, 0), bright[-1] + 2)
    return sncosmo.Bandpass(curve.wavelength[kept], curve.response[kept], name=name)
