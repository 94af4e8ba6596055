"""Whatever a covariance file holds, a run gets the one right covariance, or a refusal."""

import numpy as np
import pytest
from astropy.cosmology import FlatLambdaCDM

import abcsn

COUNT = 40
RNG = np.random.default_rng(3)
Z = np.linspace(0.03, 1.0, COUNT)
ERROR = RNG.uniform(0.08, 0.25, COUNT).round(3)
ROOT = RNG.normal(0, 0.03, (COUNT, 4))
SYSTEMATICS = ROOT @ ROOT.T
TOTAL = np.diag(ERROR**2) + SYSTEMATICS
MU = RNG.multivariate_normal(FlatLambdaCDM(70, 0.3).distmod(Z).value, TOTAL)
TABLE = {"z": Z, "mu": MU, "mu_err": ERROR}
MATRICES = {"systematics": SYSTEMATICS, "total": TOTAL, "inverse": np.linalg.inv(TOTAL)}


@pytest.fixture
def save(tmp_path):
    def save(matrix, name="matrix.txt"):
        if name.endswith(".npz"):
            packed = matrix[np.triu_indices(len(matrix))].astype(np.float32)
            np.savez(tmp_path / name, nsn=[len(matrix)], cov=packed)
        else:
            np.savetxt(tmp_path / name, matrix, "%.6g")
        return str(tmp_path / name)

    return save


def study_of(covariance, data=TABLE, level="distance", **keys):
    return abcsn.Study({"level": level, "survey": {"data": data, "covariance": covariance} | keys})


def assert_covariance(study, expected):
    diagram = study.problem.diagram
    root = diagram.sample.systematics
    np.testing.assert_allclose(np.diag(diagram.error**2) + root @ root.T, expected, atol=1e-6)


@pytest.mark.parametrize("name", ["matrix.txt", "matrix.npz"])
@pytest.mark.parametrize("holds", MATRICES)
def test_systematics_totals_and_inverses_are_told_apart(save, holds, name):
    study = study_of(save(MATRICES[holds], name), cuts={"z": {"min": 0.2}})
    assert_covariance(study, TOTAL[np.ix_(Z > 0.2, Z > 0.2)])
    said = " ".join(study.describe()["notes"])
    assert ("mu_err is not added" in said) == (holds != "systematics")
    assert ("inverse of the whole" in said) == (holds == "inverse")


def test_a_total_gives_the_fit_of_its_systematics_and_the_result_says_so(save):
    right, found = (study_of(save(m)).run("chi2", sampler="anneal") for m in (SYSTEMATICS, TOTAL))
    assert found.statistics["chi2"] == pytest.approx(right.statistics["chi2"], abs=1e-3)
    assert "already holds the errors" in " ".join(found.warnings)
    assert "errors in mu_err" not in " ".join(right.warnings)


def test_a_total_whose_diagonal_is_the_tables_errors(save):
    total = TOTAL / 20 + 0.01
    assert_covariance(study_of(save(total), TABLE | {"mu_err": np.diag(total) ** 0.5}), total)


@pytest.mark.parametrize("holds", ["total", "inverse"])
def test_a_table_without_errors_and_a_mock_of_it(save, holds):
    study = study_of(path := save(MATRICES[holds]), {"z": Z, "mu": MU})
    assert_covariance(study, TOTAL)
    assert_covariance(study_of(path, study.simulate().columns), TOTAL)


@pytest.mark.parametrize(
    ("matrix", "table", "message"),
    [
        (2 * TOTAL, TABLE, "would then count twice.*covariance_holds"),
        (1e6 * TOTAL, TABLE, "Give it in mag²"),
        (1e6 * TOTAL, {"z": Z, "mu": MU}, "Give it in mag²"),
        (TOTAL / np.outer(*[np.diag(TOTAL) ** 0.5] * 2), TABLE, "holds correlations"),
        (TOTAL[::-1, ::-1], TABLE, "not in the order"),
        (MATRICES["inverse"][::-1, ::-1], TABLE, "not in the order"),
        (SYSTEMATICS + 1e-8 * np.eye(COUNT), {"z": Z, "mu": MU}, "systematics alone"),
        (SYSTEMATICS, {"z": Z, "mu": MU, "muer": ERROR}, "needs the column 'mu_err'"),
    ],
)
def test_what_cannot_be_told_is_refused(save, matrix, table, message):
    with pytest.raises(abcsn.InputError, match=message):
        study_of(save(matrix), table)


