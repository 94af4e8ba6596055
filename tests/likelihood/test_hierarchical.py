import csv

import jax
import jax.scipy.special
import numpy as np
import pytest
from scipy import stats

import abcsn
from abcsn.likelihood.synthetic import unbiased_log_density
from abcsn.likelihood.term import Backend
from abcsn.study.likelihoods import likelihood_of
from benchmarks import exact

PROBIT = {"probit": {"m50": 22.3, "width": 0.2}}
CUTS = {"x1": [-2, 2.5], "c": [-0.3, 0.2]}


def mocked(folder, survey, parts, truth, count, level="catalogue"):
    """A study of a mock of its own model, the mock, and the true theta."""
    content = {"level": level} | parts
    making = {"supernovae": count, "redshifts": [0.05, 0.6]}
    mock = abcsn.Study(content | {"survey": survey | making}).simulate(truth)
    mock.write(folder / "m.fitres")
    study = abcsn.Study(content | {"survey": survey | {"data": "m.fitres"}}, folder)
    return study, mock


def target_of(study, method="hierarchical"):
    with study.simulator(1, None, "tripp") as simulator:
        target = likelihood_of(method, simulator, np.random.default_rng(0)).target()
    target.parallel_map = map
    return target


def pulls_at(study, truth):
    """How far one Newton step from the truth goes, in σ, for each parameter with the rest known."""
    target = target_of(study)
    point = np.array([stats.norm.ppf(study.priors[n].cdf(truth[n])) for n in target.space.names])
    steps = 2e-3 * np.eye(len(point))
    middle, *sides = target.log_likelihood(np.vstack([point, point + steps, point - steps]))
    above, below = np.reshape(sides, (2, -1))
    return dict(
        zip(
            target.space.names,
            (above - below) / 2 / np.sqrt(2 * middle - above - below),
            strict=True,
        )
    )


@pytest.mark.parametrize(
    ("survey", "parts", "truth"),
    [
        (
            {"cuts": CUTS},
            {"parameters": {"x1_drift": "free", "c_step": "free", "x1_widening": 0.5}},
            {"x1_drift": 0.5, "c_step": 0.03},
        ),
        ({}, {"population": {"x1": "two-component", "c": "asymmetric"}}, {}),
        ({}, {"scatter": "dust"}, {"sigma_int": 0.05}),
        ({}, {"parameters": {"contamination": "free"}}, {"contamination": 0.1}),
        ({"redshift_error": 0.03}, {}, {}),
    ],
)
def test_the_likelihood_peaks_at_the_simulators_truth(tmp_path, survey, parts, truth):
    study, mock = mocked(tmp_path, survey | {"selection": PROBIT}, parts, truth, 8000)
    pulls = pulls_at(study, mock.truth)
    assert max(map(abs, pulls.values())) < 3.7, pulls


def test_selection_on_a_peak_is_calibrated_from_light_curves(tmp_path):
    survey = {"cadence": "des", "selection": {"probit": {"m50": 22.0, "width": 0.15, "band": "r"}}}
    parts = {
        "model": {"source": "builtin"},
        "parameters": {"alpha": 0.14, "beta": 3.1, "sigma_int": 0.2},
    }
    study, mock = mocked(tmp_path, survey, parts, {}, 2500, "light-curve")
    pulls = pulls_at(study, mock.truth)
    assert max(abs(pulls[name]) for name in ("Om", "M", "c_mean", "x1_mean")) < 3.5, pulls
    ignoring = study.content | {"survey": survey | {"data": "m.fitres", "selection": "none"}}
    assert pulls_at(abcsn.Study(ignoring, tmp_path), mock.truth)["Om"] > 10


def test_a_covariance_is_marginalised_exactly_without_selection(catalogue, tmp_path, rng):
    rows = np.loadtxt(catalogue["survey"][0]["data"], skiprows=1)
    np.savetxt(tmp_path / "sys.txt", np.full((len(rows),) * 2, 0.05**2))
    catalogue["survey"][0]["selection"] = "none"
    plain, point = abcsn.Study(catalogue), rng.normal(0, 0.1, (1, 10))
    catalogue["survey"][0]["covariance"] = str(tmp_path / "sys.txt")
    target, offsets = target_of(abcsn.Study(catalogue)), np.linspace(-0.5, 0.5, 1001)
    theta = np.repeat(target.space.parameters(point), len(offsets), axis=0)
    theta[:, list(plain.priors).index("M")] += offsets
    heights = plain.log_likelihood(theta) + stats.norm.logpdf(offsets, 0, 0.05)
    expected = heights.max() + np.log(np.trapezoid(np.exp(heights - heights.max()), offsets))
    assert target.log_likelihood(point)[0] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("method", ["hierarchical", "chi2"])
