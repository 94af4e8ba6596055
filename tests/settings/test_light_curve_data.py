"""What becomes of real light curves: their flags, and the cuts that a study makes by default."""

import numpy as np
import pytest

import abcsn
from tests.settings.toy import BANDS, DATES, PEAK, Z, libid

OPEN = {"x1": [-9, 9], "c": [-9, 9], "x1_err": [0, 99], "t0_err": [0, 99], "snr2": {"min": 0}}
OPEN |= {"first_phase": {"max": 30}, "last_phase": {"min": -30}}


@pytest.mark.parametrize("key", [None, "PHOTFLAG_DETECT", "PHOTFLAG_TRIGGER"])
def test_a_bit_that_misfits_is_kept_if_the_header_declares_it(toy, write, key):
    table = toy.table()
    spoilt = table["time"] == DATES[3]
    table["flux"][spoilt] *= 1.3
    lines = [
        f"SURVEY: TOY SNID: 1 REDSHIFT_HELIO: {Z} REDSHIFT_CMB: {Z}",
        f"{key}: 8" if key else "",
    ]
    lines += [f"NOBS: {len(table)}", "VARLIST: MJD FLT FLUXCAL FLUXCALERR PHOTFLAG"]
    for row, flag in zip(table, 8 * spoilt, strict=True):
        lines.append(f"OBS: {row['time']} {row['band']} {row['flux']} {row['fluxerr']} {flag}")
    fits = abcsn.fit(write("sn.dat", "\n".join([*lines, "END:"])), toy.model_folder, BANDS)
    epochs = len(table) if key else len(table) - spoilt.sum()
    assert fits.columns["NDOF"].tolist() == [epochs - 4]


def redshift(number):
    """Supernovae are told apart by their redshifts."""
    return Z + 1e-5 * number


def light_curve(toy, number, cut, value):
    """One whose fit has this value of what the cut limits."""
    z = redshift(number)
    if cut in ("x1", "c"):
        return toy.table(z=z, **{cut: value})
    if cut in ("first_phase", "last_phase"):
        days = np.arange(0, 24, 3) * (1 if cut == "first_phase" else -1)
        return toy.table(PEAK + value * (1 + z) + np.sort(days), z)
    table = toy.table(z=z)
    second_peak = sorted(table["flux"][table["band"] == band].max() for band in BANDS)[-2]
    table["fluxerr"] = second_peak / (value if cut == "snr2" else 3)
    if cut != "snr2":  # the errors of a fit grow in proportion to those of the fluxes
        column = {"x1_err": "x1ERR", "t0_err": "PKMJDERR"}[cut]
        table["fluxerr"] *= value / abcsn.fit(table, toy.model_folder, BANDS).columns[column][0]
    return table


def kept(toy, tables, **keys):
    """Which of these light curves a study keeps, given ten sound ones beside them."""
    sound = [toy.table(z=redshift(-1 - number), x1=0.1 * number) for number in range(10)]
    z = toy.study(data=sound + tables, **keys).simulate().columns["zHEL"]
    return [np.isclose(z, table.meta["z"], rtol=0, atol=1e-6).any() for table in tables]


@pytest.mark.parametrize(
    ("cut", "inside", "outside"),
    [
        ("x1", [-2.95, 2.95], [-3.05, 3.05]),
        ("c", [-0.295, 0.295], [-0.305, 0.305]),
        ("x1_err", [1.47], [1.53]),
        ("t0_err", [1.96], [2.04]),
        ("snr2", [5.05], [4.95]),
        ("first_phase", [4.8], [5.2]),
        ("last_phase", [5.2], [4.8]),
    ],
)
def test_each_default_cut_has_its_limit_until_the_study_states_another(toy, cut, inside, outside):
    tables = [light_curve(toy, n, cut, value) for n, value in enumerate(inside + outside)]
    others = {name: limits for name, limits in OPEN.items() if name != cut}
    assert kept(toy, tables, cuts=others) == [True] * len(inside) + [False] * len(outside)
    assert all(kept(toy, tables, cuts=OPEN))


def test_flux_features_need_only_signal_both_sides_of_the_peak_and_a_sane_x1(toy):
    cases = {("x1", 5.9): True, ("x1", 6.1): False, ("c", 0.4): True, ("snr2", 4.95): False}
    cases |= {("first_phase", 5.2): False, ("last_phase", 4.8): False}
    tables = [light_curve(toy, number, *case) for number, case in enumerate(cases)]
    assert kept(toy, tables, parts={"abc": {"features": "fluxes"}}) == [*cases.values()]


@pytest.mark.parametrize(
    ("cut", "column", "limit"),
    [("x1", "x1", 3), ("c", "c", 0.3), ("x1_err", "x1ERR", 1.5), ("t0_err", "PKMJDERR", 2)],
)
def test_a_default_cut_acts_on_simulations_too(toy, cut, column, limit):
    tables = [toy.table(z=redshift(number), x1=0.1 * number) for number in range(20)]
    # The sky's noise is about 14 times these numbers, and the peak flux about 2,500.
    simlib = "".join(libid(conditions=f"1000 0 {sky} 2 0 0 27.5 0") for sky in (5, 60, 120, 160))
    others = {name: limits for name, limits in OPEN.items() if name != cut}
    broad = {"x1_mean": 1.5, "x1_sigma": 2, "c_sigma": 0.3}
    for cuts, is_held in [(others, True), (OPEN, False)]:
        mock = toy.study(simlib, data=tables, cuts=cuts).simulate(broad)
        assert (abs(mock.columns[column]).max() <= limit) == is_held


def test_a_fit_over_15_rest_frame_days_from_its_headers_date_is_dropped(toy):
    tables = [toy.table(z=redshift(number)) for number in range(4)]
    for table, days in zip(tables, [-15.2, -14.8, 14.8, 15.2], strict=True):
        table.meta["PEAKMJD"] = PEAK + days * (1 + Z)
    assert kept(toy, tables) == [False, True, True, False]
