"""Surveys that need no files. They resemble real ones, for demos, mocks and forecasts."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from abcsn_sim.cadence import Cadence, CadenceEntry
from abcsn_sim.kernels.layout import ZERO_POINT

_GRIZ = tuple("griz")


@dataclass(frozen=True)
class Preset:
    cadence: Callable[[], Cadence]
    bands: dict[str, str]
    z_range: tuple[float, float]


@dataclass(frozen=True)
class _Conditions:
    depth: tuple[float, ...]  # median 5σ magnitude of a visit, in griz
    depth_scatter: float
    one_electron: float  # the magnitude that gives one electron
    zero_point_error: float
    mwebv: float


# Medians over the DES three-year light curves (Brout et al. 2019).
_DES_SHALLOW = _Conditions((23.9, 23.7, 23.5, 23.2), 0.5, 32.2, 0.005, 0.015)
_DES_DEEP = _Conditions((24.8, 25.0, 24.8, 24.6), 0.5, 32.8, 0.005, 0.015)
_LOW_Z = _Conditions((21.0, 21.0, 20.7, 20.2), 0.3, 27.0, 0.01, 0.05)


def _entry(
    nights: np.ndarray, conditions: _Conditions, rng: np.random.Generator, peak: float | None = None
) -> CadenceEntry:
    band = np.tile(np.arange(len(_GRIZ)), len(nights))
    depth = rng.normal(np.take(conditions.depth, band), conditions.depth_scatter)
    return CadenceEntry(
        time=np.repeat(nights, len(_GRIZ)),
        band=band,
        sky_variance=(10 ** (0.4 * (ZERO_POINT - depth)) / 5) ** 2,
        flux_per_electron=np.full(len(band), 10 ** (0.4 * (ZERO_POINT - conditions.one_electron))),
        zero_point_error=conditions.zero_point_error,
        mwebv=conditions.mwebv,
        peak_time=peak,
    )


def _des() -> Cadence:
    """Five seasons of 24 weekly visits to eight shallow and two deep fields."""
    rng = np.random.default_rng(0)
    entries = (
        _entry(56535 + 365 * season + 7 * np.arange(24) + rng.uniform(-2, 2, 24), field, rng)
        for season in range(5)
        for field in [_DES_SHALLOW] * 8 + [_DES_DEEP] * 2
    )
    return Cadence(_GRIZ, tuple(entries))


def _low_z() -> Cadence:
    """Targeted follow-up: eight visits six days apart, from two to ten days before peak."""
    rng = np.random.default_rng(0)
    entries = (
        _entry(
            peak - rng.uniform(3, 9) + 6 * np.arange(8) + rng.uniform(-1, 1, 8), _LOW_Z, rng, peak
        )
        for peak in np.linspace(57100, 57900, 50)
    )
    return Cadence(_GRIZ, tuple(entries))


PRESETS = {
    "des": Preset(_des, {band: f"speclite:decam2014-{band}" for band in _GRIZ}, (0.1, 0.9)),
    "low-z": Preset(_low_z, {band: f"speclite:panstarrs-{band}" for band in _GRIZ}, (0.015, 0.08)),
}
