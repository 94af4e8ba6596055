"""A column, unit, flag or row that would change the answer is used, or else named."""

import numpy as np
import pytest
from astropy import units
from astropy.coordinates import SkyCoord
from astropy.cosmology import FlatLambdaCDM
from astropy.table import Table

import abcsn

COUNT, LIGHT = 30, 299_792.458
RNG = np.random.default_rng(5)
Z, ONES = np.linspace(0.02, 0.6, COUNT), np.ones(COUNT)
MU = RNG.normal(FlatLambdaCDM(70, 0.3).distmod(Z).value, 0.1)
MASS, FEW = RNG.uniform(9, 11, COUNT), np.arange(COUNT) % 10 == 0
DISTANCES = {"z": Z, "mu": MU, "mu_err": 0.1 * ONES}
FITS = {"z": Z, "mB": MU - 19.3, "x1": RNG.normal(size=COUNT), "c": RNG.normal(0, 0.1, COUNT)}
FITS |= {"mB_err": 0.05 * ONES, "x1_err": 0.2 * ONES, "c_err": 0.04 * ONES}


def observed(data, level=None, **keys):
    level = level or ("catalogue" if "mB" in getattr(data, "colnames", data) else "distance")
    survey = {"data": data} | keys | ({"selection": "none"} if level == "catalogue" else {})
    return abcsn.Study({"level": level, "survey": survey}).problem.surveys[0].observations


def without(table, name):
    return {key: column for key, column in table.items() if key != name}


def test_bbcs_errors_that_allow_for_contaminants_come_first():
    renormalised = np.where(FEW, 30, 0.1)
    table = {"zHD": Z, "MU": MU, "MUERR": 0.1 * ONES, "PROBCC_BEAMS": 1.0 * FEW}
    found = observed(table | {"MUERR_RENORM": renormalised})
    assert (found.data["mu_err"] == renormalised).all() and not found.warnings
    assert "3 supernovae are probably not Type Ia" in observed(table).warnings[0]


@pytest.mark.parametrize(
    ("column", "values", "quantity", "expected"),
    [
        ("HOSTGAL_LOGMASS", MASS, "host_log_mass", MASS),
        ("log M*", MASS, "host_log_mass", MASS),
        ("host_mass", 10**MASS, "host_log_mass", MASS),
        ("Mstar [1e10 Msun]", 10 ** (MASS - 10), "host_log_mass", MASS),
        ("logmass (Msun)", MASS, "host_log_mass", MASS),
        ("z (helio)", Z + 0.001, "z_helio", Z + 0.001),
        ("z_cmb", Z + 0.001, "z", Z + 0.001),
        ("cz_cmb", (Z + 0.001) * LIGHT, "z", Z + 0.001),
        ("cov(mB,c)", 0.001 * ONES, "cov_mB_c", 0.001),
        ("x1_c_cov", 0.001 * ONES, "cov_x1_c", 0.001),
        ("rho_c_mB", 0.5 * ONES, "cov_mB_c", 0.5 * 0.05 * 0.04),
    ],
)
def test_other_names_and_units_are_read(column, values, quantity, expected):
    np.testing.assert_allclose(observed(FITS | {column: values}).data[quantity], expected)


@pytest.mark.parametrize("suffix", [None, "ecsv", "fits"])
def test_units_in_a_header_are_converted_or_refused(tmp_path, suffix):
    def read(**changes):
        table = Table(DISTANCES | changes)
        if suffix:
            table.write(tmp_path / f"sn.{suffix}", overwrite=True)
        return observed(tmp_path / f"sn.{suffix}" if suffix else table, "distance")

    found = read(z=Z * LIGHT * units.km / units.s, mu_err=100 * ONES * units.mmag)
    np.testing.assert_allclose([found.data["z"], found.data["mu_err"]], [Z, 0.1 * ONES])
    assert "mu_err in mmag" in found.notes[1]
    with pytest.raises(abcsn.InputError, match="mu_err has the unit 'mag2'"):
        read(mu_err=0.01 * ONES * units.mag**2)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (DISTANCES | {"z": Z * LIGHT}, "if it is in km/s"),
        (FITS | {"logmass": MASS - 10}, "no galaxy's mass"),
        (FITS | {"C_mB_x1": 0.001 * ONES}, "'C_mB_x1' would go unread"),
        (without(DISTANCES, "z") | {"zHEL": Z}, "are heliocentric.*RA and DEC"),
        (without(DISTANCES, "z") | {"zHEL": Z, "RA": 39 * Z, "DEC": Z}, "looks like hours"),
    ],
)
def test_what_would_be_misread_is_refused(table, message):
    with pytest.raises(abcsn.InputError, match=message):
        observed(table)


def test_a_matrix_in_each_row_is_refused():
    with pytest.raises(abcsn.InputError, match="'covmat' would go unread"):
        observed(Table(FITS | {"covmat": np.ones((COUNT, 3, 3))}))


def test_heliocentric_redshifts_are_moved_to_the_cmbs_frame():
    sky = SkyCoord(RNG.uniform(0, 360, COUNT), RNG.uniform(-80, 80, COUNT), unit="deg")
    apex = SkyCoord(264.021, 48.253, unit="deg", frame="galactic")
    # Moving towards the apex, the Sun sees what lies there less redshifted.
    z_helio = (1 + Z) * (1 - 369.82 / LIGHT * np.cos(sky.separation(apex)).value) - 1
    table = without(DISTANCES, "z") | {"zHEL": z_helio, "RA": sky.ra.deg, "DECL": sky.dec.deg}
    found = observed(table)
    np.testing.assert_allclose([found.data["z"], found.data["z_helio"]], [Z, z_helio], atol=1e-6)
    assert "moved to the CMB's frame" in found.notes[0] and "moved" in str(abcsn.inspect(table))
    assert "not corrected for peculiar velocities" in found.warnings[0]
    assert not observed(table, cuts={"z": {"min": 0.1}}).warnings


