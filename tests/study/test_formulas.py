"""Formulas in a study, against the same arithmetic done on its mocks."""

import numpy as np
import pytest
from astropy.cosmology import FlatLambdaCDM
from astropy.table import Table
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import abcsn

COSMOLOGY = FlatLambdaCDM(70, 0.3)
QUIET = {"sigma_v": 0, "sigma_lens": 0}
DRIFT = {"M": "M0 + delta * z / (1 + z)", "M0": -19.3, "delta": {"normal": [0, 0.3]}}


def study(parameters, survey=(), **parts):
    survey = {"selection": "none"} | dict(survey)
    if "data" not in survey:
        survey = {"supernovae": 20_000, "redshifts": [0.05, 1]} | survey
    content = {"level": "catalogue", "parameters": QUIET | parameters, "survey": [survey]}
    return abcsn.Study(content | parts)


def absolute(mock, alpha=0.14, beta=3.1):
    tripp = mock["mB"] + alpha * mock["x1"] - beta * mock["c"]
    return tripp - COSMOLOGY.distmod(mock["zHD"]).value


def fits(count, rng, **columns):
    """A table of precise fits, with some further columns."""
    z = rng.uniform(0.05, 0.8, count)
    mB = COSMOLOGY.distmod(z).value + rng.normal(-19.3, 0.3, count)
    errors = {name: np.full(count, 1e-3) for name in ("mB_err", "x1_err", "c_err")}
    values = {"z": z, "mB": mB, "x1": rng.normal(0, 1, count), "c": rng.normal(0, 0.1, count)}
    return Table(values | errors | columns)


def slopes(y, *terms):
    return np.linalg.lstsq(np.column_stack([np.ones(len(y)), *terms]), y)[0]


def test_luminosity_drifts_with_redshift():
    mock = study(DRIFT).simulate({"delta": 0.4}).columns
    z = mock["zHD"]
    assert slopes(absolute(mock), z / (1 + z)) == pytest.approx([-19.3, 0.4], abs=0.05)


def test_a_function_and_a_formula_and_a_shorthand_give_the_same_mock():
    values = {"slope": 0.8, "middle": 0.1}
    sizes = {"supernovae": 200, "redshift_error": 0.02}
    text = study(values | {"x1_mean": "middle + slope * z"}, sizes)
    function = study(values | {"x1_mean": lambda middle, slope, z: middle + slope * z}, sizes)
    shorthand = study({"x1_mean": 0.1, "x1_drift": 0.8}, sizes)
    for other in (function, shorthand):
        np.testing.assert_array_equal(other.simulate().columns["x1"], text.simulate().columns["x1"])


def test_each_quantity_may_follow_a_column(rng):
    age = rng.uniform(0, 1, 20_000)
    parameters = {
        "alpha": "0.1 + 0.1 * Age",
        "beta": "2 + 2 * age",
        "sigma_int": "0.05 + 0.1 * age",
        "x1_mean": "1 - 2 * age",
        "c_sigma": "0.04 * exp(age)",
    }
    mock = study(parameters, {"data": fits(len(age), rng, age=age)}).simulate().columns
    np.testing.assert_allclose(mock["AGE"], age, rtol=1e-6)
    residual = absolute(mock, 0.1 + 0.1 * age, 2 + 2 * age) + 19.36
    pulls = residual / (0.05 + 0.1 * age), mock["x1"] - 1 + 2 * age, mock["c"] / 0.04 / np.exp(age)
    for pull in pulls:
        assert stats.kstest(pull, "norm").pvalue > 1e-4


def test_dust_and_contamination_follow_the_host():
    parameters = {
        "ebv_tau": "0.05 + 0.15 * ramp(HOST_LOGMASS, 9, 11)",
        "contamination": "0.3 * (HOST_LOGMASS < 10)",
        "contamination_offset": 8,
    }
    mock = study(parameters, {"redshifts": [0.05, 0.2]}, scatter="dust").simulate().columns
    mass, is_faint = mock["HOST_LOGMASS"], absolute(mock) > -15
    assert slopes(mock["c"], np.clip((mass - 9) / 2, 0, 1)) == pytest.approx(
        [-0.03, 0.15], abs=0.012
    )
    assert is_faint[mass < 10].mean() == pytest.approx(0.3, abs=0.02)
    assert not is_faint[mass > 10].any()


def test_the_share_of_massive_hosts_is_a_formula():
    parameters = {"massive_share": "1 - z", "M": -19.0, "M_massive": "M - 4", "x1_mean_massive": -1}
    mock = study(parameters).simulate().columns
    is_massive = absolute(mock) < -21
    assert "HOST_LOGMASS" not in mock
    assert slopes(is_massive, mock["zHD"]) == pytest.approx([1, -1], abs=0.06)
    means = [mock["x1"][rows].mean() for rows in (is_massive, ~is_massive)]
    assert means == pytest.approx([-1, 0], abs=0.06)


