"""One gross flaw of each kind. The test's power and uniformity are in benchmarks/studies."""

from dataclasses import replace

import numpy as np
import pytest
from astropy.cosmology import FlatLambdaCDM

import abcsn
from tests.references.flawed import catalogue_study, distance_study


def diagram(tmp_path, rng, change, count=300, name="mu.txt"):
    """A survey of Ωm = 0.3 whose noise, in σ, is `change(noise, z)`."""
    z, error = np.sort(rng.uniform(0.02, 1.2, count)), rng.uniform(0.1, 0.2, count)
    mu = FlatLambdaCDM(70, 0.3).distmod(z).value + error * change(rng.standard_normal(count), z)
    np.savetxt(tmp_path / name, np.c_[z, mu, error], header="z mu mu_err")
    return {"name": name.removesuffix(".txt"), "data": str(tmp_path / name)}


def sound(noise, z):
    return noise


def run(*surveys, **parts):
    study = abcsn.Study({"level": "distance", "survey": list(surveys)} | parts)
    return study.run(simulations=1500, workers=1)


def finding(posterior):
    assert posterior.misfit_p < 0.01 and posterior.fits is False
    (warning,) = (text for text in posterior.warnings if "does not reproduce" in text)
    return warning


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda n, z: 1.5 * n / n.std(), "scatter 1.5"),
        (lambda n, z: 0.5 * n, "too large"),
        (lambda n, z: 0 * n, "too large"),
        (lambda n, z: n + 6 * (np.arange(300) % 12 == 0), "There is a faint tail"),
        (lambda n, z: n - 6 * (np.arange(300) % 12 == 0), "There is a bright tail"),
        (lambda n, z: n + 9 * (np.arange(300) == 100), "largest Hubble residual is"),
        (lambda n, z: n * np.where(z < 0.6, 0.4, 1.35), "Distant supernovae scatter more"),
        (lambda n, z: n + np.sin(12 * z), "Largest pulls: Hubble residual, order"),
    ],
)
def test_a_flaw_in_distances_is_named(change, words, tmp_path, rng):
    assert words in finding(run(diagram(tmp_path, rng, change)))


def test_the_survey_at_fault_is_named(tmp_path, rng):
    good = diagram(tmp_path, rng, sound, 600, "good.txt")
    noisy = diagram(tmp_path, rng, lambda n, z: 2.2 * n, 40, "noisy.txt")
    faint = diagram(tmp_path, rng, lambda n, z: n + 1.2, 40, "faint.txt")
    assert "In noisy, the Hubble residuals scatter" in finding(run(good, noisy))
    assert "supernovae of faint are fainter" in finding(run(good, faint))


def test_errors_that_silence_a_supernova_or_are_slightly_large_are_no_misfit(tmp_path, rng):
    survey = diagram(tmp_path, rng, lambda n, z: 0.95 * n / n.std(), 4000)
    rows = np.loadtxt(survey["data"])
    rows[::15, 2] *= 30
    np.savetxt(survey["data"], rows, header="z mu mu_err")
    posterior = run(survey)
    assert posterior.pulls["Hubble scatter over expected"] < -3
    assert not any("too large" in warning for warning in posterior.warnings)


def test_chi2_on_distances_sees_a_tail_that_leaves_chi2_as_it_should_be(tmp_path, rng):
    def with_tail(noise, z):
        noise = noise + 8 * (np.arange(300) % 15 == 0)
        return noise / noise.std()

    content = {"level": "distance", "survey": diagram(tmp_path, rng, with_tail)}
    posterior = abcsn.Study(content | {"sampling": {"effective_samples": 200}}).run("chi2")
    assert posterior.statistics["p_value"] > 0.1 and "faint tail" in finding(posterior)


def test_the_test_is_outside_the_budget_and_the_same_on_any_threads(tmp_path, rng):
    content = catalogue_study(tmp_path, rng, 100, known=("w", "alpha", "beta", "x1_sigma"))
    one, two = (abcsn.Study(content).run(simulations=600, workers=n) for n in (1, 2))
    assert one.n_simulations == 600 and "faint tail" in one.pulls
    assert one.counts["kept"] <= 600 * 100
    assert (one.misfit_p, one.pulls) == (two.misfit_p, two.pulls)


POPULATION = ("w", "alpha", "beta", "x1_mean", "x1_sigma", "c_mean", "c_sigma")


