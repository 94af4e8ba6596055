"""What light-curve files state is used or named. The truth is light curves that sncosmo made."""

import numpy as np
import pytest
import sncosmo
from astropy import units
from astropy.cosmology import FlatLambdaCDM
from astropy.io import fits
from astropy.table import Table
from typer.testing import CliRunner

import abcsn
from abcsn.cli.app import app
from abcsn.io.bands import load_bands
from abcsn.io.light_curves import light_curve_files, read_light_curves, write_light_curves
from abcsn.io.table import read_table
from abcsn_sim.sed.sources import named_model

BANDS = {"g": "bessellb", "r": "bessellv", "i": "bessellr"}
TIME, BAND = np.tile(np.arange(59988.0, 60040, 4), 3), np.repeat(list(BANDS), 13)
BAD = np.isin(np.arange(39), [3, 4])  # in g, on 60000 and 60004
C_KMS = 299_792.458


def true_flux(z=0.05, mwebv=0.0, x0=2e-3):
    dust = {"effects": [sncosmo.F99Dust()], "effect_names": ["mw"], "effect_frames": ["obs"]}
    model = sncosmo.Model(named_model("builtin", None, {}).source, **dust)
    model.set(z=z, t0=60000, x0=x0, x1=0.5, c=0.05, mwebv=mwebv)
    return model.bandflux([BANDS[band] for band in BAND], TIME, 27.5, "ab")


FLUX = true_flux()
SPOILT = np.where(BAD, 0.3, 1) * FLUX
TRUTH = [10.635 - 2.5 * np.log10(2e-3), 0.5, 0.05]


def snana_text(flux=FLUX, header=(), **columns):
    keys = {"SURVEY": "TOY", "SNID": "007", "MWEBV": 0, "REDSHIFT_HELIO": 0.05} | dict(header)
    errors = np.full(39, 0.02 * np.max(flux))
    columns = {"MJD": TIME, "BAND": BAND, "FLUXCAL": flux, "FLUXCALERR": errors} | columns
    rows = ["OBS: " + " ".join(map(str, row)) for row in zip(*columns.values(), strict=True)]
    lines = [f"{key}: {value}" for key, value in keys.items()]
    return "\n".join([*lines, "VARLIST: " + " ".join(columns), *rows, "END:"])


def sncosmo_table(flux=FLUX, **meta):
    columns = {"time": TIME, "band": BAND, "flux": flux, "fluxerr": [0.02 * flux.max()] * 39}
    return Table(columns | {"zp": [27.5] * 39, "zpsys": ["ab"] * 39}, meta={"z": 0.05} | meta)


def fit(source, **options):
    return abcsn.fit(source, "builtin", BANDS, **options)


def is_true(found):
    return np.allclose([found.columns[q][0] for q in ("mB", "x1", "c")], TRUTH, atol=0.01)


def said(found):
    return " ".join([*found.notes, *found.warnings])


def as_fits_pair(path, folder, flag=None, **keys):
    write_light_curves(read_light_curves(path), folder, "fits")
    with fits.open(folder / f"{folder.name}_HEAD.FITS", "update") as file:
        file[0].header.update({f"HIERARCH {key}": value for key, value in keys.items()})
    if flag is not None:
        phot = Table.read(folder / f"{folder.name}_PHOT.FITS")
        phot["PHOTFLAG"] = np.r_[flag, 0]
        phot.write(folder / f"{folder.name}_PHOT.FITS", overwrite=True)
    return folder


def test_a_plain_file_gives_the_truth_and_no_warning(write):
    found = fit(write("sn.dat", snana_text(MAG=27.5 - 2.5 * np.log10(FLUX), BADPIX=[0] * 39)))
    assert is_true(found) and not found.warnings
    assert not is_true(fit(write("sn.dat", snana_text(SPOILT))))


IGNORE = """   CID MJD FILTER
IGNORE: 7 60000.001 g
IGNORE: 007 60004 g  # a comment
IGNORE: 7 60001 r
IGNORE: 8 60000 r
Total number of IGNORE epochs: 4
"""


def test_an_ignore_list_is_applied_however_its_light_curves_are_named(write, tmp_path):
    path = write("sn.dat", snana_text(SPOILT))
    pair = as_fits_pair(path, tmp_path / "V")
    lists = write("V.IGNORE", IGNORE), write("V/V.IGNORE", IGNORE)
    for source in (path, write("V.LIST", "sn.dat"), tmp_path, tmp_path / "*.dat", pair):
        found = fit(source)
        assert is_true(found) and len(found.curves.time) == 37
        assert "lists them: 2" in said(found) and "correcting: 1 (4)" in said(found)
        assert "not read: 1 (8)" in said(found)
        assert lists[source == pair] in light_curve_files(source)


