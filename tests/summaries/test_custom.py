"""A user's own summary."""

import numpy as np
import pytest

import abcsn
from abcsn import InputError

FIXED = {"alpha": 0.14, "beta": 3.1, "sigma_int": 0.1}
FIXED |= {"x1_mean": 0, "x1_sigma": 1, "c_mean": 0, "c_sigma": 0.08}
CATALOGUE = {"level": "catalogue", "parameters": FIXED}
LIGHT_CURVE = {"level": "light-curve", "parameters": FIXED, "model": {"source": "builtin"}}


@pytest.fixture(scope="module")
def table():
    """Two surveys' fits, with a few more columns."""
    surveys = [{"name": name, "supernovae": 40, "selection": "none"} for name in "ab"]
    columns = dict(abcsn.Study(CATALOGUE | {"survey": surveys}).simulate(seed=1).columns)
    rng = np.random.default_rng(1)
    return columns | {
        "AGE": rng.uniform(1, 10, 80),
        "PATCHY": np.r_[-9, rng.uniform(1, 2, 79)],
        "FIELD": rng.choice(["C3", "X1"], 80),
        "SHAPE": 2 * columns["x1"] + 1,
    }


@pytest.fixture(scope="module")
def study(table):
    surveys = [
        {"name": name, "data": table, "where": {"SURVEY": name}, "selection": "none"}
        for name in "ab"
    ]
    return abcsn.Study(CATALOGUE | {"survey": surveys})


def summarised(study, summary, simulations=3):
    """The names, the data's features, and those of simulations at the usual values."""
    theta = np.tile([study.truth()[name] for name in study.priors], (simulations, 1))
    with study.simulator(1, summary=summary) as simulate:
        return simulate.names, simulate.observed, simulate(theta, np.random.default_rng(1))


def reading(name):
    return lambda data: data[name]


def old_and_blue(data):
    return {"c against age": (data["c"] * data["AGE"]).mean(axis=1), "first": data["x1"][:, :2]}


def test_known_columns_are_the_datas_in_every_simulation(study, table):
    def known(data):
        return np.hstack([data["AGE"], data["FIELD"] == "C3", data["survey"] == "b", data["z"]])

    _, observed, simulated = summarised(study, known)
    expected = np.r_[table["AGE"], table["FIELD"] == "C3", table["SURVEY"] == "b", table["zHD"]]
    np.testing.assert_allclose(observed, expected, rtol=1e-6)
    assert (simulated == observed).all()


def test_fitted_columns_are_simulated_anew(study, table):
    _, observed, simulated = summarised(study, lambda d: np.c_[d["x1"], d["c_err"], d["cov_x1_c"]])
    np.testing.assert_allclose(observed, np.r_[table["x1"], table["cERR"], table["COV_x1_c"]], 1e-5)
    assert (simulated[:, :80] != observed[:80]).all()


def test_named_features_follow_ours_and_leave_them_alone(study, table):
    our_names, our_observed, ours = summarised(study, None)
    names, observed, simulated = summarised(study, [old_and_blue, "default"])
    assert names == [*our_names, "c against age", "first 0", "first 1"]
    assert (simulated[:, :-3] == ours).all() and (observed[:-3] == our_observed).all()
    assert observed[-3] == pytest.approx(np.mean(table["c"] * table["AGE"]), rel=1e-5)
    same_name = summarised(study, ["default", lambda data: {"mean x1": data["x1"][:, 0]}])[0]
    assert same_name[-1] == "mean x1 (2)"


def test_a_summary_can_ask_what_there_is(study):
    def optional(data):
        present = [name for name in ("AGE", "mB", "x0", "chi2", "other") if name in data]
        assert present == ["AGE", "mB"] and data.get("other") is None
        return dict(data)["mB"][:, 0] + data.get("AGE")[:, 0]

    assert summarised(study, optional)[0] == ["summary 0"]


