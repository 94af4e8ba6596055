"""Formulas, two kinds of host and offsets, under each method and in each job."""

import json
import pickle
from dataclasses import replace

import cloudpickle
import numpy as np
import pytest
from astropy.cosmology import FlatLambdaCDM
from astropy.table import Table
from scipy import stats

import abcsn
from abcsn.checks.failures import check_few_failures
from abcsn.likelihood.memory import no_memory
from abcsn.likelihood.term import NUMPY
from abcsn.methods import running
from abcsn.methods.custom import find_method

HELD = {"alpha": 0.14, "beta": 3.1, "x1_mean": 0, "x1_sigma": 1, "c_mean": 0, "c_sigma": 0.08}
HELD |= {"sigma_int": 0.1, "Om": 0.3}
DRIFT = {"M": "M0 + delta * z", "M0": {"uniform": [-20, -18.5]}, "delta": {"normal": [0, 1]}}


def mock_study(parameters, truth=None, surveys=({},), count=150, **parts):
    """A study whose data are its own mock."""
    content = {"level": "catalogue", "parameters": HELD | parameters} | parts
    surveys = [{"name": f"s.{n}", "selection": "none"} | s for n, s in enumerate(surveys)]
    sizes = {"supernovae": count, "redshifts": [0.05, 0.7]}
    mock = abcsn.Study(content | {"survey": [s | sizes for s in surveys]}).simulate(truth)
    table = Table(mock.columns)
    surveys = [s | {"data": table[table["SURVEY"] == s["name"]]} for s in surveys]
    return abcsn.Study(content | {"survey": surveys, "sampling": {"effective_samples": 60}})


def likelihood_of(study, name):
    method = find_method(name)
    problem = running.prepared(study.problem, method)
    with running.open_context(problem, workers=1) as context:
        return replace(method.likelihood(problem, context), parallel_map=map)


def log_likelihood(likelihood, theta):
    values = likelihood.values()(np.atleast_2d(theta), np)
    return sum(term.log_likelihood(values, NUMPY) for term in likelihood.terms)


def peak_and_errors(likelihood):
    """Of a likelihood that is close to Gaussian, from its differences near its peak."""
    found = likelihood.most_probable(np.random.default_rng(0), no_memory)
    peak = np.array([found[name] for name in likelihood.names])
    steps = 1e-3 * np.eye(len(peak))
    corners = [(1, 1), (1, -1), (-1, 1), (-1, -1)]
    curvature = [
        [
            sum(i * j * log_likelihood(likelihood, peak + i * a + j * b)[0] for i, j in corners)
            for a in steps
        ]
        for b in steps
    ]
    return peak, np.sqrt(np.diag(np.linalg.inv(-np.array(curvature) / 4e-6)))


def least_squares(study, *terms):
    """The coefficients of Tripp's residuals on these terms, and their errors."""
    data, samples = study.problem.data, [survey.sample for survey in study.problem.surveys]
    z = np.concatenate([sample.z for sample in samples])
    tripp = np.array([1, 0.14, -3.1])
    residual = tripp @ data.fits[0] - FlatLambdaCDM(70, 0.3).distmod(z).value
    variance = np.array([1, 0.14**2, 3.1**2, 0.28, -6.2, -0.28 * 3.1]) @ data.errors[0]
    variance += 0.1**2 + (0.055 * z) ** 2 + (2.17e-3 / z) ** 2
    design = np.column_stack(terms).astype(float)
    covariance = np.linalg.inv(design.T / variance @ design)
    return covariance @ (design.T / variance @ residual), np.sqrt(np.diag(covariance))


def drift():
    study = mock_study(DRIFT, {"delta": 0.4})
    z = study.problem.surveys[0].sample.z
    return study, {"M0": z**0, "delta": z}


def offset():
    study = mock_study({}, {"s.1.offset": 0.1}, [{}, {"parameters": {"offset": "free"}}], 75)
    return study, {"M": np.ones(150), "s.1.offset": np.arange(150) >= 75}


def own_magnitude():
    study = mock_study({}, {"s.1.M": -19.2}, [{}, {"parameters": {"M": "free"}}], 75)
    return study, {"M": np.arange(150) < 75, "s.1.M": np.arange(150) >= 75}


def two_kinds():
    study = mock_study({"M": {"uniform": [-20, -19]}, "M_massive": "free"}, {"M_massive": -19.6})
    is_massive = study.problem.surveys[0].sample.host_log_mass > 10
    return study, {"M": ~is_massive, "M_massive": is_massive}


@pytest.mark.parametrize("case", [drift, offset, own_magnitude, two_kinds])
@pytest.mark.parametrize("method", ["chi2", "hierarchical", "chi2-corrected"])
def test_each_likelihood_agrees_with_least_squares(case, method):
    """Without selection they are nearly the same fit, but for the weights and a small bias."""
    study, terms = case()
    likelihood = likelihood_of(study, method)
    assert set(likelihood.names) == set(terms)
    expected, errors = least_squares(study, *(terms[name] for name in likelihood.names))
    peak, widths = peak_and_errors(likelihood)
    assert (np.abs(peak - expected) < errors).all()
    np.testing.assert_allclose(widths, errors, rtol=0.15)


def test_formulas_without_variables_are_numbers():
    numbers = HELD | {"Om": "free", "M": -19.3, "sigma_v": 250, "w": -0.9}
    formulas = {name: f"{value} + 0" for name, value in numbers.items() if name != "Om"}
    studies = mock_study(numbers), mock_study(numbers | formulas)
    for method in ("chi2", "hierarchical"):
        first, second = (log_likelihood(likelihood_of(s, method), [0.35]) for s in studies)
        assert first == pytest.approx(second)