def test_an_ignore_list_may_spell_names_and_bands_in_its_own_way(write):
    path = write("sn.dat", snana_text(SPOILT, {"SNID": "2011x"}))
    write("V.IGNORE", "IGNORE: SN2011X 60000 gri\nIGNORE: 2011X 60004 TOY-g")
    found = fit(path)
    assert is_true(found) and len(found.curves.time) == 35 and not found.warnings
    write("V.IGNORE", "IGNORE: 2011x 60000.1 g")
    assert "match no epoch" in fit(path).warnings[0]


def test_a_key_or_a_supernova_that_is_given_twice_is_named(write):
    first = write("a.dat", "MWEBV: 0.1\nSURVEY: TOY\n" + snana_text(header={"SNID": "SN2011x"}))
    curves = read_light_curves([first, write("b.dat", snana_text(header={"SNID": "2011x"}))])
    assert "SN2011x = 2011x" in said(curves)
    (warning,) = curves.warnings
    assert "MWEBV is given different values" in warning and "a.dat" in warning


def test_each_version_in_a_folder_has_its_own_ignore_list(write):
    write("A.IGNORE", IGNORE), write("a.dat", snana_text()), write("b.dat", snana_text())
    first, second = write("A.LIST", "a.dat"), write("B.LIST", "b.dat")
    assert np.diff(read_light_curves([first, second]).first_row).tolist() == [37, 39]


@pytest.mark.parametrize(
    "line", ["IGNORE: 7 g 60000", "IGNORE: 7 60000", "IGNORE 7 60000 g", "PHOTFLAG_MSKREJ: -8"]
)
def test_a_broken_ignore_list_names_its_line(write, line):
    write("V.IGNORE", f"# bad epochs\n{line}")
    with pytest.raises(abcsn.InputError, match=r"V.IGNORE, line 2"):
        read_light_curves(write("sn.dat", snana_text()))


def test_without_a_mask_only_the_bits_that_misfit_are_rejected(write, tmp_path):
    # 4096 marks detections, and 2 is harmless, though the bad epochs have both.
    flag = 4096 * (0.1 * FLUX.max() < FLUX) + 8 * BAD + 2 * np.isin(np.arange(39), [3, 15, 30])
    path = write("sn.dat", snana_text(SPOILT, PHOTFLAG=flag))
    table = sncosmo_table(SPOILT)
    table["flag"] = flag
    pair = as_fits_pair(write("other.dat", snana_text(SPOILT)), tmp_path / "V", flag)
    for source in (path, table, pair):
        found = fit(source)
        assert is_true(found) and len(found.curves.time) == 37
        assert "3 with PHOTFLAG 2, 2 with PHOTFLAG 8" in said(found)
        assert "mask of 8 " in found.warnings[0]
    harmless = fit(write("sn.dat", snana_text(PHOTFLAG=flag)))
    assert len(harmless.curves.time) == 39 and not harmless.warnings


@pytest.mark.parametrize("key", ["PHOTFLAG_MSKREJ: 12", "PHOTFLAG_BITLIST_REJECT: 2,3"])
def test_a_stated_mask_overrides_the_ignore_lists_which_overrides_the_fit(write, key):
    path = write("sn.dat", snana_text(SPOILT, PHOTFLAG=8 * BAD + 4 * (TIME == 60020)))
    write("V.IGNORE", key)
    for mask, epochs in {None: 34, 8: 37, 0: 39}.items():
        found = fit(path, photflag_mask=mask)
        assert len(found.curves.time) == epochs and is_true(found) == (mask != 0)


def test_the_command_and_a_study_take_the_mask_and_the_sign(write, tmp_path):
    flag = 4 * (TIME == 60020)
    for n in range(12):
        write(f"{n}.dat", snana_text(FLUX + n, {"SNID": n, "VPEC": 300}, PHOTFLAG=flag))
    options = "--source builtin --bands g=bessellb,r=bessellv,i=bessellr --photflag-mask 4"
    out = tmp_path / "f.fitres"
    words = [
        "fit",
        str(tmp_path / "0.dat"),
        *options.split(),
        "--vpec-sign",
        "-1",
        "--out",
        str(out),
    ]
    assert "rejects: 3" in CliRunner().invoke(app, words).output
    survey = {"data": "*.dat", "cadence": "low-z", "bands": BANDS | {"z": "none"}}
    survey |= {"selection": "none", "photflag_mask": 4, "vpec_sign": -1}
    content = {"level": "light-curve", "model": {"source": "builtin"}, "survey": survey}
    (loaded,) = abcsn.Study(content, tmp_path).problem.surveys
    for table in (read_table(out), loaded.observations.data.table):
        assert set(table.numbers("NDOF")) == {32} and set(table.numbers("VPEC")) == {-300}
    del survey["data"]
    with pytest.raises(abcsn.InputError, match="vpec_sign: needs light curves"):
        abcsn.Study(content, tmp_path)
    with pytest.raises(abcsn.InputError, match="photflag_mask"):
        fit(tmp_path / "0.dat", photflag_mask=-1)


