"""A user's own inference method, in `run`, `compare` and `calibrate`."""

import json
import os
import subprocess
import sys
from dataclasses import replace
from functools import partial

import cloudpickle
import numpy as np
import pytest

import abcsn
from abcsn.analyses.comparison_plot import comparison_figure
from abcsn.methods import METHODS
from abcsn.methods.custom import find_method
from abcsn.runs.code import code_digest


def rejection(problem, context, keep=100):
    simulate = context.simulator(problem)
    theta = problem.prior.draw(context.budget, context.rng)
    offsets = simulate(theta, context.rng) - simulate.observed
    good = np.isfinite(offsets).all(axis=1)
    slopes = np.linalg.lstsq(offsets[good] - offsets[good].mean(0), theta[good] / theta.std(0))[0]
    distance = np.linalg.norm(offsets @ slopes, axis=1)  # in the parameters that they suggest
    return problem.posterior(theta[np.argsort(distance)[:keep]])


def slope(data):
    return data["mu"][:, data["z"][0] > 0.5].mean(1) - data["mu"][:, data["z"][0] < 0.3].mean(1)


def distances(**keys):
    mock = abcsn.Study({"level": "distance", "survey": {"supernovae": 60}}).simulate(seed=1)
    content = {"level": "distance", "survey": {"data": mock.columns}}
    content |= {"abc": {"simulations": 3000}, "sampling": {"effective_samples": 300}}
    return abcsn.Study(content | keys)


@pytest.fixture(scope="module")
def study():
    return distances()


def test_rejection_abc_finds_the_exact_posterior_and_is_stored(study, tmp_path):
    posterior = study.run(rejection, out=tmp_path, workers=1)
    exact = study.run("chi2", workers=1).summary()["Om"]
    found = posterior.summary()["Om"]
    assert abs(found["mean"] - exact["mean"]) < 0.4 * exact["sd"]
    assert found["sd"] == pytest.approx(exact["sd"], rel=0.3)
    assert (posterior.method, posterior.n_simulations, posterior.ess) == ("rejection", 3000, 100)
    assert posterior.verdict == "ok" and posterior.misfit_p > 0.01
    np.testing.assert_array_equal(abcsn.load(tmp_path).samples, posterior.samples)
    assert json.loads((tmp_path / "summary.json").read_text())["method"] == "rejection"
    assert "3,000 simulations" in abcsn.report(tmp_path).read_text()


def test_it_is_compared_with_ours_and_gets_the_summary(study, tmp_path, no_plots):
    result = abcsn.compare(study, ["chi2", rejection], out=tmp_path, summary=slope, workers=1)
    assert result.table()["method"].tolist() == ["chi2", "rejection"]
    assert (tmp_path / "compare.png").exists()
    alone = study.run(rejection, summary=slope, workers=1).samples
    np.testing.assert_array_equal(abcsn.load(tmp_path / "rejection").samples, alone)
    assert not np.array_equal(alone, study.run(rejection, workers=1, simulations=3000).samples)
    with pytest.raises(abcsn.InputError, match="summary: is not used by any"):
        abcsn.compare(study, ["chi2", "chi2-corrected"], summary=slope)
    with pytest.raises(abcsn.InputError, match="two are named 'rejection'"):
        abcsn.compare(study, [rejection, partial(rejection, keep=50)])


def test_calibration_tells_a_sound_method_from_one_that_ignores_the_mock(study):
    def always_the_same(problem, context):
        return problem.posterior(context.rng.normal(0.3, 0.02, (200, 1)))

    options = {"mocks": 15, "simulations": 400, "workers": 1}
    sound = abcsn.calibrate(study, method=partial(rejection, keep=30), summary=slope, **options)
    assert not sound.faults() and sound.statistics()["Om"]["contraction"] > 0.6
    assert "overconfident" in abcsn.calibrate(study, method=always_the_same, **options).faults()[0]


