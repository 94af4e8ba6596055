import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import abcsn
from abcsn.analyses.calibration import Calibration
from tests.references.wrong_error_bars import (
    overconfident,
    returning_the_prior,
    small_distance_study,
)

PRIOR = {"a": stats.norm()}


def noisy(theta, rng):
    return rng.normal(theta, 0.5)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return small_distance_study(tmp_path_factory.mktemp("calibration"))


@pytest.fixture(scope="module")
def exact():
    """The exact posteriors of `noisy`, at evenly spread ranks and data."""
    rank = (np.arange(120)[:, None] + 0.5) / 120
    mean = np.sqrt(0.8) * stats.norm.ppf(np.random.default_rng(0).permutation(rank))
    sd = np.full((120, 1), np.sqrt(0.2))
    truth = stats.norm.ppf(rank, mean, sd)
    return Calibration(("a",), truth, rank, mean, sd, np.ones(1), np.ones(120), rank[:, 0])


def test_exact_posteriors_pass(exact):
    row = exact.statistics()["a"]
    assert exact.faults() == []
    assert row["coverage_68_error"] == pytest.approx(np.sqrt(0.68 * 0.32 / 120))
    assert (row["bias"], row["contraction"]) == pytest.approx((0, 0.8))


def test_an_overconfident_posterior_fails(exact):
    assert any("overconfident" in fault for fault in overconfident(exact, 0.6).faults())


def test_a_posterior_that_returns_the_prior_is_exposed(exact):
    assert "only return the prior" in returning_the_prior(exact, PRIOR).faults()[-1]


def test_unconverged_runs_are_counted_and_many_are_a_fault(exact):
    few, many = (replace(exact, converged=np.arange(120) >= count) for count in (3, 30))
    assert few.faults() == [] and "all the same: 3." in " ".join(few.notes())
    assert "30 of the 120 runs did not converge" in many.faults()[0]


def test_it_resumes_after_ctrl_c_and_grows(study, tmp_path):
    def interrupt(done, total):
        if done == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        abcsn.calibrate(study, 3, out=tmp_path, progress=interrupt)
    written = (tmp_path / "store/mock-00001.npz").stat().st_mtime_ns
    grown = abcsn.calibrate(study, 4, out=tmp_path)
    assert (tmp_path / "store/mock-00001.npz").stat().st_mtime_ns == written
    np.testing.assert_array_equal(grown.rank[:3], abcsn.calibrate(study, 3).rank)
    record = json.loads((tmp_path / "calibration.json").read_text())
    assert record["ranks"]["Om"] == grown.rank[:, 0].tolist()
    assert record["unconverged"] == (grown.converged == 0).sum()
    assert (tmp_path / "calibration.png").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(abcsn.InputError, match="holds another run"):
        study.run(out=tmp_path)


def test_any_simulator_can_be_calibrated():
    result = abcsn.calibrate((noisy, PRIOR), 10, simulations=600)
    assert result.statistics()["a"]["contraction"] == pytest.approx(0.8, abs=0.04)
