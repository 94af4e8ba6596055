"""Run synthetic likelihood on a study's problem."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from abcsn.errors import InputError
from abcsn.inference.driver import ProgressCallback
from abcsn.inference.emulator import Emulator
from abcsn.inference.guided import Guided
from abcsn.inference.history import Journal
from abcsn.likelihood.samplers.optimise import best_point
from abcsn.likelihood.samplers.target import Space, Target
from abcsn.likelihood.synthetic import Emulated, Fresh
from abcsn.likelihood.term import Backend
from abcsn.methods.abc import StudySimulator, drive
from abcsn.methods.likelihoods import Likelihood
from abcsn.posterior import FewSamples, Floats, Posterior

_MOST_PILOTS, _FRESH_SAMPLES = 10_000, 400
_ROWS = 4096
_PILOTS_CHECKS = (
    *("summary_names", "observed", "predictive", "misfit_p", "pulls"),
    *("n_failed", "failed_share"),
)


@dataclass(frozen=True)
class SyntheticRun:
    simulator: StudySimulator
    seed: int
    progress: ProgressCallback | None
    sample: Callable[[Target], tuple[Posterior, Floats]]  # gives the points of its samples too

    def run(self, budget: int, journal: Journal | None) -> Posterior:
        """SMC-ABC's own guided simulations find the posterior, and train the emulator there."""
        simulator, spec = self.simulator, self.simulator.ensemble.spec.synthetic
        if not simulator.ensemble.surveys:
            return self._with_best_fit(self._probes().target())
        pilots = min(budget // 3, _MOST_PILOTS) if spec.fresh else budget
        task = replace(simulator.guided_task(max(pilots, 1), self.seed), summaries_are_final=True)
        guided = Guided(task)
        pilot = drive(simulator.without_probes(), task, guided, self.progress, journal)
        emulation = guided.assessment.emulation if guided.assessment else None
        if not (emulation and guided.estimate) or len(emulation.training) < 10 * len(pilot.names):
            raise InputError(
                f"{simulator.ensemble.origin}: too few simulations succeeded to emulate"
            )
        target = self._target(Emulated.of(emulation.emulator, emulation.training).log_likelihood)
        target.start = guided.estimate.draws[: len(emulation.training)]
        simulations, doubt = pilot.n_simulations, "" if pilot.converged else pilot.stop_reason
        if spec.fresh:
            posterior, spent = self._fresh(emulation.emulator, target.start, budget - pilots)
            simulations += spent
        else:
            posterior = self._with_best_fit(target)
            if guided.estimate.gaussian is None:
                doubt = doubt or "the summaries are not Gaussian; use the method abc"
        warnings = [text for text in pilot.warnings if not isinstance(text, FewSamples)]
        return replace(
            posterior,
            **{name: getattr(pilot, name) for name in _PILOTS_CHECKS},
            n_simulations=simulations,
            counts=dict(simulator.counts),
            statistics={k: v for k, v in posterior.statistics.items() if "evidence" not in k},
            converged=posterior.converged and not doubt,
            stop_reason=doubt or posterior.stop_reason,
            warnings=(*warnings, *posterior.warnings),
        )

    def _fresh(self, emulator: Emulator, start: Floats, budget: int) -> tuple[Posterior, int]:
        """The posterior, and the simulations that it took."""
        ensemble, size = self.simulator.ensemble, emulator.moved
        repeats = max(ensemble.spec.synthetic.repeats or 30 + 2 * size**2, size + 4)
        if budget // repeats < (least := 10 * max(8, 2 * start.shape[1] + 2)):
            raise InputError(
                f"{ensemble.origin}: synthetic.fresh: at {repeats} repeats, the "
                f"budget must be over {_MOST_PILOTS + least * repeats:,} simulations"
            )
        fresh = Fresh(emulator, self.simulator.without_probes(), repeats, self.seed)
        target = replace(
            self._target(fresh.log_likelihood),
            start=start,
            noisy=True,
            wanted=_FRESH_SAMPLES,
            most_evaluations=budget // repeats,
        )
        return self.sample(target)[0], target.evaluations * repeats

    def _probes(self) -> Likelihood:
        return Likelihood(self.simulator, list(self.simulator.parameters.inferred), [])

    def _target(self, supernovae: Callable[[Any, Any, Backend], Any]) -> Target:
        """The probes enter by their exact likelihood."""
        parts = [supernovae]
        if self.simulator.ensemble.probes:
            parts.append(self._probes().target().function)

        def log_likelihood(points: Any, theta: Any, backend: Backend) -> Any:
            return sum(part(points, theta, backend) for part in parts)

        return Target(Space.of(self.simulator.parameters.priors), log_likelihood, _ROWS)

    def _with_best_fit(self, target: Target) -> Posterior:
        posterior, points = self.sample(target)
        top = target.space.parameters(best_point(target, points)).tolist()
        return replace(posterior, best_fit=dict(zip(posterior.names, top, strict=True)))
