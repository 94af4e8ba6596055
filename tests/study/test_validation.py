import numpy as np
import pytest
from scipy import stats

import abcsn

CATALOGUE = """level = "catalogue"
[parameters]
Om = { uniform = [0.05, 0.6] }
[[survey]]
name = "deep"
data = "mock.txt"
selection = { probit = { m50 = 24.0, width = 0.25 } }
"""
SELECTION = CATALOGUE.splitlines()[-1]
LIGHT_CURVE = CATALOGUE.replace('"catalogue"', '"light-curve"\nmodel = { source = "builtin" }') + (
    'cadence = "des"\ncuts = { z = [0.1, 0.7] }\n'
)
DISTANCE = 'level = "distance"\n[[survey]]\ndata = "mu.txt"\n'


@pytest.fixture
def run(catalogue, write, monkeypatch):
    """Run a study, failing the test if it gets as far as simulating."""
    monkeypatch.setattr("abcsn.methods.abc.Driver", lambda *_, **__: pytest.fail("it simulated"))
    write("mu.txt", "z mu mu_err\n0.1 38.3 0.1\n0.5 42.3 0.1\n")
    write("m.txt", "z mu mu_err\n0.1 19.0 0.1\n0.5 23.0 0.1\n")
    write("eff.dat", "VARNAMES: r SPECEFF\nSPECEFF: 18 1\nSPECEFF: 20 0.5\n")
    return lambda text: abcsn.Study.load(write("study.toml", text)).run()


