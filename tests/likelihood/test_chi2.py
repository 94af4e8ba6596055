import numpy as np
import pytest
from astropy.cosmology import FlatLambdaCDM, w0waCDM
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats

import abcsn
from abcsn.likelihood.hubble import hubble_term
from abcsn.likelihood.term import NUMPY
from abcsn_sim.levels.distance import HubbleDiagram, SurveyOffset
from abcsn_sim.model.expansion import FormulaCosmology
from abcsn_sim.model.formulas import parse_formula
from abcsn_sim.model.sample import Sample
from tests.references import published

COUNT = 40
RNG = np.random.default_rng(5)
Z = np.sort(RNG.uniform(0.01, 2.2, COUNT))
ERROR, ROOT = RNG.uniform(0.05, 0.2, COUNT), RNG.normal(0, 0.04, (COUNT, 5))
COVARIANCE = np.diag(ERROR**2) + ROOT @ ROOT.T
MU = RNG.multivariate_normal(FlatLambdaCDM(70, 0.3).distmod(Z).value - 19.3, COVARIANCE)


def marginalised_chi2(residual, covariance):
    weight = np.linalg.inv(covariance)
    return residual @ weight @ residual - (weight @ residual).sum() ** 2 / weight.sum()


def best(chi2, bounds=(0, 1)):
    found = optimize.minimize_scalar(chi2, bounds=bounds, options={"xatol": 1e-7})
    return found.x, found.fun


@pytest.fixture
def diagram(tmp_path):
    np.savetxt(tmp_path / "d.txt", np.c_[Z, MU, ERROR], header="z mu mu_err")
    np.savetxt(tmp_path / "sys.txt", ROOT @ ROOT.T)

    def study(parts=(), **survey):
        survey = {"data": "d.txt", "covariance": "sys.txt"} | survey
        survey = {key: value for key, value in survey.items() if value}
        return abcsn.Study({"level": "distance", "survey": survey} | dict(parts), tmp_path)

    return study


@given(st.floats(0.1, 0.8), st.floats(-2.5, -0.3), st.floats(-2, 1), st.floats(-0.2, 0.3))
def test_the_compressed_likelihood_is_the_plain_one(Om, w, wa, Ok):
    sample = Sample(Z, Z, systematics=ROOT)
    term = hubble_term(HubbleDiagram(sample, ERROR, np.full(COUNT, np.nan)), MU)
    values = {
        n: np.array([v]) for n, v in {"Om": Om, "w": w, "wa": wa, "Ok": Ok, "H0": 65.0}.items()
    }
    residual = MU - w0waCDM(65, Om, 1 - Om - Ok, w0=w, wa=wa).distmod(Z).value
    assert term.chi2(values)[0] == pytest.approx(marginalised_chi2(residual, COVARIANCE), abs=1e-4)
    offsets = np.average(residual, weights=ERROR**-2) + np.linspace(-2, 2, 801)
    heights = stats.multivariate_normal(cov=COVARIANCE).pdf(residual - offsets[:, None])
    expected = np.log(np.trapezoid(heights, offsets))
    assert term.log_likelihood(values, NUMPY)[0] == pytest.approx(expected, abs=1e-3)


@given(st.floats(-0.3, 0.3), st.floats(0.005, 2), st.floats(-0.2, 0.3), st.integers(2, 400))
def test_compression_keeps_a_step_and_a_kink_in_the_expansion(jump, z_jump, Ok, count):
    text = "(1 + z * (1 + Ok)) * (1 + jump * step(z, z_jump) + jump * ramp(z, 0.1, z_jump + 0.2))"
    rng, cosmology = np.random.default_rng(count), FormulaCosmology(parse_formula(text))
    z, error = np.exp(rng.uniform(-8, 0.8, count)), np.full(count, 0.05)
    root = rng.normal(0, 0.02, (count, 3))
    anchors = np.where(np.arange(count) == 0, 31.0, np.nan)
    diagram = HubbleDiagram(Sample(z, z + 1e-3, systematics=root), error, anchors, cosmology)
    values = {"jump": jump, "z_jump": z_jump, "Ok": Ok, "H0": 65.0}
    values = {name: np.array([value]) for name, value in values.items()}
    noise = rng.normal(0, error)
    term = hubble_term(diagram, diagram.expected(values)[0] + noise)
    expected = marginalised_chi2(noise, np.diag(error**2) + root @ root.T)
    assert term.chi2(values)[0] == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(
    ("errors", "covariance"),
    [("full", COVARIANCE), ("diagonal", np.diag(np.diag(COVARIANCE))), ("none", np.eye(COUNT))],
)
def test_each_kind_of_error_with_a_cut_on_the_matrix(diagram, errors, covariance):
    kept = Z > 0.3
    found = diagram({"chi2": {"errors": errors}}, cuts={"z": {"min": 0.3}}).run(
        "chi2", sampler="anneal"
    )
    Om, chi2 = best(
        lambda Om: marginalised_chi2(
            (MU - FlatLambdaCDM(70, Om).distmod(Z).value)[kept], covariance[np.ix_(kept, kept)]
        )
    )
    assert found.best_fit["Om"] == pytest.approx(Om, abs=1e-4)
    if errors != "none":
        assert found.statistics["chi2"] == pytest.approx(chi2, abs=1e-4)
        assert found.statistics["p_value"] == pytest.approx(
            stats.chi2.sf(chi2, kept.sum() - 2), abs=1e-4
        )
    assert ("correlations" in found.unused) == (errors != "full")


