"""Whole studies by ABC, against exact posteriors and known truths."""

import tomllib
from pathlib import Path

import numpy as np
import pytest
from astropy.cosmology import FlatLambdaCDM

import abcsn
from benchmarks.error_bars import mock_study
from tests.references import exact


def test_catalogue_level_matches_the_exact_posterior(tmp_path, rng):
    truth = exact.draw_truth(rng)
    exact.write_mock(tmp_path / "mock.txt", truth, 1000, rng)
    study = abcsn.Study(exact.study_content("mock.txt"), tmp_path)
    posterior = study.run()
    shift, width = exact.compare(
        posterior, exact.exact_samples(study, truth, seed=0, size=20_000)[0]
    )
    assert len(shift) == 10 and posterior.n_simulations < 10_000
    assert np.sqrt(np.mean(shift**2)) < 0.2 and abs(shift).max() < 0.6
    assert np.sqrt(np.mean(width**2)) < 0.07 and abs(width).max() < 0.2


@pytest.mark.parametrize(
    ("table", "covariance", "mean", "sd"),
    [
        ("pantheon/lcparam_DS17f.txt", "pantheon/sys_DS17f.txt", 0.297, 0.022),
        ("jla/jla_mub.txt", "jla/jla_mub_covmatrix.dat", 0.297, 0.034),
        ("union3/lcparam_full.txt", "union3/mag_covmat.txt", 0.358, 0.027),
        ("pantheon/lcparam_full_long_zhel.txt", None, 0.285, 0.013),
    ],
)
def test_released_hubble_diagrams(data, table, covariance, mean, sd):
    survey = {"data": table} | ({"covariance": covariance} if covariance else {})
    found = (
        abcsn.Study({"level": "distance", "survey": [survey]}, data / "hubble")
        .run()
        .summary()["Om"]
    )
    assert (found["mean"], found["sd"]) == (
        pytest.approx(mean, abs=0.003),
        pytest.approx(sd, abs=0.003),
    )


def test_surveys_cut_from_one_file_keep_their_shared_covariance(tmp_path, rng):
    z = np.geomspace(0.02, 1.2, 40)
    tilt = 0.1 * np.outer(np.log(z), np.log(z)) / 10
    covariance = tilt + 0.03**2 * np.eye(40)
    mu = rng.multivariate_normal(FlatLambdaCDM(70, 0.3).distmod(z).value, covariance)
    np.savetxt(
        tmp_path / "mu.txt",
        np.c_[z, mu, np.full(40, 0.03), np.arange(40) % 2],
        header="z mu mu_err set",
    )
    np.savetxt(tmp_path / "cov.txt", tilt)
    shared = {"data": "mu.txt", "covariance": "cov.txt", "cuts": {"z": {"min": 0.05}}}
    surveys = [shared | {"where": {"set": number}} for number in (0, 1)]
    found = abcsn.Study({"level": "distance", "survey": surveys}, tmp_path).run().summary()["Om"]

    kept, grid = z > 0.05, np.linspace(0.001, 0.999, 300)
    weight = np.linalg.inv(covariance[np.ix_(kept, kept)] + 100)
    residuals = [mu[kept] - FlatLambdaCDM(70, Om).distmod(z[kept]).value for Om in grid]
    density = np.exp([-0.5 * r @ weight @ r for r in residuals])
    sd = np.sqrt(np.cov(grid, aweights=density))
    assert found["mean"] == pytest.approx(np.average(grid, weights=density), abs=0.1 * sd)
    assert found["sd"] == pytest.approx(sd, rel=0.07)


def test_light_curve_level_undoes_a_selection_that_biases_a_run_which_ignores_it(tmp_path):
    survey = {"cadence": "des", "selection": {"probit": {"m50": 22.3, "width": 0.15, "band": "i"}}}
    fixed = {"alpha": 0.14, "beta": 3.1, "x1_mean": 0, "x1_sigma": 1, "c_mean": 0, "c_sigma": 0.08}
    content = {
        "level": "light-curve",
        "model": {"source": "builtin"},
        "parameters": fixed | {"M": -19.3, "sigma_int": 0.2},
    }
    abcsn.Study(content | {"survey": survey | {"supernovae": 900}}).simulate({"Om": 0.3}).write(
        tmp_path / "m.fitres"
    )
    pulls = []
    for selection in (survey["selection"], "none"):
        study = abcsn.Study(
            content | {"survey": survey | {"data": "m.fitres", "selection": selection}}, tmp_path
        )
        found = study.run(simulations=2500).summary()["Om"]
        pulls.append((found["mean"] - 0.3) / found["sd"])
    assert abs(pulls[0]) < 3 and pulls[1] > 5


def test_a_magnitude_limit_that_is_too_deep_is_caught(tmp_path, rng):
    warning = mock_study(tmp_path, 3000, rng, m50=25.0).run(simulations=8000).warnings[0]
    assert "does not reproduce the data" in warning and "mean c" in warning


def test_foundation_and_ps1_reject_one_gaussian_population_with_grey_scatter(data, tmp_path):
    (tmp_path / "data").symlink_to(data)
    example = Path(__file__).parents[2] / "examples/foundation_ps1.toml"
    content = tomllib.loads(example.read_text()) | {"parameters": {"sigma_v": 250}}
    for section in (content, content["survey"][0]):
        del section["population"]
    del content["scatter"], content["survey"][0]["parameters"]
    posterior = abcsn.Study(content, tmp_path).run(simulations=3000)
    found = posterior.summary()["Om"]
    assert 0.2 < found["mean"] < 0.5 and found["sd"] < 0.1 and posterior.misfit_p < 0.05
