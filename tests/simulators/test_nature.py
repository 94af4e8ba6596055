"""Light curves that one source makes and another fits, and sources that come from Python."""

import json

import distributed
import numpy as np
import pytest
import sncosmo
from astropy.table import Table

import abcsn
from abcsn.io.light_curves import read_light_curves
from abcsn_sim.sed.bands import load_band
from abcsn_sim.sed.builtin import builtin_source
from abcsn_sim.sed.salt_form import PHASES, SaltForm, stretch_derivative
from abcsn_sim.survey.presets import PRESETS
from tests.references import sncosmo_curves

BANDS = {label: load_band(name) for label, name in PRESETS["des"].bands.items()}
SURVEY = {"cadence": "des", "selection": "none", "supernovae": 30, "redshifts": [0.25, 0.35]}


def retrained(tilt=0.3, reddest=11_000.0):
    """The built-in model, redder and with a stronger x1."""
    waves = np.arange(2000.0, reddest + 1, 25.0)
    m0 = builtin_source().flux(PHASES, waves) * (waves / 4400) ** tilt
    return SaltForm("retrained", waves, m0, 1.3 * stretch_derivative(m0))


def study(model, scatter="grey", **survey):
    content = {"level": "light-curve", "model": {"source": "builtin"} | model, "scatter": scatter}
    return abcsn.Study(content | {"survey": SURVEY | survey})


def true_model(source, columns, i, mag_offset=0.0):
    names = {"z": "zHEL", "t0": "SIM_PKMJD", "mB": "SIM_mB", "x1": "SIM_x1", "c": "SIM_c"}
    truth = {name: columns[column] for name, column in (names | {"mwebv": "MWEBV"}).items()}
    model = sncosmo_curves.sncosmo_model(source)
    model.set(**sncosmo_curves.sncosmo_parameters(truth, i, mag_offset))
    return model


def light_curve(curves, i):
    rows = curves.owner == i
    data = {"time": curves.time[rows], "band": [BANDS[label] for label in curves.band[rows]]}
    data |= {"flux": curves.flux[rows], "fluxerr": curves.flux_error[rows]}
    return Table(data | {"zp": np.full(rows.sum(), 27.5), "zpsys": np.full(rows.sum(), "ab")})


@pytest.mark.parametrize("pair", ["builtin", "salt"])
def test_a_mock_is_sncosmos_fit_of_sncosmos_fluxes(pair, request, tmp_path):
    nature, fitter = retrained(), builtin_source()
    if pair == "salt":
        request.getfixturevalue("data")
        nature, fitter = sncosmo.get_source("salt2", "2.4"), sncosmo.get_source("salt3")
    model = {"source": fitter, "nature": {"source": nature, "mag_offset": 0.2}}
    mock = study(model, supernovae=12, noise_scale=0.3).simulate()
    curves, columns = read_light_curves(mock.write_light_curves(tmp_path)), mock.columns
    pulls, misses = [], []
    for i in range(len(mock)):
        data = light_curve(curves, i)
        exact = true_model(nature, columns, i, 0.2).bandflux(data["band"], data["time"], 27.5, "ab")
        pulls += list((data["flux"] - exact) / data["fluxerr"])
        fitted = [band.wave_eff / (1 + columns["zHEL"][i]) < 8000 for band in data["band"]]
        place = columns["zHEL"][i], columns["MWEBV"][i]
        if i < 4 and (fit := sncosmo_curves.converged_fit(data[fitted], fitter, *place)):
            values, errors = fit
            misses.append(([columns[n][i] for n in ("mB", "x1", "c", "PKMJD")] - values) / errors)
    assert abs(np.mean(pulls)) < 0.2 and np.std(pulls) == pytest.approx(1, abs=0.15)
    assert len(misses) > 1 and np.abs(misses).max() < 0.3
    assert np.median(columns["mB"] - columns["SIM_mB"]) == pytest.approx(0.2, abs=0.05)


@pytest.mark.parametrize("scatter", ["grey", "G10", "dust"])
def test_nature_with_the_fitters_source_and_offset_changes_nothing(scatter):
    alone, apart = (
        study({"mag_offset": 0.27} | model, scatter).simulate().columns
        for model in ({}, {"nature": "builtin"})
    )
    for name in ("mB", "x1", "c"):
        np.testing.assert_allclose(apart[name], alone[name], atol=1e-4)


def test_selection_acts_on_natures_peak():
    nature = retrained(tilt=1.0)
    probit = {"m50": 21.5, "width": 1e-4, "band": "z"}
    columns = study({"nature": nature}, selection={"probit": probit}).simulate().columns

    def peaks(source):
        models = (true_model(source, columns, i) for i in range(len(columns["mB"])))
        return np.array([m.bandmag(BANDS["z"], "ab", m["t0"]) for m in models])

    assert 21.35 < peaks(nature).max() < 21.502 < 21.7 < peaks(builtin_source()).max()


