import json

import numpy as np
import pytest
from scipy import stats

import abcsn
from abcsn.likelihood.samplers import sample
from abcsn.likelihood.samplers.convergence import effective_size, r_hat
from abcsn.likelihood.samplers.space import Space
from abcsn.likelihood.samplers.target import Target
from abcsn.likelihood.term import Backend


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


class Ramp(stats.rv_continuous):
    def _cdf(self, x):
        return x**2


ANY_PRIORS = {
    "lognormal": stats.lognorm(0.3, scale=0.1),
    "standard": stats.norm(),
    "by keyword": stats.truncnorm(a=-1, b=2, loc=5, scale=2),
    "mixed": stats.uniform(1, scale=3),
    "far tail": stats.truncnorm(10, 12),
    "beta": stats.beta(0.5, 3),
    "custom": Ramp(a=0, b=1)(),
}


def test_any_scipy_prior_has_its_own_quantiles_and_density(rng):
    space, points = Space.of(ANY_PRIORS), rng.uniform(-4, 4, (50, len(ANY_PRIORS)))
    theta = space.parameters(points)
    columns = list(zip(ANY_PRIORS.values(), theta.T, strict=True))
    scores = np.column_stack([stats.norm.ppf(prior.cdf(values)) for prior, values in columns])
    np.testing.assert_allclose(scores, points, atol=1e-4)
    exact = sum(prior.logpdf(values) for prior, values in columns)
    assert np.ptp(space.log_density(theta) - exact) < 1e-8
    np.testing.assert_array_equal(space.parameters(points[0]), theta[0])
    for extreme in (-50.0, 50.0):
        ends = space.parameters(np.full(len(ANY_PRIORS), extreme))
        assert 0 <= ends[list(ANY_PRIORS).index("beta")] <= 1


def test_jax_differentiates_any_prior():
    jax = pytest.importorskip("jax")
    prior, score = ANY_PRIORS["lognormal"], 0.713
    space, backend = Space.of({"a": prior}), Backend(jax.numpy, jax.scipy.special)
    with jax.enable_x64():
        both = jax.jit(jax.value_and_grad(lambda point: space.parameters(point, backend)[0]))
        value, slope = both(np.array([score]))
    exact = 0.1 * np.exp(0.3 * score)
    assert (float(value), float(slope[0])) == pytest.approx((exact, 0.3 * exact), rel=1e-4)


def test_a_gamma_prior_on_a_poisson_rate_gives_the_conjugate_posterior(rng):
    def five_counts(points, theta, backend):
        return 5 * backend.xp.log(theta[:, 0]) - theta[:, 0]

    target = Target(Space.of({"rate": stats.gamma(3, scale=0.5)}), five_counts, 1000)
    exact = stats.gamma(3 + 5, scale=1 / (2 + 1))
    rates = target.space.parameters(sample("ensemble", target, rng).points)
    assert rates.mean() == pytest.approx(exact.mean(), abs=0.06 * exact.std())
    assert rates.std() == pytest.approx(exact.std(), rel=0.05)
    best = target.space.parameters(sample("anneal", target, rng).points)
    assert best.item() == pytest.approx(7 / 3, rel=1e-3)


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
    first, second = (study.run("chi2", sampler="gibbs", seed=3, workers=n).samples for n in (1, 2))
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
