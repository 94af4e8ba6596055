"""A study's data as a Hubble diagram, against the cosmology of a posterior."""

from collections.abc import Mapping

import numpy as np

from abcsn.build.definitions import DEFINITIONS
from abcsn.hubble import Hubble, nearest_quarter
from abcsn.mocks.bias import Standardisation
from abcsn.posterior import Posterior
from abcsn.problem import Problem
from abcsn_sim.arrays import Floats
from abcsn_sim.model.cosmology import COSMOLOGY_PARAMETERS, Distances


def hubble_diagram(problem: Problem, posterior: Posterior) -> Hubble:
    """Residuals are from the model as it was fitted. The curve leaves out any hidden Δμ."""
    means = dict(zip(posterior.names, posterior.samples.mean(axis=0).tolist(), strict=True))
    # A scatter that was set for χ²/dof = 1 is in the best fit alone.
    values = problem.parameters.truth({}) | posterior.best_fit | means
    samples = [survey.sample for survey in problem.surveys]
    cosmology = {name: values[name] for name in COSMOLOGY_PARAMETERS}
    z, z_helio = np.hstack([[sample.z, sample.z_helio] for sample in samples])
    fitted = np.concatenate([sample.distances.modulus(**cosmology) for sample in samples])
    curve = Distances.at(z, z_helio).modulus(**cosmology) if posterior.blinded else fitted
    if problem.diagram:
        moduli, variance = problem.data["mu"][0], problem.diagram.variance
        kept = ~problem.diagram.is_calibrator
    else:
        moduli, variance = _tripp_distances(problem, values)
        kept = np.ones(len(z), bool)
    survey = np.repeat([s.name for s in problem.surveys], [len(s) for s in samples])[kept]
    z, residual, error = z[kept], (moduli - fitted)[kept], np.sqrt(variance)[kept]
    error = error if error.all() else np.full(len(z), residual.std() or 1.0)
    # Supernovae fix no offset. Where selection is still in the data, the nearest suffer least.
    rows = slice(None) if problem.diagram else nearest_quarter(z)
    residual -= np.average(residual[rows], weights=error[rows] ** -2)
    return Hubble(z, curve[kept], residual, error, survey)


def _tripp_distances(problem: Problem, values: Mapping[str, float]) -> Floats:
    """Moduli and their variances. With dust, β is not the slope of the observed colours."""
    parts = []
    for survey, survey_values in zip(problem.surveys, problem.inputs_at(values), strict=True):
        p = {name: float(value[0]) for name, value in survey_values.items()}
        if problem.effects.scatter == "dust":
            p |= {name: DEFINITIONS[name].usual for name in ("beta", "sigma_int")}
        tripp = Standardisation(p["M"], p["alpha"], p["beta"], p["gamma"])
        catalogue, sample = survey.measured().measurements[0], survey.sample
        variance = tripp.variance(catalogue) + p["sigma_int"] ** 2 + sample.known_variance()
        parts.append([tripp.modulus(catalogue, sample.host_step), variance])
    return np.hstack(parts)
