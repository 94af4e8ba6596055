"""Where and when supernovae go off, and how many."""

import gzip
from itertools import product

import numpy as np
import pytest
from scipy import integrate, stats

import abcsn
from tests.settings.toy import BANDS, COSMOLOGY, DATES, PEAK, Epochs, Z, catalogue, libid

RATES = {
    "dilday": (2.6e-5, 1.5, np.inf),
    "frohmaier": (2.27e-5, 1.7, np.inf),
    "perrett": (1.7e-5, 2.11, 1),
}


def per_square_degree_and_year(low, high, rate="dilday"):
    local, exponent, plateau = RATES[rate]
    z = np.linspace(low, high, 200)
    volume = COSMOLOGY.differential_comoving_volume(z).to_value("Mpc3 / deg2")
    return integrate.trapezoid(
        local * (1 + np.minimum(z, plateau)) ** exponent * volume / (1 + z), z
    )


def assert_poisson(count, expected):
    assert abs(count - expected) < 4 * np.sqrt(expected)


@pytest.mark.parametrize("rate", [None, *RATES])
def test_each_named_rate_gives_its_counts(rate):
    survey = {"selection": "none", "area": 10, "years": 2, "redshifts": [0.2, 1.6]}
    content = {"level": "catalogue", "survey": survey} | ({"rate": rate} if rate else {})
    z = abcsn.Study(content).simulate().columns["zHD"]
    for low, high in [(0.2, 1.0), (1.0, 1.6)]:
        expected = 20 * per_square_degree_and_year(low, high, rate or "dilday")
        assert_poisson(((low < z) & (z < high)).sum(), expected)


@pytest.mark.parametrize(
    ("keys", "square_degrees", "seasons"),
    [({"years": 3}, 0.5 * (180 / np.pi) ** 2, 3), ({"area": 3000}, 3000, 1)],
)
def test_a_forecast_takes_the_simlibs_solid_angle_or_its_years(toy, keys, square_degrees, seasons):
    simlib = "SOLID_ANGLE: 0.5\n" + libid("", PEAK + np.arange(0.0, 161, 8))
    mock = toy.study(simlib, redshifts=[0.05, 0.15], **keys).simulate()
    years = seasons * (20 + 160) / 365.25  # a supernova may peak 20 days before the first visit
    expected = square_degrees * years * per_square_degree_and_year(0.05, 0.15)
    assert_poisson(mock.counts["tried"], expected)


@pytest.mark.parametrize(
    ("preset", "bands", "area", "days"),
    [
        ("des", "griz", 27, 23 * 7),  # from the first of 24 weekly visits to the last
        ("sdss", "ugriz", 300, 87),
        ("lsst", "ugrizy", 18_000, 210),
        ("lsst-deep", "ugrizy", 48, 180),
    ],
)
def test_a_preset_has_its_bands_area_and_seasons(toy, preset, bands, area, days):
    # The years are chosen to give each preset about 10,000 supernovae.
    per_year = area * per_square_degree_and_year(0.2, 0.3) * (20 + days) / 365.25
    survey = {"cadence": preset, "bands": {}, "redshifts": [0.2, 0.3], "years": 10_000 / per_year}
    survey["selection"] = {"probit": {"m50": 20.4, "width": 0.1, "band": "r"}}  # few need a fit
    mock = toy.study(**survey).simulate()
    assert mock.counts["tried"] == pytest.approx(10_000, rel=0.05)
    assert set(toy.epochs(mock).band) == set(bands)


def test_peak_dates_are_uniform_over_the_spans_of_all_entries(toy):
    short, long = PEAK + np.arange(0.0, 81, 8), PEAK + np.arange(200.0, 441, 8)
    mock = toy.study(libid("", short) + libid("", long), supernovae=1500).simulate()
    days = mock.columns["SIM_PKMJD"] - PEAK
    # Nearer the end of an entry, a supernova lacks late epochs and is lost.
    joined = np.r_[days[(days > 0) & (days < 60)], days[(days > 200) & (days < 420)] - 140]
    assert stats.kstest(joined, stats.uniform(0, 280).cdf).pvalue > 1e-4