def test_the_study_may_say_what_it_holds(save):
    added = study_of(save(TOTAL), covariance_holds="systematics")
    assert_covariance(added, TOTAL + np.diag(ERROR**2))
    assert_covariance(study_of(save(2 * TOTAL), covariance_holds="total"), 2 * TOTAL)
    assert "systematics seldom do" in str(study_of(save(TOTAL / 2)).describe()["notes"])


@pytest.mark.parametrize("name", ["matrix.txt", "matrix.npz"])
def test_raw_fits_take_only_systematics(save, name):
    fits = {"z": Z, "mB": MU - 19.3, "mB_err": ERROR, "x1": ROOT[:, 0], "c": ROOT[:, 1]}
    fits |= {"x1_err": ERROR, "c_err": ERROR}
    keys = {"data": fits, "level": "catalogue", "selection": "none"}
    root = study_of(save(SYSTEMATICS, name), **keys).problem.surveys[0].sample.systematics
    np.testing.assert_allclose(root @ root.T, SYSTEMATICS, atol=1e-7)
    for holds, cause in [("total", "hold the errors in mB_err"), ("inverse", "the inverse")]:
        with pytest.raises(abcsn.InputError, match=cause):
            study_of(save(MATRICES[holds], name), **keys)
    six = dict.fromkeys(
        ("mag", "colour", "mag_stretch", "mag_colour", "stretch_colour"), save(SYSTEMATICS)
    )
    with pytest.raises(abcsn.InputError, match="hold the errors in x1_err"):
        study_of(six | {"stretch": save(TOTAL, "stretch.txt")}, **keys)


def test_a_probes_inverse_is_refused_until_it_is_stated(save, write):
    covariance = np.array([[0.03, -0.02], [-0.02, 0.09]])
    data = write("bao.txt", "0.5 13.6 DM_over_rs\n0.5 21.9 DH_over_rs\n")
    for probe in (
        {"kind": "bao", "data": data},
        {"kind": "gaussian", "quantities": ["Om", "w"], "mean": [0.3, -1]},
    ):
        probe["covariance"] = save(np.linalg.inv(covariance), "bao.npz")
        with pytest.raises(abcsn.InputError, match="looks like an inverse"):
            abcsn.Study({"level": "distance", "probe": probe})
        study = abcsn.Study({"level": "distance", "probe": probe | {"covariance_holds": "inverse"}})
        factor = study.problem.probes[0].factor
        np.testing.assert_allclose(factor @ factor.T, covariance, rtol=1e-5)


def test_the_scatter_tells_a_total_under_larger_errors_from_diagonal_systematics(save, rng):
    z, error = np.linspace(0.03, 1, 400), rng.uniform(0.1, 0.2, 400)
    model, path = FlatLambdaCDM(70, 0.3).distmod(z).value, save(np.diag(0.7 * error**2))
    table = {"z": z, "mu_err": error}
    with pytest.raises(abcsn.InputError, match="would then count twice"):
        study_of(path, table | {"mu": rng.normal(model, 0.7**0.5 * error)})
    study = study_of(path, table | {"mu": rng.normal(model, 1.7**0.5 * error)})
    assert_covariance(study, np.diag(1.7 * error**2))


def test_a_shared_offset_as_large_as_the_errors_is_a_systematic(save):
    offset = np.full((COUNT, COUNT), 0.1**2)
    study = study_of(save(offset), TABLE | {"mu_err": np.full(COUNT, 0.1)})
    assert_covariance(study, offset + 0.1**2 * np.eye(COUNT))


FLOWS = RNG.normal(0, 0.02, (COUNT, 3))
VELOCITIES = FLOWS @ FLOWS.T + np.diag((0.002 / Z) ** 2)