def test_least_squares_needs_no_errors_and_takes_them_from_the_scatter(diagram, tmp_path):
    np.savetxt(tmp_path / "bare.txt", np.c_[Z, MU], header="z mu")
    bare = diagram({"chi2": {"errors": "none"}}, data="bare.txt", covariance=None)
    grid = np.linspace(0.0125, 0.9875, 40)
    heights = np.array([np.var(MU - FlatLambdaCDM(70, Om).distmod(Z).value) for Om in grid])
    width = np.sqrt(np.cov(grid, aweights=(heights / heights.min()) ** (-(COUNT - 1) / 2), ddof=0))
    assert bare.run("chi2").summary()["Om"]["sd"] == pytest.approx(width, rel=0.05)
    with pytest.raises(abcsn.InputError, match="without errors, only --method chi2"):
        bare.run()


def test_a_packed_inverse_is_the_whole_error_and_is_inverted_before_it_is_cut(diagram, tmp_path):
    packed = np.linalg.inv(COVARIANCE)[np.triu_indices(COUNT)]
    np.savez(tmp_path / "all.npz", nsn=[COUNT], cov=packed)
    first, second = (
        diagram(covariance=name, cuts={"z": {"min": 0.3}}).run("chi2", sampler="anneal").statistics
        for name in ("sys.txt", "all.npz")
    )
    assert first["log_likelihood"] == pytest.approx(second["log_likelihood"], abs=1e-6)


@pytest.mark.parametrize(
    ("matrix", "cause"),
    [
        (np.eye(COUNT - 1), "1,521 numbers, but 40 rows"),
        (np.triu(COVARIANCE), "not symmetric at row"),
        (np.triu(COVARIANCE) + np.diag([100] + [0] * (COUNT - 1)), "not symmetric at row"),
        (COVARIANCE - 0.1 * np.eye(COUNT), "not a covariance: it has the eigenvalue"),
        (ROOT @ ROOT.T, "not positive definite"),
    ],
)
def test_a_bad_covariance_is_named_with_its_cause(diagram, tmp_path, matrix, cause):
    np.savetxt(tmp_path / "bad.txt", matrix)
    np.savetxt(tmp_path / "bare.txt", np.c_[Z, MU], header="z mu")
    with pytest.raises(abcsn.InputError, match=f"bad.txt: .*{cause}"):
        diagram(data="bare.txt", covariance="bad.txt").run("chi2")


