import json

import numpy as np
import pytest
from scipy import stats

import abcsn
from benchmarks.error_bars import overconfident, returning_the_prior


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("calibration")
    abcsn.Study({"level": "distance", "survey": {"supernovae": 100}}).simulate().write(
        folder / "m.fitres"
    )
    return abcsn.Study(
        {"level": "distance", "survey": {"data": "m.fitres"}, "abc": {"simulations": 700}}, folder
    )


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


def test_it_resumes_and_grows(study, calibration, tmp_path):
    abcsn.calibrate(study, 3, out=tmp_path)
    written = (tmp_path / "store/mock-00002.npz").stat().st_mtime_ns
    grown = abcsn.calibrate(study, 5, out=tmp_path)
    assert (tmp_path / "store/mock-00002.npz").stat().st_mtime_ns == written
    np.testing.assert_array_equal(grown.rank, calibration.rank[:5])
    assert (
        json.loads((tmp_path / "calibration.json").read_text())["ranks"]["Om"]
        == grown.rank[:, 0].tolist()
    )
    assert (tmp_path / "calibration.png").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(abcsn.InputError, match="holds another run"):
        study.run(out=tmp_path)


def test_any_simulator_can_be_calibrated():
    result = abcsn.calibrate(
        (lambda t, rng: rng.normal(t, 0.5), {"a": stats.norm()}), 10, simulations=600
    )
    assert result.statistics()["a"]["contraction"] == pytest.approx(0.8, abs=0.04)