@pytest.mark.parametrize("table", [TABLE, {"z": Z, "mu": MU}], ids=["errors", "no errors"])
@pytest.mark.parametrize("holds", MATRICES)
def test_several_matrices_are_summed_and_a_mock_keeps_the_sum(save, holds, table):
    files = [save(VELOCITIES, "velocities.npz"), save(MATRICES[holds])]
    if holds == "systematics" and table is not TABLE:
        with pytest.raises(abcsn.InputError, match="no errors to add systematics to"):
            study_of(files, table, covariance_holds="systematics")
        return
    expected = (TOTAL + VELOCITIES)[np.ix_(Z > 0.2, Z > 0.2)]
    study = study_of(files, table, cuts={"z": {"min": 0.2}})
    assert_covariance(study, expected)
    assert_covariance(study_of(files, study.simulate().columns), expected)
    stated = study_of(files, table, covariance_holds=["systematics", holds])
    assert_covariance(stated, TOTAL + VELOCITIES)
    errors = "the squared errors" if holds == "systematics" else "matrix.txt"
    note = f"velocities.npz holds systematics, which are added to {errors}"
    assert note in " ".join(study.describe()["notes"])


def test_surveys_keep_the_terms_between_them_of_the_files_that_they_share(save, tmp_path):
    is_far = Z > 0.5
    np.savetxt(tmp_path / "d.txt", np.c_[Z, MU, ERROR, is_far], header="z mu mu_err FIELD")
    shared, only_near = save(SYSTEMATICS), save(VELOCITIES, "velocities.txt")
    surveys = [
        {"data": "d.txt", "where": {"FIELD": 0}, "covariance": [only_near, shared]},
        {"data": "d.txt", "where": {"FIELD": 1}, "covariance": shared},
    ]
    study = abcsn.Study({"level": "distance", "survey": surveys}, tmp_path)
    assert_covariance(study, TOTAL + VELOCITIES * np.outer(~is_far, ~is_far))


def test_several_matrices_of_raw_fits(save):
    fits = {"z": Z, "mB": MU - 19.3, "mB_err": ERROR, "x1": ROOT[:, 0], "c": ROOT[:, 1]}
    fits |= {"x1_err": ERROR, "c_err": ERROR}
    keys = {"data": fits, "level": "catalogue", "selection": "none"}
    files = [save(SYSTEMATICS), save(VELOCITIES, "velocities.npz")]
    root = study_of(files, **keys).problem.surveys[0].sample.systematics
    np.testing.assert_allclose(root @ root.T, SYSTEMATICS + VELOCITIES, atol=1e-7)
    with pytest.raises(abcsn.InputError, match=r"total.txt: .*hold the errors in mB_err"):
        study_of([*files, save(TOTAL, "total.txt")], **keys)
    with pytest.raises(abcsn.InputError, match='must be "systematics" at this level'):
        study_of(files, covariance_holds=["systematics", "total"], **keys)


@pytest.mark.parametrize(
    ("second", "keys", "message"),
    [
        (np.diag(ERROR**2), {}, "each hold the whole error"),
        (np.diag(ERROR**2), {"data": {"z": Z, "mu": MU}}, "each hold the whole error"),
        (MATRICES["inverse"], {"data": {"z": Z, "mu": MU}}, "each hold the whole error"),
        (SYSTEMATICS, {}, "hold the same terms"),
        (-0.1 * VELOCITIES, {}, "second.txt: not a covariance"),
        (VELOCITIES, {"covariance_holds": "total"}, "only one file can hold the whole error"),
        (VELOCITIES, {"covariance_holds": 3 * ["systematics"]}, "has 3 words"),
        (VELOCITIES, {"covariance_holds": ["total", "syst"]}, "covariance_holds: .*not 'syst'"),
    ],
)
def test_matrices_that_cannot_be_summed(save, second, keys, message):
    with pytest.raises(abcsn.InputError, match=message):
        study_of([save(TOTAL), save(second, "second.txt")], **keys).run("chi2")


def test_a_list_of_files_counts_by_content_and_names_each_once(save):
    first, second = save(SYSTEMATICS), save(VELOCITIES, "velocities.txt")
    assert study_of([first]).identity == study_of(first).identity
    before = study_of([first, second]).identity
    assert study_of([first, save(VELOCITIES, "moved.txt")]).identity == before
    assert study_of([first, save(VELOCITIES / 2, "velocities.txt")]).identity != before
    for files, message in [([first, first], "named twice"), ([], "one or more"), ([1], "quotes")]:
        with pytest.raises(abcsn.InputError, match=f"covariance: .*{message}"):
            study_of(files)
