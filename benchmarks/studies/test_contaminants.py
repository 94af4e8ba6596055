"""Inference from a sample with core-collapse contaminants."""

import pytest

import abcsn

SURVEY = {"cadence": "des", "selection": {"function": "sigmoid((24 - peak_i) / 0.3)"}}
SURVEY["cuts"] = {"x1": [-3, 3], "c": [-0.3, 0.3]}
HELD = {"M": -19.36, "alpha": 0.14, "beta": 3.1, "x1_mean": 0, "x1_sigma": 1, "c_mean": 0}


def test_their_share_and_the_cosmology_are_recovered(data):
    files = sorted((data / "core_collapse").glob("*.SED.gz"))
    model = {"source": "builtin", "contaminant": [{"template": f, "sigma": 0.5} for f in files]}
    content = {"level": "light-curve", "model": model, "parameters": HELD | {"c_sigma": 0.08}}
    truth = {"Om": 0.3, "sigma_int": 0.1, "contamination": 0.2}
    making = SURVEY | {"supernovae": 500, "redshifts": [0.1, 0.6]}
    mock = abcsn.Study(content | {"survey": making}).simulate(truth)
    assert mock.columns["SIM_NON_IA"].sum() > 10
    study = abcsn.Study(content | {"survey": SURVEY | {"data": mock.columns}})
    posterior = study.run(simulations=3000, workers=1)
    assert posterior.converged
    for (name, value), most_error in zip(truth.items(), (0.04, 0.03, 0.06), strict=True):
        samples = posterior.samples[:, posterior.names.index(name)]
        assert samples.std() < most_error
        assert samples.mean() == pytest.approx(value, abs=3.5 * samples.std())