def test_jax_traces_the_same_likelihood_with_a_finite_gradient(tmp_path, method, rng):
    survey = {"selection": PROBIT, "cuts": CUTS | {"mB": {"max": 25}}, "redshift_error": 0.01}
    parts = {"scatter": "dust", "parameters": {"contamination": 0.05, "Ok": "free"}}
    target = target_of(mocked(tmp_path, survey, parts, {}, 30)[0], method)
    backend, point = (
        Backend(jax.numpy, jax.scipy.special),
        rng.normal(0, 0.2, (1, target.dimension)),
    )
    with jax.enable_x64():
        value, slope = jax.jit(
            jax.value_and_grad(
                lambda p: target.function(p, target.space.parameters(p, backend), backend)[0]
            )
        )(point)
    assert float(value) == pytest.approx(target.log_likelihood(point)[0], abs=1e-8)
    assert np.isfinite(slope).all()


def test_latents_are_calibrated_and_find_the_outliers(tmp_path):
    survey = {"cadence": "des", "selection": "none", "noise_scale": 2}
    held = {"Om": 0.3, "alpha": 0.14, "beta": 3.1, "x1_mean": 0, "x1_sigma": 1, "c_mean": 0}
    held |= {"c_sigma": 0.08, "sigma_int": 0.1, "contamination": 0.1}
    held |= {"contamination_offset": 1.5, "contamination_sigma": 0.2}
    parts = {"model": {"source": "builtin"}, "parameters": held}
    _, mock = mocked(tmp_path, survey, parts, {}, 400, "light-curve")
    survey = {"data": "m.fitres", "selection": "none"}
    study = abcsn.Study({"level": "catalogue", "survey": survey, "parameters": held}, tmp_path)
    posterior = study.run("hierarchical", out=tmp_path / "run", latents=True)
    found, true = study.latents(posterior), mock.columns
    assert ((found["outlier"] > 0.5) == (true["SIM_NON_IA"] == 1)).mean() > 0.98
    for name in ("x1", "c"):
        error = found[name] - true[f"SIM_{name}"]
        assert 0.75 < (error / found[f"{name}_sd"]).std() < 1.1
        assert error.std() < 0.9 * (true[name] - true[f"SIM_{name}"]).std()
    rows = list(csv.DictReader((tmp_path / "run/latents.csv").read_text().splitlines()))
    assert float(rows[7]["x1"]) == pytest.approx(found["x1"][7], abs=1e-6)


def test_the_finite_sample_density_is_unbiased(rng):
    mean, count = np.array([0.8, -0.5, 0.3]), 14
    estimates = np.exp(unbiased_log_density(rng.normal(mean, [1, 2, 0.5], (200_000, count, 3))))
    expected = stats.norm.pdf(0, mean, [1, 2, 0.5]).prod()
    assert estimates.mean() == pytest.approx(expected, abs=4 * stats.sem(estimates))
    assert stats.sem(estimates) < 0.003 * expected


def test_fresh_simulations_give_the_exact_posterior_within_their_budget(catalogue):
    held = {"w": -1, "alpha": 0.14, "beta": 3.1, "sigma_int": 0.12, "x1_mean": 0, "x1_sigma": 1}
    content = catalogue | {"parameters": held | {"c_mean": 0, "c_sigma": 0.08}}
    truth = {name: np.mean(ends) for name, ends in exact.TRUTH_RANGES.items()} | content[
        "parameters"
    ]
    exact.write_mock(catalogue["survey"][0]["data"], truth, 60, np.random.default_rng(1))
    study = abcsn.Study(content | {"synthetic": {"fresh": True}})
    fresh, reference = study.run("synthetic", simulations=150_000), study.run("hierarchical")
    shift, width = exact.compare(fresh, reference.samples)
    assert fresh.converged and fresh.n_simulations <= 150_000
    assert abs(shift).max() < 0.6 and abs(width).max() < 0.2  # the summaries lose a little
    assert abs(exact.compare(fresh, study.run("synthetic").samples)[0]).max() < 0.2
    short = study.run("synthetic", simulations=9000)
    assert not short.converged and short.n_simulations <= 9000
    with pytest.raises(abcsn.InputError, match="needs one of the samplers"):
        study.run("synthetic", sampler="hmc")
