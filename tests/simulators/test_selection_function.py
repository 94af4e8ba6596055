"""A selection function, from Python or as a formula."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.interpolate import interpn
from scipy.special import expit, ndtr

import abcsn
from abcsn_sim.model.formulas import parse_formula
from abcsn_sim.survey.efficiency import Axis, EfficiencyMap
from abcsn_sim.survey.selection_function import tabulate_selection

LIGHT_CURVES = {"level": "light-curve", "model": {"source": "builtin"}}


def tabulated(function, **points):
    table = tabulate_selection(parse_formula(function), (0.1, 1.0), (56_000.0, 57_000.0))
    grids = [axis.grid for axis in table.axes]
    return interpn(grids, table.values, np.transpose([*points.values()]))


def catalogue(selection, **survey):
    survey = {"selection": selection, "supernovae": 3000, "redshifts": [0.3, 0.7]} | survey
    if "data" in survey:
        del survey["supernovae"], survey["redshifts"]
    return abcsn.Study({"level": "catalogue", "survey": survey})


def light_curves(selection):
    survey = {"cadence": "des", "selection": selection, "supernovae": 60, "redshifts": [0.3, 0.5]}
    return abcsn.Study(LIGHT_CURVES | {"survey": survey})


@given(st.floats(15, 27), st.floats(1e-4, 1))
def test_an_edge_of_any_width_is_followed(edge, width):
    peak = edge + width * np.linspace(-5, 5, 41)
    found = tabulated(lambda peak_i: expit((edge - peak_i) / width), peak_i=peak)
    np.testing.assert_allclose(found, expit((edge - peak) / width), atol=1e-3)


def test_steps_in_three_variables_stay_sharp(rng):
    near = rng.choice([-1e-4, 1e-4], (3, 100)) + np.array([[23.0], [0.5], [0.1]])
    function = "(peak_i < 23) * (0.5 + 0.5 * (z < 0.5)) * (1 - 0.3 * (c > 0.1))"
    points = dict(zip(("peak_i", "z", "c"), near, strict=True))
    np.testing.assert_allclose(tabulated(function, **points), parse_formula(function)(points))


@pytest.mark.parametrize(
    "function",
    [
        lambda peak_i, z: peak_i < 22 + 2 * z,
        lambda mB, x1, c: mB + 0.14 * x1 - 3.1 * c < 23,
        lambda mB, x1, c: ndtr((23 - mB + 0.1 * x1 - c) / 0.2),
    ],
)
def test_slanted_edges_keep_the_functions_share_and_mean(function, rng):
    count, formula = 400_000, parse_formula(function)
    magnitude = rng.normal(23, 0.3, count)
    drawn = {"peak_i": magnitude, "mB": magnitude, "z": rng.uniform(0.1, 1, count)}
    drawn |= {"x1": rng.normal(0, 1, count), "c": rng.normal(0, 0.1, count)}
    found = tabulated(function, **{name: drawn[name] for name in formula.names})
    exact = formula(drawn)
    means = [np.average(magnitude, weights=weights) for weights in (found, exact)]
    assert found.mean() == pytest.approx(exact.mean(), abs=1e-3)
    assert means[0] == pytest.approx(means[1], abs=1e-3)


def test_at_the_light_curve_level_it_keeps_what_the_same_table_keeps(write):
    chances = {(m, z): (m < 22.5) * (1 - z) for m in (20, 22, 23) for z in (0.0, 1.0)}
    rows = "".join(f"SPECEFF: {m} {z} {chance}\n" for (m, z), chance in chances.items())
    table = write("map.dat", "VARNAMES: i REDSHIFT SPECEFF\n" + rows)
    selections = [
        {"table": table},
        {"function": lambda z, peak_i: np.clip(23 - peak_i, 0, 1) * (1 - z)},
        {"function": "(1 - ramp(PEAKMAG_i, 22.5, 23.5)) * (1 - REDSHIFT)", "shift": -0.5},
    ]
    first, *others = (light_curves(selection).simulate() for selection in selections)
    assert first.counts["selected on peak"] < 0.6 * first.counts["tried"]
    for mock in others:
        np.testing.assert_array_equal(mock.columns["mB"], first.columns["mB"])


def test_at_the_catalogue_level_it_acts_on_true_values():
    """A Gaussian times a Gaussian selection is a Gaussian, and the errors come on top."""
    mock = catalogue({"function": "exp(-(x1 - 1)**2 / 2) * (HOST_LOGMASS > 10) * (z < 0.6)"})
    columns = mock.simulate().columns
    pulls = (columns["x1"] - 0.5) / np.sqrt(0.5 + columns["x1ERR"] ** 2)
    assert stats.kstest(pulls, "norm").pvalue > 1e-3
    assert columns["HOST_LOGMASS"].min() > 9.9999 and 0.59 < columns["zHD"].max() < 0.60001


def test_shift_sweeps_and_identity():
    study = catalogue(
        {"function": lambda mB: ndtr((23.0 - mB) / 0.3), "shift": 0.0}, supernovae=100
    )
    moved = catalogue(
        {"function": lambda mB: ndtr((23.5 - mB) / 0.3), "shift": 0.0}, supernovae=100
    )
    assert study.identity != moved.identity
    np.testing.assert_allclose(
        study.simulate({"shift": 0.5}).columns["mB"], moved.simulate().columns["mB"]
    )
    for sweep in [("shift", [3.0]), ("selection.function", ["mB < 30"])]:
        found = abcsn.selection_study(study, sweep=sweep, bins=2, draws=2000, workers=1).table()
        assert found["mu_bias"][1] < -0.02 < found["mu_bias"][3]


@pytest.mark.parametrize(
    ("selection", "words"),
    [
        ({"function": lambda mB: 24 - mB}, r"<lambda>\(mB\) is 19 at mB = 5.*between 0 and 1"),
        ({"function": "sqrt(c)"}, "is nan at c = -1"),
        ({"function": lambda mag: mag < 23}, r"'mag' is not a variable of selection"),
        ({"function": lambda mB, x1, c, z: z}, "reads 4 variables, but must read from 1 to 3"),
        ({"function": "0.5"}, "reads 0 variables"),
        ({"function": "z * REDSHIFT"}, "'REDSHIFT' repeats another variable"),
        ({"function": "peak_i < 23"}, "'peak_i' needs level"),
        ({"function": "z > 5"}, "zero everywhere"),
        ({"function": lambda z: np.random.default_rng(0).random(z.shape)}, "changes too quickly"),
        ({"function": lambda z: 1 if z < 1 else 0}, "np.where in place of if"),
        ({"function": "z <"}, "selection.function"),
        ({"function": 3}, "selection.function: a formula is text or a function"),
        ({"function": "z", "shift": 0.1}, "no magnitude to shift"),
    ],
)
def test_a_bad_function_is_refused(selection, words):
    with pytest.raises(abcsn.InputError, match=words):
        catalogue(selection).simulate()


def test_data_where_it_is_zero_are_refused():
    data = catalogue("none", supernovae=50).simulate().columns
    with pytest.raises(abcsn.InputError, match=r"selection.function: it is zero at z = 0\.[56]"):
        catalogue({"function": "z < 0.5"}, data=data).describe()


@pytest.mark.parametrize(
    ("function", "far_outside"),
    [
        ("mB < 23", {"mB": 24.0}),
        ("mB > 22", {"mB": 21.0}),
        ("x1 > 0", {"x1": -4.5}),
        ("c < 0", {"c": 0.5}),
        ("mB < 20.5 + 4 * z", {"mB": 22.9, "zHD": 0.31, "zHEL": 0.31}),
        ("(z < 0.5) + (z >= 0.5) * (x1 > 0)", {"x1": -4.5, "zHD": 0.6, "zHEL": 0.6}),
    ],
)
def test_data_that_it_could_not_have_kept_are_refused(function, far_outside):
    data = catalogue({"function": function}, supernovae=300).simulate().columns
    catalogue({"function": function}, data=data)  # errors carry many of these over the edge
    data = {name: np.array(column) for name, column in data.items()}
    for name, value in far_outside.items():
        data[name][7] = value
    data["x0"] = 10 ** (-0.4 * (data["mB"] - 10.635))
    with pytest.raises(abcsn.InputError, match=r"could not have kept.*affected: 1 of 300"):
        catalogue({"function": function}, data=data)


def test_a_shift_or_dust_can_explain_data_beyond_its_edge():
    data = catalogue("none", supernovae=100).simulate().columns
    with pytest.raises(abcsn.InputError, match="could not have kept"):
        catalogue({"function": "mB < 22"}, data=data)
    catalogue({"function": "mB < 22", "shift": {"uniform": [0, 3]}}, data=data)
    catalogue({"function": "mB > 24", "shift": {"uniform": [-4, 0]}}, data=data)
    survey = {"selection": {"function": "mB < 22"}, "data": data}
    abcsn.Study({"level": "catalogue", "scatter": "dust", "survey": survey})


@pytest.mark.parametrize("function", ["peak_i > 25", "colour_r_i > 2", "c > 0.6", "z > 0"])
def test_light_curve_data_must_pass_both_a_function_and_a_table(function, write):
    limit = 19 if function == "z > 0" else 30
    table = write("map.dat", f"VARNAMES: i SPECEFF\nSPECEFF: 15 1\nSPECEFF: {limit} 1\n")
    survey = {"cadence": "des", "data": light_curves("none").simulate().columns}
    survey["selection"] = {"function": function, "table": table}
    with pytest.raises(abcsn.InputError, match="to have kept it" if limit == 19 else "could not"):
        abcsn.Study(LIGHT_CURVES | {"survey": survey})


@given(st.integers(1, 3), st.integers(0, 1000))
def test_a_map_finds_any_chance_within_a_box(dimensions, seed):
    rng, grid = np.random.default_rng(seed), np.arange(5.0)
    values = 1.0 * (rng.random((5,) * dimensions) < 0.15)
    table = EfficiencyMap((Axis("x1", grid),) * dimensions, values)
    spans = np.sort(rng.integers(-3, 12, (dimensions, 2, 10)) / 2, axis=1)
    for box, found in zip(spans.T, table.exceeds(0.0, spans), strict=True):
        points = np.stack(np.meshgrid(*(np.arange(a, b + 0.1, 0.5) for a, b in box.T)), axis=-1)
        chances = interpn([grid] * dimensions, values, points, bounds_error=False, fill_value=0)
        assert found == chances.any()


def test_fits_at_wrong_redshifts_are_not_taken_for_impossible_data():
    survey = {"cadence": "des", "redshift_error": 0.1}
    survey["selection"] = {"function": "(peak_i > 22.5) * (peak_z < 23.5) * (c < 0)"}
    making = survey | {"supernovae": 1000, "redshifts": [0.4, 0.8]}
    data = abcsn.Study(LIGHT_CURVES | {"survey": making}).simulate().columns
    assert data["c"].max() > 0.4
    abcsn.Study(LIGHT_CURVES | {"survey": survey | {"data": data}})
