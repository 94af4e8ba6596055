"""The rest-frame wavelengths at which a source that is not SALT is sampled."""

from typing import Any

import numpy as np

from abcsn_sim.arrays import Floats
from abcsn_sim.errors import ModelError
from abcsn_sim.sed.lazy import sncosmo

WAVE_LIMITS = (100.0, 100_000.0)
_LOG_WAVE_STEP = 1e-3  # 5 Å at 5000 Å


def rest_waves(name: str, source: Any) -> Floats:
    """An even grid in ln λ over the source, which must cover the B band."""
    low, high = np.clip([source.minwave(), source.maxwave()], *WAVE_LIMITS)
    b = sncosmo.get_bandpass("bessellb")
    if not (low <= b.minwave() and b.maxwave() <= high):
        raise ModelError(
            f"'{name}' covers {low:g} to {high:g} Å, but mB and the date of peak need the B band, "
            f"{b.minwave():g} to {b.maxwave():g} Å"
        )
    return np.geomspace(low, high, int(np.log(high / low) / _LOG_WAVE_STEP))
