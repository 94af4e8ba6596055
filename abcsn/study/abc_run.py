"""Run ABC on a study's problem."""

from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np

from abcsn.engines.pyabc_bridge import run_pyabc
from abcsn.engines.threads import Map
from abcsn.errors import InputError
from abcsn.inference.driver import Driver, NoSuccessError, ProgressCallback
from abcsn.inference.history import Journal
from abcsn.inference.options import Options, make_task
from abcsn.inference.prior import Prior
from abcsn.posterior import Posterior
from abcsn.study.parameters import ParameterSet
from abcsn.study.problem import Problem
from abcsn_sim.arrays import Floats, Keys
from abcsn_sim.levels.survey import list_counts

ENGINES = ("native", "pyabc")

# Enough work to hide Python's overhead, and little enough to stay in cache.
_SUPERNOVAE_PER_TASK = 24_000
_MOST_PER_TASK = 64
TOLERATED_FAILURE = 0.01
_MOCK_BATCH, _MOCK_BATCHES = 8, 100


@dataclass(frozen=True)
class StudySimulator:
    """A study as `simulate(theta, rng) -> summaries`, with the summaries of its data."""

    problem: Problem
    parameters: ParameterSet
    sizes: list[int]  # of the surveys
    origin: str
    parallel_map: Map
    counts: Counter[str] = field(default_factory=Counter)  # of tries, by the stage reached

    @property
    def observed(self) -> Floats:
        return self.problem.observed

    @property
    def names(self) -> list[str]:
        return self.problem.summary.names

    def __call__(self, theta: Floats, rng: np.random.Generator) -> Floats:
        # Keys are drawn before the batch is shared out, so the number of workers changes nothing.
        values, keys = self.parameters.expand(theta), self._keys(len(theta), rng)
        simulate = self.problem.simulator_for(values, keys)

        def work(part: slice) -> tuple[Floats, Counter[str]]:
            data, counts = simulate({name: v[part] for name, v in values.items()}, keys[part])
            return self.problem.summarise(data), counts

        step = int(np.clip(_SUPERNOVAE_PER_TASK // sum(self.sizes), 1, _MOST_PER_TASK))
        parts = [slice(start, start + step) for start in range(0, len(theta), step)]
        results = list(self.parallel_map(work, parts) if len(parts) > 1 else map(work, parts))
        for _, counts in results:
            self.counts.update(counts)
        return np.vstack([summaries for summaries, _ in results])

    def with_mock_data(self, rng: np.random.Generator) -> tuple[Floats, "StudySimulator"]:
        """Parameters from the prior, and this simulator with a mock of theirs as its data."""
        prior = Prior(self.parameters.priors)
        for _ in range(_MOCK_BATCHES):
            theta, keys = prior.draw(_MOCK_BATCH, rng), self._keys(_MOCK_BATCH, rng)
            values = self.parameters.expand(theta)
            data, _ = self.problem.simulator_for(values, keys)(values, keys)
            for row in np.flatnonzero(np.isfinite(data).reshape(len(data), -1).all(axis=1)):
                return theta[row], replace(
                    self, problem=self.problem.observing(data[row].astype(float))
                )
        raise InputError(
            f"{self.origin}: selection and cuts keep too little to draw a mock from the prior"
        )

    def _keys(self, count: int, rng: np.random.Generator) -> Keys:
        return rng.integers(2**64, size=(count, len(self.sizes)), dtype=np.uint64)


def run_abc(
    simulator: StudySimulator,
    options: Options,
    budget: int,
    seed: int,
    engine: str = "native",
    progress: ProgressCallback | None = None,
    journal: Journal | None = None,
) -> Posterior:
    task = make_task(simulator.parameters.priors, simulator.observed, budget, seed)
    try:
        if engine == "pyabc":
            posterior = run_pyabc(
                simulator, task, options.settings(budget), simulator.names, progress, journal
            )
        else:
            driver = Driver(simulator, task, options.start(task), progress, journal)
            driver.run()
            posterior = driver.posterior(simulator.names)
    except NoSuccessError:
        cause = "the priors hold no universe that reaches these redshifts"
        if simulator.counts.total():
            cause = f"selection and cuts keep too little: {list_counts(simulator.counts)}"
        raise InputError(f"{simulator.origin}: no simulation could be completed; {cause}") from None
    edges = simulator.parameters.edge_warnings(posterior.summary()) if posterior.converged else []
    return replace(posterior, counts=dict(simulator.counts), warnings=(*posterior.warnings, *edges))


def check_no_hidden_prior(posterior: Posterior, origin: str) -> None:
    if posterior.counts and posterior.converged and posterior.failed_share > TOLERATED_FAILURE:
        raise InputError(
            f"{origin}: {posterior.failed_share:.0%} of simulations near the posterior ran out of "
            f"tries, which would bias it ({list_counts(posterior.counts)}). Check the selection "
            "and cuts, or raise abc.patience tenfold"
        )