def test_a_changed_method_or_summary_is_refused_its_old_folder(study, tmp_path, monkeypatch):
    monkeypatch.setattr("abcsn.analyses.calibration._write", lambda *_: None)
    monkeypatch.setattr("abcsn.results.outputs.write_outputs", lambda *_: None)
    run = partial(study.run, out=tmp_path / "run", simulations=200, workers=1)
    calibrate = partial(abcsn.calibrate, study, 2, out=tmp_path / "mocks", simulations=200)
    for job in (run, calibrate):
        job(method=partial(rejection, keep=20))
        job(method=partial(rejection, keep=20))
        with pytest.raises(abcsn.InputError, match="differs in: method's code"):
            job(method=partial(rejection, keep=21))
    with pytest.raises(abcsn.InputError, match="differs in: summary"):
        calibrate(method=partial(rejection, keep=20), summary=slope)


SCRIPT = """
import logging
import numpy as np
from scipy import stats
KEEP, SCALE, NOISE = 100, np.ones(3), stats.norm(0, 1)
LOG = logging.getLogger("mine")
class Base:
    def size(self): LOG.info(""); return 5
def helper(x): return sum(v for v in x if v not in {"a", "b", "c"}) * SCALE
def make(power):
    def method(problem, context, tries=3):
        if tries < 0: return unset
        return helper(problem)[:KEEP] ** power + NOISE.rvs() + Base().size() + method(1, 2)
    if power < 0: unset = 1
    return method
method = make(2)
"""


def digest_of(script):
    namespace = {"__name__": "__main__"}
    exec(script, namespace)
    return code_digest(namespace["method"])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("100", "101"),
        ("ones", "zeros"),
        ("norm(0, 1)", "norm(0, 2)"),
        ("stats.norm", "stats.cauchy"),
        ("return 5", "return 6"),
        ("not in", "in"),
        ("tries=3", "tries=4"),
        ("** power", "* power"),
        ("make(2)", "make(3)"),
    ],
)
def test_the_digest_follows_all_that_a_function_names(old, new):
    assert digest_of(SCRIPT.replace(old, new)) != digest_of(SCRIPT)


def test_the_digest_ignores_comments_and_the_process():
    assert digest_of("# a note\n\n" + SCRIPT) == digest_of(SCRIPT)
    code = SCRIPT + "from abcsn.runs.code import code_digest; print(code_digest(method))"
    environment = os.environ | {"PYTHONHASHSEED": "7"}
    printed = subprocess.check_output([sys.executable, "-c", code], text=True, env=environment)
    assert printed.strip() == digest_of(SCRIPT)


def test_the_digest_ignores_a_variable_that_is_named_like_an_attribute():
    script = "def method(problem, context): return problem.posterior(context.rng.random())\n"
    assert digest_of(script + "posterior, rng = 1, 2") == digest_of(script)


def returning(make):
    def mine(problem, context):
        return make(problem, context.rng.uniform(0.2, 0.4, (50, 1)))

    return mine


@pytest.mark.parametrize(
    ("method", "message"),
    [
        (returning(lambda p, x: x), "method mine: it returned ndarray, and not a Posterior"),
        (returning(lambda p, x: p.posterior(x.T)), "one column for each of Om, not shape"),
        (returning(lambda p, x: p.posterior(x, -x[:, 0])), "weights: expected 50"),
        (returning(lambda p, x: p.posterior(x * np.nan)), "Om are not finite"),
        (returning(lambda p, x: p.posterior(x + 1)), "but the prior only from 0 to 1"),
        (returning(lambda p, x: p.posterior(x[:1])), "at least 2 rows"),
        (returning(lambda p, x: p.posterior(x * 0)), "every sample of Om is the same"),
        (returning(lambda p, x: replace(p.posterior(x), names=("w",))), "is to infer Om"),
        (lambda problem: None, r"a function \(problem, context\); this one cannot be called"),
        (lambda p, c: c.simulator(p)([0.3], c.rng), r"theta: expected \[simulation, parameter\]"),
        (abcsn.Method, "give an instance"),
        (3, "expected a name"),
    ],
)
def test_a_faulty_method_is_told_what_is_wrong(study, method, message):
    with pytest.raises(abcsn.InputError, match=message):
        study.run(method, workers=1)


def test_a_method_sees_the_redshifts(catalogue):
    study = abcsn.Study(catalogue)
    z = study.simulate().columns["zHD"]
    np.testing.assert_allclose(study.problem.redshifts, z)


