import numpy as np
import pytest
from astropy.cosmology import w0waCDM
from scipy import stats

import abcsn
from abcsn_sim.kernels.layout import Patience
from abcsn_sim.levels.survey import Survey
from tests.references import exact


@pytest.fixture
def two_free(tmp_path, rng):
    """The content of a study of 300 mock supernovae, with all but Om and M fixed at the truth."""
    truth = exact.draw_truth(rng)
    exact.write_mock(tmp_path / "mock.txt", truth, 300, rng)
    content = exact.study_content(tmp_path / "mock.txt")
    content["parameters"] |= {name: truth[name] for name in truth.keys() - {"Om", "M"}}
    return content


def test_curvature_and_evolving_dark_energy_reach_the_simulator(tmp_path):
    z = np.geomspace(0.02, 2, 50)
    mu = w0waCDM(70, 0.3, 0.6, w0=-0.9, wa=-0.5).distmod(z).value
    np.savetxt(tmp_path / "mu.txt", np.c_[z, mu, np.full(50, 0.002)], header="z mu mu_err")
    parameters = {"Om": 0.3, "w": -0.9, "wa": {"uniform": [-2, 1]}, "Ok": {"normal": [0, 0.3]}}
    study = abcsn.Study(
        {"level": "distance", "parameters": parameters, "survey": {"data": "mu.txt"}}, tmp_path
    )
    found = study.run(simulations=10_000).summary()
    for name, truth in {"wa": -0.5, "Ok": 0.1}.items():
        assert abs(found[name]["mean"] - truth) < 0.3 * found[name]["sd"] < 0.03


def test_a_host_mass_step_is_inferred_when_the_data_have_masses(two_free):
    assert "gamma" not in abcsn.Study(two_free).priors
    # Each supernova appears on both sides of the step, so that scatter cannot hide it.
    path = two_free["survey"][0]["data"]
    rows, mass = np.tile(np.loadtxt(path, skiprows=1), (2, 1)), np.repeat([9.5, 10.5], 300)
    rows[mass > 10, 1] -= 0.12
    np.savetxt(path, np.c_[rows, mass], header=exact.COLUMNS + " host_logmass")
    found = abcsn.Study(two_free).run(simulations=4000).summary()["gamma"]
    assert abs(found["mean"] - 0.12) < 3 * found["sd"] < 0.08


def test_running_out_of_tries_near_the_posterior_is_refused(two_free, monkeypatch):
    two_free["survey"][0]["cuts"] = {"x1": [-1, 1]}
    counts = abcsn.Study(two_free).run(simulations=4000).counts
    assert counts["tried"] > 1.1 * counts["kept"]
    # With x1's population fixed, the tries needed are negative binomial, and nearly the same for
    # all Om and M. One simulation in five runs out, against a limit of one in a hundred.
    kept = len(abcsn.Study(two_free).simulate())
    tight = kept + int(stats.nbinom(kept, counts["kept"] / counts["tried"]).isf(0.2))
    for caps in ("patience_for", "least_patience"):
        monkeypatch.setattr(Survey, caps, lambda *_: Patience(tight, tight))
    with pytest.raises(abcsn.InputError, match="ran out of tries"):
        abcsn.Study(two_free).run(simulations=4000)


def test_the_default_prior_on_m_follows_h0_and_a_prior_edge_is_reported(two_free):
    def run(**changes):
        parameters = two_free["parameters"] | changes
        return abcsn.Study(two_free | {"parameters": parameters}).run(simulations=4000)

    usual, fast = run(), run(H0=110)
    found = usual.summary()["M"]
    assert fast.summary()["M"]["mean"] - found["mean"] == pytest.approx(
        5 * np.log10(110 / 70), abs=0.01
    )
    assert "M" not in usual.limits
    cut_off = run(M={"uniform": [-21, found["mean"] - found["sd"]]})
    assert "M" in cut_off.limits and any("edge" in warning for warning in cut_off.warnings)


def test_the_users_own_summary(catalogue):
    def summary(data):
        return np.column_stack([data["x1"].mean(axis=1), np.log(data["x1"].var(axis=1))])

    catalogue["survey"][0]["selection"] = "none"  # or the sample's mean would be a biased estimate
    fixed = {
        "Om": 0.3,
        "M": -19.3,
        "alpha": 0,
        "beta": 3,
        "sigma_int": 0.1,
        "c_mean": 0,
        "c_sigma": 0.1,
    }
    found = (
        abcsn.Study(catalogue | {"parameters": fixed})
        .run(simulations=5000, summary=summary)
        .summary()
    )
    x1 = np.loadtxt(catalogue["survey"][0]["data"], skiprows=1)[:, 3]
    assert found["x1_mean"]["mean"] == pytest.approx(x1.mean(), abs=0.015)
    assert found["x1_mean"]["sd"] == pytest.approx(x1.std() / np.sqrt(300), rel=0.12)
