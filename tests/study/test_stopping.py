"""A study without a budget stops once its means are precise, and says how precise."""

import json

import numpy as np
import pytest

import abcsn


def test_it_stops_at_the_wanted_errors_and_reports_them(catalogue, tmp_path, no_plots):
    posterior = abcsn.Study(catalogue).run(out=tmp_path / "run")
    assert posterior.converged and posterior.stop_reason.startswith("the emulator is precise")
    assert posterior.n_simulations < 15_000
    errors = posterior.mc_errors
    assert 0 < max(errors["Om"], errors["w"]) <= 0.05 and max(errors.values()) <= 0.15

    written = json.loads((tmp_path / "run/summary.json").read_text())["parameters"]
    assert {name: row["mc_error"] for name, row in written.items()} == errors
    assert abcsn.load(tmp_path / "run").mc_errors == errors
    headings, *rows = posterior.table()
    alpha = dict(zip(headings, rows[posterior.names.index("alpha")], strict=True))
    assert alpha["MC error"] == f"{errors['alpha']:.2f}σ"


@pytest.fixture
def diagram():
    content = {"level": "distance", "survey": {"supernovae": 100}}
    mock = abcsn.Study(content).simulate(seed=1)
    return content | {"survey": {"data": mock.columns}}


def test_a_stated_budget_is_spent_and_can_extend_a_run_that_stopped(diagram, tmp_path, no_plots):
    first = abcsn.Study(diagram).run(out=tmp_path / "run")
    budget = first.n_simulations + 3000
    assert abcsn.Study(diagram | {"abc": {"simulations": budget}}).run().n_simulations == budget
    extended = abcsn.Study(diagram).run(out=tmp_path / "run", simulations=budget)
    assert extended.n_simulations == budget and extended.stop_reason.startswith("budget spent")
    assert np.array_equal(extended.particles[: len(first.particles)], first.particles)


def test_an_interrupted_run_stops_where_a_whole_one_does(diagram, tmp_path, no_plots):
    study = abcsn.Study(diagram)
    whole = study.run()

    def interrupt(state):
        if state.generation == len(whole.populations) - 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        study.run(out=tmp_path / "run", progress=interrupt)
    assert np.array_equal(study.run(out=tmp_path / "run").samples, whole.samples)
    assert np.array_equal(study.run(out=tmp_path / "run").samples, whole.samples)


def test_a_method_with_plain_draws_has_the_error_of_its_sample_size(diagram):
    posterior = abcsn.Study(diagram).run("chi2")
    assert posterior.mc_errors["Om"] == pytest.approx(posterior.ess**-0.5)


def test_the_synthetic_likelihood_counts_the_error_of_its_emulator(diagram):
    by_abc, synthetic = (abcsn.Study(diagram).run(m, simulations=800) for m in ("abc", "synthetic"))
    assert synthetic.mc_errors["Om"] > by_abc.statistics["emulator_error"] > synthetic.ess**-0.5


def test_a_result_without_a_mean_has_no_error_of_it(diagram):
    assert not abcsn.Study(diagram).run("chi2", sampler="anneal").mc_errors
    assert not abcsn.Study(diagram).run(simulations=20).mc_errors


def test_one_more_simulation_leaves_a_run_converged(diagram, tmp_path, no_plots):
    for budget in (2000, 2001):
        assert abcsn.Study(diagram).run(out=tmp_path / "run", simulations=budget).converged
