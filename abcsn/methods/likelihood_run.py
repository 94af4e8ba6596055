"""Run a likelihood method on a study's problem."""

import math
import time
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count

import numpy as np

from abcsn.errors import InputError
from abcsn.inference.driver import Progress, ProgressCallback
from abcsn.inference.options import one_of
from abcsn.inference.prior import prior_ranges
from abcsn.likelihood.memory import Memory, job_name, no_memory
from abcsn.likelihood.samplers import check_sampler, sample
from abcsn.likelihood.samplers.optimise import best_point
from abcsn.likelihood.samplers.target import Target
from abcsn.methods.abc import StudySimulator
from abcsn.methods.fit_statistics import with_fit
from abcsn.methods.likelihoods import (
    Likelihood,
    latent_columns,
    likelihood_of,
)
from abcsn.methods.scatter import with_scatter_set
from abcsn.methods.scope import METHODS, inferred_by, unused_by
from abcsn.methods.synthetic import SyntheticRun
from abcsn.posterior import STORED_DRAWS, Floats, Posterior
from abcsn.runs.store import RunStore

DEFAULT_SAMPLER = "ensemble"

_STREAM = 2**31 + 2  # beside those of mocks and selection studies
_FOR_NOISY_LIKELIHOODS = ("ensemble", "metropolis", "gibbs")
_LATENT_DRAWS, _IDENTIFYING_POINTS = 200, 16


@dataclass
class LikelihoodRun:
    simulator: StudySimulator
    method: str
    sampler: str
    seed: int
    progress: ProgressCallback | None = None
    _likelihood: Likelihood | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        ensemble = self.simulator.ensemble
        one_of("method", self.method, METHODS[1:])
        check_sampler(self.sampler)
        if not inferred_by(self.method, ensemble):
            raise InputError(f"{ensemble.origin}: parameters: {self.method} has none to infer")
        fresh = self.method == "synthetic" and ensemble.spec.synthetic.fresh
        if fresh and self.sampler not in _FOR_NOISY_LIKELIHOODS:
            raise InputError(
                f"{ensemble.origin}: synthetic.fresh: a likelihood that is estimated afresh needs "
                f"one of the samplers {', '.join(_FOR_NOISY_LIKELIHOODS)}"
            )
        self._rng = np.random.default_rng([self.seed, _STREAM])

    def run(self, budget: int, store: RunStore | None = None) -> Posterior:
        started, ensemble = time.perf_counter(), self.simulator.ensemble
        with store.evaluations() if store else nullcontext(no_memory) as memory:
            if self.method == "synthetic":
                sample = partial(self._sample_synthetic, memory)
                run = SyntheticRun(self.simulator, self.seed, self.progress, sample)
                posterior = run.run(budget, store)
            else:
                posterior = self._fit(memory)
        unused = tuple(unused_by(self.method, ensemble))
        return replace(posterior, unused=unused, seconds=time.perf_counter() - started)

    def latents(self, posterior: Posterior) -> dict[str, np.ndarray]:
        likelihood = self._likelihood or likelihood_of(self.method, self.simulator, self._rng)
        return latent_columns(likelihood, posterior.samples[:_LATENT_DRAWS])

    def _fit(self, memory: Memory) -> Posterior:
        likelihood = likelihood_of(self.method, self.simulator, self._rng, memory)
        if self.method == "chi2":
            likelihood = with_scatter_set(likelihood, memory)
        self._likelihood, target = likelihood, likelihood.target(memory)
        posterior, points = self._sample(target)
        return with_fit(posterior, likelihood, target, best_point(target, points))

    def _sample_synthetic(self, memory: Memory, target: Target) -> tuple[Posterior, Floats]:
        """An emulator changes with the budget, so its work is stored under its own values."""
        known = np.zeros((1, target.dimension)) if target.start is None else target.start
        heights = (
            np.empty(0) if target.noisy else target.log_likelihood(known[:_IDENTIFYING_POINTS])
        )
        target.memory, target.job = memory, job_name("synthetic", known, heights)
        return self._sample(target)

    def _sample(self, target: Target) -> tuple[Posterior, Floats]:
        spec, rounds = self.simulator.ensemble.spec.sampling, count(-1, -1)
        target.wanted = spec.effective_samples or target.wanted
        target.most_evaluations = target.most_evaluations if target.noisy else spec.evaluations

        def report(ess: float) -> None:
            if self.progress:
                done = int(min(ess, target.wanted))
                self.progress(Progress(done, target.wanted, next(rounds), math.nan, ess))

        target.report = report
        try:
            draws = sample(self.sampler, target, self._rng)
        except InputError as error:
            raise InputError(f"{self.simulator.ensemble.origin}: {error}") from None
        rows, priors = self._rng.permutation(len(draws.points)), self.simulator.parameters.priors
        points = draws.points[np.resize(rows, STORED_DRAWS if len(rows) > 1 else 1)]
        posterior = Posterior(
            names=target.space.names,
            ranges=prior_ranges({name: priors[name] for name in target.space.names}),
            samples=target.space.parameters(points),
            seconds=0.0,
            stop_reason=draws.stop_reason,
            converged=bool(draws.converged),
            warnings=draws.warnings,
            method=self.method,
            sampler=self.sampler,
            statistics={"ess": draws.ess, "evaluations": target.evaluations} | draws.statistics,
        )
        return posterior, points