def test_dust_that_was_removed_is_not_removed_again(write, tmp_path):
    dusty = write(
        "dusty.dat", snana_text(true_flux(mwebv=0.1), {"MWEBV": 0.1, "MWEBV_APPLYFLAG": 0})
    )
    text = write("text.dat", snana_text(FLUX, {"MWEBV": 0.1, "MWEBV_APPLYFLAG": "1 # corrected"}))
    twice = write("twice.dat", snana_text(FLUX, {"MWEBV": 0.1}))
    pair = as_fits_pair(twice, tmp_path / "V", MWEBV_APPLYFLAG=1)
    assert [is_true(fit(source)) for source in (dusty, text, pair, twice)] == [1, 1, 1, 0]
    assert "already corrected" in said(fit(pair))


@pytest.mark.parametrize(("version", "sign"), [("v10_78d", -1), ("v11_01", -1), ("v11_02a-3", 1)])
def test_snanas_version_gives_the_sign_of_vpec(write, tmp_path, version, sign):
    text = write("text.dat", snana_text(FLUX, {"VPEC": 300, "SNANA_VERSION": version}))
    plain = write("plain.dat", snana_text(FLUX, {"VPEC": 300}))
    for source in (text, as_fits_pair(plain, tmp_path / "V", SNANA_VERSION=version)):
        found = fit(source)
        assert found.columns["zHD"][0] == pytest.approx(1.05 / (1 + sign * 300 / C_KMS) - 1)
        assert not found.warnings
    assert "--vpec-sign" in fit(plain).warnings[0]


def test_without_a_version_each_surveys_scatter_gives_its_sign(rng):
    z, velocity = rng.uniform(0.012, 0.03, 60), rng.normal(0, 600, 60)
    observed = (1 + z) * (1 + velocity / C_KMS) - 1
    modulus = FlatLambdaCDM(70, 0.3).distmod(z).value + rng.normal(0, 0.12, 60)
    x0 = 10 ** (-0.4 * (modulus - 19.3 - 10.635))
    tables = [
        sncosmo_table(true_flux(observed[i], 0, x0[i]), z=observed[i], survey="AB"[i % 2])
        for i in range(60)
    ]
    for i, table in enumerate(tables):
        table.meta["vpec"] = velocity[i] * (-1) ** i
    found = fit(tables)
    np.testing.assert_allclose(found.columns["zHD"], z, rtol=1e-9)
    assert "B: VPEC's sign is reversed, by the Hubble" in said(found) and not found.warnings
    (contradicted,) = fit(tables, vpec_sign=1).warnings
    assert contradicted.startswith("B: ") and "favours the other" in contradicted


def test_other_names_and_units_give_the_same_fit():
    table = sncosmo_table(true_flux(mwebv=0.1), v_pec=3e5 * units.m / units.s, t0=2460000.5)
    table["time"] += 2400000.5
    table["flux"].unit, table["mw_ebv"] = "mJy", 0.1
    table["fluxerr"] = 1000 * table["fluxerr"] * units.uJy
    found, plain = fit(table), fit(sncosmo_table())
    assert is_true(found) and found.columns["VPEC"][0] == pytest.approx(300)
    assert found.columns["PKMJD"][0] == pytest.approx(60000, abs=0.05)
    assert found.columns["x1ERR"] == pytest.approx(plain.columns["x1ERR"], rel=0.1)
    assert not found.far_from_header.any()


def test_copied_rows_and_stray_dates_are_dropped_and_named(write):
    text = snana_text()
    row = text.splitlines()[8]
    found = fit(write("sn.dat", text.replace(row, f"{row}\n{row}").replace("60020.0 r", "6020 r")))
    assert is_true(found) and len(found.curves.time) == 38
    assert "copies of another: 1" in said(found) and "007 on 6020" in found.warnings[0]


