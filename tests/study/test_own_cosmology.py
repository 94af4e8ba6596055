"""A formula for H(z), free distances at nodes, surveys' offsets, and astropy as the truth."""

import json

import cloudpickle
import numpy as np
import pytest
from astropy.cosmology import FlatLambdaCDM, FlatwCDM, Planck18, wCDM
from scipy import integrate
from scipy.interpolate import CubicSpline

import abcsn
from abcsn.likelihood.hubble import hubble_term
from abcsn.likelihood.term import NUMPY
from abcsn.methods.data_checks import check_data

WCDM = "sqrt(Om * (1 + z)**3 + (1 - Om) * (1 + z)**(3 * (1 + w)))"
POWER = "sqrt(Om * (1 + z)**3 + (1 - Om) * (1 + z)**n)"
N_PRIOR = {"n": {"uniform": [-3, 3]}}
POPULATION = {"alpha": 0.14, "beta": 3.1, "x1_mean": 0, "x1_sigma": 1, "c_mean": 0}
POPULATION |= {"c_sigma": 0.08, "sigma_int": 0.1}

RNG = np.random.default_rng(5)
Z = np.geomspace(0.02, 1.4, 60)
ERROR = RNG.uniform(0.02, 0.04, len(Z))
ROOT = RNG.normal(0, 0.01, (len(Z), 3))
COVARIANCE = np.diag(ERROR**2) + ROOT @ ROOT.T
FIDUCIAL_MU = FlatLambdaCDM(70, 0.3).distmod(Z).value
TRUE_MU = FlatwCDM(70, 0.35, w0=-0.8).distmod(Z).value
MU = RNG.multivariate_normal(TRUE_MU, COVARIANCE)
DATA = {"z": Z, "mu": MU, "mu_err": ERROR, "FIELD": np.arange(len(Z)) % 2}
NODES = [0.02, 0.1, 0.4, 0.8, 1.4]


@pytest.fixture(scope="module")
def survey(tmp_path_factory):
    folder = tmp_path_factory.mktemp("distances")
    np.savetxt(folder / "d.txt", np.transpose([*DATA.values()]), header=" ".join(DATA))
    np.savetxt(folder / "sys.txt", ROOT @ ROOT.T)
    return {"data": folder / "d.txt", "covariance": folder / "sys.txt"}


def distances(survey, cosmology=None, **keys):
    content = {"level": "distance", "survey": survey, "sampling": {"effective_samples": 300}}
    return abcsn.Study(content | ({"cosmology": cosmology} if cosmology else {}) | keys)


def least_squares(columns, residual):
    """The exact posterior's means and errors, for a linear model with a free common offset."""
    design = np.column_stack([columns, np.ones(len(Z))])
    covariance = np.linalg.inv(design.T @ np.linalg.solve(COVARIANCE, design))
    mean = covariance @ design.T @ np.linalg.solve(COVARIANCE, residual)
    return mean[:-1], np.sqrt(np.diag(covariance))[:-1]


def assert_matches(posterior, mean, sd):
    np.testing.assert_allclose((posterior.samples.mean(axis=0) - mean) / sd, 0, atol=0.25)
    np.testing.assert_allclose(posterior.samples.std(axis=0), sd, rtol=0.15)


def run(study, method):
    return study.run(method, workers=1, **({"simulations": 4000} if method == "abc" else {}))


@pytest.mark.parametrize("method", ["chi2", "abc"])
def test_wcdm_written_out_gives_wcdms_posterior(survey, method):
    usual, written = (
        run(distances(survey, cosmology, parameters={"w": "free"}), method)
        for cosmology in (None, {"expansion": WCDM})
    )
    assert written.names == usual.names and written.verdict == "ok"
    assert_matches(written, usual.samples.mean(axis=0), usual.samples.std(axis=0))


