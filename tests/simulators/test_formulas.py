import math
import pickle

import cloudpickle
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special

from abcsn_sim.errors import ModelError
from abcsn_sim.model.formula_syntax import FUNCTIONS
from abcsn_sim.model.formulas import parse_formula

Z = np.array([0.1, 0.5, 0.9])
VALUES = {"z": Z, "a": np.array([[0.7], [-1.3]])}
QUICK = settings(max_examples=150, derandomize=True, deadline=None, database=None)


def _joined(left, operator, right):
    return f"({left[0]}) {operator} ({right[0]})", OPERATORS[operator](left[1], right[1])


OPERATORS = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "**": np.power,
    "<": lambda a, b: np.less(a, b).astype(float),
}
# Pairs of a text and its value, built side by side.
ARITHMETIC = st.recursive(
    st.sampled_from([*VALUES.items(), ("2", 2.0), ("1e-1", 0.1), ("pi", math.pi), ("0", 0.0)]),
    lambda inner: st.one_of(
        st.builds(np.errstate(all="ignore")(_joined), inner, st.sampled_from([*OPERATORS]), inner),
        inner.map(lambda term: (f"-({term[0]})", -term[1])),
        inner.map(lambda term: (f"tanh({term[0]})", np.tanh(term[1]))),
    ),
    max_leaves=10,
)


@QUICK
@given(ARITHMETIC)
def test_arithmetic_is_numpys(case):
    text, expected = case
    np.testing.assert_allclose(pickle.loads(pickle.dumps(parse_formula(text)))(VALUES), expected)


@QUICK
@given(st.lists(st.sampled_from([*"za1. ()+-*/,<>=!_e[]'^j", "**", "exp", "min", "if", "0x", "é"])))
def test_any_text_gives_numbers_or_an_error_that_points_into_it(pieces):
    try:
        formula = parse_formula(text := "".join(pieces))
    except ModelError as error:
        assert not text.strip() or str(error).endswith("^")
    else:
        assert formula(dict.fromkeys(formula.names, Z)).dtype == float


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-z**2 + 2**-1 * 3", -(Z**2) + 1.5),
        ("0.1 < z <= 0.5", [0, 1, 0]),
        ("(z > 0.2) - (z > 0.7)", [0, 1, 0]),
        ("step(z, 0.5)", [0, 1, 1]),
        ("ramp(z, 0.3, 0.7)", [0, 0.5, 1]),
        ("ramp(z, 0.5, 0.5)", [0, 1, 1]),
        ("sigmoid(900 * (z - 0.5))", special.expit(900 * (Z - 0.5))),
        ("where(z > 0.2, z, log(-1))", [np.nan, 0.5, 0.9]),
        ("min(z, 0.6, 1) + max(z, 0.2) + clip(z, 0.2, 0.3)", [0.5, 1.3, 1.8]),
        ("9**9**9**9 * z", 3 * [np.inf]),
        ("z\n  + 1", Z + 1),
    ],
)
def test_values(text, expected):
    np.testing.assert_allclose(parse_formula(text)(VALUES), expected)


def test_jax_gives_the_same_and_can_trace_every_function():
    jax = pytest.importorskip("jax")
    calls = [
        f"{n}({', '.join(['z', '0.3', '0.7'][: len(f.arguments)])})" for n, f in FUNCTIONS.items()
    ]
    formula = parse_formula(
        " + ".join(calls).replace("arccosh(z", "arccosh(1 + z") + " + (z < 0.3)"
    )
    traced = jax.jit(lambda z: formula({"z": z}, jax.numpy))(Z)
    np.testing.assert_allclose(traced, formula(VALUES), rtol=1e-5, equal_nan=False)
    needs_numpy = parse_formula(lambda z: np.sqrt(z))
    with pytest.raises(ModelError, match="the sampler hmc cannot use"):
        jax.jit(lambda z: needs_numpy({"z": z}, jax.numpy))(Z)


