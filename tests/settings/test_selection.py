"""Which supernovae efficiency maps, triggers and cuts keep."""

from itertools import product

import numpy as np
import pytest
from scipy import stats

from tests.settings.toy import ALIKE, DATES, MB, PEAK, Z, catalogue, libid

VARIED = {"parameters": ALIKE | {"sigma_int": 0.1, "x1_sigma": 1, "c_sigma": 0.08}}
NIGHTS = PEAK + np.arange(0.0, 200, 8)
SEASON = libid("", NIGHTS)


def efficiency_map(variables, rows, options="", key="SPECEFF"):
    lines = [f"{key}: " + " ".join(map(str, row)) for row in rows]
    return "\n".join([options, f"VARNAMES: {variables} {key}", *lines, ""])


def flat(efficiency, options=""):
    return efficiency_map("REDSHIFT", [(0, efficiency), (1, efficiency)], options)


def assert_share(passed, tried, chance):
    assert stats.binomtest(passed, tried, chance).pvalue > 1e-4, (passed / tried, chance)


@pytest.mark.parametrize(
    "variable", ["r", "g-i", "SALT2mB", "SALT2x1", "SALT2c", "REDSHIFT", "PEAKMJD"]
)
def test_a_map_is_read_at_each_variables_true_value(toy, write, variable):
    supernova = {"x1": 0.8, "c": 0.1, "mB": MB - 0.14 * 0.8 + 3.1 * 0.1, "mwebv": 0.2}
    g, r, i = (toy.magnitude(band, **supernova) for band in "gri")
    value = {"r": r, "g-i": g - i, "REDSHIFT": Z, "PEAKMJD": PEAK}
    value |= {f"SALT2{name}": supernova[name] for name in ("mB", "x1", "c")}
    rows = [(value[variable] - 0.03, 1), (value[variable] + 0.01, 0)]
    write("map.dat", efficiency_map(variable, rows))
    simlib = libid(f"PEAKMJD: {PEAK} MWEBV: 0.2")
    study = toy.study(simlib, selection={"table": "map.dat"}, supernovae=300)
    counts = study.simulate({"x1_mean": 0.8, "c_mean": 0.1}).counts
    assert_share(counts["selected on peak"], counts["tried"], 0.25)


def test_dtpeak_is_the_nearest_visits_date_less_the_peaks(toy, write):
    """As `DTPEAK_MIN` in SNANA's snlc_sim.c: signed, and in the observer's days."""
    write("map.dat", efficiency_map("DTPEAK", [(-1, 0), (3, 1)]))
    study = toy.study(
        SEASON, selection={"table": "map.dat"}, redshifts=[0.3, 0.31], supernovae=1500
    )
    peaks = study.simulate().columns["SIM_PKMJD"]
    peaks = peaks[(peaks > NIGHTS[1]) & (peaks < NIGHTS[-3])]
    nearest = NIGHTS[abs(NIGHTS - peaks[:, None]).argmin(axis=1)] - peaks
    assert nearest.min() > -1.01 and nearest.max() < 3.01
    assert stats.kstest(nearest, stats.triang(1, -1, 4).cdf).pvalue > 1e-4


@pytest.mark.parametrize(
    ("variable", "column", "key", "place"),
    [
        ("HOSTMAG_r", "HOST_MAG_r", "HOSTEFF", "host"),
        ("HOSTMAG_r", "HOST_MAG_r", "SPECEFF", "table"),
        ("LOGMASS", "HOST_LOGMASS", "HOSTEFF", "host"),
    ],
)
def test_a_map_reads_each_supernovas_own_host_and_the_median_for_an_unknown_one(
    toy, write, variable, column, key, place
):
    low = 20 if variable == "HOSTMAG_r" else 8
    # The efficiency is 1 - t where the true x1 is negative, and t elsewhere.
    rows = [
        (low + 4 * t, x1, t if x1 > 0 else 1 - t) for t, x1 in product([0, 1], [-9, -1e-6, 1e-6, 9])
    ]
    write("map.dat", efficiency_map(f"{variable} SALT2x1", rows, key=key))
    hosts = np.repeat([low + 0.4, low + 3.6, -9], [600, 400, 400])
    data = catalogue(np.full(len(hosts), Z), HOST_MAG_i=np.full(len(hosts), 22), **{column: hosts})
    mock = toy.study(parts=VARIED, data=data, selection={place: "map.dat"}).simulate()
    for host, t in {low + 0.4: 0.1, low + 3.6: 0.9, -9: 0.1}.items():
        x1 = mock.columns["SIM_x1"][hosts == host]
        assert_share(int((x1 > 0).sum()), len(x1), t)