@pytest.mark.parametrize("with_matrix", [True, False])
def test_wcdm_written_out_gives_wcdms_likelihood_and_summaries(survey, with_matrix):
    """To the integral's accuracy, which is 1e-5 mag, or 0.0005σ for one of these supernovae."""
    survey = survey if with_matrix else {"data": survey["data"]}
    theta = np.array([[-0.8, 0.35], [-0.9, 0.38], [-0.7, 0.3]])
    heights, summaries = [], []
    for cosmology in (None, {"expansion": WCDM}):
        study = distances(survey, cosmology, parameters={"w": "free"})
        problem = study.problem
        term = hubble_term(problem.diagram, problem.data["mu"][0])
        heights.append(term.log_likelihood(problem.parameters.expand(theta), NUMPY))
        with study.simulator(1) as simulator:
            summaries.append(simulator(np.repeat(theta, 20, axis=0), np.random.default_rng(1)))
    np.testing.assert_allclose(*heights, rtol=0, atol=2e-3)
    noise = summaries[0][:20].std(axis=0)
    np.testing.assert_allclose((summaries[1] - summaries[0]) / noise, 0, atol=2e-3)


def test_a_step_in_the_expansion_has_the_right_chi2(survey):
    formula = "sqrt(0.3 * (1 + z)**3 + 0.7) * (1 + jump * step(z, 0.25))"
    study = distances(survey, {"expansion": formula}, parameters={"jump": {"uniform": [0.1, 0.2]}})
    found = study.run("chi2", sampler="anneal")
    jump, efunc = found.best_fit["jump"], FlatLambdaCDM(70, 0.3).efunc
    radial = [
        integrate.quad(lambda x: 1 / efunc(x) / (1 + jump * (x > 0.25)), 0, z, points=[0.25])[0]
        for z in Z
    ]
    residual, weights = MU - 5 * np.log10((1 + Z) * radial), np.linalg.inv(COVARIANCE)
    residual -= (weights @ residual).sum() / weights.sum()
    assert found.statistics["chi2"] == pytest.approx(residual @ weights @ residual, rel=0.01)


@pytest.mark.parametrize("method", ["chi2", "abc", "synthetic"])
def test_nodes_give_the_exact_linear_posterior(survey, method):
    posterior = run(distances(survey, {"nodes": NODES}), method)
    assert posterior.names == ("dmu_2", "dmu_3", "dmu_4", "dmu_5")
    spline = CubicSpline(np.log1p(NODES), np.eye(5), bc_type="natural")(np.log1p(Z))
    assert_matches(posterior, *least_squares(spline[:, 1:], MU - FIDUCIAL_MU))


def test_the_results_give_each_nodes_redshift(survey, tmp_path, no_plots):
    study = distances(survey, {"nodes": 4})
    posterior = study.run("chi2", sampler="anneal", out=tmp_path)
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert summary["nodes"] == {"dmu_1": 0.02, "dmu_2": 0.0824, "dmu_3": 0.34, "dmu_4": 1.4}
    assert "dmu_3 at z = 0.34" in summary["notes"][0] and summary["fixed"]["dmu_1"] == 0
    hubble = study.hubble_diagram(posterior)
    assert hubble.model[-1] - FIDUCIAL_MU[-1] == pytest.approx(posterior.samples[:, -1].mean())


@pytest.mark.parametrize("method", ["chi2", "abc"])
@pytest.mark.parametrize(
    ("offset", "shared", "shape"),
    [("free", {}, np.ones(len(Z))), ("slope * z", {"slope": {"uniform": [-1, 1]}}, Z)],
    ids=["number", "formula"],
)
def test_a_surveys_offset_gives_the_exact_linear_posterior(survey, offset, shared, shape, method):
    surveys = [survey | {"where": {"FIELD": field}} for field in (0, 1)]
    surveys[1]["parameters"] = {"offset": offset}
    posterior = run(distances(surveys, parameters={"Om": 0.35, "w": -0.8} | shared), method)
    assert_matches(posterior, *least_squares(DATA["FIELD"] * shape, MU - TRUE_MU))


@pytest.mark.parametrize("offset", [-19.3, {"uniform": [-20, -18]}, "-19.3 + 0 * z"])
def test_a_stated_offset_joins_magnitudes_to_moduli(offset):
    halves = [{name: column[start::2] for name, column in DATA.items()} for start in (0, 1)]
    moduli = distances([{"data": half} for half in halves])
    stated = [{"data": halves[0]}, {"data": halves[1], "parameters": {"offset": offset}}]
    with pytest.raises(abcsn.InputError, match=r"survey\[2\] is fainter than survey\[1\]"):
        distances(stated).run("chi2")
    halves[1]["mu"] = halves[1]["mu"] - 19.3
    found, expected = (s.run("chi2", sampler="anneal") for s in (distances(stated), moduli))
    assert found.best_fit["Om"] == pytest.approx(expected.best_fit["Om"], abs=2e-3)


