"""Each supernova's contributions. benchmarks/studies/test_summaries.py tests them more closely."""

import numpy as np
import pytest

from abcsn.summaries.influence import block_sums
from tests.summaries.information import study_with_ages
from tests.summaries.noise import variance_ratios


@pytest.mark.parametrize("features", ["moments", "scores", "tripp"])
def test_contributions_give_the_noise_of_repeated_simulations(features, rng):
    study = study_with_ages({"abc": {"features": features}}, {}, 300)
    ratios = variance_ratios(study, {}, 2000, 40, rng)
    assert np.diag(ratios).mean() == pytest.approx(1, abs=0.08)


def test_blocks_hold_every_supernova_once(rng):
    terms, basis = rng.normal(size=(3, 4567)), rng.normal(size=(4567, 2))
    sums = block_sums(terms, basis)
    assert len(sums) <= 2000
    np.testing.assert_allclose(sums.sum(axis=0), terms @ basis)