@pytest.mark.parametrize(
    ("summary", "message"),
    [
        (reading("AGEE"), "no column 'AGEE'; did you mean 'AGE'"),
        (reading("x0"), "x0 comes from the light curve"),
        (reading("SHAPE"), "SHAPE follows x1"),
        (reading("chi2"), "have no 'chi2'. It needs level"),
        (reading("mu"), "no column 'mu'"),
        (reading("PATCHY"), r"not finite for the data: 1 \(summary 0\); .* NaN in PATCHY"),
        (reading("FIELD"), "must return an array of numbers"),
        (lambda data: {"m": data["mB"].mean()}, "'m' must have one row for each"),
        (lambda data: {}, "no features"),
        (lambda data: {f"of {len(data['c'])}": data["c"][:, 0]}, "the same features"),
        (["ours", old_and_blue], 'a list of functions with "default"'),
        (["default", "default"], "at most once"),
        ([], "must be a function"),
    ],
)
def test_a_faulty_summary_is_explained(study, summary, message):
    with pytest.raises(InputError, match=message):
        summarised(study, summary)


def test_the_light_curve_fits_other_columns():
    survey = {"cadence": "des", "selection": "none"}
    mock = abcsn.Study(LIGHT_CURVE | {"survey": survey | {"supernovae": 30}}).simulate(seed=1)
    table = dict(mock.columns)
    study = abcsn.Study(LIGHT_CURVE | {"survey": survey | {"data": table}})
    details = {"chi2": "FITCHI2", "ndof": "NDOF", "t0": "PKMJD", "t0_err": "PKMJDERR"}
    details |= {"snr1": "SNRMAX1", "first_phase": "TrestMIN"}
    _, observed, simulated = summarised(
        study, lambda data: {name: data[name].mean(axis=1) for name in details}, 20
    )
    np.testing.assert_allclose(observed, [table[c].mean() for c in details.values()], rtol=1e-4)
    assert (np.abs(observed - simulated.mean(axis=0)) < 4 * simulated.std(axis=0)).all()
    del table["FITCHI2"]
    with pytest.raises(InputError, match="the data have no 'chi2' for 30 supernovae"):
        summarised(abcsn.Study(LIGHT_CURVE | {"survey": survey | {"data": table}}), reading("chi2"))


@pytest.mark.filterwarnings("ignore::abcsn.UnconvergedWarning")
@pytest.mark.usefixtures("no_plots")
def test_a_stored_run_knows_its_summaries(study, tmp_path):
    def run(summary):
        return study.run(simulations=500, workers=1, out=tmp_path, summary=summary)

    def scaled(factor):
        return lambda data: {"mine": factor * data["c"].std(axis=1)}

    first = run(["default", scaled(1)])
    assert first.summary_names[-1] == "mine"
    np.testing.assert_array_equal(run(["default", scaled(1)]).samples, first.samples)
    for other in (None, scaled(1), ["default", scaled(2)]):
        with pytest.raises(InputError, match="summary"):
            run(other)


@pytest.mark.filterwarnings("ignore::abcsn.UnconvergedWarning")
def test_calibrate_compare_and_choose_use_it(study):
    sizes = []

    def mine(data):
        sizes.append(len(data["c"]))
        return {"mine": (data["c"] * data["AGE"]).mean(axis=1)}

    options = {"summary": ["default", mine], "simulations": 500, "workers": 1}
    abcsn.calibrate(study, 2, **options)
    assert sum(sizes) > 2 * 400
    compared = abcsn.compare(study, ["abc", "chi2"], **options)
    assert compared.posteriors["abc"].summary_names[-1] == "mine"
    choice = abcsn.choose_model({"a": study, "b": study}, mocks=0, **options)
    assert choice.posteriors["a"].summary_names[-1] == "mine"


def test_it_survives_the_journey_to_a_cluster(study):
    cloudpickle = pytest.importorskip("cloudpickle")
    with study.simulator(1, summary=["default", old_and_blue]) as simulate:
        here = simulate.supernovae
        there = cloudpickle.loads(cloudpickle.dumps(here.summary))
        np.testing.assert_array_equal(there(study.problem.data)[0], here.observed)
