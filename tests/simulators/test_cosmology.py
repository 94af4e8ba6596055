import numpy as np
from astropy.cosmology import FlatLambdaCDM, w0waCDM
from hypothesis import assume, given
from hypothesis.strategies import floats

from abcsn_sim.model.cosmology import Distances

Z = np.geomspace(0.001, 3, 12)


@given(floats(0.05, 0.8), floats(-2, -0.3), floats(-2, 1), floats(-0.2, 0.2), floats(50, 90))
def test_modulus_matches_astropy(Om, w, wa, Ok, H0):
    cosmology = w0waCDM(H0, Om, 1 - Om - Ok, w0=w, wa=wa)
    with np.errstate(invalid="ignore"):
        assume((cosmology.efunc(np.linspace(0, 3, 100)) > 0.1).all())  # it had a big bang
    expected = cosmology.distmod(Z).value
    np.testing.assert_allclose(
        Distances.at(Z).modulus(Om, w, wa, Ok, H0), expected, atol=1e-5, rtol=0
    )


def test_heliocentric_redshift_sets_only_the_dimming():
    transverse = FlatLambdaCDM(70, 0.3).comoving_transverse_distance(Z).value
    expected = 5 * np.log10((1.002 + Z) * transverse) + 25
    np.testing.assert_allclose(Distances.at(Z, Z + 0.002).modulus(0.3), expected, atol=1e-5, rtol=0)


def test_a_bouncing_universe_is_nan_and_spares_its_batch():
    moduli = Distances.at(Z).modulus(Om=np.array([0.01, 0.3]), Ok=np.array([-0.9, 0.0]))
    assert np.isnan(moduli[0]).all()
    np.testing.assert_allclose(
        moduli[1], FlatLambdaCDM(70, 0.3).distmod(Z).value, atol=1e-5, rtol=0
    )


def test_a_large_sample_is_interpolated_to_a_tenth_of_a_micromagnitude(rng):
    z = np.exp(rng.uniform(np.log(0.001), np.log(3), 20_000))
    moduli = Distances.at(z, z + 0.001).modulus(Om=np.array([0.3, 0.8]), w=-0.8, Ok=0.1)
    for found, Om in zip(moduli[:, :200], (0.3, 0.8), strict=True):
        expected = w0waCDM(70, Om, 0.9 - Om, w0=-0.8).distmod(z[:200]).value
        expected += 5 * np.log10((1.001 + z[:200]) / (1 + z[:200]))
        np.testing.assert_allclose(found, expected, atol=1e-7, rtol=0)
