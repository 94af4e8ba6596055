"""Kcor files, bands and `[model]`, in simulated fluxes and in fits."""

import numpy as np
import pytest
import sncosmo
from astropy.io import fits
from astropy.table import Table
from speclite.filters import load_filter

import abcsn
from tests.settings.toy import BANDS, DATES, MB, PEAK, Toy, Z, write_model

WAVES = np.arange(3000.0, 9500, 10)
AB_STAR = 3631e-23 * 2.99792458e18 / WAVES**2
TRUTH = [MB, 0, 0]


def fitted(found):
    return np.transpose([found.columns[name] for name in ("mB", "x1", "c")])


def write_kcor(path, primary_mag, zpoff, star):
    names = [f"CAM-{band}" for band in BANDS]
    curves = {f"CAM-{band}": sncosmo.get_bandpass(name)(WAVES) for band, name in BANDS.items()}
    rows = {"Filter Name": names, "Primary Name": ["STAR"] * 3, "Primary Mag": primary_mag}
    # SNANA's light-curve models work this one out afresh from the star.
    rows |= {"ZPoff(Primary)": [9.0] * 3, "ZPoff(SNpot)": zpoff}
    tables = {
        "ZPoff": rows,
        "FilterTrans": {"wavelength": WAVES} | curves,
        "PrimarySED": {"wavelength": WAVES, "STAR": star},
    }
    parts = [fits.BinTableHDU(Table(columns), name=name) for name, columns in tables.items()]
    fits.HDUList([fits.PrimaryHDU(), *parts]).writeto(path)


@pytest.mark.parametrize(
    ("primary_mag", "zpoff", "star"),
    [
        ([0.1, -0.05, 0.0], [0.0] * 3, AB_STAR),
        ([0.0] * 3, [0.1, -0.05, 0.0], AB_STAR),
        ([0.03] * 3, [0.02, 0.0, -0.04], AB_STAR * 5000 / WAVES),
    ],
    ids=["Primary Mag", "ZPoff(SNpot)", "a blue star"],
)
def test_a_kcor_files_offsets_have_snanas_signs(toy, primary_mag, zpoff, star):
    """In SNANA, a model's magnitude is that relative to the star, plus the star's own.

    Its simulation then subtracts ZPoff(SNpot) (`GENMAG_OFF_ZP` in snlc_sim.c), and its fitter adds
    that to the data's magnitudes (`MAGOBS_SHIFT_ZP_FILT` in snana.F90).
    """
    write_kcor(toy.folder / "kcor.fits", primary_mag, zpoff, star)
    star_in_ab = sncosmo.Spectrum(WAVES, star).bandmag([*BANDS.values()], "ab")
    fainter = dict(zip(BANDS, primary_mag - star_in_ab - zpoff, strict=True))

    def in_the_files(time, band):
        return toy.flux(time, band) * 10 ** (-0.4 * np.array([fainter[b] for b in band]))

    epochs = toy.epochs(toy.study(bands="kcor.fits").simulate())
    np.testing.assert_allclose(epochs.flux, in_the_files(epochs.time, epochs.band), rtol=2e-3)
    table = toy.table()
    table["flux"] = in_the_files(table["time"], table["band"])
    found = abcsn.fit(table, toy.model_folder, toy.folder / "kcor.fits")
    np.testing.assert_allclose(fitted(found)[0], TRUTH, atol=2e-3)


def ab_flux(toy, band):
    model = sncosmo.Model(toy.source)
    model.set(z=Z, x0=10 ** (-0.4 * (MB - 10.635)))
    return model.bandflux(band, 0, 27.5, "ab")


def speclite_band(name):
    curve = load_filter(name)
    return sncosmo.Bandpass(curve.wavelength, curve.response, trim_level=0.001)


def test_a_band_may_be_a_curve_a_speclite_name_or_a_presets_own(toy, write):
    write("box.dat", "420 0\n430 1\n480 0.2\n490 0\n")
    expected = {
        "g": sncosmo.Bandpass([4200, 4300, 4800, 4900], [0, 1, 0.2, 0]),
        "r": speclite_band("decam2014-i"),
        "i": speclite_band("sdss2010-i"),
    }
    epochs = toy.epochs(toy.study(bands="sdss,g=box.dat,r=speclite:decam2014-i").simulate())
    for label, band in expected.items():
        np.testing.assert_allclose(epochs.at(PEAK, label).flux, ab_flux(toy, band), rtol=1e-3)


