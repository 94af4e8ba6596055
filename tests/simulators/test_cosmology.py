import numpy as np
import pytest
from astropy.cosmology import FlatLambdaCDM, Planck18, w0waCDM
from hypothesis import assume, given
from hypothesis.strategies import floats
from scipy import integrate

from abcsn_sim.errors import ModelError
from abcsn_sim.model.astropy_cosmology import AstropyCosmology
from abcsn_sim.model.cosmology import USUAL_COSMOLOGY, Distances
from abcsn_sim.model.distance_nodes import NodeCosmology
from abcsn_sim.model.expansion import FormulaCosmology
from abcsn_sim.model.formulas import parse_formula
from abcsn_sim.model.standard_rulers import Bao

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


CURVED_WCDM = "sqrt(Om * (1 + z)**3 + Ok * (1 + z)**2 + (1 - Om - Ok) * (1 + z)**(3 + 3 * w))"


def expanding(formula):
    return FormulaCosmology(parse_formula(formula))


def one_set(**values):
    return {name: np.array([value]) for name, value in values.items()}


@pytest.mark.parametrize("Ok", [-0.3, 0.0, 0.3])
def test_a_formula_gives_astropys_distances_volumes_and_bao(Ok):
    cosmology, reference = expanding(CURVED_WCDM), w0waCDM(65, 0.35, 0.65 - Ok, w0=-0.8)
    values = {"Om": 0.35, "Ok": Ok, "w": -0.8, "H0": 65.0}
    z = np.geomspace(1e-4, 3, 40)
    found = cosmology.modulus(Distances.at(z), one_set(**values))
    np.testing.assert_allclose(found[0], reference.distmod(z).value, atol=1e-5, rtol=0)
    z = np.linspace(0.2, 1.5, 2000)
    volume = reference.differential_comoving_volume(z[1:-1:100]).value
    np.testing.assert_allclose(
        cosmology.volume_per_redshift(z, values)[1:-1:100], volume, rtol=2e-3
    )
    across = reference.comoving_transverse_distance(2.3).value
    along = reference.hubble_distance.value / reference.efunc(0.5)
    bao = Bao(np.array([2.3, 0.5]), ["DM", "DH"], cosmology)(one_set(**values, rd_h=99.0), np)
    np.testing.assert_allclose(bao[0], np.array([across, along]) * 0.65 / 99, rtol=1e-5)


@pytest.mark.parametrize("at", [0.008, 0.1, 0.73])
@pytest.mark.parametrize(
    ("formula", "by_hand", "tolerance"),
    [
        ("(1 + z) * (1 + 0.1 * step(z, at))", lambda z, at: (1 + z) * (1.1 if z > at else 1), 8e-4),
        ("1 + 2 * max(z - at, 0)", lambda z, at: 1 + 2 * max(z - at, 0), 3e-5),
    ],
    ids=["step", "kink"],
)
def test_an_expansion_need_not_be_smooth(formula, by_hand, tolerance, at):
    z = np.r_[0.005, at * np.linspace(0.99, 1.02, 13), 1.0, 2.0]
    radial = [integrate.quad(lambda x: 1 / by_hand(x, at), 0, end, points=[at])[0] for end in z]
    expected = 5 * np.log10((1 + z) * radial * 299_792.458 / 70) + 25
    found = expanding(formula).modulus(Distances.at(z), {"at": at, "H0": 70.0})
    np.testing.assert_allclose(found, expected, atol=tolerance, rtol=0)


def test_a_formula_that_stops_expanding_has_no_distances_beyond():
    moduli = expanding("1 - z").modulus(Distances.at(np.array([0.5, 1.2])), {"H0": 70.0})
    assert np.isfinite(moduli).tolist() == [True, False]


def test_an_expansion_must_be_one_today():
    values = {"Om": np.array([0.3, 0.4]), "H0": np.array([70.0, 70.0])}
    expanding("sqrt(Om * (1 + z)**3 + 1 - Om + 9e-5 * (1 + z)**4)").check_today(values)
    with pytest.raises(ModelError, match=r"this is 1.049 for Om = 0.4"):
        expanding("sqrt(Om * (1 + z)**3 + 0.7)").check_today(values)
    with pytest.raises(ModelError, match=r"H0 \* \(1 \+ z\)\n    \^\^$"):
        expanding("H0 * (1 + z)").check_today(values)


def test_twelve_nodes_follow_another_cosmology(rng):
    z = np.r_[rng.uniform(0.01, 0.08, 500), rng.uniform(0.2, 0.8, 1000), rng.uniform(0.8, 2.2, 20)]
    cosmology, other = NodeCosmology.spread_over(z, 12), w0waCDM(65, 0.4, 0.6, w0=-0.7, wa=-1)
    at = np.array(cosmology.redshifts)
    assert at[[0, -1]] == pytest.approx([z.min(), z.max()], rel=5e-3)
    offsets = other.distmod(at).value - FlatLambdaCDM(65, 0.3).distmod(at).value
    values = one_set(**dict(zip(cosmology.nodes, offsets, strict=True)), H0=65.0)
    found = cosmology.modulus(Distances.at(z[::10]), values)[0]
    np.testing.assert_allclose(found, other.distmod(z[::10]).value, atol=2e-3, rtol=0)


@pytest.mark.parametrize("count", [20, 300])
def test_an_astropy_cosmology_keeps_its_radiation_and_neutrinos(count):
    z, cosmology = np.geomspace(0.002, 3, count), AstropyCosmology(Planck18)
    found = cosmology.modulus(Distances.at(z), one_set(**cosmology.parameters))
    np.testing.assert_allclose(found, Planck18.distmod(z).value[None], atol=1e-7, rtol=0)
    without_radiation = USUAL_COSMOLOGY.modulus(Distances.at(z), cosmology.parameters)
    assert 1e-4 < np.abs(found - without_radiation).max() < 1e-3


def test_an_astropy_cosmologys_parameters_and_volumes():
    reference = w0waCDM(65, 0.35, 0.5, w0=-0.8, wa=-0.4)
    cosmology, z = AstropyCosmology(reference), np.linspace(0.2, 1.5, 2000)
    expected = {"Om": 0.35, "w": -0.8, "wa": -0.4, "Ok": 0.15, "H0": 65}
    assert cosmology.parameters == pytest.approx(expected)
    found = cosmology.volume_per_redshift(z, expected)[1:-1:100]
    np.testing.assert_allclose(
        found, reference.differential_comoving_volume(z[1:-1:100]).value, 1e-5
    )
