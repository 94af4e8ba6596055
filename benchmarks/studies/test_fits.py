"""The simulator's SALT fits against sncosmo's, over a survey."""

import numpy as np
import pytest

from abcsn_sim.sed.bands import load_band
from abcsn_sim.sed.sources import named_model
from abcsn_sim.survey.presets import PRESETS
from tests.references import sncosmo_curves


@pytest.mark.parametrize("name", ["builtin", "salt2@2.4", "salt3"])
def test_fits_land_where_sncosmo_does_without_knowing_the_truth(name, data, rng):
    bands = [load_band(band) for band in PRESETS["des"].bands.values()]
    signal, shifts, widths, _ = sncosmo_curves.fit_differences(named_model(name), bands, 70, rng)
    assert (signal > 30).sum() > 15 and (signal < 15).sum() > 5
    assert np.median(shifts.max(axis=1)) < 0.05
    # One in this few is what "99% of objects" allows; benchmarks/accuracy.py has the numbers.
    assert (shifts.max(axis=1) > 0.3).sum() <= 1
    assert (widths[signal > 30].max(axis=1) > 0.03).sum() <= 1
    assert np.median(widths[signal < 30], axis=0).max() < 0.06