@pytest.mark.parametrize(
    ("text", "chance"),
    [
        (flat(0.2) + flat(0.5), 1 - 0.8 * 0.5),
        (flat(0.5, "REQUIRE: 1") + flat(0.4), 0.5 * 0.4),
        (flat(0.2) + efficiency_map("REDSHIFT", [(0, 1), (0.05, 0.5)]), 0.2),
        (flat(0.2) + efficiency_map("REDSHIFT", [(0.2, 0.5), (0.3, 1)]), 0.2),
        (efficiency_map("REDSHIFT", [(0, 1), (0.05, 0.5)], "OPT_EXTRAP: 1"), 0.5),
        (efficiency_map("r", [(22, 0.6), (23, 0)]), 0.6),
        (flat(0.3, "FIELD: A+B") + flat(0.9, "FIELD: C"), 0.3),
        (flat(0.9, "PEAKMJD_RANGE: 59000 59999") + flat(0.3, "PEAKMJD_RANGE: 59999 60001"), 0.3),
    ],
    ids=["any", "REQUIRE", "above", "below", "OPT_EXTRAP", "bright end", "FIELD", "PEAKMJD_RANGE"],
)
def test_how_maps_combine_and_where_they_apply(toy, write, text, chance):
    write("map.dat", text)
    simlib = libid(f"PEAKMJD: {PEAK} FIELD: B")
    counts = toy.study(simlib, selection={"table": "map.dat"}, supernovae=400).simulate().counts
    assert_share(counts["selected on peak"], counts["tried"], chance)


# The sky's noise is 50, and there is almost no photon noise.
NOISY = f"1000 0 {50 / np.sqrt(16 * np.pi)} 2 0 0 27.5 0"


def assert_triggered(toy, chance, simlib=None, values=None, **selection):
    study = toy.study(simlib or libid(conditions=NOISY), selection=selection, supernovae=1500)
    counts = study.simulate(values).counts
    assert_share(counts["triggered"], counts["in season"], chance)


@pytest.mark.parametrize("key", ["SNR", "ABS(SNR)", "MAG"])
def test_a_detection_curve_gives_each_visits_chance(toy, write, key):
    flux = toy.flux(DATES, "r")
    values = 27.5 - 2.5 * np.log10(flux) if key == "MAG" else flux / 50
    ends, chances = ([19, 20], [0.2, 0]) if key == "MAG" else ([20, 50], [0, 0.2])
    rows = "".join(f"{key}: {end} {chance}\n" for end, chance in zip(ends, chances, strict=True))
    write("detection.dat", f"FILTER: r\n{rows}FILTER: gi\nSNR: 0 1\nSNR: 1 1\n")
    missed = np.prod(1 - np.interp(values, ends, chances))
    assert 0.2 < missed < 0.8
    assert_triggered(toy, 1 - missed, detection="detection.dat", trigger="1 r")


@pytest.mark.parametrize("key", ["SNR", "ABS(SNR)"])
def test_only_a_curve_of_absolute_signal_detects_negative_fluxes(toy, write, key):
    """The toy model goes negative at late phases if x1 is low."""
    write("detection.dat", f"FILTER: r\n{key}: 0 0\n{key}: 50 0.2\n")
    dates = PEAK + np.r_[-6, 0, 6, 36:46:0.5]
    signal = toy.flux(dates, "r", x1=-5, mB=MB + 0.14 * 5) / 50
    seen = abs(signal) if key == "ABS(SNR)" else signal.clip(0)
    assert (signal[3:] < 0).all()
    assert_triggered(
        toy,
        1 - np.prod(1 - 0.2 * seen / 50),
        libid(dates=dates, conditions=NOISY),
        {"x1_mean": -5},
        detection="detection.dat",
        trigger="1 r",
    )


def test_detection_uses_the_true_flux_unless_measured(toy):
    signal = toy.flux(DATES, "r") / 50
    limit = float(signal.max() - 0.3)
    assert_triggered(toy, 1, detection=limit, trigger="1 r")
    missed = stats.norm.cdf(limit - signal).prod()
    assert_triggered(toy, 1 - missed, detection=limit, trigger="1 r", measured=True)


