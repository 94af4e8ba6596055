"""Contaminants that follow spectral time series."""

import gzip
from functools import cache, partial

import numpy as np
import pytest
import sncosmo
from astropy.cosmology import FlatLambdaCDM
from scipy import stats
from scipy.optimize import minimize_scalar

import abcsn
from abcsn.io.light_curves import read_light_curves
from abcsn.io.time_series import read_time_series
from abcsn_sim.sed.bands import load_band
from abcsn_sim.survey.presets import PRESETS
from tests.references import sncosmo_curves
from tests.study.test_blinding import twins

BANDS = {label: load_band(name) for label, name in PRESETS["des"].bands.items()}
SURVEY = {"cadence": "des", "selection": "none", "supernovae": 40, "redshifts": [0.1, 0.2]}
VISITS = {"mjd": np.repeat(60_000 + np.arange(0, 300, 5.0), 4), "filter": np.tile([*BANDS], 60)}
NOISELESS = {"cadence": VISITS | {"m5": np.full(240, 28.0)}, "bands": "des", "noise_scale": 0.01}
NO_SIGHT_LINE = {"sigma_v": 0.0, "sigma_lens": 0.0}


@cache
def b_peak(source):
    """Its phase. Each source here has one maximum in its first 25 days."""
    dimness, first = partial(source.bandmag, "bessellb", "ab"), source.minphase()
    return minimize_scalar(dimness, bounds=(first + 1, first + 25)).x


@cache
def plateau(magnitude=-18.0, days=40.0, reddest=11_000.0):
    """A cooling black body whose B peak is near phase 10."""
    phases, waves = np.arange(0.0, 111.0), np.arange(2000.0, reddest + 1, 50.0)
    kelvin = 6000 + 5000 * np.exp(-phases / 30)[:, None]
    spectra = (waves / 4400) ** -5 * np.expm1(32_700 / kelvin) / np.expm1(1.439e8 / kelvin / waves)
    curve = -np.expm1(-phases / 4) * np.exp(-phases / days)
    source = sncosmo.TimeSeriesSource(phases, waves, curve[:, None] * spectra, name="plateau")
    source["amplitude"] = 10 ** (
        0.4 * (source.bandmag("bessellb", "ab", b_peak(source)) - magnitude)
    )
    return source


def study(contaminants, parameters=None, scatter="grey", **survey):
    content = {"level": "light-curve", "scatter": scatter, "survey": SURVEY | survey}
    content["model"] = {"source": "builtin", "contaminant": contaminants}
    content["parameters"] = {"contamination": 1.0} | NO_SIGHT_LINE | (parameters or {})
    return abcsn.Study(content)


def true_model(source, columns, i):
    """The source at its own luminosity, in the mock's cosmology."""
    model, z = sncosmo_curves.sncosmo_model(source), columns["zHEL"][i]
    peak = b_peak(source)
    dimming = 10 ** (-0.4 * FlatLambdaCDM(70, 0.3).distmod(z).value)
    model.set(z=z, t0=columns["SIM_PKMJD"][i] - peak * (1 + z), mwebv=columns["MWEBV"][i])
    model["amplitude"] *= dimming
    return model


def flux_misses(source, mock, folder):
    """Each epoch's miss as a share of its band's peak, and its phase on the source's clock."""
    curves, misses, phases = read_light_curves(mock.write_light_curves(folder)), [], []
    for i in range(len(mock)):
        model = true_model(source, mock.columns, i)
        for label, band in BANDS.items():
            rows = (curves.owner == i) & (curves.band == label)
            time = curves.time[rows]
            exact = np.where(time < model.mintime(), 0, model.bandflux(band, time, 27.5, "ab"))
            peak = model.bandflux(band, np.linspace(model.mintime(), model.maxtime()), 27.5, "ab")
            misses += list((curves.flux[rows] - exact) / peak.max())
            phases += list((time - model["t0"]) / (1 + model["z"]))
    return np.abs(misses), np.array(phases)


def test_fluxes_are_sncosmos_at_all_phases_without_more_dust_or_scatter(tmp_path):
    for scatter in ("dust", "G10"):
        mock = study([{"template": plateau()}], None, scatter, supernovae=12, **NOISELESS)
        misses, phases = flux_misses(plateau(), mock.simulate(), tmp_path)
        assert misses.max() < 1e-3 and phases.min() < -10 and phases.max() > 90


