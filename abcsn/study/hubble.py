"""A study's data as a Hubble diagram, against the cosmology of a posterior."""

from collections.abc import Mapping

import numpy as np

from abcsn.posterior import Posterior
from abcsn.results.hubble import Hubble, nearest_quarter
from abcsn.study.bias import Standardisation
from abcsn.study.definitions import DEFINITIONS
from abcsn.study.ensemble import Ensemble
from abcsn.study.problem import DistanceProblem, Problem
from abcsn_sim.arrays import Floats
from abcsn_sim.cosmology import COSMOLOGY_PARAMETERS


def hubble_diagram(problem: Problem, true: Posterior, blinded: Posterior) -> Hubble:
    """Residuals are from the true posterior's mean, and the model is the blinded one's."""
    ensemble = problem.ensemble
    fitted, shown = (
        dict(zip(own.names, own.samples.mean(axis=0).tolist(), strict=True))
        for own in (true, blinded)
    )
    held, samples = ensemble.parameters.truth({}), [survey.sample for survey in ensemble.surveys]

    def model(values: Mapping[str, float]) -> Floats:
        cosmology = {name: values.get(name, held[name]) for name in COSMOLOGY_PARAMETERS}
        return np.concatenate([sample.distances.modulus(**cosmology) for sample in samples])

    z = np.concatenate([sample.z for sample in samples])
    if isinstance(problem, DistanceProblem):
        moduli, variance = problem.data, problem.diagram.variance
        kept = ~problem.diagram.is_calibrator
    else:
        moduli, variance = _tripp_distances(ensemble, held | fitted)
        kept = np.ones(len(z), bool)
    survey = np.repeat([s.name for s in ensemble.surveys], [len(s) for s in samples])[kept]
    z, residual, error = z[kept], (moduli - model(fitted))[kept], np.sqrt(variance)[kept]
    error = error if error.all() else np.full(len(z), residual.std() or 1.0)
    # Supernovae fix no offset. Where selection is still in the data, the nearest suffer least.
    rows = slice(None) if isinstance(problem, DistanceProblem) else nearest_quarter(z)
    residual -= np.average(residual[rows], weights=error[rows] ** -2)
    return Hubble(z, model(shown)[kept], residual, error, survey)


def _tripp_distances(ensemble: Ensemble, values: Mapping[str, float]) -> Floats:
    """Moduli and their variances. With dust, β is not the slope of the observed colours."""
    parts = []
    for survey, own in zip(ensemble.surveys, ensemble.inputs_at(values), strict=True):
        assert survey.observations
        p = {name: float(value[0]) for name, value in own.items()}
        if ensemble.spec.scatter == "dust":
            p |= {name: DEFINITIONS[name].usual for name in ("beta", "sigma_int")}
        tripp = Standardisation(p["M"], p["alpha"], p["beta"], p["gamma"])
        catalogue, sample = survey.observations.catalogue(False), survey.sample
        variance = tripp.variance(catalogue) + p["sigma_int"] ** 2 + sample.known_variance()
        parts.append([tripp.modulus(catalogue, sample.host_step), variance])
    return np.hstack(parts)
