"""The SMC-ABC loop: propose, simulate, weigh, lower ε."""

import math
import operator
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import ThreadpoolController

from abcsn.errors import InputError
from abcsn.inference.assessment import Assessment, assess
from abcsn.inference.history import Generation, History, Journal, with_defence
from abcsn.inference.mixture import Mixture
from abcsn.inference.prior import Prior
from abcsn.inference.proposal import propose
from abcsn.inference.verdict import conclude
from abcsn.posterior import Floats, Posterior

Simulator = Callable[[Floats, np.random.Generator], ArrayLike]

MOST_SIMULATIONS = 2_000_000

# Small, cautious generations find the posterior; large ones then fill it.
_EXPLORING_SHARE = 0.3
_EXPLORING_GENERATIONS, _FILLING_GENERATIONS = 6, 4
_CAUTIOUS_TEMPERATURE = 4.0
_BATCH = 512
_FAILURES_TO_GIVE_UP = 1500


class NoSuccessError(InputError):
    """No simulation gave finite summaries."""


@dataclass(frozen=True)
class Progress:
    """The state of a run, for display. ε and ESS are NaN during the first generation."""

    simulations: int
    budget: int
    generation: int
    epsilon: float
    ess: float


def smc(
    simulate: Simulator,
    prior: Mapping[str, Any],
    observed: ArrayLike,
    simulations: int = 10_000,
    seed: int = 0,
    *,
    summary_names: Sequence[str] | None = None,
    progress: Callable[[Progress], None] | None = None,
    journal: Journal | None = None,
) -> Posterior:
    """Infer the posterior of any simulator by guided SMC-ABC.

    Args:
        simulate: `simulate(theta[n, d], rng)` returns `summaries[n, k]`. A row that is not finite
            is rejected and counted.
        prior: A frozen, continuous `scipy.stats` distribution for each parameter name.
        observed: The `k` summaries of the data.
        simulations: The budget, which is never exceeded.
        seed: The same seed gives the same samples.
        summary_names: Labels for the pulls of the misfit test.
        progress: Called after each batch of simulations.
        journal: Stores each generation, and gives back those of an earlier attempt.
    """
    started = time.perf_counter()
    run = _Run(
        simulate,
        Prior(prior),
        _checked_observation(observed),
        whole_number("simulations", simulations, 1, MOST_SIMULATIONS),
        whole_number("seed", seed, 0, math.inf),
        progress or (lambda _: None),
    )
    names = (
        [f"summary {i}" for i in range(len(run.observed))]
        if summary_names is None
        else summary_names
    )
    if len(names) != len(run.observed):
        raise InputError(f"summary_names: {len(names)} names for {len(run.observed)} summaries")
    stored = journal.read() if journal else []
    history = History.empty(len(run.prior.names), len(run.observed))
    assessment: Assessment | None = None
    epsilons: list[float] = []
    blas = ThreadpoolController()
    while stored or len(history) < run.budget:
        if stored:
            generation = stored.pop(0)
        else:
            # One BLAS thread keeps the samples independent of the machine's size.
            with blas.limit(limits=1):
                core, proposal = run.next_proposal(history, assessment)
            generation = run.simulate_generation(history, assessment, core, proposal)
            if journal:
                journal.append(generation)
        with blas.limit(limits=1):
            history = history.extended(generation)
            assessment = assess(history, run.observed)
        if assessment:
            epsilons.append(assessment.weighting.epsilon)
        run.report(len(history), history, assessment)
    with blas.limit(limits=1):
        return conclude(history, assessment, run.prior.names, names, epsilons, started)


