import csv
import json
from dataclasses import replace

import numpy as np
import pytest
from astropy.cosmology import FlatLambdaCDM
from scipy import stats

import abcsn
from abcsn.checks.limits import with_study_limits
from abcsn.limits import Limit, find_limit
from abcsn.results.csv_files import write_csv

pytestmark = pytest.mark.usefixtures("no_plots")

Z = np.linspace(0.05, 1, 40)
DATA = {"z": Z, "mu": FlatLambdaCDM(70, 0.3).distmod(Z).value, "mu_err": np.full(40, 0.2)}
DATA["mu"] += 0.2 * np.random.default_rng(0).permutation(stats.norm.ppf((np.arange(40) + 0.5) / 40))
STUDY = {"level": "distance", "survey": {"data": DATA}, "abc": {"simulations": 1500}}
ANY = (-np.inf, np.inf)


def quantiles(distribution):
    return distribution.ppf((np.arange(20_000) + 0.5) / 20_000)


def test_the_gravest_verdict_applies():
    ok = abcsn.Posterior(("a",), np.zeros((2, 1)), 1.0, "done", True, (), misfit_p=0.5)
    limited = replace(ok, limits={"a": Limit([0.0])})
    misfit = replace(limited, misfit_p=0.001)
    found = [p.verdict for p in (ok, limited, misfit, replace(misfit, converged=False))]
    assert found == ["ok", "prior-limited", "misfit", "unconverged"]
    assert replace(ok, statistics={"p_value": 1e-5}).verdict == "misfit"


def test_a_limit_is_where_the_prior_cuts_a_gaussian_within_its_95_percent():
    for cut, is_limit in ((-2.6, False), (-1.7, True), (0, True), (3, True)):
        exact = stats.truncnorm(cut, 50)
        limit = find_limit(quantiles(exact), (cut, 50), ANY)
        assert limit == (
            Limit([cut], upper=pytest.approx(exact.ppf(0.95), 1e-3)) if is_limit else None
        )
    falling = -quantiles(stats.expon())
    assert find_limit(falling, (-99, 0), ANY) == Limit([0], lower=pytest.approx(np.log(0.05), 1e-3))
    assert find_limit(-falling, (0, 99), (0, np.inf)) is None


def test_a_posterior_that_fills_its_prior_is_unconstrained():
    assert find_limit(quantiles(stats.uniform()), (0, 1), (0, np.inf)) == Limit([1])
    assert find_limit(quantiles(stats.uniform()), (0, 1), (0, 1)) is None
    assert find_limit(quantiles(stats.loguniform(1e-3, 10)), (1e-3, 10), ANY) == Limit([1e-3, 10])


@pytest.mark.parametrize("method", ["abc", "synthetic", "chi2"])
def test_every_method_reports_a_limit(method, tmp_path):
    grid = np.linspace(0.3, 1, 141)
    path = 1 + Z[:, None] * np.linspace(0, 1, 50)
    expansion = np.sqrt(1 + grid[:, None, None] * (path**3 - 1))
    residuals = DATA["mu"] - 5 * np.log10((1 + Z) * np.trapezoid(1 / expansion, path))
    total = np.cumsum(np.exp(-0.5 * 40 * residuals.var(axis=1) / 0.2**2))
    study = abcsn.Study(STUDY | {"parameters": {"Om": {"uniform": [0.3, 1]}}})
    posterior = study.run(method, out=tmp_path)
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert summary["verdict"] == abcsn.load(tmp_path).verdict == "prior-limited"
    upper = pytest.approx(np.interp(0.95 * total[-1], total, grid), abs=0.04)
    assert summary["limits"] == {"Om": {"prior_edges": [0.3], "upper": upper, "lower": None}}
    assert "Om  < 0." in str(posterior) and "edge of its prior" in summary["warnings"][0]


@pytest.mark.parametrize(
    ("name", "prior", "draws", "verdict"),
    [
        ("c_mean", "free", lambda u, Om: 0.4 * u - 0.2, "ok"),
        ("c_mean", "free", lambda u, Om: 0.2 - 0.02 * u, "prior-limited"),  # pushed to the edge
        ("c_mean", "free", lambda u, Om: 0.4 * stats.rankdata(Om) / len(u) - 0.2, "prior-limited"),
        ("c_mean", {"uniform": [0, 0.01]}, lambda u, Om: 0.01 * u, "prior-limited"),
        ("w", "free", lambda u, Om: -3 * u, "prior-limited"),
    ],
)
def test_only_a_weak_nuisance_leaves_the_verdict(name, prior, draws, verdict, rng):
    survey = {"supernovae": 50, "redshifts": [0.05, 0.6], "selection": "none"}
    study = abcsn.Study({"level": "catalogue", "survey": survey, "parameters": {name: prior}})
    Om = rng.normal(0.3, 0.02, 20_000)
    samples = np.c_[Om, draws(rng.random(len(Om)), Om)]
    ranges = {name: list(study.priors[name].support())}
    posterior = abcsn.Posterior(("Om", name), samples, 1.0, "done", True, (), ranges=ranges)
    posterior = with_study_limits(posterior, study.problem.parameters)
    assert posterior.verdict == verdict and posterior.limit_text(name)
    assert bool(posterior.warnings) == (verdict != "ok")