@pytest.mark.parametrize("formula", ["M0 + gamma * (HOST_LOGMASS < 10)", "M0 + gamma * host_step"])
def test_a_step_that_a_formula_uses_acts_once(formula):
    mock = study({"M": formula, "M0": -19.3, "gamma": 0.5}).simulate().columns
    assert slopes(absolute(mock), mock["HOST_LOGMASS"] < 10)[1] == pytest.approx(0.5, abs=0.02)


def test_a_studys_own_mass_step_replaces_the_usual_one(rng):
    data = {"data": fits(50, rng, HOST_LOGMASS=rng.normal(10, 1, 50))}
    assert "gamma" in study(DRIFT, data).priors
    assert "gamma" not in study({"M_massive": "free"}, data).priors
    assert "gamma" not in study({"M": "-19.3 - 0.03 * (HOST_LOGMASS - 10)"}, data).priors


def test_a_formula_reads_the_true_redshift():
    """With x1 = 30 z and no scatter, x1 shows the redshift that the formula read."""
    parameters = {"x1_mean": "30 * z", "x1_sigma": 0, "alpha": 0, "c_sigma": 0, "sigma_int": 0}
    survey = {"redshifts": [0.3, 0.31], "redshift_error": 0.05, "supernovae": 5000}
    mock = study(parameters, survey).simulate().columns
    by_distance = COSMOLOGY.distmod(np.clip(mock["x1"] / 30, 0.01, 1)).value - 19.36
    assert np.std(mock["mB"]) > 0.4 and np.median(np.abs(mock["mB"] - by_distance)) < 0.1


@pytest.mark.parametrize("level", ["catalogue", "light-curve"])
def test_a_formula_acts_before_selection(level):
    """Supernovae beyond z = 0.4 are made too faint to be found."""
    parts = {"level": level} | ({"model": {"source": "builtin"}} if level != "catalogue" else {})
    survey = {"selection": {"probit": {"m50": 24, "width": 0.1}}, "supernovae": 100}
    survey |= {"redshifts": [0.2, 0.6]} | ({"cadence": "des"} if level != "catalogue" else {})
    drop = study({"M": "-19.3 + drop * step(z, 0.4)", "drop": 0}, survey, **parts)
    assert (drop.simulate().columns["zHD"] > 0.4).mean() > 0.5
    assert drop.simulate({"drop": 5}).columns["zHD"].max() < 0.4


def test_a_survey_has_its_own_offset_formula_and_new_parameter():
    survey = {"selection": "none", "supernovae": 4000, "redshifts": [0.1, 0.2]}
    surveys = [
        survey | {"name": "a"},
        survey | {"name": "b", "parameters": {"offset": "free"}},
        survey | {"name": "c", "parameters": {"M0": -19.0}},
        survey | {"name": "d", "parameters": {"M": "M0 - 0.2"}},
    ]
    several = abcsn.Study({"level": "catalogue", "parameters": DRIFT, "survey": surveys})
    mock = several.simulate({"b.offset": 0.1}).columns
    means = [absolute(mock)[mock["SURVEY"] == name].mean() for name in "abcd"]
    assert means == pytest.approx([-19.3, -19.2, -19.0, -19.5], abs=0.012)


def test_a_cosmological_parameter_may_be_a_formula_of_others(catalogue):
    thawing = abcsn.Study(catalogue | {"parameters": {"w": "free", "wa": "-1.5 * (1 + w)"}})
    plain = abcsn.Study(catalogue | {"parameters": {"w": "free", "wa": -0.3}})
    theta = [plain.truth({"w": -0.8})[name] for name in plain.priors]
    assert thawing.truth({"w": -0.8})["wa"] == pytest.approx(-0.3)
    assert thawing.log_likelihood(theta) == pytest.approx(plain.log_likelihood(theta))


@given(st.floats(-0.5, 0.5), st.floats(-1, 1))
def test_the_exact_likelihood_is_that_of_data_with_the_drift_taken_out(delta, slope):
    rng = np.random.default_rng(0)
    table = fits(30, rng, age=rng.uniform(0, 1, 30))
    held = {"M0": -19.3, "delta": delta, "slope": slope}
    formulas = {"M": "M0 + delta * z + slope * age"}
    drifting = study(held | formulas, {"data": table})
    table["mB"] -= delta * table["z"] + slope * table["age"]
    steady = study({"M": -19.3}, {"data": table})
    theta = [steady.truth()[name] for name in steady.priors]
    assert drifting.log_likelihood(theta) == pytest.approx(steady.log_likelihood(theta))