def test_a_fixed_offset_moves_only_its_surveys_mock():
    surveys = [{"supernovae": 20}, {"supernovae": 30}]
    plain = distances(surveys).simulate().columns
    surveys[1]["parameters"] = {"offset": 0.1}
    moved = distances(surveys).simulate().columns
    np.testing.assert_allclose(moved["MU"] - plain["MU"], np.repeat([0, 0.1], [20, 30]), atol=1e-12)


def test_a_function_and_curvature_with_bao(write):
    def expansion(z, Om, Ok, w):
        return np.sqrt(
            Om * (1 + z) ** 3 + Ok * (1 + z) ** 2 + (1 - Om - Ok) * (1 + z) ** (3 + 3 * w)
        )

    truth = wCDM(100, 0.35, 0.45, w0=-0.8)
    rows = [
        f"{z} {distance.value / 99} {name}_over_rs"
        for z in (0.5, 1.2, 2.3)
        for name, distance in [
            ("DM", truth.comoving_transverse_distance(z)),
            ("DH", truth.hubble_distance / truth.efunc(z)),
        ]
    ]
    np.savetxt(covariance := write("cov.txt", ""), 1e-4 * np.eye(6))
    bao = {"kind": "bao", "data": write("bao.txt", "\n".join(rows)), "covariance": covariance}
    study = distances([], {"expansion": expansion}, probe=bao, parameters={"Ok": "free", "w": -0.8})
    best = study.run("chi2", sampler="anneal").best_fit
    assert best == pytest.approx({"Ok": 0.2, "Om": 0.35, "rd_h": 99}, rel=1e-3)
    values = study.problem.parameters.expand(np.array([[0.2, 0.35, 99]]))
    assert cloudpickle.loads(cloudpickle.dumps(study.problem)).probes[0].chi2(values) < 0.01
    with pytest.raises(abcsn.InputError, match=r"probe\[1\]: BAO need H\(z\)"):
        distances({}, {"nodes": 3}, probe=bao)


def test_the_identity_follows_the_formula_but_not_its_spacing(survey):
    first, spaced, other, by_nodes = (
        json.dumps(distances(survey, cosmology).identity)
        for cosmology in (
            {"expansion": "(1 + z)**Om"},
            {"expansion": "(1+z) ** (Om)"},
            {"expansion": "(1 + 2 * z)**Om"},
            {"nodes": 3},
        )
    )
    assert first == spaced and len({first, other, by_nodes}) == 3


GAUSSIAN = {"kind": "gaussian", "quantities": ["w"], "mean": [-1], "sd": [0.1]}
CMB = {"kind": "cmb", "quantities": ["R"], "mean": [1.75], "sd": [0.01]}


@pytest.mark.parametrize(
    ("cosmology", "keys", "message"),
    [
        ({"expansion": POWER}, {}, rf"expansion: 'n' is unknown.*\n.*\n {{{len(POWER) + 2}}}\^$"),
        ({"expansion": "(1 + z)**om"}, {}, "did you mean 'Om'"),
        ({"expansion": "(1 + z)**alpha"}, {}, "alpha belongs to the supernovae"),
        ({"expansion": "(1 + z)^2"}, {}, r"cosmology.expansion: write a power as \*\*"),
        ({"expansion": "sqrt(Om * (1 + z)**3 + 0.7)"}, {}, "expansion: .*must be 1 at z = 0"),
        ({"expansion": lambda z, Om: 1 + z if Om > 0 else 1}, {}, "expansion: .*numpy arrays"),
        ({"expansion": WCDM}, {"parameters": {"Ok": "free"}}, r"Ok: \[cosmology\] does not use"),
        ({"expansion": WCDM}, {"probe": CMB}, "need the radiation era"),
        ({"expansion": WCDM, "nodes": 3}, {}, "give either"),
        ({"nodes": 3}, {"parameters": {"Om": 0.3}}, r"Om: \[cosmology\] does not use"),
        (
            {"nodes": 3},
            {"probe": GAUSSIAN},
            r"probe\[1\]: quantities: \[cosmology\] does not use w",
        ),
        ({"nodes": 3}, {"parameters": {"dmu_4": 0}}, "dmu_4: unknown parameter"),
        ({"nodes": 1}, {}, "cosmology.nodes: give a whole number from 2"),
        ({"nodes": [0.5, 0.1]}, {}, "0.1 follows 0.5"),
        ({"nodes": 30}, {"survey": {"data": DATA, "cuts": {"z": [0.5, 2]}}}, "too many"),
        (None, {"survey": {"parameters": {"offset": "free"}}}, "needs a second survey"),
    ],
)
def test_bad_cosmologies(cosmology, keys, message):
    with pytest.raises(abcsn.InputError, match=message):
        distances(cosmology=cosmology, **{"survey": {"data": DATA}} | keys)


