"""The summaries that follow a model lose little against its hierarchical likelihood.

To see the figures: pytest -n0 -s benchmarks/studies/test_summaries.py
"""

import tomllib

import numpy as np
import pytest

import abcsn
from benchmarks.kernel import DES_STUDY, NEAR_POSTERIOR
from tests.summaries.information import fisher_widths, relative_widths, study_with_ages

MOST_WIDENING = 1.15
SUPERNOVAE = 600
JUDGED = ("q1", "where_z", "M_massive", "dmu_", "Om")


def between(low, high):
    return {"uniform": [low, high]}


def formula(quantity, pattern, base, slope):
    """A case in which `quantity` is q0 + q1 * `pattern`. Each has its truth, then its prior."""
    parameters = {quantity: f"q0 + q1 * {pattern}", "q0": between(*base[1:])}
    return {"parameters": parameters | {"q1": between(*slope[1:])}}, {"q0": base[0], "q1": slope[0]}


def changed(case, parameters=None, **keys):
    content, truth = case
    return content | keys | {"parameters": content["parameters"] | (parameters or {})}, truth


M, M_SLOPE = (-19.36, -20, -18.5), (0.08, -0.3, 0.3)
STEP = "step(z, 0.3)"
CASES = {
    "M, column": formula("M", "AGE", M, M_SLOPE),
    "M, step in z": formula("M", STEP, M, M_SLOPE),
    "M, drift": formula("M", "z / (1 + z)", M, M_SLOPE),
    "M, column, contaminated": changed(
        formula("M", "AGE", M, M_SLOPE), {"contamination": between(0.0, 0.1)}
    ),
    "M, column, dust": changed(
        formula("M", "AGE", M, M_SLOPE), {"sigma_int": 0.05}, scatter="dust"
    ),
    "alpha, column": formula("alpha", "AGE", (0.14, 0, 0.3), (0.04, -0.1, 0.1)),
    "beta, column": formula("beta", "AGE", (3.1, 1, 5), (0.5, -1.5, 1.5)),
    "beta, step in z": formula("beta", STEP, (3.1, 1, 5), (-0.5, -1.5, 1.5)),
    "x1_mean, column": formula("x1_mean", "AGE", (0, -1, 1), (-0.5, -1.5, 1.5)),
    "c_sigma, column": formula("c_sigma", "AGE", (0.08, 0.04, 0.2), (0.02, -0.04, 0.04)),
    "sigma_int, column": formula("sigma_int", "AGE", (0.11, 0.06, 0.3), (0.04, -0.06, 0.06)),
    "sigma_int, step in z": formula("sigma_int", STEP, (0.1, 0.06, 0.3), (0.04, -0.06, 0.1)),
    "ebv_tau, column": changed(
        formula("ebv_tau", "AGE", (0.1, 0.06, 0.3), (0.04, -0.06, 0.06)),
        {"sigma_int": 0.05},
        scatter="dust",
    ),
    "ebv_tau, z": changed(
        formula("ebv_tau", "z", (0.1, 0.05, 0.3), (0.04, -0.05, 0.2)),
        {"sigma_int": 0.05},
        scatter="dust",
    ),
    "rv_mean, column": changed(
        formula("rv_mean", "AGE", (2.5, 1.5, 4), (0.5, -1, 1)), {"sigma_int": 0.05}, scatter="dust"
    ),
    "two kinds of host": (
        {"parameters": {"massive_share": "ramp(AGE, -0.5, 0.5)", "M_massive": between(-20, -18.5)}},
        {"M_massive": -19.46},
    ),
    "share of the hosts": changed(
        formula("massive_share", "AGE", (0.5, 0.3, 0.7), (0.25, -0.3, 0.3)),
        {"x1_mean_massive": -1.2, "x1_mean": 0.4, "x1_sigma": 0.6},
    ),
    "M, step at a free redshift": changed(
        formula("M", "sigmoid((z - where_z) / 0.03)", M, (0.2, -0.3, 0.3)),
        {"where_z": between(0.15, 0.55)},
    ),
    "12 nodes": ({"cosmology": {"nodes": 12}}, {}),
    "24 nodes": ({"cosmology": {"nodes": 24}}, {}),
    "dust, no formula": ({"parameters": {"sigma_int": 0.05}, "scatter": "dust"}, {}),
}


