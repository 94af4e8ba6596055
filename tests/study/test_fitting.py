import copy
import gzip
import shutil

import numpy as np
import pytest
import sncosmo
from astropy.table import Table

import abcsn
from abcsn.io.bands import load_bands
from abcsn.io.light_curves import read_light_curves
from abcsn_sim.sed.bands import offset_from_ab
from tests.references import refits

SURVEY = {"cadence": "des", "selection": "none", "supernovae": 300, "redshifts": [0.1, 0.8]}


@pytest.fixture(scope="module")
def mock():
    content = {"level": "light-curve", "model": {"source": "builtin"}, "survey": SURVEY}
    return abcsn.Study(content).simulate()


@pytest.fixture(scope="module")
def written(mock, tmp_path_factory):
    """The LIST of each form."""
    folder = tmp_path_factory.mktemp("written")
    return {form: mock.write_light_curves(folder / form, form)[0] for form in ("text", "fits")}


@pytest.fixture(scope="module")
def one(written):
    """The text of one bright light curve."""
    listed = written["text"]
    return (listed.parent / listed.read_text().split()[10]).read_text()


def fitted(source):
    columns = abcsn.fit(source, "builtin", "des").columns
    return np.array([columns[name] for name in ("mB", "x1", "c", "x1ERR")])


@pytest.mark.parametrize("form", ["text", "fits"])
def test_blind_fits_of_written_light_curves_repeat_the_simulators(mock, written, form):
    fits = abcsn.fit(written[form], "builtin", "des")
    assert not fits.failed
    for name in ("mB", "x1", "c", "PKMJD"):
        pulls = abs(fits.columns[name] - mock.columns[name]) / mock.columns[f"{name}ERR"]
        assert np.median(pulls) < 0.02 and np.quantile(pulls, 0.97) < 0.3


def test_sncosmo_reads_both_forms_back(mock, one, write, tmp_path):
    meta, tables = sncosmo.read_snana_ascii(str(write("one.dat", one)), default_tablename="OBS")
    mock.write_light_curves(tmp_path / "pair", "fits")
    pair = sncosmo.read_snana_fits(
        *(str(tmp_path / f"pair/pair_{n}.FITS") for n in ("HEAD", "PHOT"))
    )
    assert len(pair) == len(mock)
    assert meta["REDSHIFT_FINAL"] == pytest.approx(mock.columns["zHD"][10])
    assert pair[10].meta["SIM_x1"] == pytest.approx(mock.columns["SIM_x1"][10])
    np.testing.assert_allclose(pair[10]["FLUXCAL"], tables["OBS"]["FLUXCAL"], rtol=1e-6)


def test_light_curves_as_people_save_them(one, write, tmp_path):
    def in_nanojansky(line):
        words = line.split()
        if words[0] == "OBS:":
            words[-2:] = [repr(float(word) * 10 ** (0.4 * 3.9)) for word in words[-2:]]
        return "\t".join(words).replace("ZP_FLUXCAL:\t27.5", "ZP_FLUXCAL:\t31.4")

    clean = fitted(write("clean.dat", one))
    rows = [line for line in one.splitlines() if line.startswith("OBS:")]
    (tmp_path / "packed.dat.gz").write_bytes(gzip.compress(one.encode()))
    for path in (
        write("tabs.dat", "\n".join(map(in_nanojansky, one.splitlines()))),
        write("windows.dat", "\ufeff" + one.replace("\n", "\r\n")),
        write("reversed.dat", one.replace("\n".join(rows), "\n".join(rows[::-1]))),
        write("wrong date.dat", one.replace("\nPEAKMJD: 5", "\nPEAKMJD: 4")),
        tmp_path / "packed.dat.gz",
    ):
        np.testing.assert_allclose(fitted(path), clean, atol=1e-4)


def test_a_table_gives_the_same_fit_and_is_left_unchanged(one, write):
    curves = read_light_curves(write("one.dat", one))
    columns = {"time": curves.time, "band": curves.band, "flux": curves.flux / 10}
    columns |= {"fluxerr": curves.flux_error / 10, "zp": 0 * curves.time + 25}
    table = Table(columns, meta={"z": curves.z_helio[0], "mwebv": curves.mwebv[0]})[::-1]
    table["zpsys"] = "ab"
    before = copy.deepcopy(table)
    np.testing.assert_allclose(fitted(table), fitted(write("one.dat", one)), atol=1e-4)
    assert table.meta == before.meta and np.array_equal(table.as_array(), before.as_array())


