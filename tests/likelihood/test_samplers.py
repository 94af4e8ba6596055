import json

import numpy as np
import pytest
from scipy import stats

import abcsn
from abcsn.likelihood.samplers import sample
from abcsn.likelihood.samplers.convergence import effective_size, r_hat
from abcsn.likelihood.samplers.target import Space, Target
from benchmarks import published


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


def test_the_samplers_coordinates_are_the_priors(rng):
    priors = {
        "a": stats.uniform(1, 2),
        "b": stats.norm(3, 4),
        "c": stats.truncnorm(-1, np.inf, 5, 2),
    }
    points = rng.normal(0, 1.5, (500, 3))
    np.testing.assert_allclose(
        Space.of(priors).parameters(points), abcsn.Prior(priors).parameters(points), atol=1e-8
    )


def test_diagnostics_know_an_autoregression_and_a_chain_that_is_elsewhere(rng):
    chains = rng.normal(size=(4000, 8, 1))
    for step in range(1, 4000):
        chains[step] += 0.9 * chains[step - 1]
    assert effective_size(chains) == pytest.approx(32_000 * 0.1 / 1.9, rel=0.2)
    assert r_hat(chains) < 1.01
    chains[:, 0] += 2
    assert r_hat(chains) > 1.03


def test_chains_that_run_out_say_so_and_a_stored_run_opens(catalogue, tmp_path):
    study = abcsn.Study(catalogue | {"sampling": {"evaluations": 1000}})
    posterior = study.run("chi2", sampler="gibbs", out=tmp_path / "run")
    assert not posterior.converged and "have not converged" in posterior.warnings[0]
    assert "selection" in json.loads((tmp_path / "run/summary.json").read_text())["unused"]
    stored = abcsn.load(tmp_path / "run")
    assert (stored.ess, stored.best_fit, stored.method) == (
        posterior.ess,
        posterior.best_fit,
        "chi2",
    )
    with pytest.raises(abcsn.InputError, match="differs in: sampler"):
        study.run("chi2", out=tmp_path / "run")


def test_samples_follow_the_seed_and_not_the_workers(catalogue):
    study = abcsn.Study(catalogue | {"sampling": {"evaluations": 1000}})
    first, second = (study.run("chi2", seed=3, workers=n).samples for n in (1, 2))
    np.testing.assert_array_equal(first, second)


def test_a_missing_extra_gives_the_command(catalogue, monkeypatch):
    monkeypatch.setattr("abcsn.errors.find_spec", lambda name: None)
    with pytest.raises(abcsn.InputError, match=r'pip install "\.\[hmc\]"'):
        abcsn.Study(catalogue).run("chi2", sampler="hmc")


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("abc", {"sampler": "nested"}, "sampler: is not used by the method abc"),
        ("chi2", {"simulations": 100}, "simulations: is not used"),
        ("chi2", {"sampler": "nuts"}, "'nuts' is unknown"),
        ("chi2", {"latents": True}, "latents: is not used"),
    ],
)
def test_options_of_another_method_are_refused(catalogue, method, options, message):
    with pytest.raises(abcsn.InputError, match=message):
        abcsn.Study(catalogue).run(method, **options)
