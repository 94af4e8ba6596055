"""Set the intrinsic scatter of a χ² fit so that χ²/dof = 1 at its best fit."""

from dataclasses import dataclass, replace

import numpy as np
import scipy
from scipy.special import ndtr

from abcsn.errors import InputError
from abcsn.likelihood.memory import Memory, no_memory
from abcsn.likelihood.samplers.optimise import best_fit, find_peaks
from abcsn.methods.sampled.likelihood import Likelihood
from abcsn.problem import Problem
from abcsn_sim.arrays import Floats
from abcsn_sim.model.parameters import base_name
from abcsn_sim.model.tripp import SCATTERING

_FIRST_GUESS, _PRECISION = 0.1, 1e-6  # magnitudes
_MOST_ROUNDS = 50  # three or four are usual, since the best fit barely depends on the scatter
_NORMAL_REACH = 3.0  # σ of a prior that is not uniform, which the scatter stays within
_WITHOUT_ERRORS = (1e-4, 10.0)  # mag; without errors, sigma_int is the whole scatter


@dataclass(frozen=True)
class Scatter:
    """A sigma_int that the study leaves free."""

    surveys: list[int]  # the indices of those that share it
    low: float
    high: float


def free_scatters(problem: Problem) -> dict[str, Scatter]:
    """By name. There are none at the distance level, whose errors are taken as given."""
    parameters, scatters = problem.parameters, {}
    for name in parameters.inferred:
        if base_name(name) != "sigma_int":
            continue
        bounds = _bounds(problem, name)
        readers = [i for i, s in enumerate(problem.surveys) if scatter_of(problem, s.name) == name]
        # JLA's errors hold its scatter, so it must not be given that of other surveys too.
        holding = [i for i in readers if problem.surveys[i].sample.errors_hold_scatter]
        if holding != readers:
            for index in holding:
                scatters[f"{problem.surveys[index].name}.sigma_int"] = Scatter([index], *bounds)
                readers.remove(index)
        scatters[name] = Scatter(readers, *bounds)
    return scatters


def scatter_of(problem: Problem, survey: str) -> str:
    """The name of the sigma_int that this survey reads."""
    return problem.parameters.source(survey, "sigma_int")


def with_scatter_set(likelihood: Likelihood, memory: Memory = no_memory) -> Likelihood:
    """Fit, solve for each scatter, and repeat. A scatter that cannot give 1 ends at its bound."""
    problem = likelihood.problem
    if problem.settings.chi2.log_determinant:
        return likelihood
    if not (free := free_scatters(problem)):
        return likelihood
    scatters = {name: float(np.clip(_FIRST_GUESS, s.low, s.high)) for name, s in free.items()}
    likelihood = replace(likelihood, scatters=scatters)
    try:
        # The scatter belongs to the data, so the run's seed has no part in it.
        point = find_peaks(likelihood.target(memory), np.random.default_rng(0))[0].point
    except InputError as error:
        raise InputError(f"{problem.origin}: {error}") from None
    for _ in range(_MOST_ROUNDS):
        target, earlier = likelihood.target(memory), likelihood.scatters
        point = best_fit(target, point)
        theta = target.space.parameters(point[None])
        scatters = {name: _solve(likelihood, theta, name, s) for name, s in free.items()}
        likelihood = replace(likelihood, scatters=scatters)
        if all(abs(scatters[name] - earlier[name]) < _PRECISION for name in free):
            break
    return likelihood


def check_scatter_can_be_set(problem: Problem, names: list[str]) -> None:
    """χ² only falls as a scatter grows. So without ln det C, only a plain sigma_int can be free."""
    parameters, advice = problem.parameters, "only with [chi2] log_determinant = true"
    in_formulas = {name for formula in parameters.formulas.values() for name in formula.names}
    of_sigma_int = parameters.acting_on("sigma_int")
    for name in parameters.inferred:
        if name in problem.probed and base_name(name) in SCATTERING:
            raise InputError(f"{problem.origin}: a probe measures {name}, which χ² infers {advice}")
        is_plain = base_name(name) == "sigma_int" and "sigma_int" not in in_formulas
        changes_errors = name in names and name in parameters.acting_on("sigma_v", "sigma_lens")
        if changes_errors or (name in of_sigma_int and not is_plain):
            raise InputError(
                f"{problem.origin}: {name} changes the scatter, so χ² can infer it {advice}"
            )


def _solve(likelihood: Likelihood, theta: Floats, name: str, scatter: Scatter) -> float:
    """Its surveys get their share of the degrees of freedom, by their number of supernovae."""
    terms = [likelihood.supernovae[index] for index in scatter.surveys]
    values = likelihood.values()(theta, np)
    dof = sum(term.size for term in terms) * likelihood.dof / likelihood.size

    def excess(sigma: float) -> float:
        """dof − χ², which rises with the scatter. A covariance that fails counts as too small."""
        tried = {**values, name: np.array([sigma])}
        chi2 = sum(term.chi2(tried)[0] for term in terms if term.chi2)
        return float(dof - chi2) if np.isfinite(chi2) else -dof

    if excess(scatter.low) >= 0:
        return scatter.low
    if excess(scatter.high) <= 0:
        return scatter.high
    return float(scipy.optimize.brentq(excess, scatter.low, scatter.high, xtol=_PRECISION / 100))


def _bounds(problem: Problem, name: str) -> tuple[float, float]:
    parameters = problem.parameters
    if problem.settings.chi2.errors == "none" and name in parameters.defaulted:
        return _WITHOUT_ERRORS
    prior = parameters.priors[name]
    is_uniform = prior.dist.name == "uniform"
    low, high = prior.support() if is_uniform else prior.ppf(ndtr([-_NORMAL_REACH, _NORMAL_REACH]))
    return float(low), float(high)