@pytest.mark.parametrize("name", ["2007Y", "2009kr", "2010al", "2012ap"])
def test_fluxes_of_published_templates_are_sncosmos(name, data, tmp_path):
    path = data / f"core_collapse/V19_SN{name}_noHostExtCorr.SED.gz"
    with gzip.open(path, "rt") as file:
        source = sncosmo.TimeSeriesSource(*sncosmo.read_griddata_ascii(file), time_spline_degree=1)
    mock = study({"template": path}, supernovae=10, **NOISELESS).simulate()
    misses, phases = flux_misses(source, mock, tmp_path)
    # The files are linear between spectra, and the tables round the corners. That of 2009kr's
    # second spectrum is by far the sharpest.
    rising = (source.minphase() < phases) & (phases < source.minphase() + 2)
    assert np.sqrt(np.mean(misses[~rising] ** 2)) < 1e-3 and misses[~rising].max() < 0.01
    assert misses.max() < 0.05 and phases.max() > 55


def test_they_are_fitted_exactly_as_their_written_light_curves_are(tmp_path):
    kinds = [{"template": plateau(days=days)} for days in (15.0, 60.0)]
    mock = study(kinds, selection={"detection": 5.0, "trigger": "2 g+r+i+z"}).simulate()
    fits = abcsn.fit(mock.write_light_curves(tmp_path), "builtin", "des").columns
    for name in ("mB", "x1", "c", "PKMJD"):
        assert np.abs((fits[name] - mock.columns[name]) / fits[f"{name}ERR"]).max() < 0.05
    assert (fits["TrestMIN"] <= 5.5).all() and (fits["TrestMAX"] > 4.5).all()
    slow = mock.columns["SIM_TEMPLATE_INDEX"] == 2
    assert np.median(fits["x1"][slow]) > np.median(fits["x1"][~slow]) + 2


@pytest.mark.parametrize("H0", [70.0, 50.0])
def test_each_has_its_share_and_luminosity_whatever_H0_is(H0):
    kinds = [{"template": plateau(-19.0, 15.0), "share": 3}]
    kinds.append({"template": plateau(5.0, 15.0), "magnitude": -20.0, "sigma": 0.3})
    mock = study(
        kinds,
        {"contamination": 0.6, "H0": H0},
        supernovae=1500,
        cadence="low-z",
        redshifts=[0.02, 0.04],
    ).simulate()
    number, non_ia = mock.columns["SIM_TEMPLATE_INDEX"], mock.columns["SIM_NON_IA"]
    np.testing.assert_array_equal(number > 0, non_ia == 1)
    shares = np.bincount(number.astype(int)) / len(mock)
    np.testing.assert_allclose(shares, [0.4, 0.45, 0.15], atol=0.05)
    # A SALT model's B peak, in the AB system, is 0.125 below its mB.
    B = mock.columns["SIM_mB"] - 0.125 - FlatLambdaCDM(70, 0.3).distmod(mock.columns["zHD"]).value
    np.testing.assert_allclose(B[number == 1], -19.0, atol=1e-3)
    assert stats.kstest(B[number == 2], stats.norm(-20.0, 0.3).cdf).pvalue > 1e-3


@pytest.mark.parametrize(
    "selection",
    [{"probit": {"m50": 21.0, "width": 1e-4, "band": "r"}}, {"function": "peak_r < 21"}],
)
def test_selection_acts_on_their_own_peaks(selection):
    columns = study({"template": plateau()}, selection=selection).simulate().columns
    models = [true_model(plateau(), columns, i) for i in range(40)]
    peaks = [
        m.bandmag(BANDS["r"], "ab", t0) for m, t0 in zip(models, columns["SIM_PKMJD"], strict=True)
    ]
    assert 20.9 < max(peaks) < 21.002


def test_blinding_h0_leaves_them_as_bright_as_in_the_fiducial_universe():
    maker = study({"template": plateau(-19.0, 15.0)}, {"contamination": 0.5, "H0": "free"})
    survey = {"cadence": "des", "selection": "none", "data": maker.simulate().columns}
    survey["cuts"] = {"x1": [-5, 5], "c": [-1, 1]}
    magnitudes = []
    for analysis, theta in twins(maker.content | {"survey": survey}):
        with analysis.simulator(1, summary=lambda data: data["mB"]) as simulator:
            magnitudes.append(simulator(theta, np.random.default_rng(1)))
    np.testing.assert_allclose(*magnitudes, atol=2e-3)


