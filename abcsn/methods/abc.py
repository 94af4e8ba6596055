"""Run ABC on a study's problem."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice

import numpy as np

from abcsn.build.ensemble import Ensemble
from abcsn.build.parameters import ParameterSet
from abcsn.build.problem import Problem
from abcsn.engines.pool import Pool, Spread
from abcsn.engines.pyabc_bridge import run_pyabc
from abcsn.errors import InputError
from abcsn.inference.algorithm import Algorithm, Task
from abcsn.inference.driver import Batch, Driver, NoSuccessError, ProgressCallback
from abcsn.inference.estimator import TOLERABLE_FAILURE
from abcsn.inference.history import Journal
from abcsn.inference.options import Options, make_task
from abcsn.inference.prior import Prior
from abcsn.likelihood.term import NUMPY
from abcsn.posterior import Posterior
from abcsn_sim.arrays import Floats, Keys, new_keys
from abcsn_sim.levels.survey import PILOTS, list_counts
from abcsn_sim.model.sample import Parameters

ENGINES = ("native", "pyabc")

_TASKS_TOGETHER = 16
_MOCK_BATCH, _MOCK_BATCHES = 8, 100


@dataclass(frozen=True)
class StudySimulator:
    """A study as `simulate(theta, rng) -> summaries`, with the summaries of its data."""

    problem: Problem
    ensemble: Ensemble  # whose probes hold their own data
    pool: Pool
    counts: Counter[str] = field(default_factory=Counter)  # of tries, by the stage reached

    @property
    def parameters(self) -> ParameterSet:
        return self.ensemble.parameters

    @property
    def observed(self) -> Floats:
        return np.hstack(
            [self.problem.observed, *(probe.observed for probe in self.ensemble.probes)]
        )

    @property
    def names(self) -> list[str]:
        probed = (name for probe in self.ensemble.probes for name in probe.names)
        return [*self.problem.summary.names, *probed]

    def without_probes(self) -> "StudySimulator":
        """The supernovae alone. Its tries are counted with this simulator's."""
        return self._supernovae if self.ensemble.probes else self

    @cached_property
    def _supernovae(self) -> "StudySimulator":
        return replace(self, ensemble=replace(self.ensemble, probes=[]))

    def guided_task(self, budget: int, seed: int, observed: Floats | None = None) -> Task:
        """For `without_probes()`: the probes enter by their exact likelihood.

        `observed` replaces the data with one of this simulator's own results.
        """
        probes = self.ensemble.probes
        observed = self.observed if observed is None else observed
        ends = np.cumsum([len(self.problem.observed), *(len(probe.observed) for probe in probes)])
        summaries, *measured = np.split(observed, ends[:-1])
        probes = [
            replace(probe, observed=data) for probe, data in zip(probes, measured, strict=True)
        ]

        def log_likelihood(theta: Floats) -> Floats:
            values = self.parameters.expand(theta)
            return np.asarray(sum(probe.term().log_likelihood(values, NUMPY) for probe in probes))

        return replace(
            make_task(self.parameters.priors, observed, budget, seed),
            observed=summaries,
            exact=log_likelihood if probes else None,
            summaries_are_final=self.problem.summary.is_final,
        )

    @cached_property
    def _spread(self) -> Spread:
        return self.pool.share(self.problem.work, _TASKS_TOGETHER)

    def __call__(self, theta: Floats, rng: np.random.Generator) -> Floats:
        return next(self.each([(theta, rng)]))

    def each(self, batches: Sequence[Batch]) -> Iterator[Floats]:
        # Keys and parts are settled here, so neither the workers nor their speed change anything.
        inputs = [
            (self.parameters.expand(theta), self._keys(len(theta), rng)) for theta, rng in batches
        ]
        step = self.problem.device.task_size(self.problem.data.supernovae)
        limits = self._spread([(*_part(values, keys, 0, PILOTS), None) for values, keys in inputs])
        results = self._spread(
            [
                (*_part(values, keys, start, step), limit)
                for (values, keys), limit in zip(inputs, limits, strict=True)
                for start in range(0, len(keys), step)
            ]
        )
        for (values, keys), (_, rng) in zip(inputs, batches, strict=True):
            summaries, counts = zip(*islice(results, -(-len(keys) // step)), strict=True)
            for own in counts:
                self.counts.update(own)
            probed = [probe.simulate(values, rng) for probe in self.ensemble.probes]
            yield np.hstack([np.vstack(summaries), *probed])

    def with_mock_data(self, rng: np.random.Generator) -> tuple[Floats, "StudySimulator"]:
        """Parameters from the prior, and this simulator with a mock of theirs as its data."""
        prior = Prior(self.parameters.priors)
        for _ in range(_MOCK_BATCHES):
            theta, keys = prior.draw(_MOCK_BATCH, rng), self._keys(_MOCK_BATCH, rng)
            values = self.parameters.expand(theta)
            data, _ = self.problem.simulate(values, keys, self.problem.limits(values, keys))
            data = data.on_host()
            for row in np.flatnonzero(data.complete):
                own = {name: value[row : row + 1] for name, value in values.items()}
                probes = [probe.mock(own, rng) for probe in self.ensemble.probes]
                if all(np.isfinite(probe.observed).all() for probe in probes):
                    problem = replace(self.problem, data=data.data_sets([int(row)]))
                    ensemble = replace(self.ensemble, probes=probes)
                    return theta[row], replace(self, problem=problem, ensemble=ensemble)
        raise InputError(
            f"{self.ensemble.origin}: too few simulations from the prior succeed to draw a mock"
        )

    def _keys(self, count: int, rng: np.random.Generator) -> Keys:
        return new_keys(rng, count, len(self.ensemble.surveys))


def _part(values: Parameters, keys: Keys, start: int, size: int) -> tuple[Parameters, Keys]:
    rows = slice(start, start + size)
    return {name: value[rows] for name, value in values.items()}, keys[rows]


def run_abc(
    simulator: StudySimulator,
    options: Options,
    budget: int,
    seed: int,
    engine: str = "native",
    progress: ProgressCallback | None = None,
    journal: Journal | None = None,
) -> Posterior:
    if options.name == "guided":
        simulator, task = simulator.without_probes(), simulator.guided_task(budget, seed)
    else:
        task = make_task(simulator.parameters.priors, simulator.observed, budget, seed)
    if engine == "pyabc":
        with _failure_explained(simulator):
            settings = options.settings(budget)
            posterior = run_pyabc(simulator, task, settings, simulator.names, progress, journal)
    else:
        posterior = drive(simulator, task, options.start(task), progress, journal)
    return replace(posterior, counts=dict(simulator.counts))


def drive(
    simulator: StudySimulator,
    task: Task,
    algorithm: Algorithm,
    progress: ProgressCallback | None,
    journal: Journal | None,
) -> Posterior:
    with _failure_explained(simulator):
        driver = Driver(simulator, task, algorithm, progress, journal)
        driver.run()
        return driver.posterior(simulator.names)


@contextmanager
def _failure_explained(simulator: StudySimulator) -> Iterator[None]:
    try:
        yield
    except NoSuccessError:
        cause = "the priors hold no universe that reaches these redshifts"
        if simulator.counts.total():
            cause = f"selection and cuts keep too little: {list_counts(simulator.counts)}"
        origin = simulator.ensemble.origin
        raise InputError(f"{origin}: no simulation could be completed; {cause}") from None


def check_no_hidden_prior(posterior: Posterior, origin: str) -> None:
    if posterior.counts and posterior.converged and posterior.failed_share > TOLERABLE_FAILURE:
        raise InputError(
            f"{origin}: {posterior.failed_share:.0%} of simulations near the posterior ran out of "
            f"tries, which would bias it ({list_counts(posterior.counts)}). Check the selection "
            "and cuts, or raise abc.patience tenfold"
        )