@pytest.mark.parametrize(
    ("base", "old", "new", "message"),
    [
        (CATALOGUE, 'level = "catalogue"', "", "level: is required"),
        (CATALOGUE, '"catalogue"', '"catalog"', "level: must be 'distance', 'catalogue' or"),
        (CATALOGUE, '"deep"', "deep", r"not valid TOML.*line 5"),
        (
            CATALOGUE,
            "selection",
            "selectoin",
            r"survey\[1\]: unknown key 'selectoin'; did you mean 'selection'",
        ),
        (CATALOGUE, "Om =", "om =", "parameters.om: unknown parameter; did you mean 'Om'"),
        (CATALOGUE, "uniform", "unifrom", "did you mean 'uniform'"),
        (CATALOGUE, "0.05, 0.6", "0.6, 0.05", "parameters.Om.uniform: the low end"),
        (CATALOGUE, "0.05, 0.6", "-1, 0.6", "parameters.Om: cannot be below 0"),
        (CATALOGUE, "{ uniform = [0.05, 0.6] }", '"0.3"', "parameters.Om: must be a valid number"),
        (CATALOGUE, "{ uniform = [0.05, 0.6] }", "nan", "parameters.Om: must be a finite number"),
        (CATALOGUE, "Om =", "gamma =", "gamma: needs a HOST_LOGMASS column"),
        (CATALOGUE, SELECTION, "", "survey 'deep': selection: must be stated"),
        (CATALOGUE, SELECTION, 'selection = "eff.dat"', 'give "none"'),
        (CATALOGUE, SELECTION, 'selection = { table = "eff.dat" }', "selection: a peak magnitude"),
        (CATALOGUE, "0.25", "0", "width: cannot be below"),
        (CATALOGUE, "24.0", "20.0", r"mock.txt, line \d+ .* too faint for the stated selection"),
        (CATALOGUE, "name", 'cadence = "des"\nname', "cadence: is used only with"),
        (
            CATALOGUE,
            "name",
            "cuts = { x1 = [-3, 3], c = [2, 3] }\nname",
            r"300 rows, \d+ after cuts.x1, 0 after cuts.c",
        ),
        (CATALOGUE, "name", "cuts = { fitprob = [0.01, 1] }\nname", "needs the column 'FITPROB'"),
        (CATALOGUE, "name", "cuts = { z = [0.02, 0.025] }\nname", "a run needs 10"),
        (CATALOGUE, "name", "where = { IDSURVEY = 1 }\nname", "no column 'IDSURVEY'"),
        (CATALOGUE, 'data = "mock.txt"', "", "data: is required for a run"),
        (
            CATALOGUE,
            "name",
            "where = { c = { max = 0.1 } }\nname",
            "where.c: would cut the data but not",
        ),
        (CATALOGUE, "name", "where = { z = {} }\nname", "where.z: give a value"),
        (CATALOGUE, "mock.txt", "~nobody-at-all/a.txt", "cannot be read"),
        (
            CATALOGUE,
            "[[survey]]",
            '[abc]\nalgorithm = "best"\n[[survey]]',
            "abc.algorithm: 'best' is unknown",
        ),
        (CATALOGUE, "mock.txt", "mock.csv", "mock.csv: cannot be read"),
        (CATALOGUE, "mock.txt", "mu.txt", 'use level = "distance"'),
        (
            CATALOGUE,
            "[[survey]]",
            "[abc]\nsimulations = 1e12\n[[survey]]",
            "abc.simulations: must be less",
        ),
        (
            CATALOGUE,
            "[[survey]]",
            '[[survey]]\ndata = "mock.txt"\nselection = "none"\n[[survey]]',
            "both use .* line 2",
        ),
        (LIGHT_CURVE, 'model = { source = "builtin" }', "", "model.source: is required"),
        (LIGHT_CURVE, "builtin", "salt9", "model.source: 'salt9' is not a folder"),
        (LIGHT_CURVE, "builtin", "no-such-model", "sncosmo could not load it"),
        (LIGHT_CURVE, '"des"', '"DES5"', "no such cadence file; the presets are des, low-z"),
        (LIGHT_CURVE, "0.25", '0.25, band = "y"', "the cadence has no band 'y'"),
        (
            LIGHT_CURVE,
            "name",
            'bands = { g = "nonsense" }\nname',
            "band 'nonsense' could not be loaded .{,80}$",
        ),
        (LIGHT_CURVE, SELECTION, 'selection = { table = "eff.dat" }', "too faint"),
        (
            LIGHT_CURVE,
            '"builtin"',
            '"builtin", wave_range = [3000, 3100]',
            "fewer than 2 of the bands",
        ),
        (
            LIGHT_CURVE,
            '"des"',
            '"low-z"',
            r"line \d+: the cadence and cuts keep no supernova .* in season",
        ),
        (
            DISTANCE,
            "data",
            SELECTION + "\ndata",
            "selection: cannot be applied at the distance level",
        ),
        (
            DISTANCE,
            "[[",
            "parameters = { alpha = 0.1 }\n[[",
            "alpha: is not used at the distance level",
        ),
        (DISTANCE, "[[", "parameters = { M = -19.0 }\n[[", "always marginalised"),
        (DISTANCE, "[[", "parameters = { Om = 0.3 }\n[[", "nothing to infer"),
        (DISTANCE, "data", "cuts = { c = [0, 1] }\ndata", "cuts.c: cannot be simulated"),
        (DISTANCE, "mu.txt", "mock.txt", "not standardised"),
        (DISTANCE, "data", 'data = "m.txt"\n[[survey]]\ndata', "zero points differ by 19.3"),
    ],
    ids=lambda value: value.replace("\n", " ")[:24],
)
def test_bad_studies_are_refused_before_any_simulation(run, base, old, new, message):
    assert old in base
    with pytest.raises(abcsn.InputError, match=message):
        run(base.replace(old, new, 1))


