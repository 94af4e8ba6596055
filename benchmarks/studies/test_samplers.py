"""Each sampler against quadrature, and stopped halfway."""

from functools import partial

import numpy as np
import pytest
from scipy import stats

import abcsn
from abcsn.likelihood.samplers import sample
from abcsn.likelihood.samplers.space import Space
from abcsn.likelihood.samplers.target import Target
from tests.likelihood.test_hierarchical import mocked
from tests.likelihood.test_resuming import HELD, Work, gaussian_draws
from tests.references import published


@pytest.fixture(scope="module")
def quadrature(data):
    return published.pantheon_quadrature(data)


@pytest.mark.parametrize("sampler", published.SAMPLERS[:-1])
def test_each_sampler_finds_the_curved_wcdm_posterior_and_its_evidence(data, quadrature, sampler):
    evidence, mean, sd = quadrature
    posterior = published.study_of(data, "Pantheon", parameters=published.WCDM).run(
        "chi2", sampler=sampler
    )
    assert posterior.converged and posterior.ess > 1000
    assert (abs(posterior.samples.mean(axis=0) - mean) < 0.06 * sd).all()
    np.testing.assert_allclose(posterior.samples.std(axis=0), sd, rtol=0.05)
    assert posterior.statistics["chi2"] == pytest.approx(39.207, abs=0.002)
    if sampler in ("nested", "smc"):
        found = posterior.statistics
        assert abs(found["log_evidence"] - evidence) < 3 * found["log_evidence_error"] < 0.15


def test_nested_sampling_finds_both_modes_with_their_weights(rng):
    modes = [stats.multivariate_normal([-3, 2], 0.01), stats.multivariate_normal([3, -1], 0.04)]
    space = Space.of(dict.fromkeys("ab", stats.uniform(-5, 10)))

    def log_likelihood(_, theta, __):
        parts = [np.log(w) + mode.logpdf(theta) for w, mode in zip((0.3, 0.7), modes, strict=True)]
        return np.atleast_1d(np.logaddexp(*parts))

    draws = sample("nested", Target(space, log_likelihood, 1000), rng)
    assert (space.parameters(draws.points)[:, 0] < 0).mean() == pytest.approx(0.3, abs=0.025)
    assert draws.statistics["log_evidence"] == pytest.approx(-np.log(100), abs=0.05)


@pytest.mark.parametrize("sampler", published.SAMPLERS)
def test_each_sampler_resumes(sampler, tmp_path, monkeypatch):
    kind = "step" if sampler in ("hmc", "smc") else "likelihood"
    rows = 5 if sampler == "nested" else 1000  # for a cheap likelihood, it makes only a few calls
    run = partial(gaussian_draws, sampler, rows=rows)
    Work(monkeypatch).check_resuming(run, kind, tmp_path)


def test_fresh_simulations_resume(tmp_path, monkeypatch):
    parts = {"parameters": HELD | {"M": -19.36, "sigma_int": 0.1}, "synthetic": {"fresh": True}}
    study = mocked(tmp_path, {"selection": "none"}, parts, {}, 60)[0]

    def run(out):
        posterior = study.run("synthetic", simulations=20_000, out=out)
        return np.append(posterior.samples, posterior.n_simulations)

    # The emulator is sampled first, so only the last calls simulate.
    Work(monkeypatch).check_resuming(run, "synthetic", tmp_path, left=10)


@pytest.mark.parametrize("seed", range(8))
def test_annealing_finds_the_thin_peak_of_the_cmb(data, seed):
    content = published.study_of(
        data, "Union3", "DESI", parameters={"w": "free", "wa": "free"}
    ).content
    cmb = {"kind": "cmb", "quantities": ["R", "lA", "Obh2"], "mean": [1.7502, 301.471, 0.02236]}
    content["probe"].append(cmb | {"sd": [0.0046, 0.09, 0.00015]})
    assert abcsn.Study(content, data).run("chi2", sampler="anneal", seed=seed).fits