def test_a_source_of_ones_own_may_be_a_template():
    class Bump(sncosmo.Source):
        _param_names, param_names_latex = ["amplitude"], ["A"]

        def __init__(self):
            self._parameters = np.ones(1)
            self._phase, self._wave = np.array([-30.0, 60.0]), np.array([2000.0, 11_000.0])

        def _flux(self, phase, wave):
            return self._parameters[0] * np.exp(-(phase[:, None] ** 2) / 300) / wave**2

    selection = {"function": "peak_r < 20"}
    mock = study({"template": Bump(), "magnitude": -19.0}, selection=selection).simulate()
    z = mock.columns["zHD"]
    # Its AB magnitude is the same in every rest-frame band.
    peak = -19.0 + FlatLambdaCDM(70, 0.3).distmod(z).value - 2.5 * np.log10(1 + z)
    assert 19.9 < peak.max() < 20.002


def test_a_study_accepts_its_own_mock_under_a_sharp_selection(data):
    files = sorted((data / "core_collapse").glob("*.SED.gz"))
    model = {"source": "salt3", "contaminant": [{"template": f, "sigma": 0.8} for f in files]}
    content = {"level": "light-curve", "model": model}
    survey = {"cadence": "des", "selection": {"function": "peak_i < 23.5"}}
    making = survey | {"supernovae": 3000, "redshifts": [0.15, 0.6]}
    columns = abcsn.Study(content | {"survey": making}).simulate({"contamination": 0.9}).columns
    notes = abcsn.Study(content | {"survey": survey | {"data": columns}}).describe()["notes"]
    assert sum("M_B = -16.06 ± 0.8" in note for note in notes) == 1


def test_detections_after_fifty_days_count_for_the_trigger():
    """Seventy rest-frame days hold at most 13 weekly visits."""
    trigger = {"detection": 3.0, "trigger": "15 r"}
    mock = study({"template": plateau(-19.0)}, {"contamination": 0.5}, selection=trigger).simulate()
    assert mock.columns["SIM_NON_IA"].all()


@pytest.mark.parametrize(
    ("contaminant", "words"),
    [
        ({"template": plateau(5.0)}, r"contaminant\[1\]: 'plateau' peaks at B = 5.0.*`magnitude`"),
        ({"template": plateau(reddest=7000)}, r"contaminant\[1\] covers 2000 to 7000 Å.*band i"),
        (
            {"template": sncosmo.TimeSeriesSource(range(4), range(6000, 6004), np.ones((4, 4)))},
            "need the B band",
        ),
        ({"template": "missing.SED"}, r"contaminant\[1\]: 'missing.SED' is not a folder or a file"),
        ({"template": plateau(), "magnitude": 18}, r"contaminant\[1\].magnitude"),
        ({"template": plateau(), "share": 0}, r"contaminant\[1\].share"),
        ({"magnitude": -18}, r"contaminant\[1\].template: is required"),
    ],
)
def test_a_bad_contaminant_is_named(contaminant, words):
    with pytest.raises(abcsn.InputError, match=words):
        study([contaminant]).simulate()


def test_a_time_series_is_read_in_any_order_and_its_faults_are_placed(write):
    rows = [f"{phase} {wave} {phase + wave}\n" for phase in (-1, 2) for wave in (30, 40, 50, 60)]
    series = read_time_series(write("a.sed", "# remark\n" + "".join(rows[::-1])))
    np.testing.assert_array_equal(series.flux, np.add.outer([-1, 2], [30, 40, 50, 60]))
    for lines, words in [
        (rows[:-1], "phase 2 has no flux at 60 Å"),
        ([*rows, rows[1]], "line 9: phase -1 already has a flux at 40 Å"),
        ([*rows[:2], "1 2\n", *rows[2:]], "line 3: expected a phase"),
        ([*rows, "3 30 nan\n"], "line 9: expected a phase"),
        (rows[:4], "two phases or more"),
        ([], "two phases or more"),
    ]:
        with pytest.raises(abcsn.InputError, match=words):
            read_time_series(write("a.sed", "".join(lines)))