@pytest.mark.parametrize(
    ("ra", "dec", "message"),
    [
        (np.where(FEW, -999, 50), np.where(FEW, -999, -30), "zHD.*without a position: 3"),
        (0 * ONES, 0 * ONES, "zHD.*without a position: 30"),
        (np.linspace(0.1, 1, COUNT), -0.5 * ONES, "hours or radians"),
        (np.linspace(1, 23, COUNT), -30 * ONES, "hours or radians"),
    ],
)
def test_positions_that_cannot_move_a_redshift_are_refused_and_not_dropped(ra, dec, message):
    with pytest.raises(abcsn.InputError, match=message):
        observed(without(DISTANCES, "z") | {"zHEL": Z, "RA": ra, "DEC": dec}, drop_invalid=True)


def test_signal_to_noise_is_no_name():
    assert not observed(DISTANCES | {"S/N": np.arange(COUNT) % 7}).warnings


@pytest.mark.parametrize(
    ("table", "column", "values"),
    [
        (DISTANCES, "VPEC", 200 * ONES),
        (DISTANCES, "z_corrected", Z + 0.001),
        (DISTANCES, "z_err", 0.05 * ONES),
        (DISTANCES, "mu_err_sys", 0.05 * ONES),
        (DISTANCES, "sigma_int", 0.1 * ONES),
        (DISTANCES, "weight", Z),
        (DISTANCES, "mu_bias", 0.1 * Z),
        (DISTANCES, "is_outlier", FEW),
        (DISTANCES, "use", ~FEW),
        (DISTANCES, "type", np.where(FEW, "II", "SN Ia")),
        (DISTANCES, "P_Ia", np.where(FEW, 2, 99)),
        (FITS, "PROB_SNNDESCC", np.where(FEW, 0.02, -9)),
        (FITS, "redshift_err", 0.05 * ONES),
        (FITS, "local_mass_2kpc", MASS),
        (FITS, "CUTMASK", 2 * FEW),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_column_that_may_matter_is_named_with_advice(table, column, values):
    assert not observed(table | {"comment": Z}).warnings
    [warning] = observed(table | {column: values}).warnings
    assert column in warning and warning in str(abcsn.inspect(table | {column: values}))


def test_a_column_that_the_study_deals_with_raises_no_warning():
    table = FITS | {"flag": 1 * FEW, "P_Ia": Z, "z_err": 0.05 * ONES}
    where = {"FLAG": [0, 1], "P_Ia": {"min": 0.1}}
    assert len(observed(table).warnings) == 3
    assert not observed(table, where=where, redshift_error="data").warnings


@pytest.mark.parametrize(
    ("column", "passed", "failed"),
    [("CUTFLAG_SNANA", 3, 1), ("CUTFLAG_SNANA", 1, 0), ("ERRFLAG_FIT", 0, 12), ("CUTMASK", 0, 4)],
)
def test_rows_that_snana_marks_as_failed_are_left_out(column, passed, failed):
    table = DISTANCES | {column: np.where(FEW, failed, passed)}
    found = observed(table | {"mu": np.where(FEW, -9, MU)})
    assert (found.data["mu"] == MU[~FEW]).all() and column in found.warnings[0]
    assert len(abcsn.inspect(table).dropped) == 3
    assert len(observed(table, where={column: [passed, failed]}).data) == COUNT


def test_no_row_vanishes(write):
    head, rows = "VARNAMES: CID zHD MU MUERR\n", "SN: a 0.1 38.3 0.1\nROW: b 0.5 42.3 0.1\n"
    found = observed(write("a.txt", head + rows + "NROW: 2\n"), "distance")
    assert found.data.names == ["a", "b"]
    for text, message in [
        (head + rows + "SM: c 0.6 42.8 0.1\n", "line 4: a FITRES row must begin"),
        ("SN: c 0.6 42.8 0.1\n" + head + rows, "line 1: this row comes before the header"),
        ("0.6,42.8,0.1\nz,mu,mu_err\n0.1,38.3,0.1\n", "line 1: this row comes before the header"),
    ]:
        with pytest.raises(abcsn.InputError, match=message):
            abcsn.inspect(write("b.txt", text))


def test_des_in_the_cmbs_frame_and_with_contaminants_weighed(data):
    table = Table.read(data / "hubble/des_sn5yr/DES-SN5YR_HD+MetaData.csv")
    table = table[table["IDSURVEY"] == 10]
    found = observed(table["CID", "zHEL", "HOST_RA", "HOST_DEC", "MU", "MUERR_FINAL"], "distance")
    np.testing.assert_allclose(found.data["z"], table["zCMB"], atol=2e-5)
    survey = {"data": "des5yr/real/DES-Dovekie_Metadata.csv.gz"}
    fit = abcsn.Study({"level": "distance", "survey": survey}, data).run("chi2", sampler="anneal")
    assert fit.best_fit["Om"] == pytest.approx(0.349, abs=0.001)
