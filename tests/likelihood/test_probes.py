import numpy as np
import pytest
from astropy.cosmology import FlatLambdaCDM, w0waCDM
from scipy import integrate

import abcsn
from abcsn.io.bao import read_bao
from abcsn_sim.model.standard_rulers import Bao, shift_parameters
from tests.references import probes

COSMOLOGY = {"Om": 0.35, "w": -0.8, "wa": -0.5, "Ok": 0.05, "H0": 68.0, "Obh2": 0.022, "rd_h": 99.0}
VALUES = {name: np.array([value]) for name, value in COSMOLOGY.items()}
GAUSSIAN = {"kind": "gaussian", "quantities": ["Om", "w"], "mean": [0.3, -0.9], "sd": [0.02, 0.1]}


def test_bao_distances_are_astropys():
    z, reference = np.array([0.3, 1.1, 2.3]), w0waCDM(100, 0.35, 0.6, w0=-0.8, wa=-0.5)
    across = reference.comoving_transverse_distance(z).value / 99
    along = reference.hubble_distance.value / reference.efunc(z) / 99
    expected = [np.cbrt(z * across**2 * along)[0], along[1], across[2]]
    np.testing.assert_allclose(Bao(z, ["DV", "DH", "DM"])(VALUES, np)[0], expected, rtol=1e-8)


def test_shift_parameters_are_astropys_and_plancks():
    reference = w0waCDM(68, 0.35, 0.6 - 9.04e-5, w0=-0.8, wa=-0.5, Tcmb0=2.7255, Neff=3.046)
    distance = reference.comoving_transverse_distance(1092).value
    loading = 0.75 * 0.022 / 0.68**2 / reference.Ogamma0
    horizon = integrate.quad(
        lambda a: reference.inv_efunc(1 / a - 1) / a**2 / np.sqrt(3 * (1 + loading * a)),
        1e-12,
        1 / 1093,
    )[0]
    found, hubble = shift_parameters(VALUES, np), reference.hubble_distance.value
    assert found["R"][0] == pytest.approx(np.sqrt(0.35) * distance / hubble, rel=2e-4)
    assert found["lA"][0] == pytest.approx(np.pi * distance / hubble / horizon, rel=3e-3)
    # Planck 2018's ΛCDM, and the distance priors that Chen et al. (2019) derive from it.
    planck = {"Om": 0.3166, "w": -1, "wa": 0, "Ok": 0, "H0": 67.27, "Obh2": 0.02236}
    found = shift_parameters({name: np.array([value]) for name, value in planck.items()}, np)
    assert (found["R"][0], found["lA"][0]) == (
        pytest.approx(1.7502, abs=0.0046),
        pytest.approx(301.471, abs=0.09),
    )


def test_a_gaussian_probe_alone_is_its_own_posterior_and_frees_w():
    probe = GAUSSIAN | {"correlation": [[1, -0.6], [-0.6, 1]]}
    samples = abcsn.Study({"level": "distance", "probe": probe}).run("chi2").samples
    np.testing.assert_allclose(samples.mean(axis=0), [0.3, -0.9], rtol=0.01)
    np.testing.assert_allclose(np.cov(samples.T), [[4e-4, -12e-4], [-12e-4, 0.01]], rtol=0.1)


@pytest.mark.parametrize("method", ["chi2", "abc"])
def test_h0_from_calibrators_that_share_their_cepheid_distances(method, tmp_path, rng):
    z = np.r_[rng.uniform(0.002, 0.009, 20), rng.uniform(0.002, 0.4, 200)]
    host, is_calibrator = np.arange(220) // 2, np.arange(220) < 20
    cepheid = np.where(is_calibrator, rng.uniform(29, 33, 110)[host], -9)
    model = np.where(is_calibrator, cepheid, FlatLambdaCDM(73, 0.3).distmod(z).value)
    covariance = 0.13**2 * np.eye(220) + 0.1**2 * (host[:, None] == host) * is_calibrator
    mB = rng.multivariate_normal(model - 19.25, covariance)
    np.savetxt(
        tmp_path / "d.txt",
        np.c_[z, mB, cepheid, is_calibrator],
        header="zHD m_b_corr CEPH_DIST IS_CALIBRATOR",
    )
    np.savetxt(tmp_path / "c.txt", covariance)
    survey = {
        "data": "d.txt",
        "covariance": "c.txt",
        "calibrators": True,
        "cuts": {"z": {"min": 0.01}},
    }
    study = abcsn.Study(
        {"level": "distance", "survey": survey, "parameters": {"Om": 0.3}}, tmp_path
    )
    found = study.run(method, **{"simulations": 5000} if method == "abc" else {}).summary()["H0"]
    flow = (z > 0.01) & ~is_calibrator
    H0 = 73 * 10 ** (-0.2 * ((mB - model)[flow].mean() - (mB - model)[is_calibrator].mean()))
    sd = 0.2 * np.log(10) * H0 * np.sqrt(0.13**2 * (1 / 20 + 1 / flow.sum()) + 0.1**2 / 10)
    assert found["mean"] == pytest.approx(H0, abs=0.15 * sd) and found["sd"] == pytest.approx(
        sd, rel=0.07
    )
    del survey["covariance"]
    with pytest.raises(abcsn.InputError, match=r"calibrators: need .*covariance"):
        abcsn.Study({"level": "distance", "survey": survey}, tmp_path)


def test_bao_tables_as_people_save_them(write):
    clean = read_bao(write("a.txt", "# z value quantity\n0.5 13.5 DM_over_rs\n0.5 21.8 DH_over_rs"))
    saved = read_bao(
        write("b.csv", '\ufeffz,value,quantity\r\n0.5,13.5,"DM/rd"\r\n0.5,21.8,dh_over_rd\r\n')
    )
    assert [list(part) for part in clean] == [list(part) for part in saved]
    with pytest.raises(abcsn.InputError, match=r"c.txt, line 1: 'f_sigma8' is not DM"):
        read_bao(write("c.txt", "0.5 0.4 f_sigma8"))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"quantities": ["Om", "W"]}, "no 'W'"),
        ({"mean": [0.3]}, "mean: needs one number for each"),
        ({"correlation": [[1, 2], [2, 1]]}, "correlation: the matrix is not positive definite"),
        ({"correlation": [[1, 0.5], [0, 1]]}, "not symmetric"),
        ({"covariance": [[1, 0], [0, 1]]}, "sd: does not go with"),
        ({"kind": "cmb"}, "needs R or lA"),
        ({"kind": "bao"}, "data: is required"),
    ],
)
def test_bad_probes(changes, message):
    with pytest.raises(abcsn.InputError, match=rf"probe\[1\]: .*{message}"):
        abcsn.Study({"level": "distance", "probe": GAUSSIAN | changes})


def test_abc_uses_the_cmbs_exact_likelihood(data):
    """χ² finds H0 = 65.96 ± 0.86."""
    posterior = probes.study(data, "Union3", "BAO+CMB", "w0-wa").run(simulations=2000)
    found = posterior.summary()["H0"]
    assert posterior.verdict == "ok"
    assert found["mean"] == pytest.approx(65.96, abs=0.2 * 0.86)
    assert found["sd"] == pytest.approx(0.86, rel=0.1)
