"""Whether simulations that failed have biased a posterior.

A simulation fails in two ways. At impossible parameters, where H(z)² is negative or a formula has
no value, the posterior is rightly zero. But to reject one that ran out of tries is a second prior.
"""

import numpy as np

from abcsn.errors import InputError
from abcsn.inference.tuning import TOLERABLE_FAILURE
from abcsn.posterior import Posterior
from abcsn.problem import Problem
from abcsn.simulation import SupernovaSimulator
from abcsn_sim.arrays import Bools, Floats, new_keys
from abcsn_sim.levels.packing import is_impossible
from abcsn_sim.levels.survey import list_counts

_DRAWS = 400  # so that TOLERABLE_FAILURE is several of them
_BATCHES = 20  # which bound the memory
_WIDENING = 2  # of the posterior, to reach past the edge at which simulations fail


def check_few_failures(posterior: Posterior, problem: Problem) -> None:
    """Raise `InputError` if failures near the posterior make it wrong."""
    is_from_simulations = bool(posterior.counts) and posterior.converged
    if not is_from_simulations or posterior.failed_share <= TOLERABLE_FAILURE:
        return
    draws = posterior.draw(_DRAWS, 0)
    if (share := _impossible(problem, draws).mean()) > TOLERABLE_FAILURE:
        raise InputError(
            f"{problem.origin}: {share:.0%} of this posterior lies where a formula has no value or "
            "H(z)² is negative. Narrow the priors to leave that out"
        )
    if not _fails_only_where_impossible(problem, _widened(draws, problem)):
        raise InputError(
            f"{problem.origin}: {posterior.failed_share:.0%} of simulations near the posterior ran "
            f"out of tries, which would bias it ({list_counts(posterior.counts)}). Check the "
            "selection and cuts, or raise abc.patience tenfold"
        )


def _widened(draws: Floats, problem: Problem) -> Floats:
    """The draws [draw, parameter], moved away from their mean but kept within the priors."""
    mean = draws.mean(axis=0)
    low, high = np.transpose([prior.support() for prior in problem.priors.values()])
    moved = mean + _WIDENING * (draws - mean)
    return np.where((low < moved) & (moved < high), moved, draws)


def _impossible(problem: Problem, theta: Floats) -> Bools:
    """[draw]: whether any survey cannot be simulated at all."""
    parts = []
    for batch in np.array_split(theta, _BATCHES):
        keys = np.zeros(len(batch), np.uint64)  # they draw only systematic errors
        inputs = problem.inputs(problem.parameters.expand(batch))
        by_survey = [
            is_impossible(survey.simulator.populations(values, keys))
            for survey, values in zip(problem.fitted_surveys, inputs, strict=True)
        ]
        parts.append(np.any(by_survey, axis=0))
    return np.concatenate(parts)


def _fails_only_where_impossible(problem: Problem, theta: Floats) -> bool:
    impossible = _impossible(problem, theta)
    if not impossible.any():
        return False
    simulator, rng = SupernovaSimulator(problem), np.random.default_rng(0)
    complete: list[bool] = []
    for batch in filter(len, np.array_split(theta[~impossible], _BATCHES)):
        values = problem.parameters.expand(batch)
        keys = new_keys(rng, len(batch), len(problem.surveys))
        complete.extend(
            simulator.simulate(values, keys, simulator.limits(values, keys))[0].complete
        )
    return bool(1 - np.mean(complete) <= TOLERABLE_FAILURE)
