"""What data must be like before any method can run. A study that only makes mocks needs none."""

import numpy as np

from abcsn.errors import InputError
from abcsn.problem import Problem
from abcsn.summaries.basis import redshift_basis
from abcsn_sim.levels.distance import HubbleDiagram

_FEWEST_SUPERNOVAE = 10  # with fewer, the covariance of mB, x1 and c is mostly noise
_SAME_ZERO_POINT = 1.0  # magnitudes; conventions for H0 differ by less, and mB from μ by 19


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
    offsets = [
        np.median(data["mu"][0] - survey.sample.distances.modulus(Om=0.3))
        for survey, data in zip(problem.surveys, problem.data_by_survey, strict=True)
    ]
    if np.ptp(offsets) > _SAME_ZERO_POINT:
        raise InputError(
            f"{origin}: the surveys share one magnitude offset, but their zero points differ by "
            f"{np.ptp(offsets):.1f} mag; do not mix distance moduli with apparent magnitudes"
        )
    if needs_errors and not diagram.has_sound_errors:
        observations = [survey.observations for survey in problem.surveys if survey.observations]
        files = ", ".join(str(path) for part in observations for path in part.covariance_paths)
        if files:
            raise InputError(f"{files}: errors plus covariance are not positive definite")
        raise InputError(f"{origin}: without errors, only --method chi2 can run")
    if redshift_basis(diagram.sample.z, 2).shape[1] < 2 and not diagram.is_calibrator.any():
        raise InputError(f"{origin}: a Hubble diagram needs at least two different redshifts")
