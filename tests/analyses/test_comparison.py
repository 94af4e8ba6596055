import csv
import json

import numpy as np
import pytest
from astropy.cosmology import FlatwCDM

import abcsn
from benchmarks import exact


def test_every_method_but_plain_chi2_undoes_a_magnitude_limit(tmp_path, rng):
    truth = {name: np.mean(ends) for name, ends in exact.TRUTH_RANGES.items()}
    truth |= {"w": -1, "sigma_int": 0.25}
    exact.write_mock(tmp_path / "mock.txt", truth, 1000, rng)
    held = {name: truth[name] for name in ("M", "alpha", "beta", "x1_mean", "x1_sigma", "c_sigma")}
    study = abcsn.Study(exact.study_content(tmp_path / "mock.txt") | {"parameters": held})
    result = abcsn.compare(study, out=tmp_path / "out", simulations=6000)
    rows = list(csv.DictReader((tmp_path / "out/compare.csv").read_text().splitlines()))
    shifts = {
        row["method"]: float(row["shift_in_sigma"]) for row in rows if row["parameter"] == "Om"
    }
    assert shifts["chi2"] > 3
    corrected = result.posteriors["chi2-corrected"].summary()["Om"]
    assert abs(corrected["mean"] - truth["Om"]) < 3 * corrected["sd"]
    for method in ("abc", "synthetic"):
        shift, width = exact.compare(
            result.posteriors[method], result.posteriors["hierarchical"].samples
        )
        assert abs(shift).max() < 0.3 and abs(width).max() < 0.12
    assert (tmp_path / "out/compare.png").stat().st_size > 10_000
    assert abcsn.load(tmp_path / "out/chi2").method == "chi2"


@pytest.fixture
def diagram(tmp_path):
    z = np.linspace(0.03, 1.5, 60)
    mu = FlatwCDM(70, 0.3, w0=-0.6).distmod(z).value
    np.savetxt(tmp_path / "d.txt", np.c_[z, mu, 0.01 + 0 * z], header="z mu mu_err")
    return abcsn.Study({"level": "distance", "survey": {"data": "d.txt"}}, tmp_path)


def test_evidence_aic_and_bic_pick_the_true_cosmology(diagram, tmp_path):
    diagram = abcsn.Study(diagram.content | {"sampling": {"effective_samples": 500}}, tmp_path)
    result = abcsn.weigh_models(diagram, out=tmp_path / "out")
    table = result.columns
    assert table["model"].tolist() == ["LCDM", "wCDM", "w0wa"]
    assert table["log_bayes_factor"].argmax() == table["delta_bic"].argmin() == 1
    assert table["log_bayes_factor"][0] < -10
    lcdm, wcdm = (result.posteriors[name].statistics["chi2"] for name in ("LCDM", "wCDM"))
    assert -np.diff(table["delta_aic"])[0] == pytest.approx(lcdm - wcdm - 2)
    assert -np.diff(table["delta_bic"])[0] == pytest.approx(lcdm - wcdm - np.log(60))
    assert (
        json.loads((tmp_path / "out/choice.json").read_text())["models"]["wCDM"]["probability"]
        > 0.5
    )
    other = abcsn.Study(
        diagram.content | {"survey": {"data": "d.txt", "cuts": {"z": [0, 1]}}}, tmp_path
    )
    with pytest.raises(abcsn.InputError, match="the same data"):
        abcsn.weigh_models({"all": diagram, "near": other})


def test_calibration_of_chi2_passes_on_distances_and_fails_under_selection(diagram, catalogue):
    quick = {"sampling": {"effective_samples": 300}}
    probe = {"kind": "gaussian", "quantities": ["Om"], "mean": [0.3], "sd": [0.005]}
    study = abcsn.Study(diagram.content | quick | {"probe": probe}, diagram.folder)
    assert not abcsn.calibrate(study, 25, method="chi2").faults()
    held = {"M": -19.3, "alpha": 0.14, "beta": 3.1, "sigma_int": 0.3, "Om": {"uniform": [0.2, 0.4]}}
    biased = abcsn.calibrate(
        abcsn.Study(catalogue | quick | {"parameters": held}), 8, method="chi2"
    )
    assert biased.names == ("Om",) and biased.faults()