def test_the_likelihood_of_two_kinds_of_host_is_their_mixture(rng):
    table = fits(12, rng)
    shared = {"Om": "free", "M": -19.3, "alpha": 0.14, "beta": 3.1, "sigma_int": 0.3}
    shared |= {"x1_mean": 0, "x1_sigma": 1, "c_mean": 0, "c_sigma": 0.1}
    both = study(
        shared | {"massive_share": "z", "M_massive": -19.6, "beta_massive": 2}, {"data": table}
    )
    mu, z = COSMOLOGY.distmod(table["z"]).value, table["z"]

    def density(M, beta):
        residual = table["mB"] - mu - M + 0.14 * table["x1"] - beta * table["c"]
        return stats.norm.pdf(residual, 0, 0.3)

    expected = np.log((1 - z) * density(-19.3, 3.1) + z * density(-19.6, 2.0))
    expected += stats.norm.logpdf(table["x1"]) + stats.norm.logpdf(table["c"], 0, 0.1)
    assert both.log_likelihood([0.3]) == pytest.approx(expected.sum(), abs=0.01)


@pytest.mark.parametrize(
    "prior",
    [stats.norm(0.1, 0.1), stats.Normal(mu=0.1, sigma=0.1), stats.t(1e7, loc=0.1, scale=0.1)],
)
def test_a_scipy_prior_is_cut_off_at_the_physical_bounds(prior):
    ours, expected = (
        study({"sigma_int": prior}).priors["sigma_int"],
        stats.truncnorm(-1, 99, 0.1, 0.1),
    )
    levels = np.linspace(0.01, 0.99, 9)
    np.testing.assert_allclose(ours.ppf(levels), expected.ppf(levels), rtol=1e-5)
    assert (ours.support()[0], ours.std()) == pytest.approx((0, expected.std()), abs=1e-4)


def test_a_changed_formula_function_or_prior_is_another_run():
    variants = [
        {"beta": "3 + z"},
        {"beta": "3 - z"},
        {"beta": lambda z: 3 + z},
        {"beta": lambda z: 3 + 1.01 * z},
        {"beta": stats.lognorm(0.1, scale=3)},
        {"beta": stats.lognorm(0.11, scale=3)},
    ]
    shared = [study(variant).identity for variant in variants]
    own = [study({}, {"parameters": variant}).identity for variant in variants]
    assert len({repr(identity) for identity in shared + own}) == 2 * len(variants)
    assert study({"beta": "3+z"}).identity == shared[0]


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        (DRIFT | {"M": "M0 + delat * z"}, "unknown parameter|did you mean 'delta'"),
        ({"M": "-19.3 + z ^ 2"}, r"parameters.M: .*\*\*.*\n +-19.3 \+ z \^ 2\n +\^"),
        ({"M": "M + z"}, "M is defined by itself.*M0"),
        ({"M": "a", "a": "b", "b": "a + z"}, "is defined by itself"),
        ({"massive_share": "0.5 + host_step"}, "massive_share is defined by itself"),
        ({"beta": "3 + c"}, r"c comes from the light curve(.|\n)*3 \+ c\n +\^$"),
        ({"beta": "3 + SNRMAX1"}, "SNRMAX1 comes from the light curve"),
        ({"beta": "3 + stretchy"}, "stretchy follows x1"),
        (
            {"beta": "3 + holes"},
            "position 2: holes = '-999.*is a missing value, and parameters.beta",
        ),
        ({"beta": "3 + HOST_LOGMASS"}, "HOST_LOGMASS = '-9.*is a missing value"),
        ({"beta": "3 + aeg"}, "aeg is neither a parameter nor a column.*did you mean 'age'"),
        ({"beta": "Free"}, "did you mean 'free'"),
        ({"beta": "3 + ebv_tau"}, "ebv_tau is not in this study's model"),
        ({"beta": "log(age - 2)"}, "beta: in the middle of the priors it is nan at .*position 0"),
        ({"sigma_int": "age - 2"}, "sigma_int: .* must lie from 0 to inf"),
        ({"beta": lambda z: 3 if z < 0.5 else 2}, "parameters.beta: .*numpy arrays"),
        ({"w": "-1 + z"}, "parameters.w: the cosmology is the same for all supernovae"),
        ({"delta": 0.1}, "delta: unknown parameter"),
        (DRIFT | {"delta": "free"}, "delta: has no default prior"),
        ({"M": "-19 + z", "z": 1}, "formulas take z from the data"),
        ({"M": "-19 + 0.01 * HOST_LOGMASS", "HOST_LOGMASS": 1}, "formulas take HOST_LOGMASS from"),
        ({"M": "-19 + pi * z", "pi": 1}, "pi is a constant in formulas"),
        ({"M": "-19 + offset * z", "offset": 0.1}, "offset is already added.*another name"),
        ({"M": "-19 + sigmoid(z / width)"}, "width belongs to a survey's selection"),
        ({"contamination": "1 - PROB_SNNV19"}, "PROB_SNNV19 comes from the light curve"),
        ({"sigma_int": "m_b_corr_err_DIAG"}, "m_b_corr_err_DIAG comes from the light curve"),
        (
            {"beta": lambda k, age: 3 + k * (age - age.mean()), "k": {"normal": [0, 1]}},
            "parameters.beta: .*element by element",
        ),
        ({"beta": stats.gaussian_kde([2.9, 3.0, 3.2])}, "beta: a prior must be a frozen"),
        ({"ebv_tau": 0.1}, 'ebv_tau: needs scatter = "dust"$'),
        ({"offset": "free"}, "one offset for all surveys is only a change of M"),
        ({"massive_share": "z"}, "nothing differs between the two kinds of host"),
        ({"contamination_massive": 0.1}, "needs the parameter contamination"),
        ({"beta": stats.poisson(3)}, "beta: a prior must be a frozen, continuous"),
        ({"beta": stats.norm}, "beta: a prior must be a frozen, continuous"),
        ({"sigma_int": stats.laplace(-1, 0.1)}, "outside its physical range"),
    ],
)
def test_a_bad_formula_or_prior_is_refused(parameters, message, rng):
    age, holes, masses = rng.uniform(0, 1, (3, 40)) + np.array([[0], [0], [9.5]])
    holes[2], masses[5] = -999, -9
    table = fits(40, rng, age=age, holes=holes, HOST_LOGMASS=masses, SNRMAX1=age)
    table["stretchy"] = 1 + 0.1 * table["x1"]
    with pytest.raises(abcsn.InputError, match=message):
        study(parameters, {"data": table})