@pytest.mark.parametrize(
    ("header", "columns", "warning"),
    [
        ({"ZEROPOINT": 25}, {}, "ZEROPOINT is not used"),
        ({}, {"ZP": [30] * 39}, "ZP is not used"),
        ({"MAGSYS": "Vega"}, {}, "MAGSYS is not AB"),
        ({}, {"MAG": 27 - 2.5 * np.log10(FLUX)}, "MAG is -0.5 from"),
        ({"ZP_FLUXCAL": 31.4}, {}, "4 mag fainter than a Type Ia"),
        ({}, {"IS_BAD": BAD}, "IS_BAD is not used"),
        ({}, {"FLAG": np.where(BAD, "cloud", "ok")}, "FLAG is not used"),
        ({"ZHD": 0.051}, {}, "ZHD is not used"),
        ({"REDSHIFT_CMB": 0.05, "REDSHIFT_FINAL": 0.051}, {}, "REDSHIFT_CMB differs"),
        ({"HOSTGAL_LOGMASS": 3e10}, {}, "HOSTGAL_LOGMASS is not below 20"),
    ],
)
def test_what_is_not_applied_is_named(write, header, columns, warning):
    (found,) = fit(write("sn.dat", snana_text(FLUX, header, **columns))).warnings
    assert warning in found


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            snana_text().replace("OBS: 60000.0 g", "OBS 60000.0 g"),
            "line 9: this looks like an epoch",
        ),
        (snana_text().replace("OBS: 60000.0 g", "60000.0 g"), "line 9: this looks like an epoch"),
        (snana_text(SNID=["a"] * 20 + ["b"] * 19), "line 26: another SNID begins"),
    ],
    ids=["no colon", "no key", "two supernovae"],
)
def test_rows_that_would_be_lost_or_mixed_are_refused(write, text, message):
    with pytest.raises(abcsn.InputError, match=message):
        read_light_curves(write("sn.dat", text))


@pytest.fixture
def kcor(tmp_path):
    wave, names = np.arange(3000.0, 9000, 10), ["CAM2-V/q", "CAM2-B/p", "SDSS-r"]
    curves = [sncosmo.get_bandpass(f"bessell{band}")(wave) for band in "vbr"]
    zeros = {key: [0.0] * 3 for key in ("Primary Mag", "ZPoff(SNpot)")}
    tables = {
        "ZPoff": Table({"Filter Name": names, "Primary Name": ["AB"] * 3} | zeros),
        "FilterTrans": Table([wave, *curves]),
        "PrimarySED": Table({"wave": wave, "AB": 0.10885 / wave**2}),
    }
    parts = [fits.BinTableHDU(table, name=name) for name, table in tables.items()]
    fits.HDUList([fits.PrimaryHDU(), *parts]).writeto(tmp_path / "kcor.fits")
    return tmp_path / "kcor.fits"


def test_a_last_letter_matches_only_if_the_names_do_not_contradict(kcor):
    agreeing = {"q": "CAM2-V/q", "CAM2V/q": "CAM2-V/q", "sdss_r": "SDSS-r"}
    for label, name in agreeing.items():
        assert load_bands(kcor, [label])[label].name == name
    for label in ("CAM1-B/q", "CAM1-V/q", "CAM2-B/q", "DES-r"):
        with pytest.raises(abcsn.InputError, match=f"'{label}' matches none"):
            load_bands(kcor, [label])
    assert load_bands(f"{kcor},CAM1-B/q=CAM2-B/p", ["CAM1-B/q"])["CAM1-B/q"].name == "CAM2-B/p"
    for spec, label in (("sdss", "CAM-V/r"), ("F125W=bessellv", "F105W")):
        with pytest.raises(abcsn.InputError, match="matches none"):
            load_bands(spec, [label])


@pytest.mark.parametrize(
    ("heading", "peak", "angstroms"),
    [("", 0.5, 5000), ("", 500, 5000), ("", 2000, 2000), ("wave_nm T", 2000, 20000)],
)
def test_a_curves_unit_of_wavelength(write, heading, peak, angstroms):
    path = write("b.dat", f"{heading}\n{0.9 * peak} 0\n{peak} 1\n{1.1 * peak} 0")
    assert load_bands({"b": path}, "b")["b"].wave_eff == pytest.approx(angstroms, rel=0.01)


def test_foundation_gets_its_published_hubble_redshifts(data):
    folder = data / "lightcurves/foundation_dr1"
    found = abcsn.fit(folder / "Foundation_DR1", "salt2@2.4", folder / "kcor_PS1_none.fits")
    table = read_table(folder / "Foundation_DR1.FITRES.TEXT")
    rows = [list(table.text("CID")).index(name) for name in found.columns["CID"]]
    # Three of the files hold a later zCMB than the table does, so compare the corrections.
    published = (table.numbers("zHD") - table.numbers("zCMB"))[rows]
    np.testing.assert_allclose(found.columns["zHD"] - found.columns["zCMB"], published, atol=2e-5)
    assert not found.warnings


def test_the_flags_of_des_are_counted_and_kept(data):
    found = abcsn.fit(data / "lightcurves/des_sn3yr/des_real_0125*", "salt2@2.4", "des")
    assert "with PHOTFLAG 32768" in said(found) and not found.warnings