def test_a_comparison_shows_all_of_a_posterior_with_few_samples(study, rng):
    narrow, wide = rng.normal(0.3, 0.01, (20_000, 1)), rng.normal(0.3, 0.05, (50, 1))
    posteriors = {"narrow": study.problem.posterior(narrow), "wide": study.problem.posterior(wide)}
    low, high = comparison_figure(study, posteriors, {}).subfigs[0].axes[0].get_xlim()
    assert ((low < wide) & (wide < high)).sum() >= 48


def test_a_studys_simulator_takes_its_arguments_by_position():
    columns = {"z": np.linspace(0.1, 1, 20), "mu": np.linspace(38, 44, 20)}
    study = distances(survey={"data": columns}, chi2={"errors": "none"})
    with study.simulator(1, slope, None, True, None, "cpu") as simulate:
        assert simulate(np.array([[0.3]]), np.random.default_rng(0)).shape == (1, 1)
    with pytest.raises(abcsn.InputError, match="without errors"), study.simulator():
        pass
    with pytest.raises(abcsn.InputError, match="features: "), study.simulator(features="moment"):
        pass


def test_a_schedule_may_be_an_array(study):
    with pytest.raises(abcsn.InputError, match="epsilons: is not used by the method chi2"):
        study.run("chi2", epsilons=np.array([2.0, 1.0]))


def test_weights_are_used(study):
    grid = np.linspace(0, 1, 1001)[:, None]
    posterior = study.problem.posterior(grid, grid[:, 0])  # the density 2x
    assert posterior.samples.mean() == pytest.approx(2 / 3, abs=0.002)
    assert posterior.ess == pytest.approx(750, abs=1)


def test_a_class_says_what_it_infers_ignores_and_takes():
    class OnlyOm(abcsn.Method):
        def run(self, problem, context):
            both = rejection(problem, context)
            return problem.posterior(both.samples[:, [both.names.index("Om")]], names=["Om"])

        def inferred(self, problem):
            return ["Om"]

        def unused(self, problem):
            return ["w"]

        def arguments(self, problem):
            return {"simulations"}

    study = distances(parameters={"w": "free"}, blind="a phrase")
    posterior = study.run(OnlyOm(), simulations=300, workers=1)
    assert (posterior.method, posterior.unused, posterior.blinded) == ("OnlyOm", ("w",), ("Om",))
    assert abcsn.calibrate(study, 2, method=OnlyOm(), simulations=200).names == ("Om",)
    with pytest.raises(abcsn.InputError, match="summary: is not used by the method OnlyOm"):
        study.run(OnlyOm(), summary=slope)


def test_model_choice_takes_a_summary(study):
    models = {"free": study, "empty": distances(parameters={"Om": {"uniform": [0.9, 1.0]}})}
    choice = abcsn.choose_model(models, simulations=1500, mocks=0, summary=slope, workers=1)
    assert len(choice.posteriors["free"].summary_names) == 1
    assert choice.probabilities["free"] > 0.95


def test_likelihoods_build_no_summary(catalogue, monkeypatch):
    monkeypatch.setattr("abcsn.simulation.summary_for", lambda *_: pytest.fail("it summarised"))
    study = abcsn.Study(catalogue)
    assert study.run("chi2", sampler="anneal", workers=1).best_fit
    assert np.isfinite(study.log_likelihood([study.truth()[name] for name in study.priors])).all()


def test_the_table_names_each_method_as_it_names_itself():
    assert [find_method(name).name for name in METHODS] == list(METHODS)


class PriorOnly(abcsn.Method):
    def run(self, problem, context):
        theta = problem.prior.draw(context.budget, context.rng)
        context.simulator(problem)(theta, context.rng)
        return problem.posterior(theta)


def test_a_method_that_is_added_to_the_table_gets_its_name_and_record(study, monkeypatch):
    monkeypatch.setitem(METHODS, "prior", f"{__name__}:PriorOnly")
    posterior = study.run("prior", simulations=500, workers=1)
    assert (posterior.method, posterior.n_simulations) == ("prior", 500)
    assert posterior.ranges == {"Om": [0, 1]} and "Om" in posterior.limits


def test_a_problem_travels_without_the_schema(catalogue):
    pickled = cloudpickle.dumps(abcsn.Study(catalogue).problem.surveys)
    assert b"abcsn.config" not in pickled
    assert len(cloudpickle.loads(pickled)[0].sample) == 300