@pytest.mark.parametrize("log_determinant", [False, True])
@pytest.mark.parametrize("kind", ["none", "magnitudes", "six"])
def test_tripps_chi2_with_and_without_its_log_determinant(kind, log_determinant, tmp_path, rng):
    values = np.c_[MU, rng.normal(0, 1, COUNT), rng.normal(0, 0.08, COUNT)]
    values[:, 0] += values[:, 1:] @ [-0.14, 3.1]
    errors = np.outer(rng.uniform(0.5, 1.5, COUNT), [0.05, 0.3, 0.03])
    columns = np.c_[Z, values, errors, 0.5 * errors[:, 0] * errors[:, 2]]
    np.savetxt(tmp_path / "d.txt", columns, header="z mB x1 c mB_err x1_err c_err cov_mB_c")
    roots = rng.normal(0, 1, (3, COUNT, 4)) * np.array([0.04, 0.1, 0.01])[:, None, None]
    names = ["mag", "stretch", "colour", "mag_stretch", "mag_colour", "stretch_colour"]
    for name, (a, b) in zip(names, [(0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2)], strict=True):
        np.savetxt(tmp_path / name, roots[a] @ roots[b].T)
    covariance = {
        "none": {},
        "magnitudes": {"covariance": "mag"},
        "six": {"covariance": {n: n for n in names}},
    }
    survey = {"data": "d.txt", "selection": "none"} | covariance[kind]
    parameters = {"sigma_v": 0, "sigma_int": 0.1, "M": -19.3}
    content = {"level": "catalogue", "survey": survey, "parameters": parameters}
    study = abcsn.Study(content | {"chi2": {"log_determinant": log_determinant}}, tmp_path)
    found = study.run("chi2", sampler="anneal")
    Om, alpha, beta = found.best_fit.values()
    tripp = np.array([1, alpha, -beta])
    variance = errors**2 @ tripp**2 - 2 * beta * columns[:, -1] + 0.1**2 + (0.055 * Z) ** 2
    root = {"none": 0 * roots[0], "magnitudes": roots[0], "six": np.tensordot(tripp, roots, 1)}[
        kind
    ]
    residual = values @ tripp + 19.3 - FlatLambdaCDM(70, Om).distmod(Z).value
    whole = np.diag(variance) + root @ root.T
    expected = -0.5 * residual @ np.linalg.solve(whole, residual)
    if log_determinant:
        expected = stats.multivariate_normal(cov=whole).logpdf(residual)
    assert found.statistics["log_likelihood"] == pytest.approx(expected, abs=1e-5)
    assert found.statistics["bic"] == pytest.approx(3 * np.log(COUNT) - 2 * expected, abs=1e-4)
    assert "x1_mean" in found.unused[0]


@pytest.mark.parametrize(
    ("name", "mean", "sd", "within"),
    [
        ("JLA", 0.297, 0.034, 0.003),
        ("Pantheon", 0.297, 0.022, 0.003),
        ("Union3", 0.358, 0.027, 0.003),
        ("DESI", 0.2975, 0.0086, 0.001),
    ],
)
def test_published_results(data, name, mean, sd, within):
    posterior = published.study_of(data, name).run("chi2")
    found = posterior.summary()["Om"]
    assert (found["mean"], found["sd"]) == pytest.approx((mean, sd), abs=within)
    assert posterior.fits


def test_the_generous_errors_of_des_are_no_misfit(data):
    survey = {"data": "hubble/des_sn5yr/DES-SN5YR_HD.csv"}
    found = abcsn.Study({"level": "distance", "survey": survey}, data).run("chi2", sampler="anneal")
    assert found.statistics["chi2_per_dof"] < 0.93 and found.fits


@pytest.mark.parametrize(
    ("count", "chi2_per_dof", "fits"),
    [
        (30, 0.64, True),
        (30, 0.32, False),
        (30, 0, False),
        (300, 1.3**-2, False),
        (3000, 0.87, True),
    ],
)
def test_errors_that_are_far_too_large_are_a_misfit(count, chi2_per_dof, fits, tmp_path, rng):
    z, noise = np.linspace(0.05, 1, count), rng.normal(size=count)
    noise -= np.polyval(np.polyfit(z, noise, 3), z)
    noise *= 0.1 * np.sqrt(chi2_per_dof * (count - 2)) / np.linalg.norm(noise)
    mu = FlatLambdaCDM(70, 0.3).distmod(z).value + noise
    np.savetxt(tmp_path / "d.txt", np.c_[z, mu, np.full(count, 0.1)], header="z mu mu_err")
    study = abcsn.Study({"level": "distance", "survey": {"data": "d.txt"}}, tmp_path)
    found = study.run("chi2", sampler="anneal")
    assert found.fits is fits
    assert any("counted twice" in warning for warning in found.warnings) is not fits


@pytest.mark.parametrize("slope", [0.3, 2.0])
def test_an_offsets_formula_is_exact_even_in_a_shape_that_the_examples_lack(slope, rng):
    def magnitudes(values, xp):
        slopes = values["slope"][:, None]
        return slopes * Z[10:] + xp.maximum(slopes - 1, 0) * xp.sin(5 * Z[10:])

    offsets = (SurveyOffset(slice(10, COUNT), magnitudes, is_uniform=False),)
    sample = Sample(Z, Z, systematics=ROOT)
    diagram = HubbleDiagram(sample, ERROR, np.full(COUNT, np.nan), offsets=offsets)
    examples = {"H0": np.full(20, 70.0), "slope": rng.uniform(-1, 1, 20)}
    values = {"Om": np.array([0.25]), "H0": np.array([70.0]), "slope": np.array([slope])}
    model = FlatLambdaCDM(70, 0.25).distmod(Z).value
    model[10:] += magnitudes(values, np)[0]
    found = hubble_term(diagram, MU, examples=examples).chi2(values)
    assert found == pytest.approx([marginalised_chi2(MU - model, COVARIANCE)], rel=1e-7)