HALF = "FILTER: gri\nSNR: 0 0.5\nSNR: 1 0.5\n"


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({}, stats.binom.sf(1, 3, 1 - 0.5**2)),  # three epochs of two visits
        ({"epoch_gap": 0.2}, stats.binom.sf(1, 6, 0.5)),  # six of one
        ({"epoch_gap": 7}, (1 - 0.5**4) * (1 - 0.5**2)),  # one of four, and one of two
    ],
)
def test_visits_within_the_epoch_gap_make_one_epoch(toy, write, keys, expected):
    write("detection.dat", HALF)
    dates = PEAK + np.array([-6, -5.7, 0, 0.3, 12, 12.3])
    assert_triggered(
        toy, expected, libid(dates=dates), detection="detection.dat", trigger="2 r", **keys
    )


def test_a_trigger_is_that_of_the_named_survey_in_its_file(toy, write):
    write("detection.dat", HALF)
    write("logic.dat", "ONE: 1 g\nTWO: 4 gr+ri\nTHREE: 9 g\n")
    trigger = {"file": "logic.dat", "survey": "TWO"}
    chance = stats.binom.sf(3, len(DATES), 0.5 * (1 - 0.5**2))
    assert_triggered(toy, chance, detection="detection.dat", trigger=trigger)


def test_a_saturated_visit_is_not_a_detection(toy, write):
    write("detection.dat", HALF)
    limit = 0.85 * toy.flux(PEAK, "r")
    # The central pixel has 49.74 million electrons of sky, and 39 for each unit of flux.
    simlib = f"NPE_PIXEL_SATURATE: {49.74e6 + 39 * limit}\n{libid(conditions=NOISY)}"
    unsaturated = int((toy.flux(DATES, "r") < limit).sum())
    assert unsaturated == len(DATES) - 3
    chance = stats.binom.sf(3, unsaturated, 0.5)
    assert_triggered(toy, chance, simlib, detection="detection.dat", trigger="4 r")


CUT_COLUMNS = {"mB": "mB", "c": "c", "mB_err": "mBERR", "c_err": "cERR"}
CUT_COLUMNS |= {"snr1": "SNRMAX1", "snr2": "SNRMAX2", "mwebv": "MWEBV"}


@pytest.mark.parametrize("cut", CUT_COLUMNS)
def test_a_cut_keeps_the_share_of_an_uncut_survey_that_lies_within_it(toy, cut):
    entries = (libid(f"PEAKMJD: {PEAK} MWEBV: {n / 50}", conditions=NOISY) for n in range(10))
    simlib, column = "".join(entries), CUT_COLUMNS[cut]
    everything = toy.study(simlib, VARIED, supernovae=1000).simulate().columns[column]
    low, high = (0.05, 0.15) if cut == "mwebv" else np.quantile(everything, [0.2, 0.7])
    mock = toy.study(simlib, VARIED, supernovae=300, cuts={cut: [low, high]}).simulate(seed=1)
    kept = mock.columns[column]
    np.testing.assert_allclose(kept, np.clip(kept, low, high), rtol=1e-6)
    assert mock.counts["kept"] / mock.counts["tried"] == pytest.approx(0.5, abs=0.1)


def test_the_columns_of_signal_to_noise_are_the_peaks_of_the_three_best_bands(toy):
    mock = toy.study(libid(conditions=NOISY)).simulate()
    epochs = toy.epochs(mock)
    signal = (epochs.flux / epochs.error).reshape(len(mock), 3, len(DATES))
    found = [mock.columns[f"SNRMAX{rank}"] for rank in (3, 2, 1)]
    np.testing.assert_allclose(np.transpose(found), np.sort(signal.max(axis=2)), rtol=1e-5)


@pytest.mark.parametrize(
    ("entry", "cuts"),
    [
        ({"dates": DATES[DATES > PEAK + 5.9]}, {"first_phase": {"max": 9}}),
        ({"dates": DATES[DATES < PEAK + 1]}, {"last_phase": {"min": -3}}),
        ({"conditions": f"1000 0 {1500 / np.sqrt(16 * np.pi)} 2 0 0 27.5 0"}, {"snr2": {"min": 1}}),
    ],
    ids=["first_phase", "last_phase", "snr2"],
)
def test_a_cut_replaces_what_a_light_curve_otherwise_needs(toy, entry, cuts):
    """The visits are all after +5 days, all before, or too shallow for S/N 5."""
    counts = toy.study(libid(**entry), cuts=cuts, supernovae=50).simulate().counts
    assert counts["detected and fitted"] > 0.9 * counts["tried"]
