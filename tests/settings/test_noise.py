"""What each setting of noise, saturation, dust and calibration does to the written fluxes."""

import numpy as np
import pytest
from scipy import stats

import abcsn
from tests.settings.toy import ALIKE, BANDS, DATES, MB, PEAK, M, Z, catalogue, libid

# Gain 2, no read noise, sky noise 5, a PSF of σ = 2 pixels and zero point 27.5; then its error.
SHALLOW = "2 0 5 2 0 0 27.5 {}"
SKY_VARIANCE = 4 * np.pi * 2**2 * 5**2


def relative(magnitudes):
    """SNANA's relative flux error for an error in magnitudes."""
    return 10 ** (0.4 * magnitudes) - 1


def assert_noise(epochs, true_flux, variance):
    """The fluxes scatter by `variance`, and their errors say so."""
    pulls = (epochs.flux - true_flux) / np.sqrt(variance)
    assert stats.kstest(pulls, "norm").pvalue > 1e-4
    assert pulls.std() == pytest.approx(1, abs=4 / np.sqrt(2 * len(pulls)))
    assert np.mean(epochs.error**2 / variance) == pytest.approx(1, abs=0.005)


@pytest.mark.parametrize(
    ("floor", "zero_point_sigma", "scale"), [(0.05, 0, 1), (0.04, 0.03, 1), (0.05, 0, 2)]
)
def test_error_floor_adds_in_quadrature_and_noise_scale_spares_it(
    toy, floor, zero_point_sigma, scale
):
    simlib = libid(conditions=SHALLOW.format(zero_point_sigma))
    study = toy.study(simlib, supernovae=300, error_floor=floor, noise_scale=scale)
    epochs = toy.epochs(study.simulate())
    flux = toy.flux(epochs.time, epochs.band)
    variance = scale**2 * (SKY_VARIANCE + flux / 2) + (relative(0.05) * flux) ** 2
    assert_noise(epochs, flux, variance)


def test_noise_scale_multiplies_the_noise_that_a_template_shares_between_visits(toy):
    template = "TEMPLATE_ZPT: 27.5 27.5 27.5\nTEMPLATE_SKYSIG: 5 5 5\n"
    study = toy.study(template + libid(), supernovae=1000, noise_scale=2)
    epochs = toy.epochs(study.simulate())
    first, last = (epochs.at(date, "r") for date in DATES[[0, -1]])
    assert_noise(first, toy.flux(first.time, "r"), 2**2 * SKY_VARIANCE)
    assert np.corrcoef(first.flux, last.flux)[0, 1] > 0.999


def test_fluxerr_cor_follows_the_signal_to_noise_of_each_band(toy):
    header = "FLUXERR_COR: gr 0 1 3\nFLUXERR_COR: gr 2 2 1\n"
    study = toy.study(header + libid(conditions=SHALLOW.format(0)), supernovae=300)
    epochs = toy.epochs(study.simulate())
    flux = toy.flux(epochs.time, epochs.band)
    variance = SKY_VARIANCE + flux / 2
    log_snr = np.log10(flux / np.sqrt(variance))
    factor = np.select(
        [epochs.band == "g", epochs.band == "r"],
        [np.interp(log_snr, [0, 2], [1, 2]), np.interp(log_snr, [0, 2], [3, 1])],
        1,
    )
    assert_noise(epochs, flux, factor**2 * variance)


@pytest.mark.parametrize(
    ("columns", "sky_error", "flux_per_electron"),
    [
        ({"depth": 22.5}, 100 / 5, 100 / 1000),  # a source at the depth has the flux 100
        ({"depth": 22.5, "zp": 27.5}, 100 / 5, 1),
        ({"skynoise": 30, "zp": 30, "gain": 0.2}, 3, 0.1 / 0.2),
    ],
)
def test_each_form_of_a_table_of_visits_sets_sky_and_photon_noise(
    toy, columns, sky_error, flux_per_electron
):
    visits = {"mjd": np.repeat(DATES, 3), "band": [*BANDS] * len(DATES)}
    visits |= {name: np.full(3 * len(DATES), value) for name, value in columns.items()}
    epochs = toy.epochs(toy.study(cadence=visits).simulate())
    assert epochs.flux.max() * flux_per_electron > sky_error**2 / 2
    expected = sky_error**2 + flux_per_electron * np.maximum(epochs.flux, 0)
    np.testing.assert_allclose(epochs.error**2, expected, rtol=1e-4)


def central_pixel(flux):
    """Electrons under SHALLOW, with the sky's, as in SNANA's `npe_above_saturation`."""
    share = 1 / (2 * np.pi * 2**2) * (1 - 1 / (4 * np.pi * 2**2))
    return 2 * flux * share + (2 * 5) ** 2