def test_hopeless_objects_and_bands_out_of_range_are_counted_and_the_rest_go_on(
    mock, written, tmp_path
):
    shutil.copytree(written["text"].parent, tmp_path, dirs_exist_ok=True)
    listed = written["text"]
    flat, far, gone = (tmp_path / name for name in listed.read_text().split()[:3])
    lines = [line.split() for line in flat.read_text().splitlines()]
    flat.write_text(
        "\n".join(" ".join([*w[:-2], "0", "5"] if w[0] == "OBS:" else w) for w in lines)
    )
    far.write_text(far.read_text().replace("REDSHIFT_HELIO: 0", "REDSHIFT_HELIO: 3"))
    gone.unlink()
    fits = abcsn.fit(tmp_path, "builtin", "des")
    assert len(fits) == 297
    assert "stands out" in fits.failed["1-1"] and "wavelengths" in fits.failed["1-2"]
    too_blue = 1 + (mock.columns["zHD"] > load_bands("des", "g")["g"].wave_eff / 2800 - 1).sum()
    assert f"g for {too_blue}," in " ".join(fits.notes) and gone.name in " ".join(fits.notes)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("FLUXCALERR", "NOISE", "no column FLUXCALERR"),
        ("OBS: 5", "OBS: x", r"one.dat, line \d+"),
        (" g ", " Q ", "'Q' matches none of"),
        ("REDSHIFT_", "SPEED_", "No light curve can be used.*redshift"),
    ],
)
def test_bad_light_curves(one, write, old, new, message):
    with pytest.raises(abcsn.InputError, match=message):
        fitted(write("one.dat", one.replace(old, new)))


def test_files_of_others_are_never_replaced(mock, one, write, tmp_path):
    theirs = write("theirs.fitres", "VARNAMES: CID\n")
    with pytest.raises(abcsn.InputError, match="left as it is"):
        abcsn.fit(write("one.dat", one), "builtin", "des").write(theirs)
    write("survey.LIST", "one.dat\n"), write("one.dat", one.partition("\n")[2])
    with pytest.raises(abcsn.InputError, match="not written by abcsn"):
        mock.write_light_curves(tmp_path)
    (tmp_path / "survey.LIST").unlink()
    with pytest.raises(abcsn.InputError, match="dat exists and was not written by abcsn"):
        mock.write_light_curves(tmp_path)
    assert theirs.read_text() == "VARNAMES: CID\n"


def test_a_study_refuses_fits_made_with_other_conventions(written, tmp_path):
    abcsn.fit(written["fits"], "builtin", "des", phase_range=(-10, 30)).write(tmp_path / "f.fitres")
    survey = {"data": "f.fitres", "cadence": "des", "selection": "none"}
    content = {"level": "light-curve", "model": {"source": "builtin"}, "survey": survey}
    with pytest.raises(abcsn.InputError, match=r"made with model.phase_range = \[-10"):
        abcsn.Study(content, tmp_path)
    content["model"]["phase_range"] = [-10, 30]
    assert "read as FITRES" in abcsn.Study(content, tmp_path).describe()["notes"][0]


def test_all_foundation_light_curves_give_their_published_fits(data):
    fits, _, rows, published = refits.refit(data, "Foundation")
    offset, scatter = refits.offset_and_scatter(refits.ours(fits, rows) - published)
    assert len(rows) == 180
    assert (abs(offset) < [0.005, 0.02, 0.003]).all() and (scatter <= [0.003, 0.02, 0.003]).all()


def test_a_kcor_file_brings_its_offsets_and_the_curves_of_the_text_files(data):
    kcor = load_bands(data / "surveys/des/kcor_DES_3yr_v6_1.fits", "griz")
    text = load_bands({b: f"DECam_{b}.dat" for b in "griz"}, "griz", data / "surveys/des")
    for label, offset in zip("griz", [0.0003, -0.018, -0.0067, -0.0012], strict=True):
        assert abs(offset_from_ab(kcor[label])) == pytest.approx(abs(offset), abs=0.004)
        assert kcor[label].wave_eff == pytest.approx(text[label].wave_eff, rel=0.005)


def test_a_released_fits_pair_is_read_as_sncosmo_reads_it(data):
    folder = data / "lightcurves/fits_foundation"
    theirs = sncosmo.read_snana_fits(*(str(next(folder.glob(f"*{n}*"))) for n in ("HEAD", "PHOT")))
    ours = read_light_curves(folder)
    assert len(ours) == len(theirs) == 185
    np.testing.assert_allclose(ours.flux[ours.rows_of(184)], theirs[-1]["FLUXCAL"], rtol=1e-6)
