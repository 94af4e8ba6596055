"""A stopped likelihood run goes on to the same samples, unless the code has changed."""

import signal
from collections import Counter

import numpy as np
import pytest
from scipy import stats

import abcsn
from abcsn.likelihood.samplers import sample
from abcsn.likelihood.samplers.interrupts import interrupt_delayed
from abcsn.likelihood.samplers.space import Space
from abcsn.likelihood.samplers.target import Target
from abcsn.runs.evaluations import Evaluations
from abcsn.runs.folder import Folder
from abcsn_sim.levels import survey as surveys
from abcsn_sim.model import tripp
from tests.likelihood.test_hierarchical import mocked

HELD = {"alpha": 0.14, "beta": 3.1, "x1_mean": 0, "x1_sigma": 1, "c_mean": 0, "c_sigma": 0.08}
QUICK = {"parameters": HELD | {"M": -19.36}, "sampling": {"evaluations": 1000}}
PROBIT = {"probit": {"m50": 23.0, "width": 0.3}}


class Work:
    """Counts the work that is done by its kind, and presses Ctrl-C at the `stop`th of one kind."""

    def __init__(self, monkeypatch):
        monkeypatch.setattr("abcsn.results.outputs.write_outputs", lambda *_: None)
        self.done, self.stop, remember = Counter(), None, Evaluations.__call__

        def counting(memory, job, work, inputs, agree=None):
            kind = "step" if {"hmc", "smc"} & {*job.split()} else job.split()[0]

            def counted(inputs):
                if self.stop == (kind, self.done[kind]):
                    raise KeyboardInterrupt
                self.done[kind] += 1
                return work(inputs)

            return remember(memory, job, counted, inputs, agree)

        monkeypatch.setattr(Evaluations, "__call__", counting)

    def check_resuming(self, run, kind, folder, left=None):
        """Stop halfway through this kind of work, or with so much left. Little may be repeated."""
        whole, needed = run(folder / "whole"), self.done[kind]
        self.done.clear()
        self.stop = kind, needed - left if left else needed // 2
        with pytest.raises(KeyboardInterrupt):
            run(folder / "stopped")
        self.stop = None
        np.testing.assert_array_equal(run(folder / "stopped"), whole)
        assert needed <= self.done[kind] <= needed + needed // 8


@pytest.fixture
def work(monkeypatch):
    return Work(monkeypatch)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder, content = tmp_path_factory.mktemp("data"), {"level": "catalogue"} | QUICK
    mock = abcsn.Study(content | {"survey": {"selection": PROBIT, "supernovae": 60}}).simulate()
    mock.write(folder / "m.fitres")
    return abcsn.Study(content | {"survey": {"selection": PROBIT, "data": "m.fitres"}}, folder)


def gaussian_draws(sampler, folder, centre=0.3, rows=1000):
    def log_likelihood(_, theta, backend):
        return -0.5 * ((theta[:, 0] - centre) / 0.05) ** 2

    with Evaluations(Folder(folder, {})) as memory:
        space = Space.of({"a": stats.uniform(0, 1)})
        target = Target(space, log_likelihood, rows, wanted=50, memory=memory)
        target.most_evaluations = 30_000
        return sample(sampler, target, np.random.default_rng(0)).points


@pytest.mark.parametrize("sampler", ["metropolis", "hmc", "smc"])
def test_a_samplers_work_is_reused_unless_the_likelihood_has_changed(work, tmp_path, sampler):
    first = gaussian_draws(sampler, tmp_path)
    assert stats.norm.cdf(first).mean() == pytest.approx(0.3, abs=0.03)
    assert stats.norm.cdf(first).std() == pytest.approx(0.05, rel=0.4)
    work.done.clear()
    # Another processor would round it otherwise.
    np.testing.assert_array_equal(gaussian_draws(sampler, tmp_path, centre=0.3 + 1e-14), first)
    assert work.done["step"] == 0 and 0 < work.done["likelihood"] < 15
    with pytest.raises(abcsn.InputError, match="likelihood or the simulator has changed"):
        gaussian_draws(sampler, tmp_path, centre=0.301)


@pytest.mark.parametrize(("method", "kind"), [("chi2", "likelihood"), ("chi2-corrected", "bias")])
def test_a_method_resumes(study, work, tmp_path, monkeypatch, method, kind):
    monkeypatch.setattr("abcsn.methods.chi2_corrected.DRAWS", 200)
    # Enough for the chains' steps to outnumber the calls of the warm-up.
    study = abcsn.Study(study.content | {"sampling": {"evaluations": 35_000}}, study.folder)
    work.check_resuming(
        lambda out: study.run(method, sampler="gibbs", out=out, workers=1).samples, kind, tmp_path
    )


def test_a_changed_likelihood_is_refused_and_the_folder_left(study, work, tmp_path, monkeypatch):
    study.run("chi2", sampler="anneal", out=tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.npz")}
    usual = tripp.tripp_factors
    monkeypatch.setattr(tripp, "tripp_factors", lambda *args: 1.01 * usual(*args))
    with pytest.raises(abcsn.InputError, match="has changed"):
        study.run("chi2", sampler="anneal", out=tmp_path)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.npz")} == before


def test_a_changed_simulator_is_refused(study, work, tmp_path, monkeypatch):
    monkeypatch.setattr("abcsn.methods.chi2_corrected.DRAWS", 200)
    study.run("chi2-corrected", sampler="anneal", out=tmp_path)
    usual = surveys.populations_at

    def fainter(*arguments):
        populations = usual(*arguments)
        return populations._replace(modulus=populations.modulus + 0.01)

    monkeypatch.setattr(surveys, "populations_at", fainter)
    with pytest.raises(abcsn.InputError, match="has changed"):
        study.run("chi2-corrected", sampler="anneal", out=tmp_path)


def test_synthetic_likelihoods_sampling_resumes_and_its_budget_can_grow(study, work, tmp_path):
    # Enough for the chains' steps to outnumber the calls of the warm-up.
    study = abcsn.Study(study.content | {"sampling": {"evaluations": 35_000}}, study.folder)

    def run(out, simulations=1500):
        return study.run("synthetic", sampler="gibbs", simulations=simulations, out=out).samples

    work.check_resuming(run, "synthetic", tmp_path)
    assert not np.array_equal(run(tmp_path / "stopped", 2500), run(tmp_path / "whole"))


def test_the_calibration_of_selection_resumes(work, tmp_path, monkeypatch):
    monkeypatch.setattr("abcsn.likelihood.calibrated._KEPT_IN_A_BIN", 200)
    survey = {"cadence": "des", "selection": {"probit": {"m50": 22.0, "width": 0.15, "band": "r"}}}
    parts = {"model": {"source": "builtin"}} | QUICK
    study = mocked(tmp_path, survey, parts, {}, 30, "light-curve")[0]
    work.check_resuming(
        lambda out: study.run("hierarchical", sampler="anneal", out=out).samples, "probit", tmp_path
    )


@pytest.mark.parametrize(("presses", "finishes"), [(1, True), (2, False)])
def test_ctrl_c_waits_for_a_compiled_step_unless_pressed_twice(presses, finishes):
    finished, earlier = False, signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt), interrupt_delayed():
        for _ in range(presses):
            signal.raise_signal(signal.SIGINT)
        finished = True
    assert signal.signal(signal.SIGINT, earlier) is signal.default_int_handler
    assert finished is finishes


def test_nested_sampling_gives_draws_if_its_budget_ends_as_exploring_does(tmp_path):
    assert gaussian_draws("nested", tmp_path).std() > 0
