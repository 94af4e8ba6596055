"""Sample the exact likelihood of a task that has nothing to simulate, such as probes alone."""

from functools import cached_property

import numpy as np

from abcsn.errors import InputError
from abcsn.inference.algorithm import Outcome, Simulating, Task, population_of
from abcsn.inference.estimate import Estimate
from abcsn.inference.history import Generation, Simulations
from abcsn.inference.mixture import Mixture
from abcsn.inference.tempering import Draws, sample_weighted
from abcsn.posterior import Floats, Population

_PARTICLES = 8000


class ExactSampling:
    """An `Algorithm` with no generations."""

    finished = True

    def __init__(self, task: Task) -> None:
        self.task = task
        self.populations: list[Population] = []

    def next_generation(self, driver: Simulating) -> Generation:
        raise AssertionError("it is finished from the start")

    def absorb(self, generation: Generation) -> None:
        raise AssertionError("it stores no generations")

    @cached_property
    def draws(self) -> Draws:
        start = Mixture.standard(len(self.task.prior.names))
        draws = sample_weighted(self._log_likelihood, start, _PARTICLES, self.task.rng(0, 0))
        if draws is None:
            raise InputError("the likelihood is zero over nearly all of the prior")
        return draws

    def outcome(self) -> Outcome:
        draws, rng = self.draws, self.task.rng(0, 1)
        estimate = Estimate.sampled("exact likelihood", draws, self._log_likelihood, self.task, rng)
        theta = self.task.prior.parameters(draws.points)
        particles = Simulations(draws.points, theta, np.empty((len(theta), 0)))
        self.populations = [population_of(theta, draws.weights, np.zeros(len(theta)), 0.0, 0)]
        return Outcome(
            particles=particles,
            weights=draws.weights,
            draws=estimate.draws,
            near=particles[:0],
            converged=not estimate.doubt,
            stop_reason=estimate.doubt or "nothing to simulate; from the exact likelihood",
            statistics={"ess": estimate.ess},
        )

    def _log_likelihood(self, points: Floats) -> Floats:
        return self.task.log_exact(self.task.prior.parameters(points))
