import numpy as np
import pytest
import sncosmo

from abcsn import InputError
from abcsn.io.detection import parse_trigger, read_detection, read_trigger
from abcsn.io.efficiency import read_efficiency
from abcsn.io.simlib import read_simlib

ROW = "S: 55000.1 7*3(1,2.0,3.0) r 4.05 4.25 4.04 1.85 3.61 0.247 28.36 0.01 99"
SIMLIB = f"""DOCUMENTATION:
  S: not a row
DOCUMENTATION_END:
SURVEY: X  FILTERS: gr  PIXSIZE: 0.5
BEGIN LIBGEN
LIBID: 1  # one field
RA: 0\tDECL: 0 NOBS: 1 MWEBV: 0.03
{ROW}
END_LIBID: 1
"""
FLUX = 158.489  # of magnitude 22
EFFICIENCY = "NVAR: 2\nVARNAMES: r SPECEFF\nSPECEFF: 20 1.0\nSPECEFF: 22 0.4\n"


@pytest.mark.parametrize(
    ("header", "psf_and_sky"),
    [
        ("", "4.04 1.85 3.61 0.247"),
        ("PSF_UNIT: ARCSEC_FWHM SKYSIG_UNIT: ADU_PER_SQARCSEC", "8.08 2.17819 4.250414 0.247"),
        ("PSF_UNIT: NEA_PIXEL", "4.04 80.381"),
        ("PSF_UNIT: NEA_ARCSECSQ", "4.04 20.09525"),
    ],
)
def test_snanas_worked_noise_case_in_every_unit(write, header, psf_and_sky):
    text = SIMLIB.replace("BEGIN", header + "\nBEGIN").replace("4.04 1.85 3.61 0.247", psf_and_sky)
    cadence = read_simlib(write("x.simlib", text.replace("\n", "\r\n")))
    (entry,) = cadence.entries
    assert np.sqrt(entry.sky_variance + FLUX * entry.flux_per_electron) == pytest.approx(
        17.464, abs=0.001
    )
    assert (cadence.bands, entry.mwebv, entry.time[0]) == (("r",), 0.03, 55000.1)


def test_template_noise(write):
    keys = "TEMPLATE_ZPT: 0 29.36\nTEMPLATE_SKYSIG: 0 3.0\nTEMPLATE_CCDSIG: 0 2.0\nBEGIN"
    (entry,) = read_simlib(write("x.simlib", SIMLIB.replace("BEGIN", keys))).entries
    electrons = 80.381 * ((4.05 * 3) ** 2 + 2**2) * 10 ** (0.8 * (28.36 - 29.36))
    assert entry.template_error == pytest.approx(
        np.sqrt(electrons) / (4.05 * 10 ** (0.4 * 0.86)), rel=1e-4
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("4.05", "x", "line 8: 'x' after S is not a number"),
        ("4.05", "0", "line 8: gain"),
        (" 28.36 0.01 99", "", "line 8: S needs"),
        ("NOBS: 1", "NOBS: 2", "line 7: NOBS is 2"),
        ("LIBID: 1  #", "#", "line 8: an 'S:' row outside"),
        ("SURVEY: X", "PSF_UNIT: FEET", "line 4: PSF_UNIT"),
        ("PIXSIZE: 0.5", "PSF_UNIT: ARCSEC_FWHM", "PIXSIZE"),
        (SIMLIB, "z mu\n", "is it a SIMLIB"),
    ],
)
def test_bad_simlibs(write, old, new, message):
    with pytest.raises(InputError, match="x.simlib.*" + message):
        read_simlib(write("x.simlib", SIMLIB.replace(old, new)))


@pytest.mark.parametrize("name", ["ps1/PS1MD.simlib", "foundation/Foundation_DR1.SIMLIB"])
def test_real_simlibs_agree_with_sncosmos_reader(data, name):
    cadence = read_simlib(data / "surveys" / name)
    tables = sncosmo.read_snana_simlib(str(data / "surveys" / name))[1].values()
    for entry, table in zip(cadence.entries, tables, strict=True):
        assert entry.time.tolist() == list(table["MJD"])
        assert [cadence.bands[band] for band in entry.band] == list(table["FLT"])
        assert entry.mwebv == table.meta["MWEBV"]
    assert bool(cadence.error_scales) == ("ps1" in name)


def test_efficiency_maps_in_any_row_order_with_their_own_options(write):
    rows = [f"SPECEFF: {z} {c} {z + c:.1f}\n" for c in (0.5, 0) for z in (0.4, 0.2, 0.1)]
    text = "OPT_EXTRAP: 1\nREQUIRE: 1\nFIELD: C3+X3\n" + EFFICIENCY
    first, second = read_efficiency(
        write("e.dat", text + "VARNAMES: REDSHIFT g-r SPECEFF\n" + "".join(rows))
    )
    assert (first.holds_ends, first.required, first.fields) == (True, True, ("C3", "X3"))
    assert (second.holds_ends, second.required, second.fields) == (True, False, ())
    assert [(a.quantity, a.bands) for a in second.axes] == [("z", ()), ("colour", ("g", "r"))]
    np.testing.assert_allclose(second.values, [[0.1, 0.6], [0.2, 0.7], [0.4, 0.9]])


def test_every_released_efficiency_file_is_read(data):
    for path in sorted((data / "surveys").glob("*/*")):
        text = path.read_text(errors="ignore") if path.suffix.lower() in (".dat", ".txt") else ""
        if rows := text.count("\nSPECEFF:") + text.count("\nHOSTEFF:"):
            assert sum(table.values.size for table in read_efficiency(path)) >= 0.9 * rows
        elif "\nSNR:" in text:
            assert {*"griz"} <= read_detection(path).keys()
    assert read_trigger(next(data.glob("surveys/*LOGIC*")), "sdss") == parse_trigger("3 gr+ri+gi")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (EFFICIENCY.replace(": r", ": SEEING"), "line 2: 'SEEING' cannot be simulated"),
        ("VARNAMES: r i SPECEFF\nSPECEFF: 1 1 1\nSPECEFF: 2 2 1\n", "no row for r = 1, i = 2"),
        (EFFICIENCY.replace("0.4", "40"), "line 4: .* between 0 and 1"),
        (EFFICIENCY + "SPECEFF: 22 0.5\n", "line 5: .* another efficiency"),
        (EFFICIENCY + "23 0.1\n", "line 5: '23' is not supported"),
        ("", "at least two"),
    ],
)
def test_efficiency_tables_that_cannot_be_applied(write, text, message):
    with pytest.raises(InputError, match="eff.dat.*" + message):
        read_efficiency(write("eff.dat", text))
