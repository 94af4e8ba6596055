"""Redshifts for a mock survey that has no data to take them from."""

import numpy as np

from abcsn_sim.arrays import Floats
from abcsn_sim.cosmology import SPEED_OF_LIGHT
from abcsn_sim.errors import ModelError
from abcsn_sim.kernels import layout
from abcsn_sim.levels.survey import ONE_TRY_EACH, Survey, list_counts
from abcsn_sim.sample import Parameters, Sample

_RATE_EXPONENT = 1.5  # the rate per volume grows as (1 + z) to this power (Dilday et al. 2008)
_BLOCK = 20_000
_LEAST_EFFICIENCY = 1e-4


def exploding_redshifts(
    parameters: Parameters, z_range: tuple[float, float], count: int, rng: np.random.Generator
) -> Floats:
    """Redshifts of supernovae as they go off, in one cosmology."""
    z = np.linspace(*z_range, 2001)
    modulus = Sample(z, np.zeros_like(z)).modulus(parameters)[0]
    if not np.isfinite(modulus).all():
        raise ModelError("this cosmology never reaches the survey's redshifts")
    distance = 10 ** (0.2 * (modulus - modulus[-1]))
    volume = distance[1:] * distance[:-1] * np.abs(np.diff(distance))
    if parameters["Ok"][0] != 0:
        hubble_units = 10 ** (0.2 * (modulus[1:] - 25)) * parameters["H0"][0] / SPEED_OF_LIGHT
        volume /= np.sqrt(np.maximum(1 + parameters["Ok"][0] * hubble_units**2, 1e-6))
    counts = np.concatenate([[0], np.cumsum(volume * (1 + z[1:]) ** (_RATE_EXPONENT - 1))])
    return np.interp(rng.uniform(0, counts[-1], count), counts, z)


def discovered_redshifts(
    survey: Survey,
    parameters: Parameters,
    z_range: tuple[float, float],
    count: int,
    rng: np.random.Generator,
) -> Floats:
    """Redshifts of the first `count` supernovae that `survey` keeps."""
    found: list[float] = []
    tally = np.zeros(len(layout.STAGES), np.int64)
    while len(found) < count:
        z = exploding_redshifts(parameters, z_range, _BLOCK, rng)
        key = rng.integers(2**64, size=1, dtype=np.uint64)
        result = survey.at(Sample(z, z)).simulate(parameters, key, ONE_TRY_EACH)
        found.extend(z[np.isfinite(result.catalogue[0, layout.MB])])
        tally += result.tally[0]
        if len(found) + 10 < _LEAST_EFFICIENCY * tally[layout.TRIED]:
            stages = list_counts(survey.describe(tally))
            raise ModelError(f"fewer than 1 in 10,000 supernovae is kept: {stages}")
    return np.sort(found[:count])