def test_parameters_at_which_a_formula_has_no_value_have_no_weight():
    """The posterior reaches the edge at k = 0, below which half of all simulations fail."""
    parameters = {"M": "-19.3 + k * z + 0 * sqrt(k)", "k": {"uniform": [-0.2, 0.3]}}
    study = mock_study(parameters, {"k": 0}, count=80)
    grid = np.linspace(-0.2, 0.3, 1000)
    weights = np.exp((heights := study.log_likelihood(grid[:, None])) - heights.max())
    mean = np.average(grid, weights=weights)
    width = np.sqrt(np.average((grid - mean) ** 2, weights=weights))
    for posterior in (study.run("chi2", workers=1), study.run(simulations=3000, workers=1)):
        assert posterior.converged and posterior.samples.min() >= 0
        assert posterior.samples.mean() == pytest.approx(mean, abs=0.6 * width)
    # An emulator knows nothing of the edge, and may be sampled beyond it.
    spilled = replace(posterior, samples=posterior.samples - mean)
    with pytest.raises(abcsn.InputError, match="lies where a formula has no value"):
        check_few_failures(spilled, study.problem)


def test_a_method_refuses_what_it_cannot_express_before_it_starts(tmp_path):
    scatter = mock_study({"sigma_int": "s * (1 + z)", "s": {"uniform": [0, 0.2]}}, count=30)
    selected = mock_study({}, surveys=[{"selection": {"function": lambda c: c < 0.2}}], count=30)
    matrix = tmp_path / "matrix.txt"
    np.savetxt(matrix, np.r_[30, 1e-4 * np.eye(30).ravel()], fmt="%g")
    content = mock_study({"beta": "3 + z"}, count=30).content
    six = dict.fromkeys(["mag", "stretch", "colour"], str(matrix))
    np.savetxt(zeros := tmp_path / "zeros.txt", np.r_[30, np.zeros(900)], fmt="%g")
    six |= dict.fromkeys(["mag_stretch", "mag_colour", "stretch_colour"], str(zeros))
    jla = abcsn.Study(content | {"survey": [content["survey"][0] | {"covariance": six}]})
    for study, method, message in [
        (scatter, "chi2", "s changes the scatter"),
        (selected, "hierarchical", "only a probit"),
        (selected, "chi2-corrected", "only a probit"),
        (jla, "chi2", "cannot use six matrices"),
    ]:
        with pytest.raises(abcsn.InputError, match=message):
            running.prepared(study.problem, find_method(method))


@pytest.mark.parametrize("scatter", ["grey", "dust"])
def test_a_selection_study_reports_the_mean_of_a_formula(scatter, tmp_path):
    def measured(parameters, out=None):
        survey = {"selection": "none", "redshifts": [0.1, 0.5]}
        content = {"level": "catalogue", "scatter": scatter, "survey": survey}
        study = abcsn.Study(content | {"parameters": parameters})
        result = abcsn.selection_study(study, draws=2000, bins=2, workers=1, out=out)
        return result.effects.surveys["survey1"]

    plain = measured({"M": -19.0, "gamma": 0.1})
    drifting = measured({"M": "-19.25 + z", "M_massive": "M - 0.1"}, tmp_path)
    written = json.loads((tmp_path / "selection.json").read_text())["surveys"]["survey1"]
    for name in ("M", "gamma"):
        expected = getattr(plain.tripp, name)
        assert written["standardisation"][name] == pytest.approx(expected, abs=0.01)
    assert (np.abs(drifting.columns["mu_bias"]) < 5 * drifting.columns["mu_bias_error"]).all()


def test_the_hubble_diagram_leaves_no_drift_in_its_residuals():
    study = mock_study(DRIFT, {"delta": 1.5})
    hubble = study.hubble_diagram(study.problem.posterior([[-19.25, 1.5]]))
    assert abs(np.polyfit(hubble.z, hubble.residual, 1)[0]) < 0.35


def test_functions_and_scipy_priors_can_be_sent_to_a_cluster():
    parameters = {"sigma_int": lambda s, z: s * (1 + z), "s": stats.lognorm(0.3, scale=0.1)}
    study = mock_study(parameters | {"c_sigma": stats.laplace(0.08, 0.02)}, count=30)
    with study.simulator(workers=1) as simulator:
        sent = pickle.loads(cloudpickle.dumps(simulator.supernovae))
    theta = study.problem.prior.draw(3, np.random.default_rng(0))
    np.testing.assert_array_equal(sent.problem.prior.draw(3, np.random.default_rng(0)), theta)
    beside = (problem.surveys[0].model.formulas for problem in (study.problem, sent.problem))
    assert len({float(f["sigma_int"]({"s": 0.1, "z": 0.5})) for f in beside}) == 1


def test_a_mock_of_real_data_is_read_back_with_its_columns(data, tmp_path):
    def study_of(path):
        survey = {"data": path, "where": {"IDSURVEY": [15, 150]}, "selection": "none"}
        parameters = {"beta": "3 + 0.01 * HOST_LOGMASS + mwebv + VPEC / 1e4"}
        content = {"parameters": parameters, "survey": survey | {"drop_invalid": True}}
        return abcsn.Study(content | {"level": "catalogue"})

    real = study_of(data / "hubble/pantheon_plus/Pantheon+SH0ES.dat")
    real.simulate().write(tmp_path / "mock.fitres")
    before, after = (
        s.problem.surveys[0].sample for s in (real, study_of(tmp_path / "mock.fitres"))
    )
    assert before.columns["HOST_LOGMASS"].min() > 0
    for name, column in before.columns.items():
        np.testing.assert_allclose(after.columns[name], column, rtol=1e-6)
