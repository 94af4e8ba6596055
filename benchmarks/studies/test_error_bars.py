"""Coverage over mocks from the prior, and the misfit test's uniformity and power."""

import numpy as np
import pytest
from scipy import stats

import abcsn
from tests.references import flawed
from tests.references.wrong_error_bars import (
    overconfident,
    returning_the_prior,
    small_distance_study,
)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return small_distance_study(tmp_path_factory.mktemp("calibration"))


@pytest.fixture(scope="module")
def calibration(study):
    return abcsn.calibrate(study, 120)


def test_a_sound_study_passes(calibration):
    row = calibration.statistics()["Om"]
    assert calibration.faults() == []
    assert row["coverage_68_error"] == pytest.approx(np.sqrt(0.68 * 0.32 / 120))
    assert abs(row["bias"]) < 3 * row["bias_error"] and row["contraction"] > 0.8


def test_an_overconfident_posterior_fails(calibration):
    assert any("overconfident" in fault for fault in overconfident(calibration, 0.6).faults())


def test_a_posterior_that_returns_the_prior_is_exposed(calibration, study):
    assert "only return the prior" in returning_the_prior(calibration, study.priors).faults()[-1]


def test_misfit_p_is_uniform_under_the_true_model(calibration):
    assert stats.kstest(calibration.misfit_p, "uniform").pvalue > 0.001


@pytest.mark.parametrize(
    "name",
    [
        "distance, 300, errors 1.3 times too small",
        "distance, 300, errors 1.3 times too large",
        "distance, 1,000, 5% contamination",
    ],
)
def test_a_flaw_is_flagged_in_95_per_cent_of_mocks(name, tmp_path):
    runs = [flawed.run(flawed.CASES[name], tmp_path, seed, 1000, None) for seed in range(20)]
    assert sum(posterior.misfit_p < 0.01 for posterior in runs) >= 19