def test_parameters_left_out_are_inferred_or_held_as_documented(catalogue):
    catalogue["parameters"] = {"beta": 3.0, "sigma_int": {"normal": [0.05, 0.1]}}
    study = abcsn.Study(catalogue)
    assert list(study.priors) == [
        "sigma_int",
        "Om",
        "M",
        "alpha",
        "x1_mean",
        "x1_sigma",
        "c_mean",
        "c_sigma",
    ]
    held = {
        "m50": 24,
        "width": 0.25,
        "beta": 3,
        "w": -1,
        "wa": 0,
        "Ok": 0,
        "H0": 70,
        "gamma": 0,
        "sigma_v": 300,
        "sigma_lens": 0.055,
    }
    assert study.describe()["fixed"] == held
    assert study.priors["sigma_int"].cdf([0, 0.05]) == pytest.approx(
        [0, 1 - 0.5 / stats.norm.cdf(0.5)]
    )


def test_a_prior_that_selection_cannot_serve_ends_with_the_counts(catalogue):
    catalogue["parameters"] = {"c_mean": {"uniform": [2, 3]}}
    catalogue["survey"][0] |= {"cuts": {"c": [-0.3, 0.3]}, "selection": "none"}
    with pytest.raises(
        abcsn.InputError, match=r"no simulation could be completed.* tried, 0 after cuts.c, 0 kept"
    ):
        abcsn.Study(catalogue).run(simulations=200)


def test_bias_corrected_magnitudes_refuse_selection(data):
    survey = {
        "data": "hubble/jla/jla_lcparams.txt",
        "selection": {"probit": {"m50": 26.0, "width": 1.0}},
    }
    with pytest.raises(abcsn.InputError, match="already bias-corrected"):
        abcsn.Study({"level": "catalogue", "survey": survey}, data)
    study = abcsn.Study({"level": "catalogue", "survey": survey | {"selection": "none"}}, data)
    assert "already hold the scatter" in " ".join(study.describe()["notes"])


def test_snana_fits_need_their_amplitude_convention(data):
    survey = {"data": "hubble/pantheon_plus/Pantheon+SH0ES.dat", "where": {"IDSURVEY": 10}}
    content = {"level": "light-curve", "survey": survey | {"cadence": "des", "selection": "none"}}
    with pytest.raises(abcsn.InputError, match="MAG_OFFSET"):
        abcsn.Study(content | {"model": {"source": "salt3"}}, data)
    assert (
        "gamma"
        in abcsn.Study(content | {"model": {"source": "salt3", "mag_offset": 0.27}}, data).priors
    )


@pytest.mark.parametrize(
    ("survey", "message"),
    [
        ({"data": "hubble/des_sn5yr/DES-SN5YR_HD+MetaData.csv"}, "COV_c_x0 is rounded to zero"),
        (
            {"data": "hubble/pantheon_plus/Pantheon+SH0ES.dat", "covariance": "any"},
            "holds the statistical errors",
        ),
    ],
)
def test_releases_that_would_mislead_at_the_catalogue_level(data, survey, message):
    with pytest.raises(abcsn.InputError, match=message):
        abcsn.Study({"level": "catalogue", "survey": survey | {"selection": "none"}}, data)


def test_a_dict_may_hold_pythons_own_types(catalogue, tmp_path):
    catalogue["survey"][0] |= {"data": tmp_path / "mock.txt", "cuts": {"z": np.array([0.1, 2])}}
    assert "after cuts.z" in abcsn.Study(catalogue | {"seed": np.int64(1)}).describe()["notes"][0]
    with pytest.raises(abcsn.InputError, match=r"Study\.load"):
        abcsn.Study("study.toml")


def test_a_band_can_be_left_out(data):
    survey = {
        "cadence": "surveys/ps1/PS1MD.simlib",
        "selection": "none",
        "redshifts": [0.3, 0.35],
        "supernovae": 200,
    }
    bands = {band: f"ps1::{band}" for band in "griz"}
    everything, fewer = (
        abcsn.Study(
            {
                "level": "light-curve",
                "model": {"source": "builtin"},
                "survey": survey | {"bands": bands | change},
            },
            data,
        )
        .simulate()
        .columns
        for change in ({}, {"r": "none"})
    )
    assert (fewer["NDOF"] + 4).mean() / (everything["NDOF"] + 4).mean() == pytest.approx(
        0.75, abs=0.08
    )
