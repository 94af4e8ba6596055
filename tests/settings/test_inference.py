"""Keys and keywords that steer a run."""

import threading
import time

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats

import abcsn
from tests.settings.toy import catalogue, distances

HELD = {"M": -19.36, "alpha": 0.14, "beta": 3.1, "sigma_int": 0.1}
HELD |= {"x1_mean": 0, "x1_sigma": 1, "c_mean": 0, "c_sigma": 0.08}
PRIOR = {"a": stats.norm()}


def distance_study(**parts):
    return abcsn.Study({"level": "distance", "survey": {"data": distances()}} | parts)


def catalogue_content(survey=(), **parts):
    data = catalogue(np.linspace(0.05, 0.5, 60))
    survey = {"data": data, "selection": "none"} | dict(survey)
    return {"level": "catalogue", "parameters": HELD, "survey": survey} | parts


@pytest.mark.parametrize("quantile", [None, 0.2])
def test_the_first_epsilon_is_the_quantile_of_the_priors_distances(quantile):
    options = {"distance": "euclidean", "population": 2000}
    options |= {"quantile": quantile} if quantile else {}
    posterior = abcsn.smc(lambda theta, rng: rng.normal(theta), PRIOR, 0.0, 15_000, **options)
    share = stats.halfnorm(0, np.sqrt(2)).cdf(posterior.epsilons[0])
    assert share == pytest.approx(quantile or 0.5, abs=0.045)
    assert len(posterior.particles) == 2000


def test_batch_is_the_most_that_one_call_simulates():
    sizes = []

    def simulate(theta, rng):
        sizes.append(len(theta))
        return rng.normal(theta)

    abcsn.smc(simulate, PRIOR, 0.0, 500, algorithm="rejection", batch=37)
    assert 37 / 2 < max(sizes) <= 37 and sum(sizes) == 500


@pytest.mark.parametrize(
    "keys",
    [
        {"algorithm": "rejection", "population": 30, "summaries": "compressed"},
        {"distance": "mahalanobis", "population": 30, "quantile": 0.7},
        {"algorithm": "textbook", "population": 30, "epsilons": [50.0, 9.0]},
    ],
)
def test_the_abc_table_does_what_the_keywords_do(keys):
    stated = distance_study(abc=keys | {"simulations": 250}, seed=4).run(workers=1)
    given = distance_study().run(workers=1, simulations=250, seed=4, **keys)
    np.testing.assert_array_equal(stated.samples, given.samples)
    assert len(stated.particles) == 30 and stated.n_simulations <= 250


def test_patience_multiplies_the_tries():
    def tries(**keys):
        content = catalogue_content({"cuts": {"c": [-1, 1]}}, abc=keys)
        with abcsn.Study(content | {"parameters": HELD | {"c_mean": 9}}).simulator(1) as simulate:
            assert np.isnan(simulate(np.array([[0.3]]), np.random.default_rng(0))).any()
            return simulate.counts["tried"]

    assert tries(patience=2) == 2 * tries() >= 2 * (10_000 + 30 * 60)


def test_features_choose_the_summaries_and_the_scores_follow_dust():
    def names(features=None, **parts):
        content = catalogue_content(abc={"features": features} if features else {}, **parts)
        with abcsn.Study(content).simulator(1) as simulator:
            return set(simulator.names)

    assert names("moments") < names("extended") != names("tripp") != names()
    assert names("moments") != names() == names("scores") < names(scatter="dust")
    dusty = names(scatter="dust")
    assert dusty == names("scores", scatter="dust") != names("extended", scatter="dust")


def test_workers_is_the_number_of_threads_that_simulate():
    def threads(workers):
        seen = set()

        def summary(data):
            seen.add(threading.get_ident())
            time.sleep(0.005)  # so that no thread takes every part
            return data["c"].mean(axis=1)

        with abcsn.Study(catalogue_content()).simulator(workers, summary) as simulate:
            seen.clear()
            simulate(np.full((1500, 1), 0.3), np.random.default_rng(0))
        return len(seen)

    assert threads(1) == 1 < threads(3) <= 3


def test_chains_run_until_they_hold_the_effective_samples_or_spend_the_evaluations():
    def run(**keys):
        probe = {"kind": "gaussian", "quantities": ["Om"], "mean": [0.3], "sd": [0.02]}
        content = {"level": "distance", "probe": probe, "sampling": keys}
        return abcsn.Study(content).run("chi2", workers=1)

    enough = run(effective_samples=6000)
    assert enough.converged and 6000 <= enough.ess < 2 * 6000
    short = run(effective_samples=100_000, evaluations=30_000)
    assert not short.converged
    assert short.statistics["evaluations"] == pytest.approx(30_000, rel=0.05)


