"""Refits against sncosmo, calibration errors, and posteriors from light curves."""

import numpy as np
import pytest

import abcsn
from tests.references import refits
from tests.study.test_surveys_in_full import BASE, DES, study


@pytest.mark.parametrize("name", ["DES", "SNLS", "SDSS"])
def test_other_surveys_refit_as_sncosmo_does(data, name):
    fits, bands, rows, _ = refits.refit(data, name, "sncosmo")
    theirs = [refits.by_sncosmo(fits, bands, i) for i in rows[:3]]
    assert (abs(refits.ours(fits, rows[:3]) - theirs) < [0.002, 0.02, 0.002]).all()


def survey_means(folder, parts, **survey):
    """The mean mB and c [simulation, (survey, quantity)] of two like surveys."""
    like = DES | {"redshifts": [0.3, 0.301], "supernovae": 30}
    surveys = [like | {"name": name} for name in "ab"]
    abcsn.Study(BASE | {"survey": surveys}).simulate().write(folder / "m.fitres")
    read = {"cadence": "des", "selection": "none", "data": "m.fitres"} | survey
    surveys = [read | {"name": name, "where": {"SURVEY": name}} for name in "ab"]
    both = abcsn.Study(BASE | parts | {"survey": surveys}, folder)

    def means(data):
        return np.transpose(
            [data[q][:, s : s + 30].mean(axis=1) for s in (0, 30) for q in ("mB", "c")]
        )

    with both.simulator(summary=means) as simulate:
        theta = np.tile([both.truth()[name] for name in both.priors], (600, 1))
        return simulate(theta, np.random.default_rng(0))


def test_calibration_errors_move_whole_surveys_together_if_correlated(write, tmp_path):
    exact = survey_means(tmp_path, {})
    apart = survey_means(tmp_path, {}, zero_point_error={"g": 0.05}) - exact
    assert apart[:, 1].std() > 0.015 and abs(np.corrcoef(apart.T)[1, 3]) < 0.15
    # The same error in every band is grey.
    labels = [f"{survey}.{band}" for survey in "ab" for band in "griz"]
    matrix = np.kron([[1, 0.5], [0.5, 1]], np.full((4, 4), 0.1**2))
    write("zp.txt", "\n".join(" ".join(map(str, row)) for row in matrix))
    systematics = {"zero_point_covariance": "zp.txt", "zero_point_bands": labels}
    grey = survey_means(tmp_path, {"systematics": systematics}) - exact
    np.testing.assert_allclose(grey.std(axis=0), [0.1, 0, 0.1, 0], atol=0.012)
    assert np.corrcoef(grey.T)[0, 2] == pytest.approx(0.5, abs=0.1)
    # The presets' E(B-V) is 0.015, and dust at z = 0.3 reddens by about that much.
    dusty = survey_means(tmp_path, {"systematics": {"mwebv_scale": 0.3}}) - exact
    assert dusty[:, 1].std() == pytest.approx(0.3 * 0.015, rel=0.3)
    assert np.corrcoef(dusty.T)[1, 3] > 0.9


@pytest.mark.parametrize("features", ["moments", "fluxes"])
def test_a_study_takes_light_curves_as_its_data(features, tmp_path):
    selection = {"probit": {"m50": 22.8, "width": 0.2, "band": "i"}}
    mock = study(supernovae=200, redshifts=[0.1, 0.6], selection=selection).simulate({"Om": 0.5})
    mock.write_light_curves(tmp_path / "curves")
    held = {name: mock.truth[name] for name in ("M", "x1_sigma", "c_sigma", "alpha", "beta")}
    survey = {"cadence": "des", "selection": selection, "data": "curves"}
    parts = {"survey": survey, "parameters": held, "abc": {"features": features}}
    posterior = abcsn.Study(BASE | parts, tmp_path).run(simulations=4000)
    found = posterior.summary()["Om"]
    assert abs(found["mean"] - 0.5) < 3 * found["sd"] < 0.15 and posterior.misfit_p > 0.003
    with pytest.raises(abcsn.InputError, match="the study's own data"):
        abcsn.Study(BASE | parts, tmp_path).simulate().write_light_curves(tmp_path / "curves")