def test_an_entry_keeps_its_peak_date_and_serves_the_nearest_redshifts(toy):
    entries = [libid(f"PEAKMJD: {PEAK + n / 8} REDSHIFT: {0.05 + 0.01 * n}") for n in range(30)]
    z = np.repeat([0.05, 0.195], 150)
    mock = toy.study("".join(entries[::-1]), data=catalogue(z)).simulate()
    entry = 8 * (mock.columns["SIM_PKMJD"] - PEAK)
    assert set(entry[:150]) == set(range(10)) and set(entry[150:]) == set(range(10, 20))


def test_each_field_of_a_table_has_the_same_area_and_its_own_dust(toy):
    dates = np.r_[np.arange(0, 201, 2), np.arange(0, 201, 8)] + PEAK
    is_sparse = np.repeat(np.arange(len(dates)) > 100, 3)
    visits = {"mjd": np.repeat(dates, 3), "band": [*BANDS] * len(dates)}
    visits |= {"depth": np.full(len(is_sparse), 25), "field": np.where(is_sparse, "a", "b")}
    visits["mwebv"] = np.where(is_sparse, 0.25, 0)
    columns = toy.study(cadence=visits, supernovae=600).simulate().columns
    sparse = columns["MWEBV"] == 0.25
    assert stats.binomtest(int(sparse.sum()), 600).pvalue > 1e-4
    ratio = np.median(columns["NDOF"][~sparse] + 4) / np.median(columns["NDOF"][sparse] + 4)
    assert ratio == pytest.approx(4, rel=0.1)


def test_only_a_targeted_cadence_keeps_the_peak_dates_of_its_light_curves(toy):
    toy.study().simulate().write_light_curves(toy.folder / "real")
    peaks = {}
    for targeted in (True, False):
        cadence = {"light_curves": "real", "targeted": targeted}
        peaks[targeted] = toy.study(cadence=cadence, supernovae=300).simulate().columns["SIM_PKMJD"]
    np.testing.assert_allclose(peaks[True], PEAK, atol=0.01)
    # These are the dates with a visit on each side of the phase +5 days.
    possible = stats.uniform(DATES[0] - 5 * (1 + Z), np.ptp(DATES))
    assert stats.kstest(peaks[False], possible.cdf).pvalue > 1e-4


def test_a_cadence_from_light_curves_leaves_out_the_epochs_that_its_mask_rejects(toy):
    table = toy.table()
    table["flag"] = 4 * (table["time"] == DATES[1]) + 8 * (table["time"] == DATES[4])
    table.write(toy.folder / "sn.ecsv")
    cadence = {"light_curves": "sn.ecsv", "targeted": True}
    epochs = toy.epochs(toy.study(cadence=cadence, photflag_mask=8).simulate())
    assert set(epochs.time) == set(DATES) - {DATES[4]}


def test_a_mock_without_data_has_its_default_size_redshifts_and_hosts(model_folder):
    survey = {"selection": "none"}
    plain = abcsn.Study({"level": "catalogue", "survey": survey}).simulate({"gamma": 0.1}).columns
    assert len(plain["zHD"]) == 1000 and 0.99 < plain["zHD"].max() <= 1
    assert stats.kstest(plain["HOST_LOGMASS"], stats.norm(10, 0.8).cdf).pvalue > 1e-4
    content = {"level": "light-curve", "model": {"source": str(model_folder)}}
    z = abcsn.Study(content | {"survey": survey | {"cadence": "low-z"}}).simulate().columns["zHD"]
    assert (z.min(), z.max()) == pytest.approx((0.015 + 0.003, 0.08), abs=0.003)


