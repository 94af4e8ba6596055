"""What data must be like before any method can run. A study that only makes mocks needs none."""

import numpy as np

from abcsn.errors import InputError
from abcsn.problem import Problem
from abcsn.summaries.basis import redshift_basis
from abcsn_sim.arrays import Floats
from abcsn_sim.levels.distance import HubbleDiagram
from abcsn_sim.model.cosmology import FIDUCIAL

_FEWEST_SUPERNOVAE = 10  # with fewer, the covariance of mB, x1 and c is mostly noise
_SAME_ZERO_POINT = 1.0  # magnitudes; conventions for H0 differ by less, and mB from μ by 19
_PRIOR_DRAWS = 200  # show how far a survey's offset can reach


def check_data(problem: Problem, needs_errors: bool = True) -> None:
    """Without `needs_errors`, a Hubble diagram may have none."""
    for survey in problem.surveys:
        if survey.observations is None:
            raise InputError(f"{problem.origin}: {survey.label}: data: is required for a run")
    if problem.diagram:
        _check_distances(problem, problem.diagram, needs_errors)
    elif problem.surveys:
        _check_fits(problem)


def _check_fits(problem: Problem) -> None:
    data, origin = problem.data, problem.origin
    if data.supernovae < _FEWEST_SUPERNOVAE:
        raise InputError(
            f"{origin}: {data.supernovae} supernovae; a run needs {_FEWEST_SUPERNOVAE}"
        )
    if not (np.ptp(data.fits[0], axis=1) > 0).all():
        raise InputError(f"{origin}: the data's mB, x1 and c must each vary between supernovae")


def _check_distances(problem: Problem, diagram: HubbleDiagram, needs_errors: bool) -> None:
    origin = problem.origin
    if len(problem.surveys) > 1:
        _check_zero_points(problem)
    if needs_errors and not diagram.has_sound_errors:
        observations = [survey.observations for survey in problem.surveys if survey.observations]
        files = ", ".join(str(path) for part in observations for path in part.covariance_paths)
        if files:
            raise InputError(f"{files}: errors plus covariance are not positive definite")
        raise InputError(f"{origin}: without errors, only --method chi2 can run")
    if redshift_basis(diagram.sample.z, 2).shape[1] < 2 and not diagram.is_calibrator.any():
        raise InputError(f"{origin}: a Hubble diagram needs at least two different redshifts")


def _check_zero_points(problem: Problem) -> None:
    """The surveys must be on one scale, at some values that their offsets may take."""
    theta: Floats = np.empty((1, 0))  # model choice may ask about a model with nothing to infer
    if problem.priors:
        theta = problem.prior.draw(_PRIOR_DRAWS, np.random.default_rng(0))
    inputs = problem.inputs(problem.parameters.expand(theta))
    lowest, highest = [], []
    for survey, data, values in zip(problem.surveys, problem.data_by_survey, inputs, strict=True):
        zero_point = np.median(data["mu"][0] - survey.sample.distances.modulus(**FIDUCIAL))
        offsets = np.median(np.atleast_2d(survey.model.offset(survey.sample, values)), axis=1)
        lowest.append(zero_point - np.nanmax(offsets))
        highest.append(zero_point - np.nanmin(offsets))
    if (gap := max(lowest) - min(highest)) > _SAME_ZERO_POINT:
        fainter = problem.surveys[lowest.index(max(lowest))]
        brighter = problem.surveys[highest.index(min(highest))]
        raise InputError(
            f"{problem.origin}: {fainter.label} is fainter than {brighter.label}: their zero "
            f"points differ by {gap:.1f} mag more than any `offset` allows. Do not mix distance "
            "moduli with apparent magnitudes, or else state the difference in a survey's "
            "parameters = { offset = ... }"
        )