def own_summary(data):
    residual = data["mB"] + 0.14 * data["x1"] - 3.1 * data["c"] - 5 * np.log10(data["z"])
    return np.c_[residual.mean(axis=1), residual.std(axis=1)]


@pytest.mark.parametrize(
    ("features", "options"),
    [
        ("moments", {"simulations": 1000}),
        ("tripp", {"simulations": 1000}),
        ("moments", {"simulations": 1000, "summary": own_summary}),
        ("moments", {"simulations": 1500, "method": "synthetic"}),
        ("moments", {"method": "hierarchical"}),
    ],
)
def test_contaminated_fits_are_a_misfit_whatever_made_the_posterior(
    features, options, tmp_path, rng
):
    content = catalogue_study(tmp_path, rng, 400, contamination=0.08, known=POPULATION)
    content |= {"abc": {"features": features}, "sampling": {"effective_samples": 100}}
    posterior = abcsn.Study(content).run(workers=1, **options)
    assert "faint tail" in finding(posterior)
    assert ("summary 0" in posterior.pulls) == ("summary" in options)
    assert posterior.predictive.shape[1] == len(posterior.observed) == len(posterior.pulls)


def test_errors_of_fits_are_judged_although_the_intrinsic_scatter_is_free(tmp_path, rng):
    content = catalogue_study(tmp_path, rng, 400, error_factor=2, known=POPULATION)
    assert "errors were too small" in finding(abcsn.Study(content).run(simulations=1000))


def test_quoted_errors_are_compared_with_those_of_simulated_light_curves(tmp_path):
    held = {"alpha": 0.14, "beta": 3.1, "x1_mean": 0, "x1_sigma": 1, "c_mean": 0, "c_sigma": 0.08}
    content = {"level": "light-curve", "model": {"source": "builtin"}, "parameters": held}
    survey = {"cadence": "des", "selection": "none"}
    mock = abcsn.Study(content | {"survey": survey | {"supernovae": 40}}).simulate()
    columns = mock.columns | {"x1ERR": 2 * mock.columns["x1ERR"]}
    replace(mock, columns=columns).write(tmp_path / "m.fitres")
    study = abcsn.Study(content | {"survey": survey | {"data": "m.fitres"}}, tmp_path)
    assert "The errors of x1 are" in finding(study.run(simulations=500))


OM = {"kind": "gaussian", "quantities": ["Om"], "sd": [0.01]}


def test_a_probe_in_tension_is_named(tmp_path, rng):
    survey = diagram(tmp_path, rng, sound, 1000)
    assert "tension between probe[1]" in finding(run(survey, probe=OM | {"mean": [0.45]}))


def test_the_pull_of_a_precise_probe_is_its_tension_whatever_the_seed(tmp_path, rng):
    survey = diagram(tmp_path, rng, sound)
    alone = run(survey).summary()["Om"]
    probe = OM | {"mean": [alone["mean"] + 2 * alone["sd"]], "sd": [0.03 * alone["sd"]]}
    for seed in range(3):
        pulls = list(run(survey, probe=probe, seed=seed).pulls.values())
        assert pulls[-1] == pytest.approx(2, abs=0.5)


def test_probes_alone_are_tested_against_each_other():
    def chi2(*means):
        probes = [OM | {"mean": [mean]} for mean in means]
        content = {"level": "distance", "probe": probes, "sampling": {"effective_samples": 500}}
        return abcsn.Study(content).run("chi2")

    assert "tension" in finding(chi2(0.3, 0.38))
    assert chi2(0.3, 0.314).misfit_p == pytest.approx(0.32, abs=0.08)  # they differ by 1σ
    assert chi2(0.3).misfit_p > 0.5


def test_a_blind_study_with_a_probe_shows_no_pull_that_depends_on_cosmology(tmp_path, rng):
    posterior = run(diagram(tmp_path, rng, sound, 1000), probe=OM | {"mean": [0.5]}, blind=True)
    shown = " ".join([finding(posterior), *posterior.pulls, *posterior.summary_names])
    assert "tension" in shown and "measured" not in shown and "order" not in shown


def test_a_prior_that_excludes_the_data_is_a_misfit(tmp_path, rng):
    content = distance_study(tmp_path, rng, 1000) | {"parameters": {"Om": {"normal": [0.8, 0.005]}}}
    assert "priors allow" in finding(abcsn.Study(content).run(simulations=1500))