@pytest.mark.parametrize(
    ("info", "keys", "offset"),
    [
        ("", {"mag_offset": 0.27}, 0.27),
        ("MAG_OFFSET: 0.2", {}, 0.2),
        ("MAG_OFFSET: 0.2", {"mag_offset": 0}, 0),
    ],
)
def test_mag_offset_dims_the_model_so_a_fit_has_a_lower_mb(tmp_path, info, keys, offset):
    """SNANA's genmag_SALT2.c adds MAG_OFFSET to the model's magnitudes."""
    toy = Toy(write_model(tmp_path / "model", info), tmp_path)
    mock = toy.study(parts={"model": {"source": "model"} | keys}).simulate()
    epochs = toy.epochs(mock)
    expected = toy.flux(epochs.time, epochs.band, mB=MB + offset)
    np.testing.assert_allclose(epochs.flux, expected, rtol=2e-3)
    np.testing.assert_allclose(mock.columns["mB"], MB, atol=1e-3)
    found = abcsn.fit(toy.table(), toy.model_folder, BANDS, **keys)
    np.testing.assert_allclose(fitted(found)[0], [MB - offset, 0, 0], atol=1e-3)


PHASES = (DATES - PEAK) / (1 + Z)


@pytest.mark.parametrize(
    ("info", "keys", "dates", "bands"),
    [
        ("", {"phase_range": [-8, 20]}, DATES[(PHASES > -8) & (PHASES < 20)], "gri"),
        # B's mean wavelength is 4,400 Å, or 4,000 Å in the supernova's frame; R's is 6,000 Å.
        ("", {"wave_range": [4200, 8000]}, DATES, "ri"),
        ("RESTLAMBDA_RANGE: 3000 5800", {}, DATES, "gr"),
        ("RESTLAMBDA_RANGE: 3000 5800", {"wave_range": [3000, 6200]}, DATES, "gri"),
    ],
)
def test_only_epochs_within_the_rest_frame_ranges_are_fitted(tmp_path, info, keys, dates, bands):
    toy = Toy(write_model(tmp_path / "model", info), tmp_path)
    table = toy.table()
    used = np.isin(table["time"], dates) & np.isin(table["band"], [*bands])
    table["flux"][~used] *= 1.2
    found = abcsn.fit(table, toy.model_folder, BANDS, **keys)
    np.testing.assert_allclose(fitted(found)[0], TRUTH, atol=2e-3)
    mock = toy.study(parts={"model": {"source": "model"} | keys}).simulate()
    assert {*found.columns["NDOF"], *mock.columns["NDOF"]} == {used.sum() - 4}


class Fireball(sncosmo.Source):
    """It rises and falls in `width` days, and its spectrum is a power law."""

    _param_names = param_names_latex = ("amplitude", "tilt", "width")

    def __init__(self, name=None, version=None):
        self.name, self.version = name, version
        self._parameters = np.array([1.0, -2.0, 15.0])
        self._phase, self._wave = np.linspace(-30, 60, 91), np.array([3000.0, 9000])

    def _flux(self, phase, wave):
        amplitude, tilt, width = self._parameters
        return amplitude * np.outer(np.exp(-0.5 * (phase / width) ** 2), (wave / 4400) ** tilt)


def test_another_source_is_taken_at_its_parameters_and_x1_moves_its_shape(toy):
    sncosmo.register_loader(sncosmo.Source, "fireball", Fireball, force=True)
    model = {"source": "fireball", "shape": "width", "parameters": {"tilt": -3, "width": 20}}
    study = toy.study(parts={"model": model})
    assert "width = 20 + 2·x1" in " ".join(study.describe()["notes"])
    epochs = toy.epochs(study.simulate({"x1_mean": 0.5, "alpha": 0}))
    source = Fireball()
    source.set(tilt=-3, width=20 + 2 * 0.5)
    source.set_peakmag(MB - 10.635 + 10.51, "bessellb", "ab")  # SALT's B peak at x0 = 1 is 10.51
    truth = sncosmo.Model(source)
    truth.set(z=Z, t0=PEAK)
    expected = truth.bandflux([BANDS[band] for band in epochs.band], epochs.time, 27.5, "ab")
    np.testing.assert_allclose(epochs.flux, expected, atol=0.002 * expected.max())