@pytest.mark.parametrize("case", CASES)
def test_new_parameters_and_the_cosmology_are_nearly_as_well_measured(case):
    content, truth = CASES[case]
    # An end node rests on a few supernovae, whose scores take many mocks to average.
    mocks = 300 if "cosmology" in content else 20
    study = study_with_ages(content, truth, SUPERNOVAE)
    widths, count = relative_widths(study, truth, mocks=mocks)
    print(f"\n{case}: {count} summaries;", *(f"{n} {ratio:.2f}" for n, ratio in widths.items()))
    # q0 is the plain quantity, which the usual summaries measure as they do without a formula.
    judged = [name for name in widths if name.startswith(JUDGED)]
    assert max(widths[name] for name in judged) < MOST_WIDENING
    assert min(widths[name] for name in judged) > 0.9  # no summary can beat the likelihood


def twin_of_the_des_study(data, held):
    """Its 24 parameters, and its supernovae's redshifts, errors and hosts, at the catalogue level.

    A probit stands for each survey's selection, so that the likelihood is known.
    """
    real = abcsn.Study.load(data / DES_STUDY)
    content = tomllib.loads((data / DES_STUDY).read_text())
    content = {key: content[key] for key in ("scatter", "population", "parameters", "survey")}
    content["parameters"] |= held
    content["level"], limits = "catalogue", {"Foundation": 17.5, "DES": 24.0}
    for survey, loaded in zip(content["survey"], real.problem.surveys, strict=True):
        for key in survey.keys() - {"name", "population", "parameters"}:
            del survey[key]
        survey["selection"] = {"probit": {"m50": limits[survey["name"]], "width": 0.4}}
        survey["data"] = columns_of(loaded)
    mock = abcsn.Study(content).simulate(NEAR_POSTERIOR | held, seed=1).columns
    for survey in content["survey"]:
        survey |= {"data": mock, "where": {"SURVEY": survey["name"]}}
    return abcsn.Study(content)


def columns_of(survey):
    fits = survey.measured(False)
    columns = {"z": survey.sample.z, "HOST_LOGMASS": 10 - survey.sample.host_step}
    columns["CID"] = [f"{survey.name}{number}" for number in range(len(survey.sample))]
    for name in ("mB", "x1", "c"):
        columns |= {name: fits[name][0], f"{name}_err": fits[f"var_{name}"][0] ** 0.5}
    return columns | {name: fits[name][0] for name in ("cov_mB_x1", "cov_mB_c", "cov_x1_c")}


@pytest.mark.parametrize("held", [{}, {"rv_sigma": 0.2, "beta_sigma": 0.0}])
def test_the_scores_lose_little_in_a_study_like_des(data, held):
    """The likelihood has no skew of R_V and no true scatter of β; held, they leave it exact."""
    study = twin_of_the_des_study(data, held)
    exact, found = fisher_widths(study, NEAR_POSTERIOR | held, ["extended", "scores"], 3000, 20)
    print(f"\nthe likelihood: Foundation.ebv_tau ± {exact['Foundation.ebv_tau']:.3f}")
    for features, (widths, count) in found.items():
        ratios = {name: widths[name] / exact[name] for name in exact}
        print(
            f"{features}: {count} summaries; mean {np.mean(list(ratios.values())):.2f};",
            *(f"{name} {ratio:.2f}" for name, ratio in ratios.items()),
        )
    assert max(ratios["Om"], ratios["Foundation.ebv_tau"]) < MOST_WIDENING
    if held:
        assert min(ratios.values()) > 0.9 and max(ratios.values()) < MOST_WIDENING
