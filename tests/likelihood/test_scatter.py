"""χ² on mB, x1 and c, with the intrinsic scatter set for χ²/dof = 1."""

import json

import numpy as np
import pytest
from astropy.cosmology import FlatLambdaCDM
from scipy import optimize

import abcsn
from abcsn.analyses.same_errors import with_same_errors

COUNT = 300
ERRORS = np.array([0.04, 0.3, 0.04])
COSMOLOGY = FlatLambdaCDM(70, 0.3)
QUIET = {"Om": 0.3, "sigma_v": 0, "sigma_lens": 0}


@pytest.fixture(autouse=True)
def brief_annealing(monkeypatch):
    """These fits have one peak, which the final climb finds."""
    monkeypatch.setattr("abcsn.likelihood.samplers.optimise._MOST_ANNEALING_STEPS", 2)


@pytest.fixture
def survey(tmp_path, rng):
    """Writes a survey with β = 3.1, whose stated errors are `stated` times the real ones."""

    def survey(name="a", scatter=0.1, stated=1.0, count=COUNT, **keys):
        z = rng.uniform(0.02, 1, count)
        x1, c = rng.normal(0, [[1], [0.08]], (2, count))
        mB = COSMOLOGY.distmod(z).value - 19.3 - 0.14 * x1 + 3.1 * c + rng.normal(0, scatter, count)
        rows = np.c_[z, rng.normal(np.c_[mB, x1, c], ERRORS), np.tile(stated * ERRORS, (count, 1))]
        np.savetxt(tmp_path / f"{name}.txt", rows, header="z mB x1 c mB_err x1_err c_err")
        return {"name": name, "data": str(tmp_path / f"{name}.txt"), "selection": "none"} | keys

    return survey


def study_of(*surveys, parameters=(), **parts):
    content = {
        "level": "catalogue",
        "survey": list(surveys),
        "parameters": QUIET | dict(parameters),
    }
    return abcsn.Study(content | parts)


def fit(*surveys, **parts):
    return study_of(*surveys, **parts).run("chi2", sampler="anneal", workers=1)


def fields_fit(survey, errors=ERRORS):
    """M, α, β and the scatter, by scipy alone."""
    z, mB, x1, c = np.loadtxt(survey["data"]).T[:4]
    magnitude = mB - COSMOLOGY.distmod(z).value

    def best(scatter):
        def pulls(p):
            variance = np.square([1, p[1], p[2]]) @ errors**2 + scatter**2
            return (magnitude - p[0] + p[1] * x1 - p[2] * c) / np.sqrt(variance)

        return optimize.least_squares(pulls, [-19.3, 0.14, 3])

    scatter = optimize.brentq(lambda s: 2 * best(s).cost - (len(z) - 3), 0.01, 1)
    return dict(zip(["M", "alpha", "beta", "sigma_int"], [*best(scatter).x, scatter], strict=True))


def test_the_default_is_the_fields_fit_and_claims_no_goodness_of_fit(survey, tmp_path):
    own = survey()
    found = study_of(own).run("chi2", sampler="anneal", out=tmp_path / "run")
    assert found.best_fit == pytest.approx(fields_fit(own), abs=2e-4)
    assert found.names == ("M", "alpha", "beta") and "sigma_int" not in str(found.unused)
    assert found.statistics["chi2"] == pytest.approx(COUNT - 3, abs=0.01)
    assert found.fits is None and not found.statistics.keys() & {"p_value", "aic", "bic"}
    assert json.loads((tmp_path / "run/summary.json").read_text())["best_fit"] == found.best_fit


def test_only_the_log_determinant_pulls_beta_low(survey):
    own = survey(count=2000)
    assert fit(own).best_fit["beta"] == pytest.approx(3.1, abs=0.25)  # 5σ
    gaussian = fit(own, chi2={"log_determinant": True})
    assert gaussian.best_fit["beta"] == pytest.approx(3.1 / (1 + (0.04 / 0.08) ** 2), abs=0.25)
    assert "sigma_int" in gaussian.names and gaussian.fits is None and "aic" in gaussian.statistics


def test_least_squares_takes_the_whole_scatter_from_the_data(survey):
    own = survey(scatter=0.4)
    found = fit(own, chi2={"errors": "none"})
    assert found.best_fit == pytest.approx(fields_fit(own, np.zeros(3)), abs=2e-4)


def test_a_fixed_scatter_stays_fixed_and_is_tested(survey):
    found = fit(survey(scatter=0.2), parameters={"sigma_int": 0.05})
    assert "sigma_int" not in found.best_fit and found.statistics["p_value"] < 1e-6
    assert found.verdict == "misfit"