def test_choose_sets_a_stated_cosmology_beside_the_usual_ones(survey):
    models = abcsn.cosmologies(distances(survey, {"expansion": POWER}, parameters=N_PRIOR))
    inferred = {name: set(study.priors) for name, study in models.items()}
    assert inferred["LCDM"] == {"Om"} and inferred["w0wa"] == {"Om", "w", "wa"}
    assert inferred["stated"] == {"Om", "n"}


@pytest.fixture(scope="module")
def catalogue(tmp_path_factory):
    """A study of 80 selected supernovae."""
    selection = {"selection": {"probit": {"m50": 23.5, "width": 0.3}}}
    content = {"level": "catalogue", "parameters": POPULATION | {"w": "free"}}
    path = tmp_path_factory.mktemp("catalogue") / "mock.fitres"
    abcsn.Study(content | {"survey": selection | {"supernovae": 80}}).simulate().write(path)
    return content | {"survey": selection | {"data": path}}


@pytest.mark.parametrize("redshift_error", [0.0, 0.02])
def test_wcdm_written_out_gives_the_same_catalogues_and_likelihood(catalogue, redshift_error):
    content = catalogue | {"survey": catalogue["survey"] | {"redshift_error": redshift_error}}
    usual, written = abcsn.Study(content), abcsn.Study(content | {"cosmology": {"expansion": WCDM}})
    mocks = [study.simulate({"w": -0.7}).columns["mB"] for study in (usual, written)]
    np.testing.assert_allclose(*mocks, atol=1e-4)
    if not redshift_error:
        theta = [[-0.7, 0.2, -19.3], [-1.3, 0.4, -19.4]]
        found, expected = written.log_likelihood(theta), usual.log_likelihood(theta)
        np.testing.assert_allclose(found, expected, atol=0.01)


@pytest.mark.parametrize("method", ["hierarchical", "chi2-corrected"])
def test_own_cosmologies_fit_a_catalogue_as_the_usual_one_does(catalogue, method):
    """The nodes are tied to a share of the best fit's departure from the fiducial curve."""
    fixed = catalogue | {"parameters": POPULATION}
    usual = abcsn.Study(fixed).run(method, sampler="anneal", workers=1).best_fit
    written = abcsn.Study(fixed | {"cosmology": {"expansion": WCDM}})
    assert written.run(method, sampler="anneal", workers=1).best_fit == pytest.approx(usual, 1e-3)

    z = np.geomspace(*written.problem.surveys[0].sample.helio_range, 6)
    best, fiducial = (FlatLambdaCDM(70, Om).distmod(z).value for Om in (usual["Om"], 0.3))
    tied = {f"dmu_{n}": f"share * {change:.8f}" for n, change in enumerate(best - fiducial, 1)}
    parameters = POPULATION | tied | {"share": {"uniform": [-5, 5]}}
    nodes = abcsn.Study(fixed | {"cosmology": {"nodes": z}, "parameters": parameters})
    found = nodes.run(method, sampler="anneal", workers=1).best_fit
    assert found["share"] == pytest.approx(1, abs=0.1)


def test_own_cosmologies_give_the_usual_light_curves():
    """Under selection, with true redshifts that differ from the observed ones."""
    survey = {"cadence": "des", "selection": {"function": "sigmoid((23 - peak_i) / 0.3)"}}
    content = {"level": "light-curve", "model": {"source": "builtin"}, "parameters": POPULATION}
    making = survey | {"supernovae": 40, "redshifts": [0.1, 0.6]}
    data = abcsn.Study(content | {"survey": making}).simulate().columns
    content["survey"] = survey | {"data": data, "redshift_error": 0.005}
    z = np.linspace(0.05, 0.7, 10)
    change = FlatwCDM(70, 0.35, w0=-0.6).distmod(z) - FlatLambdaCDM(70, 0.3).distmod(z)
    offsets = {f"dmu_{n}": value for n, value in enumerate(change.value, 1)}
    usual = abcsn.Study(content).simulate({"Om": 0.35, "w": -0.6}).columns["mB"]
    for cosmology, truth in [
        ({"expansion": WCDM}, {"Om": 0.35, "w": -0.6}),
        ({"nodes": z}, offsets),
    ]:
        mock = abcsn.Study(content | {"cosmology": cosmology}).simulate(truth)
        np.testing.assert_allclose(mock.columns["mB"], usual, atol=1e-3)