def test_a_selection_function_reads_natures_colour_and_the_date():
    nature, function = retrained(), "(colour_g_r > 0.5) * (PEAKMJD < 56900)"
    columns = study({"nature": nature}, selection={"function": function}).simulate().columns
    models = [true_model(nature, columns, i) for i in range(30)]
    colours = [np.diff(m.bandmag([BANDS["r"], BANDS["g"]], "ab", m["t0"]))[0] for m in models]
    assert 0.498 < min(colours) < 0.55 and columns["SIM_PKMJD"].max() < 56_900.01


def test_nature_must_cover_the_bands_that_are_fitted_or_selected_on():
    short = {"nature": retrained(reddest=7500.0)}
    with pytest.raises(
        abcsn.InputError, match=r"model.nature covers 2000 to 7500 Å.*band z.*fitted"
    ):
        study(short).simulate()
    narrow = short | {"wave_range": [2800, 6500]}
    assert len(study(narrow).simulate()) == 30
    with pytest.raises(abcsn.InputError, match=r"band z.*the selection reads it"):
        study(narrow, selection={"probit": {"m50": 23, "width": 1, "band": "z"}}).simulate()


def test_a_fit_from_natures_truth_ends_where_a_blind_fit_does(tmp_path):
    nature = {"source": retrained(tilt=1.0), "mag_offset": -0.5}
    mock = study({"nature": nature}, supernovae=100).simulate()
    fits = abcsn.fit(mock.write_light_curves(tmp_path), "builtin", "des").columns
    for name in ("mB", "x1", "c"):
        pulls = np.abs(fits[name] - mock.columns[name]) / fits[f"{name}ERR"]
        assert np.quantile(pulls, 0.9) < 0.1


def test_a_source_from_python_fits_as_its_name_does(tmp_path):
    files = study({}, supernovae=10).simulate().write_light_curves(tmp_path)
    by_name, given = (abcsn.fit(files, source, "des") for source in ("builtin", builtin_source()))
    np.testing.assert_array_equal(given.columns["mB"], by_name.columns["mB"])
    assert (abcsn.fit(files, retrained(), "des").columns["c"] < given.columns["c"] - 0.03).all()


def test_a_subclass_of_salt_keeps_its_own_fluxes():
    class Redder(SaltForm):
        def _flux(self, phase, wave):
            return super()._flux(phase, wave) * (wave / 4400) ** 0.5

    waves = np.arange(2000.0, 11_001.0, 25.0)
    m0 = builtin_source().flux(PHASES, waves)
    columns = (
        study({"nature": Redder("redder", waves, m0, stretch_derivative(m0))}).simulate().columns
    )
    assert np.median(columns["c"] - columns["SIM_c"]) == pytest.approx(0.12, abs=0.03)


def test_a_source_counts_by_its_content_and_reaches_a_cluster():
    selection = {"function": lambda peak_i: peak_i < 24}
    survey = {"data": study({}).simulate().columns, "cadence": "des", "selection": selection}

    def of_data(source):
        contaminant = {"template": retrained(), "magnitude": -18.0}
        model = {"source": builtin_source(), "nature": source, "contaminant": contaminant}
        return abcsn.Study({"level": "light-curve", "model": model, "survey": survey})

    first, again, other = (of_data(retrained(tilt)) for tilt in (0.3, 0.3, 0.301))
    assert json.dumps(first.identity) == json.dumps(again.identity) != json.dumps(other.identity)
    theta, found = np.array([[first.truth()[name] for name in first.priors]] * 3), []
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "set_as_default": False}
    with distributed.Client(processes=False, protocol="tcp", n_workers=1, **local) as client:
        for scheduler in (None, client):
            with first.simulator(1, scheduler=scheduler) as simulate:
                found.append(simulate(theta, np.random.default_rng(0)))
    assert np.isfinite(found).all()
    np.testing.assert_array_equal(*found)


@pytest.mark.parametrize(
    ("model", "words"),
    [
        ({"nature": "salt9"}, "model.nature: 'salt9' is not a folder"),
        ({"nature": {"source": "builtin", "shape": "x1"}}, "model.nature: .* is a SALT model"),
        ({"nature": {"source": "builtin", "wave_range": [1, 2]}}, "unknown key 'wave_range'"),
        ({"nature": 3}, "model.nature.source: must be a name"),
        ({"source": sncosmo.Model(builtin_source())}, "model.source: give the Model's .source"),
    ],
)
def test_a_bad_source_is_named(model, words):
    with pytest.raises(abcsn.InputError, match=words):
        study(model).simulate()