def test_velocities_and_lensing_are_held(survey):
    own = survey()
    found, held = (fit(own, parameters={"sigma_v": v}) for v in ({"uniform": [100, 400]}, 250))
    assert found.best_fit == held.best_fit and "the prior of sigma_v (held at 250)" in found.unused
    probe = {"kind": "gaussian", "quantities": ["sigma_v"], "mean": [250], "sd": [20]}
    with pytest.raises(abcsn.InputError, match=r"a probe measures sigma_v.*log_determinant"):
        fit(own, parameters={"sigma_v": "free"}, probe=probe)


@pytest.mark.parametrize(
    ("made", "prior", "bound"),
    [
        ({"scatter": 0.01, "stated": 1.6}, "free", 0.0),
        ({"scatter": 0.5}, "free", 0.3),
        ({"scatter": 0.3}, {"normal": [0.1, 0.01]}, 0.13),
    ],
)
def test_it_is_a_misfit_if_no_scatter_will_do(survey, made, prior, bound):
    found = fit(survey(**made), parameters={"sigma_int": prior})
    assert found.best_fit["sigma_int"] == pytest.approx(bound) and found.verdict == "misfit"
    assert "No sigma_int within its prior" in found.warnings[0]


def test_each_survey_may_have_its_own_scatter_and_must_if_they_differ(survey):
    first, second = survey("a", 0.05, count=1000), survey("b", 0.25, count=1000)
    found = fit(first, second | {"parameters": {"sigma_int": "free"}})
    assert found.statistics["chi2_per_dof"] == pytest.approx(1, abs=1e-4) and found.fits is None
    assert found.best_fit["sigma_int"] < 0.1
    assert found.best_fit["b.sigma_int"] == pytest.approx(0.25, abs=0.035)
    assert fit(first, second).verdict == "misfit"


def test_the_scatter_does_not_hide_a_probe_that_disagrees(survey):
    probe = {"kind": "gaussian", "quantities": ["alpha"], "mean": [0.27], "sd": [0.015]}
    found = fit(survey(count=1000), probe=probe)
    assert found.verdict == "misfit" and "probe[1]" in found.warnings[0]


def test_models_are_compared_on_the_same_errors(survey):
    own, quick = survey(), {"sampling": {"effective_samples": 100}}
    held = {"alpha": 0.14, "beta": 3.1}
    models = {
        "right": study_of(own, parameters=held, **quick),
        "wrong": study_of(own, parameters=held | {"Om": 0.7}, **quick),
    }
    result = abcsn.weigh_models(models, workers=1)
    z, mB, x1, c = np.loadtxt(own["data"]).T[:4]
    right, wrong = (
        np.var(mB + 0.14 * x1 - 3.1 * c - FlatLambdaCDM(70, Om).distmod(z).value, ddof=1)
        for Om in (0.3, 0.7)
    )
    measurement = np.square([1, 0.14, 3.1]) @ ERRORS**2
    assert result.sigma_int == {"a": pytest.approx(np.sqrt(right - measurement), abs=1e-4)}
    rise = (COUNT - 1) * (wrong / right - 1)
    assert result.columns["delta_aic"] == pytest.approx([0, rise], abs=0.05)
    assert result.columns["log_bayes_factor"] == pytest.approx([0, -rise / 2], abs=0.3)
    assert result.posteriors["right"].fits is None


@pytest.mark.parametrize(
    "other",
    [
        {"parameters": {"sigma_int": 0.3}},
        {"parameters": {"sigma_lens": 0.1}},
        {"chi2": {"errors": "none"}},
    ],
)
def test_models_with_other_errors_are_refused(survey, other):
    own = survey()
    with pytest.raises(
        abcsn.InputError, match="second: its errors or scatter are not those of first"
    ):
        with_same_errors({"first": study_of(own), "second": study_of(own, **other)})


def test_pantheons_light_curve_fits(data):
    survey = {"data": "hubble/pantheon/Ancillary_G10.FITRES", "selection": "none"}
    survey["cuts"] = {"x1": [-3, 3], "c": [-0.3, 0.3]}
    study = abcsn.Study({"level": "catalogue", "survey": survey}, data)
    best = study.run("chi2", sampler="anneal").best_fit
    for name, value, error in [("Om", 0.323, 0.016), ("alpha", 0.145, 0.005), ("beta", 3.03, 0.06)]:
        assert best[name] == pytest.approx(value, abs=0.3 * error)


def test_jla_needs_no_more_scatter_and_takes_none_from_another_survey(data, survey):
    jla = {"name": "jla", "data": "hubble/jla/jla_lcparams.txt", "selection": "none"}
    alone = abcsn.Study({"level": "catalogue", "survey": jla}, data).run("chi2", sampler="anneal")
    assert alone.best_fit["sigma_int"] == 0 and alone.fits
    surveys = [jla, survey(scatter=0.2, parameters={"M": "free"})]
    both = abcsn.Study({"level": "catalogue", "survey": surveys}, data)
    best = both.run("chi2", sampler="anneal").best_fit
    assert best["jla.sigma_int"] < 0.03 and best["sigma_int"] == pytest.approx(0.2, abs=0.06)