@pytest.mark.parametrize(
    ("preset", "redshifts"),
    [
        ("des", [0.1, 0.9]),
        ("low-z", [0.015, 0.08]),
        ("sdss", [0.04, 0.35]),
        ("lsst", [0.03, 0.5]),
        ("lsst-deep", [0.1, 1.1]),
    ],
)
def test_a_presets_mock_has_the_redshifts_that_the_manual_gives(model_folder, preset, redshifts):
    def drawn(**keys):
        survey = {"cadence": preset, "selection": "none", "supernovae": 10} | keys
        content = {"level": "light-curve", "model": {"source": str(model_folder)}}
        return abcsn.Study(content | {"survey": survey}).simulate().columns["zHD"]

    np.testing.assert_array_equal(drawn(), drawn(redshifts=redshifts))


def depth(error):
    """The median magnitude at 5σ, from errors of fluxes at zero point 27.5."""
    return 27.5 - 2.5 * np.log10(5 * np.median(error))


def faded_epochs(toy, preset, z):
    """Those of a mock from 35 days after peak, when nearly all the noise is the sky's."""
    mock = toy.study(cadence=preset, bands={}, redshifts=[z, z + 0.001], supernovae=600).simulate()
    epochs = toy.epochs(mock)
    faded = epochs.time - mock.columns["SIM_PKMJD"][epochs.supernova] > 35 * (1 + z)
    return Epochs(*(column[faded] for column in epochs))


def real_epochs(paths):
    """The columns of SNANA text files, end to end, as text; and the days from peak."""
    rows, days = [], []
    for path in paths:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rt") as file:
            lines = [line.split() for line in file if line.strip()]
        peak = next(float(words[1]) for words in lines if words[0].endswith("PEAKMJD:"))
        names = next(words[1:] for words in lines if words[0] == "VARLIST:")
        visits = [words[1:] for words in lines if words[0] == "OBS:"]
        rows += visits
        days += [float(visit[0]) - peak for visit in visits]
    return dict(zip(names, np.transpose(rows), strict=True)), np.array(days)


def test_the_low_z_preset_reaches_about_magnitude_21(toy):
    assert depth(faded_epochs(toy, "low-z", 0.07).error) == pytest.approx(21, abs=0.5)


# A preset's depths are rounded to 0.1 mag, and the median of a few hundred visits errs by 0.04.
DEPTH_TOLERANCE = 0.15


def test_the_depths_of_sdss_are_those_of_real_light_curves(toy, data):
    real, days = real_epochs(data.glob("lightcurves/sdss/*.gz"))
    mock = faded_epochs(toy, "sdss", 0.2)
    for name in "ugriz":
        faded = (real["FLT"] == f"SDSS-{name}") & ((days < -25) | (days > 50))
        expected = depth(real["FLUXCALERR"][faded].astype(float))
        assert depth(mock.error[mock.band == name]) == pytest.approx(expected, abs=DEPTH_TOLERANCE)


def test_the_depths_of_des_are_those_of_the_sky_in_real_light_curves(toy, data):
    """The quoted errors are larger than the sky's noise, the more so on bright hosts."""
    real, _ = real_epochs(data.glob("lightcurves/des_sn3yr/*.dat"))
    zero_point, psf, sky = (real[name].astype(float) for name in ("ZPFLUX", "PSF", "SKYSIG"))
    sky_error = sky * np.sqrt(4 * np.pi) * psf * 10 ** (0.4 * (27.5 - zero_point))
    mock = faded_epochs(toy, "des", 0.3)
    # A mock does not name its fields, but the deep ones are over a magnitude deeper.
    depths = {n: depth(mock.error[mock.supernova == n]) for n in np.unique(mock.supernova)}
    in_deep_field = np.array([depths[n] > 24.2 for n in mock.supernova])
    for name, is_deep in product("griz", [False, True]):
        visits = (real["BAND"] == name) & (np.isin(real["FIELD"], ["C3", "X3"]) == is_deep)
        simulated = (mock.band == name) & (in_deep_field == is_deep)
        expected = depth(sky_error[visits])
        assert depth(mock.error[simulated]) == pytest.approx(expected, abs=DEPTH_TOLERANCE)
