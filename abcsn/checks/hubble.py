"""A study's data as a Hubble diagram, against the cosmology of a posterior."""

import numpy as np

from abcsn.hubble import Hubble, nearest_quarter
from abcsn.posterior import Posterior
from abcsn.problem import Problem
from abcsn_sim.arrays import Floats
from abcsn_sim.model.cosmology import Distances
from abcsn_sim.model.parameters import PARAMETERS
from abcsn_sim.model.sample import Parameters
from abcsn_sim.model.tripp import TrippRelation


def hubble_diagram(problem: Problem, posterior: Posterior) -> Hubble:
    """Residuals are from the model as it was fitted. The curve leaves out any hidden Δμ."""
    means = dict(zip(posterior.names, posterior.samples.mean(axis=0).tolist(), strict=True))
    # A scatter that was set for χ²/dof = 1 is in the best fit alone.
    values = problem.parameters.truth({}) | posterior.best_fit | means
    samples = [survey.sample for survey in problem.surveys]
    z, z_helio = np.hstack([[sample.z, sample.z_helio] for sample in samples])
    batch = problem.parameters.with_derived({n: np.array([value]) for n, value in values.items()})
    inputs = problem.inputs(batch)
    fitted = np.hstack(
        [
            s.model.modulus(s.sample, read)[0]
            for s, read in zip(problem.surveys, inputs, strict=True)
        ]
    )
    curve = fitted
    if posterior.blinded:
        curve = problem.cosmology.modulus(Distances.at(z, z_helio), batch)[0]
    if problem.diagram:
        moduli, variance = problem.data["mu"][0], problem.diagram.variance
        fitted, kept = problem.diagram.expected(batch)[0], ~problem.diagram.is_calibrator
    else:
        moduli, variance = _tripp_distances(problem, inputs)
        kept = np.ones(len(z), bool)
    survey = np.repeat([s.name for s in problem.surveys], [len(s) for s in samples])[kept]
    z, residual, error = z[kept], (moduli - fitted)[kept], np.sqrt(variance)[kept]
    error = error if error.all() else np.full(len(z), residual.std() or 1.0)
    # Supernovae fix no offset. Where selection is still in the data, the nearest suffer least.
    rows = slice(None) if problem.diagram else nearest_quarter(z)
    residual -= np.average(residual[rows], weights=error[rows] ** -2)
    return Hubble(z, curve[kept], residual, error, survey)


def _tripp_distances(problem: Problem, inputs: list[Parameters]) -> Floats:
    """Moduli and their variances. With dust, β is not the slope of the observed colours."""
    parts = []
    for survey, values in zip(problem.surveys, inputs, strict=True):
        relation, data = TrippRelation.of(survey.model, survey.sample, values), survey.measured()
        if problem.effects.scatter == "dust":
            usual = {name: PARAMETERS[name].usual for name in ("beta", "sigma_int")}
            relation = relation._replace(**usual)
        variance = relation.measurement_variance(data.errors[0]) + relation.sigma_int**2
        variance = variance + survey.sample.known_variance()
        parts.append(np.vstack([relation.modulus(data.fits[0]), variance]))
    return np.hstack(parts)