@pytest.mark.parametrize(
    ("text", "message", "marked"),
    [
        ("1 + z^2", r"as \*\*", "^"),
        ("1 − z", "typographic minus", "−"),
        ("1 + 2z", r"a \* is missing", "2z"),
        ("1 + (z)(a)", r"a \* is missing", ")(a"),
        ("1 + sqr(z)", "did you mean 'sqrt'", "sqr"),
        ("1 + ln(z)", "did you mean 'log'", "ln"),
        ("1 + Om(1 + z)", r"write Om \* \(", "Om"),
        ("1 + ramp(z, 1)", r"write ramp\(x, low, high\)", "ramp(z, 1)"),
        ("1 + np.exp(z)", "write just exp", "np.exp"),
        ("1 + z.real", "cannot have a dot", "z.real"),
        ("1 + 'z'", "no quoted text", "'"),
        ("1 + z[0]", "only round brackets", "["),
        ("1 + open(z)", "no function 'open'", "open"),
        ("1 + lambda * z", "reserved word", "lambda"),
        ("1 if z else 2", r"write where\(", "if"),
        ("1 + z # note", "cannot hold '#'", "#"),
        ("1 + α", "as in alpha", "α"),
        ("M = 1 + z", "no single =", "="),
        ("1 + (z", "never closed", "("),
        ("1 + z // 2", "only numbers, names", "z // 2"),
        ("0,5 * z", "gives one value", "0,5 * z"),
        ("1e999 * z", "too large", "1e999"),
    ],
)
def test_a_fault_is_pointed_at(text, message, marked):
    with pytest.raises(ModelError, match=message) as caught:
        parse_formula(text)
    *_, line, carets = str(caught.value).splitlines()
    assert line[carets.index("^") : len(carets)] == marked


@pytest.mark.parametrize("text", ["", "z + " * 600 + "z", "-" * 1500 + "z", "(" * 300 + ")" * 300])
def test_limits(text):
    with pytest.raises(ModelError, match=r"empty|at most|nested"):
        parse_formula(text)


def test_names_and_digests_of_text():
    formula = parse_formula("step * step(z, pi) + b * exp(z)")
    assert formula.names == ("step", "z", "b")
    assert formula.pointing_at("b").splitlines()[1].index("^") == 4 + formula.text.index("b")
    assert formula.digest == parse_formula("(step*step(z,pi)) + b*exp( z )").digest
    assert formula.digest != parse_formula("step * (step(z, pi) + b) * exp(z)").digest


def test_a_function_is_matched_by_name_and_known_by_what_it_does():
    def drift(slope, threshold=10.0):
        return parse_formula(lambda a, *, z, power=2: slope * a * z**power + (z > threshold))

    formula = cloudpickle.loads(cloudpickle.dumps(drift(3)))
    assert formula.names == ("a", "z")
    np.testing.assert_allclose(formula(VALUES), 3 * VALUES["a"] * Z**2)
    assert formula.digest == drift(3.0).digest
    assert len({f.digest for f in (drift(3), drift(3.001), drift(3, 10.00001))}) == 3
    assert parse_formula(lambda z: np.sin(z)).digest != parse_formula(lambda z: np.cos(z)).digest


def _changes_its_argument(z):
    z += 1
    return z


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda z: 1 if z > 0.5 else 0, "raised ValueError.*numpy arrays"),
        (lambda z: math.exp(z), "raised TypeError.*numpy arrays"),
        (_changes_its_argument, "read-only"),
        (lambda z: None, "not real numbers"),
        (lambda z: z[:2], r"shape \(2,\) for arguments of shape \(3,\)"),
        (lambda *z: 1, "cannot be matched by name"),
        (lambda **z: 1, "cannot be matched by name"),
        (3.0, "text or a function"),
    ],
)
def test_a_bad_function(function, message):
    with pytest.raises(ModelError, match=message):
        parse_formula(function)(VALUES)
