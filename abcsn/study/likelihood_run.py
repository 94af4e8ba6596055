"""Run a likelihood method on a study's problem."""

import math
import time
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from itertools import count

import numpy as np
from scipy.special import chdtrc

from abcsn.errors import InputError
from abcsn.inference.driver import Progress, ProgressCallback
from abcsn.inference.guided import Guided
from abcsn.inference.history import Journal
from abcsn.inference.options import make_task, one_of
from abcsn.inference.prior import prior_ranges
from abcsn.inference.verdict import NOISY
from abcsn.likelihood.samplers import check_sampler, sample
from abcsn.likelihood.samplers.optimise import best_fit
from abcsn.likelihood.samplers.target import Space, Target
from abcsn.likelihood.synthetic import Emulated, Fresh
from abcsn.posterior import CHI2_MISFIT_P, STORED_DRAWS, Floats, Posterior
from abcsn.results.store import RunStore
from abcsn.study.abc_run import StudySimulator, drive
from abcsn.study.likelihoods import (
    Likelihood,
    latent_columns,
    likelihood_of,
)
from abcsn.study.scope import METHODS, inferred_by, unused_by

DEFAULT_SAMPLER = "ensemble"

_STREAM = 2**31 + 2  # beside those of mocks and selection studies
_FOR_NOISY_LIKELIHOODS = ("ensemble", "metropolis", "gibbs")
_MOST_PILOTS, _FRESH_SAMPLES = 10_000, 400
_LATENT_DRAWS, _CANDIDATES = 200, 200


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
        if self.method == "synthetic":
            posterior = self._synthetic(budget, store)
        else:
            self._likelihood = likelihood_of(self.method, self.simulator, self._rng)
            target = self._likelihood.target()
            with store.evaluations() if store else nullcontext() as target.memory:
                posterior, points = self._sample(target)
                posterior = _with_fit(posterior, self._likelihood, target, points)
        unused = tuple(unused_by(self.method, ensemble))
        return replace(posterior, unused=unused, seconds=time.perf_counter() - started)

    def latents(self, posterior: Posterior) -> dict[str, np.ndarray]:
        likelihood = self._likelihood or likelihood_of(self.method, self.simulator, self._rng)
        return latent_columns(likelihood, posterior.samples[:_LATENT_DRAWS])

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

    def _synthetic(self, budget: int, journal: Journal | None) -> Posterior:
        """SMC-ABC's own guided simulations find the posterior, and train the emulator there."""
        simulator, spec = self.simulator, self.simulator.ensemble.spec.synthetic
        pilots = min(budget // 3, _MOST_PILOTS) if spec.fresh else budget
        task = make_task(simulator.parameters.priors, simulator.observed, max(pilots, 1), self.seed)
        guided = Guided(task)
        pilot = drive(simulator, task, guided, self.progress, journal)
        near = guided.history.split()[0] if guided.history and guided.assessment else None
        if near is None or len(near) < 10 * len(pilot.names):
            raise InputError(
                f"{simulator.ensemble.origin}: too few simulations succeeded to emulate"
            )
        emulated = Emulated.of(near, simulator.observed)
        target = Target(Space.of(simulator.parameters.priors), emulated.log_likelihood, 4096)
        # Chains start near the emulator's own peak, among the simulations that it learned from.
        target.start = near.points[
            np.argsort(-target.log_posterior(near.points))[
                : max(len(near) // 3, 5 * len(pilot.names))
            ]
        ]
        posterior, points = self._sample(target)
        if not spec.fresh:
            top = target.space.parameters(_best_point(target, points))
            posterior = replace(
                posterior, best_fit=dict(zip(posterior.names, top.tolist(), strict=True))
            )
        else:
            size = emulated.emulator.moved
            repeats = max(spec.repeats or 30 + 2 * size**2, size + 4)
            fresh = Fresh(emulated.emulator, simulator, repeats, self._rng)
            most = (budget - pilots) // repeats
            if most < (least := 10 * max(8, 2 * len(pilot.names) + 2)):
                raise InputError(
                    f"{simulator.ensemble.origin}: synthetic.fresh: at {repeats} repeats, the "
                    f"budget must be over {_MOST_PILOTS + least * repeats:,} simulations"
                )
            target = Target(
                target.space, fresh.log_likelihood, 4096, map, points, True, _FRESH_SAMPLES, most
            )
            posterior, pilots = self._sample(target)[0], pilots + fresh.spent
        checks = (
            "summary_names",
            "observed",
            "predictive",
            "misfit_p",
            "pulls",
            "n_failed",
            "failed_share",
        )
        statistics = {k: v for k, v in posterior.statistics.items() if "evidence" not in k}
        return replace(
            posterior,
            **{name: getattr(pilot, name) for name in checks},
            n_simulations=pilots if spec.fresh else pilot.n_simulations,
            counts=dict(simulator.counts),
            statistics=statistics,
            converged=posterior.converged and pilot.converged,
            stop_reason=(posterior if pilot.converged else pilot).stop_reason,
            warnings=(*(w for w in pilot.warnings if not w.endswith(NOISY)), *posterior.warnings),
        )


def _best_point(target: Target, points: Floats) -> Floats:
    candidates = points[:_CANDIDATES]
    return best_fit(target, candidates[target.log_likelihood(candidates).argmax()])


def _with_fit(
    posterior: Posterior, likelihood: Likelihood, target: Target, points: Floats
) -> Posterior:
    """Add the best fit, and the statistics of it."""
    point, terms, warnings = _best_point(target, points)[None], likelihood.terms, posterior.warnings
    theta, height = target.space.parameters(point), float(target.log_likelihood(point)[0])
    size = sum(term.size for term in terms)
    free = len(posterior.names) + sum(term.marginalised for term in terms)
    statistics = {
        "log_likelihood": height,
        "aic": 2 * (free - height),
        "bic": free * math.log(size) - 2 * height,
    }
    if all(term.chi2 for term in terms):
        values = likelihood.values()(theta, np)
        chi2, dof = sum(float(term.chi2(values)[0]) for term in terms if term.chi2), size - free
        statistics |= {"chi2": chi2, "dof": dof}
        if dof > 0:
            statistics |= {"chi2_per_dof": chi2 / dof, "p_value": (p := float(chdtrc(dof, chi2)))}
            misfit = f"The model does not fit: χ² = {chi2:.1f} for {dof} degrees of freedom."
            warnings += (misfit,) * (p < CHI2_MISFIT_P)
    best = dict(zip(posterior.names, theta[0].tolist(), strict=True))
    return replace(
        posterior, best_fit=best, statistics=posterior.statistics | statistics, warnings=warnings
    )