@pytest.mark.parametrize("exposures", [1, 3])
@pytest.mark.parametrize("margin", [0.997, 1.003])
def test_a_visit_is_lost_if_its_central_pixel_saturates(toy, exposures, margin):
    table = toy.table()
    electrons = central_pixel(table["flux"].value) / exposures
    full_well = margin * central_pixel(toy.flux(PEAK + 6, "r")) / exposures
    entry = libid(conditions=SHALLOW.format(0), exposures=exposures)
    mock = toy.study(f"NPE_PIXEL_SATURATE: {full_well}\n{entry}").simulate()
    epochs, kept = toy.epochs(mock), table[electrons < full_well]
    assert len(kept) < len(table) and len(epochs.time) == len(mock) * len(kept)
    assert {*zip(epochs.time, epochs.band, strict=True)} == {*kept.iterrows("time", "band")}
    assert set(mock.columns["NDOF"]) == {len(kept) - 4}


def dust_of(toy, epochs):
    """The Milky Way E(B-V) that dimmed each supernova."""
    grid = np.linspace(0.7, 0, 15)
    dimmed = np.log([toy.flux(PEAK, "g", mwebv=mwebv) for mwebv in grid])
    return np.interp(np.log(epochs.at(PEAK, "g").flux), dimmed, grid)


def test_milky_way_dust_is_the_datas_or_else_the_cadences(toy):
    mwebv = np.r_[np.linspace(0, 0.5, 10), -9, -9]
    data = catalogue(np.full(12, Z), MWEBV=mwebv)
    mock = toy.study(libid(f"PEAKMJD: {PEAK} MWEBV: 0.2"), data=data).simulate()
    expected = np.where(mwebv < 0, 0.2, mwebv)
    np.testing.assert_allclose(dust_of(toy, toy.epochs(mock)), expected, atol=5e-4)
    np.testing.assert_allclose(mock.columns["c"], 0, atol=1e-3)  # the fit removes it


def test_mwebv_scatter_is_each_supernovas_own_relative_error_and_the_fit_does_not_know_it(toy):
    parts = {"systematics": {"mwebv_scatter": 0.2}}
    mock = toy.study(libid(f"PEAKMJD: {PEAK} MWEBV: 0.3"), parts, supernovae=2000).simulate()
    true = dust_of(toy, toy.epochs(mock))
    assert (true.mean(), true.std()) == pytest.approx((0.3, 0.2 * 0.3), abs=0.005)
    assert stats.kstest(true, stats.norm(0.3, 0.2 * 0.3).cdf).pvalue > 1e-4
    np.testing.assert_allclose(mock.columns["MWEBV"], 0.3, rtol=1e-6)
    assert np.corrcoef(true, mock.columns["c"])[0, 1] > 0.999


def fitted_magnitudes(study, count):
    """mB[simulation, supernova] of many simulated data sets."""
    with study.simulator(1, summary=lambda data: data["mB"]) as simulate:
        return simulate(np.full((count, 1), 0.3), np.random.default_rng(0))


def calibration_study(toy, systematics=(), **survey):
    """Ωm is its only free parameter."""
    held = ALIKE | {"M": M, "alpha": 0.14, "beta": 3.1, "x1_mean": 0, "c_mean": 0}
    parts = {"parameters": held, "systematics": dict(systematics)}
    data = catalogue(np.full(10, Z), MWEBV=np.full(10, 0.3))
    return toy.study(parts=parts, data=data, **survey)


def shift_in_mb(toy, table):
    """Of a fit that assumes the dust of `calibration_study`."""
    table.meta["mwebv"] = 0.3
    return abcsn.fit(table, toy.model_folder, BANDS).columns["mB"][0] - MB


def test_mwebv_scale_is_one_relative_error_for_the_whole_data_set(toy):
    found = fitted_magnitudes(calibration_study(toy, {"mwebv_scale": 0.1}), 2000)
    expected = shift_in_mb(toy, toy.table(mwebv=1.1 * 0.3))
    assert found.mean(axis=1).std() == pytest.approx(expected, rel=0.06)
    assert found.std(axis=1).max() < 1e-3


def test_zero_point_errors_and_their_covariance_add_band_by_band(toy):
    response = []  # of mB to each band's magnitudes
    for band in BANDS:
        table = toy.table(mwebv=0.3)
        table["zp"][table["band"] == band] += 0.01
        response.append(shift_in_mb(toy, table) / 0.01)
    response = np.array(response)
    shared = np.array(
        [[0.04**2, 0, -0.8 * 0.04 * 0.1], [0, 0.2, 0], [-0.8 * 0.04 * 0.1, 0, 0.1**2]]
    )
    np.savetxt(toy.folder / "zp.txt", shared)
    matrix = {"zero_point_covariance": "zp.txt", "zero_point_bands": ["toy.g", "none", "toy.i"]}
    shared[1, 1] = 0
    for systematics, errors, covariance in [
        ({}, 0.03, 0.03**2 * np.eye(3)),
        ({}, {"r": 0.03}, np.diag([0, 0.03**2, 0])),
        (matrix, {"g": 0.03}, shared + np.diag([0.03**2, 0, 0])),
    ]:
        study = calibration_study(toy, systematics, zero_point_error=errors)
        found = fitted_magnitudes(study, 2000)
        assert found[:, 0].std() == pytest.approx(
            np.sqrt(response @ covariance @ response), rel=0.06
        )
        assert found.std(axis=1).max() < 1e-3