def test_a_formula_must_have_a_value_at_the_true_redshifts():
    survey = {"redshifts": [0.1, 0.5], "redshift_error": 0.02}
    with pytest.raises(abcsn.InputError, match=r"parameters.M: .* nan .* true redshift z = 0.0"):
        study({"M": "-19.3 + 0.1 * log(z - 0.09)"}, survey)


def test_a_formula_without_a_value_is_named_wherever_one_truth_is_simulated(rng):
    root, truth = {"slope": "sqrt(k)", "k": 0.1}, {"k": -1}
    with_data = study(root | {"M": "-19.3 + slope * z"}, {"data": fits(30, rng)})
    distances = {"level": "distance", "parameters": root | {"offset": "slope * z"}, "survey": {}}
    for job in (
        with_data.simulate,
        study(root | {"M": "-19.3 + slope * z"}).simulate,
        abcsn.Study(distances).simulate,
        lambda truth: abcsn.selection_study(with_data, truth, workers=1),
    ):
        with pytest.raises(abcsn.InputError, match=r"parameters.slope: .* nan .*\n +sqrt\(k\)"):
            job(truth)


def test_a_function_may_take_its_arguments_by_position():
    def beta(z, /, slope):
        return 3 + slope * z

    given = [study({"beta": f, "slope": 1}, {"supernovae": 50}) for f in (beta, "3 + slope * z")]
    np.testing.assert_array_equal(*(each.simulate().columns["mB"] for each in given))


def test_H0_is_inferred_from_distances_if_their_shape_depends_on_it():
    content = {"level": "distance", "survey": {}}
    for parts in (
        {"parameters": {"H0": "free", "Om": "0.143 / (H0 / 100)**2"}},
        {
            "parameters": {"H0": "free"},
            "cosmology": {"expansion": "sqrt(1430 / H0**2 * ((1 + z)**3 - 1) + 1)"},
        },
    ):
        assert list(abcsn.Study(content | parts).priors) == ["H0"]


def test_rows_with_missing_values_can_be_left_out(rng):
    age = np.r_[-9, -999, np.nan, rng.uniform(0, 1, 37)]
    kept = study({"beta": "3 + age"}, {"data": fits(40, rng, age=age), "drop_invalid": True})
    assert len(kept.simulate()) == 37


def test_a_mock_without_data_has_no_other_columns_and_no_formula_can_be_set():
    with pytest.raises(abcsn.InputError, match="age is no parameter, and a survey without `data`"):
        study({"beta": "3 + age"})
    with pytest.raises(abcsn.InputError, match="cannot set M, which is the formula M0 "):
        study(DRIFT).simulate({"M": -19})