def test_each_fresh_evaluation_runs_its_repeats():
    study = distance_study(synthetic={"fresh": True, "repeats": 17})
    posterior = study.run("synthetic", simulations=4500, workers=1)
    assert posterior.n_simulations == 4500 // 3 + 17 * posterior.statistics["evaluations"]


def test_a_probes_covariance_may_be_rows_or_a_file(write):
    covariance = [[4e-4, -1e-3], [-1e-3, 0.01]]
    for given in (covariance, write("cov.txt", "4e-4 -1e-3\n-1e-3 0.01")):
        probe = {"kind": "gaussian", "quantities": ["Om", "w"], "mean": [0.3, -0.9]}
        content = {"level": "distance", "probe": probe | {"covariance": given}}
        study = abcsn.Study(content | {"parameters": {"w": -1.0}})
        best = study.run("chi2", sampler="anneal", workers=1).best_fit["Om"]
        assert best == pytest.approx(0.3 + -1e-3 / 0.01 * (-1.0 + 0.9), abs=1e-5)


def test_the_three_cosmologies_keep_the_studys_priors():
    models = abcsn.cosmologies(distance_study(parameters={"w": {"uniform": [-2, -0.5]}}))
    found = [{name: p.support() for name, p in study.priors.items()} for study in models.values()]
    matter, w = {"Om": (0, 1)}, {"w": (-2, -0.5)}
    assert found == [matter, matter | w, matter | w | {"wa": (-3, 2)}]


def test_origin_names_the_study_and_check_data_can_be_switched_off():
    content = catalogue_content({"selection": {"probit": {"m50": 15, "width": 0.1}}})
    with pytest.raises(abcsn.InputError, match="too faint"):
        abcsn.Study(content)
    with pytest.raises(abcsn.InputError, match=r"^my\.toml: "):
        abcsn.Study(content | {"level": "none"}, origin="my.toml")
    assert list(abcsn.Study(content, check_data=False).priors) == ["Om"]


def test_draws_follow_their_seed_and_the_corner_plot_marks_the_truth(rng):
    posterior = abcsn.Posterior(("a",), rng.normal(3, 2, (20_000, 1)), 1.0, "done", True, ())
    first, again, other = (posterior.draw(500, seed=seed)[:, 0] for seed in (1, 1, 2))
    assert (first == again).all() and (first != other).any()
    assert stats.kstest(other, stats.norm(3, 2).cdf).pvalue > 1e-4
    axes = abcsn.corner_figure(posterior, truth={"a": 4.25}).axes[0]
    assert any(list(line.get_xdata()) == [4.25, 4.25] for line in axes.lines)


def test_a_probes_wide_covariance_is_taken_as_it_is_if_stated_to_be_total():
    content = {"level": "distance", "parameters": {"Om": 0.3}}
    probe = {"kind": "gaussian", "quantities": ["w"], "mean": [0.5], "covariance": [[4.0]]}
    with pytest.raises(abcsn.InputError, match="looks like an inverse"):
        abcsn.Study(content | {"probe": probe})
    w = np.array([[-1.5], [-0.5]])
    for holds, sd in {"total": 2, "inverse": 0.5}.items():
        study = abcsn.Study(content | {"probe": probe | {"covariance_holds": holds}})
        exact = stats.norm(0.5, sd).logpdf(w[:, 0])
        np.testing.assert_allclose(np.diff(study.log_likelihood(w)), np.diff(exact))


def test_truth_is_marked_in_the_figures_of_a_run_and_of_a_comparison(tmp_path, monkeypatch):
    marked = []

    def look(figure, *_, format, **__):
        lines = figure.axes[-1].lines + figure.axes[0].lines
        if format == "png" and any(list(line.get_xdata()) == [0.321, 0.321] for line in lines):
            marked.append(figure)

    monkeypatch.setattr(Figure, "savefig", look)
    study, truth = distance_study(sampling={"evaluations": 1000}), {"Om": 0.321}
    study.run("chi2", out=tmp_path / "run", truth=truth, workers=1)
    assert len(marked) == 1
    marked.clear()
    abcsn.compare(study, ["chi2", "hierarchical"], out=tmp_path / "both", truth=truth, workers=1)
    assert len(marked) == 3  # each method's corner plot, and the comparison
