import numpy as np
import pytest

from abcsn.summaries.hubble import ShapeSummary
from abcsn.summaries.moments import MomentSummary
from abcsn_sim.catalogue import Catalogue
from abcsn_sim.levels.catalogue import typical_errors
from abcsn_sim.levels.distance import HubbleDiagram
from abcsn_sim.model.sample import Sample


@pytest.mark.parametrize("correlated", [False, True])
def test_shape_features_are_white_blind_to_an_offset_and_keep_the_chi2(correlated, rng):
    z, error = np.geomspace(0.02, 1.5, 60), rng.uniform(0.05, 0.3, 60)
    factor = rng.normal(0, 0.05, (60, 5)) * correlated
    sample = Sample(z, z, systematics=factor if correlated else None)
    summary, covariance = (
        ShapeSummary.of(HubbleDiagram(sample, error, np.full(60, np.nan))),
        np.diag(error**2) + factor @ factor.T,
    )
    np.testing.assert_allclose(
        summary.projection.T @ covariance @ summary.projection, np.eye(8), atol=1e-9
    )
    moduli = sample.distances.modulus(Om=0.5, w=-0.7)
    np.testing.assert_allclose(
        *summary(Catalogue.of_distances(moduli + np.c_[[19.3, 0]])), atol=1e-8
    )
    weight, residual = np.linalg.inv(covariance), moduli - sample.distances.modulus(Om=0.3)
    chi2 = residual @ weight @ residual - (weight @ residual).sum() ** 2 / weight.sum()
    assert (summary(Catalogue.of_distances(moduli[None])) ** 2).sum() == pytest.approx(
        chi2, rel=1e-6
    )


def test_each_moment_answers_to_what_it_is_named_for(rng):
    z = rng.uniform(0.05, 1, 20_000)
    sample = Sample(z, z, host_log_mass=rng.uniform(9, 11, len(z)))
    x1, c, grey = rng.normal(0, [[1], [0.08], [0.12]], (3, len(z)))

    def catalogue(M=-19.3, beta=3.1, gamma=0.0, x1_scale=1.0):
        mB = sample.distances.modulus(Om=0.3) + M - 0.14 * x1_scale * x1 + beta * c + grey
        return np.vstack([mB + gamma * sample.host_step, x1_scale * x1, c, typical_errors(z) / 100])

    summary = MomentSummary.of([sample], Catalogue(catalogue()[None]))
    assert len(summary.names) == 40
    for change, name, size in [
        ({"M": -19.1}, "mean Hubble residual", 0.2),
        ({"gamma": 0.1}, "host-mass step", 0.1),
        ({"x1_scale": 1.5}, "x1 scatter", 2 * np.log(1.5)),
        ({"beta": 3.4}, "Hubble residual against c", 0.3 * 0.08 / 0.12),
    ]:
        before, after = summary(Catalogue(np.array([catalogue(), catalogue(**change)])))
        assert summary.names[np.argmax(abs(after - before))] == name
        assert (after - before)[summary.names.index(name)] == pytest.approx(size, rel=0.03)
