"""Run ABC on a study's problem."""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from abcsn.engines.threads import Map, thread_map
from abcsn.errors import InputError
from abcsn.inference.driver import NoSuccessError, Progress, smc
from abcsn.posterior import Posterior
from abcsn.results.store import RunStore, Totals
from abcsn.study.parameters import ParameterSet
from abcsn.study.problem import Problem
from abcsn_sim.arrays import Floats
from abcsn_sim.kernels.layout import STAGES
from abcsn_sim.levels.survey import list_counts

# Enough work to hide Python's overhead, and little enough to stay in cache.
_SUPERNOVAE_PER_TASK = 24_000
_MOST_PER_TASK = 64
_TOLERATED_FAILURE = 0.01


@dataclass
class AbcRun:
    problem: Problem
    parameters: ParameterSet
    sizes: list[int]  # of the surveys
    origin: str
    counts: Counter[str] = field(default_factory=Counter)
    started: float = field(default_factory=time.perf_counter)

    def totals(self) -> Totals:
        return {"seconds": time.perf_counter() - self.started} | {s: self.counts[s] for s in STAGES}

    def run(
        self,
        simulations: int,
        seed: int,
        workers: int | None,
        progress: Callable[[Progress], None] | None,
        store: RunStore | None,
    ) -> Posterior:
        try:
            with thread_map(workers) as parallel_map:
                posterior = smc(
                    lambda theta, rng: self._simulate(theta, rng, parallel_map),
                    self.parameters.priors,
                    self.problem.observed,
                    simulations,
                    seed,
                    summary_names=self.problem.names,
                    progress=progress,
                    journal=store,
                )
        except NoSuccessError:
            cause = "the priors hold no universe that reaches these redshifts"
            if self.counts.total():
                cause = f"selection and cuts keep too little: {list_counts(self.counts)}"
            raise InputError(f"{self.origin}: no simulation could be completed; {cause}") from None
        totals = store.all_totals() if store else self.totals()
        seconds = totals.pop("seconds")
        counts = {stage: int(count) for stage, count in totals.items() if count}
        posterior = replace(posterior, seconds=seconds, counts=counts)
        self._check_no_hidden_prior(posterior)
        return posterior

    def _simulate(self, theta: Floats, rng: np.random.Generator, parallel_map: Map) -> Floats:
        # Keys are drawn before the batch is shared out, so the number of workers changes nothing.
        keys = rng.integers(2**64, size=(len(theta), len(self.sizes)), dtype=np.uint64)
        values = self.parameters.expand(theta)
        task = self.problem.task_for(values, keys)
        step = int(np.clip(_SUPERNOVAE_PER_TASK // sum(self.sizes), 1, _MOST_PER_TASK))
        parts = [slice(start, start + step) for start in range(0, len(theta), step)]
        results = list(
            parallel_map(lambda p: task({name: v[p] for name, v in values.items()}, keys[p]), parts)
        )
        for _, counts in results:
            self.counts.update(counts)
        return np.vstack([summaries for summaries, _ in results])

    def _check_no_hidden_prior(self, posterior: Posterior) -> None:
        if posterior.counts and posterior.converged and posterior.failed_share > _TOLERATED_FAILURE:
            raise InputError(
                f"{self.origin}: {posterior.failed_share:.0%} of simulations near the posterior "
                f"ran out of tries, which would bias it ({list_counts(posterior.counts)}). Check "
                "the selection and cuts, or raise abc.patience tenfold"
            )
