"""A formula for H(z) and free distances, under the dearer methods, in calibration and on Dask."""

import distributed
import numpy as np
import pytest
from astropy.cosmology import FlatLambdaCDM, FlatwCDM

import abcsn

WCDM = {"expansion": "sqrt(Om * (1 + z)**3 + (1 - Om) * (1 + z)**(3 * (1 + w)))"}
NODES = {"nodes": [0.1, 0.3, 0.6]}
POPULATION = {"alpha": 0.14, "beta": 3.1, "x1_mean": 0, "x1_sigma": 1, "c_mean": 0}
POPULATION |= {"c_sigma": 0.08, "sigma_int": 0.1}
TRUTH = FlatwCDM(70, 0.3, w0=-0.6)


def pantheon(data, cosmology, **parameters):
    folder = data / "hubble/pantheon"
    survey = {"data": folder / "lcparam_DS17f.txt", "covariance": folder / "sys_DS17f.txt"}
    content = {"level": "distance", "survey": survey, "parameters": parameters}
    return abcsn.Study(content | ({"cosmology": cosmology} if cosmology else {}))


def selected(content, survey, cosmology):
    """The study of a mock in the TRUTH."""
    content = content | {"parameters": POPULATION}
    making = survey | {"supernovae": 300, "redshifts": [0.1, 0.6]}
    columns = abcsn.Study(content | {"survey": making}).simulate(cosmology=TRUTH).columns
    if cosmology is WCDM:
        content["parameters"] = POPULATION | {"Om": 0.3, "w": "free"}
    return abcsn.Study(content | {"survey": survey | {"data": columns}, "cosmology": cosmology})


def assert_agree(found, expected):
    assert found.converged and found.names == expected.names
    mean, sd = expected.samples.mean(axis=0), expected.samples.std(axis=0)
    np.testing.assert_allclose((found.samples.mean(axis=0) - mean) / sd, 0, atol=0.25)
    np.testing.assert_allclose(found.samples.std(axis=0), sd, rtol=0.15)


@pytest.mark.parametrize(("method", "sampler"), [("chi2", "hmc"), ("synthetic", None)])
def test_binned_pantheon_has_the_same_posterior(data, method, sampler):
    written = pantheon(data, WCDM, w="free").run(method, sampler=sampler, workers=1)
    assert_agree(written, pantheon(data, None, w="free").run("chi2", workers=1))
    nodes = pantheon(data, NODES)
    assert_agree(nodes.run(method, sampler=sampler, workers=1), nodes.run("chi2", workers=1))


@pytest.mark.parametrize("cosmology", [WCDM, NODES], ids=["expansion", "nodes"])
def test_abc_matches_the_exact_posterior_of_a_selected_catalogue(cosmology):
    survey = {"selection": {"probit": {"m50": 22.8, "width": 0.3}}}
    study = selected({"level": "catalogue"}, survey, cosmology)
    exact = study.run("hierarchical", sampler="hmc", workers=1)
    assert_agree(study.run(simulations=6000, workers=1), exact)


@pytest.mark.parametrize("cosmology", [WCDM, NODES], ids=["expansion", "nodes"])
def test_light_curves_recover_the_truth_alike_on_threads_and_on_dask(cosmology):
    survey = {"cadence": "des", "selection": {"function": "sigmoid((23 - peak_i) / 0.3)"}}
    study = selected({"level": "light-curve", "model": {"source": "builtin"}}, survey, cosmology)
    posterior = study.run(simulations=2000, workers=1)
    z = np.array(NODES["nodes"])
    change = (TRUTH.distmod(z) - FlatLambdaCDM(70, 0.3).distmod(z)).value
    truth = {"w": -0.6, "dmu_2": change[1] - change[0], "dmu_3": change[2] - change[0]}
    for name in truth.keys() & posterior.names:
        samples = posterior.samples[:, posterior.names.index(name)]
        assert samples.std() < study.priors[name].std() / 3
        assert samples.mean() == pytest.approx(truth[name], abs=3.5 * samples.std())
    local = {"host": "127.0.0.1", "dashboard_address": None, "n_workers": 1}
    with distributed.Client(**local, threads_per_worker=1, set_as_default=False) as client:
        on_dask = study.run(simulations=2000, scheduler=client)
    np.testing.assert_array_equal(on_dask.samples, posterior.samples)


def test_a_formula_calibrates_as_the_usual_cosmology_does(data):
    """With n = 3 (1 + w), one seed gives both studies the same mocks."""
    power = {"expansion": "sqrt(0.3 * (1 + z)**3 + 0.7 * (1 + z)**n)"}
    written = pantheon(data, power, n={"uniform": [-2, 2]})
    usual = pantheon(data, None, Om=0.3, w={"uniform": [-5 / 3, -1 / 3]})
    found = abcsn.calibrate(written, 10, simulations=3000, workers=1)
    exact = abcsn.calibrate(usual, 10, method="chi2", workers=1)
    np.testing.assert_allclose(found.truth, 3 * (1 + exact.truth), atol=1e-9)
    np.testing.assert_allclose((found.mean - 3 * (1 + exact.mean)) / found.sd, 0, atol=0.25)
    np.testing.assert_allclose(found.sd, 3 * exact.sd, rtol=0.15)
