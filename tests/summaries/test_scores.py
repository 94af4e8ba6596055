"""The summary "scores". benchmarks/studies/test_summaries.py measures what it loses."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp

import abcsn
from abcsn.simulation import _summary_inputs
from abcsn.summaries.needs import Needs
from abcsn.summaries.working_fit import fitted_working_model
from abcsn_sim.catalogue import PACKED, Catalogue
from abcsn_sim.working_model import STANDARDISE, TERMS, VARIANCES, WorkingModel, score_terms
from tests.references.exact import CORRELATION
from tests.references.surveys import numbered_mock
from tests.summaries.information import study_with_ages
from tests.summaries.noise import catalogues

GAUSSIAN = {"magnitude": 20.0, "x1_mean": 0.3, "c_mean": -0.06, "x1_slope": -0.03, "c_slope": -0.9}
GAUSSIAN |= {"grey_variance": 0.006, "x1_variance": 0.8, "c_variance": 0.003}
DUST = {"dust": 0.12, "dust_slope": 0.5, "dust_slope_variance": 0.7}
OUTLIERS = {"outlier_share": 0.1, "outlier_offset": 0.8, "outlier_variance": 0.4}
ERRORS = CORRELATION * np.outer([0.05, 0.4, 0.04], [0.05, 0.4, 0.04])


def log_density(values, p):
    """Of standardised values [supernova, quantity], by quadrature over E(B−V)."""
    mixing = np.array([[1, p["x1_slope"], p["c_slope"]], [0, 1, 0], [0, 0, 1]])
    mean = mixing @ [p["magnitude"], p["x1_mean"], p["c_mean"]]
    covariance = mixing * [p[name] for name in VARIANCES] @ mixing.T
    covariance += STANDARDISE @ ERRORS @ STANDARDISE.T
    line, grey, tau = np.array([p["dust_slope"], 0, 1]), np.diag([1.0, 0, 0]), p["dust"]
    nodes, weights = np.polynomial.laguerre.laggauss(60)
    parts = [
        (mean + tau * node * line, covariance + p["dust_slope_variance"] * (tau * node) ** 2 * grey)
        for node in nodes
    ]
    offset, breadth = [p["outlier_offset"], 0, 0], p["outlier_variance"] * grey
    parts += [(centre + offset, spread + breadth) for centre, spread in parts]
    shares = np.r_[weights * (1 - p["outlier_share"]), weights * p["outlier_share"]]
    densities = [stats.multivariate_normal(*part).logpdf(values) for part in parts]
    return logsumexp(densities, axis=0, b=shares[:, None])


@pytest.mark.parametrize(("more", "tolerance"), [({}, 1e-3), (OUTLIERS, 0.01), (DUST, 0.25)])
def test_the_terms_are_the_derivatives_of_the_log_density(more, tolerance, rng):
    """Dust is cut into slices, so its scores are only close."""
    p, count = dict.fromkeys(WorkingModel._fields, 0.0) | GAUSSIAN | more, 300
    values = rng.normal([20.05, 0.3, -0.06], [0.15, 1, 0.06], (count, 3))
    values += rng.exponential(p["dust"], (count, 1)) * [0.5, 0, 1]
    values[:, 0] += 0.8 * (rng.random(count) < p["outlier_share"])
    errors = np.empty(6)
    errors[PACKED] = ERRORS
    data = Catalogue.of_fits(np.linalg.solve(STANDARDISE, values.T), np.tile(errors, (count, 1)).T)
    model = WorkingModel(**{name: np.full(count, value) for name, value in p.items()})
    found = score_terms(data, model.known(np.empty((count, 0))), np.empty((1, 0)), True)[0]
    terms = dict(zip(TERMS, found, strict=True))
    terms |= {name: (terms[name] - terms[f"expected {name}"]) / 2 for name in VARIANCES}
    at_truth = log_density(values, p)
    for name in GAUSSIAN | more:
        expected = (log_density(values, p | {name: p[name] + 1e-7}) - at_truth) / 1e-7
        assert np.linalg.norm(terms[name] - expected) < tolerance * np.linalg.norm(expected), name


def test_the_working_model_finds_the_population_behind_selection():
    truth, study = numbered_mock(1)
    inputs = _summary_inputs(study.problem)
    model, start = fitted_working_model(inputs, Needs.of(inputs)), 0
    for name, sample in inputs.samples.items():
        # These are three times the exact posterior's largest widths.
        assert model.limit[start] == pytest.approx(truth[f"{name}.m50"], abs=0.27)
        assert model.c_mean[start] == pytest.approx(truth[f"{name}.c_mean"], abs=0.033)
        assert model.x1_variance[start] ** 0.5 == pytest.approx(truth[f"{name}.x1_sigma"], abs=0.19)
        start += len(sample)


def test_a_surveys_own_parameters_move_its_own_features(rng):
    truth, study = numbered_mock(1)
    theta = np.array([truth[name] for name in study.priors])
    with study.simulator(1) as simulate:
        assert len(simulate.names) == 38
        noise = simulate(np.tile(theta, (50, 1)), rng).std(axis=0)
        for parameter, change, feature in [
            ("wide.x1_sigma", 0.3, "x1 scatter, in wide"),
            ("deep.sigma_int", 0.1, "Hubble residual scatter, in deep"),
            ("near.x1_mean", -1.0, "mean x1, in near"),
        ]:
            moved = theta + change * (np.array(list(study.priors)) == parameter)
            before, after = (
                simulate(np.tile(point, (10, 1)), np.random.default_rng(1)).mean(axis=0)
                for point in (theta, moved)
            )
            assert simulate.names[np.argmax(np.abs(after - before) / noise)] == feature


@pytest.mark.parametrize("supernovae", [10, 200])
def test_features_and_their_noise_are_finite_over_the_whole_prior(supernovae, rng):
    content = {"scatter": "dust", "population": {"x1": "two-component"}}
    content["parameters"] = {"contamination": "free", "ebv_tau_massive": "free"}
    study = study_with_ages(content, {}, supernovae)
    with study.simulator(1) as simulate:
        summary, checked = simulate.supernovae.summary, 0
        for theta in study.problem.prior.draw(20, rng):
            data = catalogues(simulate, theta, 1, rng)
            if data.complete[0]:
                assert np.isfinite(summary(data)).all()
                assert np.isfinite(summary.contributions(data)).all()
                checked += 1
    assert checked >= 10


def compare_devices():
    """Run by the test below, in a process where numba simulates a GPU."""
    from abcsn_sim.gpu import device

    content = {"scatter": "dust", "parameters": {"contamination": "free"}}
    probit = {"m50": {"uniform": [23, 24.5]}, "width": 0.3}
    survey = {"selection": {"probit": probit}, "supernovae": 12}
    content |= {"level": "catalogue"}
    columns = abcsn.Study(content | {"survey": survey}).simulate(seed=1).columns
    study = abcsn.Study(content | {"survey": {"selection": survey["selection"], "data": columns}})
    with study.simulator(1) as simulate:
        theta = [study.truth()[name] for name in study.priors]
        data = catalogues(simulate, theta, 1, np.random.default_rng(1))
        on_gpu = Catalogue(device.uploaded(data.rows), device.Gpu())
        summary = simulate.supernovae.summary
        np.testing.assert_allclose(summary(on_gpu), summary(data), rtol=0.01, atol=0.01)
        np.testing.assert_array_equal(summary.contributions(on_gpu), summary.contributions(data))


def test_a_simulated_gpu_gives_the_same_features():
    pytest.importorskip("numba_cuda", reason="numba-cuda is not made for this system")
    code = "from tests.summaries.test_scores import compare_devices; compare_devices()"
    environment = os.environ | {"NUMBA_ENABLE_CUDASIM": "1"}
    root = Path(__file__).parents[2]
    subprocess.run([sys.executable, "-c", code], env=environment, cwd=root, check=True)