def test_abc_records_its_checks_of_itself(tmp_path):
    posterior = abcsn.Study(STUDY).run(out=tmp_path)
    summary = json.loads((tmp_path / "summary.json").read_text())
    for key in ("emulator_error", "information_lost"):
        assert summary[key] == posterior.statistics[key]


def test_a_best_fit_on_the_edge_is_prior_limited():
    study = abcsn.Study(STUDY | {"parameters": {"Om": {"uniform": [0, 0.15]}}})
    assert "at the prior's edge" in str(study.run("chi2", sampler="anneal"))
    assert abcsn.Study(STUDY).run("chi2", sampler="anneal").verdict == "ok"


def test_any_simulators_bound_is_a_limit_unless_it_is_zero_or_stated():
    def verdict(observed, **more):
        prior = {"a": stats.uniform(0, 1)}
        return abcsn.smc(lambda t, rng: rng.normal(t, 0.1), prior, [observed], 1500, **more).verdict

    assert (verdict(0.0), verdict(1.0)) == ("ok", "prior-limited")
    assert verdict(1.0, physical={"a": (0, 1)}) == "ok"
    assert verdict(0.0, physical={"a": ANY}) == "prior-limited"
    for wrong in ({"b": (0, 1)}, {"a": 1}, [1]):
        with pytest.raises(abcsn.InputError, match="physical: "):
            verdict(0.0, physical=wrong)


def test_an_unconverged_run_warns_and_writes_no_samples(tmp_path):
    assert not issubclass(abcsn.UnconvergedWarning, RuntimeWarning)
    with pytest.warns(abcsn.UnconvergedWarning) as caught:
        abcsn.smc(lambda t, rng: rng.normal(t), {"a": stats.norm(0, 100)}, [1.0], 12)
        abcsn.Study(STUDY).run(out=tmp_path, simulations=12)
        abcsn.load(tmp_path)
    assert [warning.filename for warning in caught] == [__file__] * 3
    assert json.loads((tmp_path / "summary.json").read_text())["verdict"] == "unconverged"
    assert not list(tmp_path.glob("*.csv"))
    assert abcsn.Study(STUDY).run(out=tmp_path, simulations=3000).converged
    assert (tmp_path / "samples.csv").exists()


@pytest.mark.parametrize(
    "job",
    [
        lambda study, out: study.run("chi2", out=out),
        lambda study, out: abcsn.compare(study, ["chi2", "hierarchical"], out=out),
    ],
)
def test_an_unconverged_run_never_replaces_a_converged_one(job, tmp_path, monkeypatch):
    def results():
        paths = [*tmp_path.rglob("*.csv"), *tmp_path.rglob("*.json"), *tmp_path.rglob("post*.npz")]
        return {path: path.read_bytes() for path in paths}

    monkeypatch.setattr("abcsn.results.style.save_figure", lambda *_: None)
    assert job(abcsn.Study(STUDY), tmp_path).verdict == "ok"
    before = results()
    with pytest.warns(abcsn.UnconvergedWarning):
        short = job(abcsn.Study(STUDY | {"sampling": {"evaluations": 1000}}), tmp_path)
    assert short.verdict == "unconverged" and "was left as it is" in repr(short)
    assert results() == before


def test_a_dict_of_data_may_be_batched_as_a_list():
    def simulate(theta, rng):
        return [{"x": rng.normal(value)} for value in theta]

    prior, observed = {"a": stats.norm()}, {"x": [3.0]}
    posterior = abcsn.smc(simulate, prior, observed, 50, summary=lambda b: [d["x"] for d in b])
    assert posterior.observed.tolist() == [3.0]
    with pytest.raises(abcsn.InputError, match="summary: it failed on `observed`"):
        abcsn.smc(simulate, prior, observed, 50, summary=lambda batch: batch.mean(axis=1))


def test_names_are_never_formulas_and_numbers_stay_numbers(tmp_path):
    def simulate(theta, rng):
        return {"x": rng.normal(theta), "y": rng.normal(theta)}

    def mean(data):
        return (data["x"] + data["y"]) / 2

    observed = {"x": [-5.0], "y": [-7.0]}
    abcsn.smc(simulate, {"=1+1": stats.norm(-6, 10)}, observed, 1500, summary=mean, out=tmp_path)
    heading, *rows = (tmp_path / "samples.csv").read_text().splitlines()
    assert heading == "'=1+1" and np.array(rows, float).mean() == pytest.approx(-6, abs=0.3)
    write_csv(tmp_path / "t.csv", {"@a": np.array(["-1e-3", "-1+1", "\t=A1"]), "b": -np.ones(3)})
    with (tmp_path / "t.csv").open() as file:
        columns = list(zip(*csv.reader(file), strict=True))
    assert columns == [("'@a", "-1e-3", "'-1+1", "'\t=A1"), ("b", "-1", "-1", "-1")]