@dataclass(frozen=True)
class _Run:
    simulate: Simulator
    prior: Prior
    observed: Floats
    budget: int
    seed: int
    progress: Callable[[Progress], None]

    def rng(self, history: History, stream: int) -> np.random.Generator:
        """Streams depend on the generation's number alone, so a resumed run repeats them."""
        return np.random.default_rng([self.seed, len(history.generations), stream])

    def exploring(self, history: History) -> bool:
        return len(history) < _EXPLORING_SHARE * self.budget

    def next_size(self, history: History) -> int:
        share = (1 - _EXPLORING_SHARE) / _FILLING_GENERATIONS
        if self.exploring(history):
            share = _EXPLORING_SHARE / _EXPLORING_GENERATIONS
        least = 100 + 3 * (len(self.prior.names) + len(self.observed))
        size, left = max(math.ceil(share * self.budget), least), self.budget - len(history)
        return left if left < 1.5 * size else size

    def next_proposal(
        self, history: History, assessment: Assessment | None
    ) -> tuple[Mixture, Mixture]:
        dimension = len(self.prior.names)
        if assessment is None:
            return Mixture.standard(dimension), Mixture.standard(dimension)
        # Wide proposals tame the weights in the tails, but cost more with each dimension.
        temperature = 1 + (_CAUTIOUS_TEMPERATURE - 1) / dimension**0.8
        # Noise that is not Gaussian may give the posterior tails that the emulator lacks.
        if self.exploring(history) or (
            assessment.weighting.converged and not assessment.emulator.gaussian
        ):
            temperature = _CAUTIOUS_TEMPERATURE
        core = propose(history, assessment, self.prior, temperature, self.rng(history, 0))
        return core, with_defence(core)

    def simulate_generation(
        self, history: History, assessment: Assessment | None, core: Mixture, proposal: Mixture
    ) -> Generation:
        points = proposal.draw(self.next_size(history), self.rng(history, 1))
        theta = self.prior.parameters(points)
        batches: list[Floats] = []
        done, succeeded = len(history), len(history) > 0
        for number, batch in enumerate(np.array_split(theta, math.ceil(len(theta) / _BATCH))):
            self.report(done, history, assessment)
            batches.append(self.simulate_batch(batch, self.rng(history, 2 + number)))
            done += len(batch)
            succeeded |= bool(np.isfinite(batches[-1]).any())
            if not succeeded and done >= min(len(theta), _FAILURES_TO_GIVE_UP):
                raise NoSuccessError(
                    f"none of the first {done:,} simulations from the prior gave finite summaries"
                )
        return Generation(core, proposal, points, theta, np.vstack(batches))

    def simulate_batch(self, theta: Floats, rng: np.random.Generator) -> Floats:
        summaries = np.array(self.simulate(theta.copy(), rng), dtype=float)
        shape = len(theta), len(self.observed)
        if summaries.shape == shape[:1] and shape[1] == 1:
            summaries = summaries[:, None]
        if summaries.shape != shape:
            raise InputError(
                f"the simulator returned shape {summaries.shape} for {shape[0]} parameter sets; "
                f"with {shape[1]} observed summaries it must return {shape}"
            )
        summaries[~np.isfinite(summaries).all(axis=1)] = np.nan
        return summaries

    def report(self, done: int, history: History, assessment: Assessment | None) -> None:
        weighting = assessment.weighting if assessment else None
        epsilon, ess = (weighting.epsilon, weighting.ess) if weighting else (math.nan, math.nan)
        self.progress(Progress(done, self.budget, len(history.generations), epsilon, ess))


def _checked_observation(observed: ArrayLike) -> Floats:
    values = np.atleast_1d(np.squeeze(np.array(observed, dtype=float)))
    if values.ndim != 1 or not len(values) or not np.isfinite(values).all():
        raise InputError("observed: expected a one-dimensional array of finite summaries")
    return values


def whole_number(name: str, value: Any, low: int, high: float) -> int:
    try:
        number = operator.index(
            int(value) if isinstance(value, float) and value.is_integer() else value
        )
    except TypeError:
        raise InputError(f"{name}: expected a whole number, not {value!r}") from None
    if not low <= number <= high:
        raise InputError(f"{name}: {number:,} is outside the range {low} to {high:,}")
    return number