def test_calibration_draws_its_mocks_from_the_stated_cosmology(survey):
    study = distances(survey, {"nodes": 3}, sampling={"effective_samples": 50})
    found = abcsn.calibrate(study, 4, method="chi2", workers=1)
    assert found.names == ("dmu_2", "dmu_3") and found.truth.std() > 0.2 > 5 * found.sd.max()
    assert np.abs((found.mean - found.truth) / found.sd).max() < 4.5


def test_a_selection_study_shifts_the_formulas_own_parameters(catalogue, tmp_path, no_plots):
    keys = {"cosmology": {"expansion": POWER}, "parameters": POPULATION | N_PRIOR}
    usual, written = (
        abcsn.selection_study(abcsn.Study(content), draws=100, bins=3, workers=1, out=out)
        for content, out in [(catalogue, None), (catalogue | keys, tmp_path)]
    )
    assert written.effects.shifted == ["n", "Om"]
    assert written.effects.shifts["n"] == pytest.approx(3 * usual.effects.shifts["w"], rel=0.01)


def test_an_astropy_cosmology_as_the_truth():
    study = distances({"supernovae": 300, "redshifts": [0.02, 2.5]}, {"nodes": 5})
    mock = study.simulate(cosmology=Planck18)
    assert mock.truth["H0"] == Planck18.H0.value and "dmu_2" not in mock.truth
    # The same seed gives the same deviates, so another truth shows what the noise was.
    other = study.simulate()
    noise, expected = (
        (columns["MU"] - truth.distmod(columns["zHD"]).value) / columns["MUERR"]
        for columns, truth in [(mock.columns, Planck18), (other.columns, FlatLambdaCDM(70, 0.3))]
    )
    np.testing.assert_allclose(noise, expected, atol=1e-5)
    with pytest.raises(abcsn.InputError, match="cannot set dmu_2: the astropy cosmology"):
        study.simulate({"dmu_2": 0.1}, cosmology=Planck18)
    with pytest.raises(abcsn.InputError, match="cosmology: expected an astropy cosmology"):
        study.simulate(cosmology="Planck18")


def test_astropys_h0_moves_the_usual_magnitude_and_selection_follows(catalogue):
    study, values = abcsn.Study(catalogue), {"H0": 60.0, "Om": 0.5, "w": -0.6}
    universe = FlatwCDM(60, 0.5, w0=-0.6)
    ours, astropys = study.simulate(values), study.simulate(cosmology=universe)
    assert astropys.truth == pytest.approx(ours.truth) and ours.truth["M"] < -19.6
    np.testing.assert_allclose(astropys.columns["mB"], ours.columns["mB"], atol=1e-5)
    ours, astropys = (
        abcsn.selection_study(study, draws=100, bins=2, workers=1, **truth).effects.shifts
        for truth in ({"values": values}, {"cosmology": universe})
    )
    assert astropys == pytest.approx(ours, rel=1e-3)


@pytest.mark.parametrize("size", [{"supernovae": 20}, {"area": 10, "years": 1}])
def test_a_search_in_which_nothing_can_be_drawn_stops(size):
    parameters = {"M": "-19.3 + sqrt(k) * z", "k": {"uniform": [0, 1]}}
    survey = {"selection": "none"} | size
    study = abcsn.Study({"level": "catalogue", "parameters": parameters, "survey": survey})
    with pytest.raises(abcsn.InputError, match="sqrt"):
        study.simulate({"k": -1})


def test_zero_points_are_checked_with_nothing_inferred():
    near, far = ({name: column[s] for name, column in DATA.items()} for s in np.s_[:30, 30:])
    study = distances(
        [{"data": near}, {"data": far | {"mu": far["mu"] + 3}}], parameters={"Om": 0.3}
    )
    with pytest.raises(abcsn.InputError, match=r"zero points differ by [23]\."):
        check_data(study.problem)
