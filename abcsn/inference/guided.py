"""Guided SMC-ABC, the default algorithm.

Each generation is drawn from the posterior of an emulator that is fitted to the earlier ones. No
simulation is discarded: all are weighted together (see `history.py` and `weights.py`).
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from abcsn.inference import tuning
from abcsn.inference.algorithm import Outcome, Task, population_of
from abcsn.inference.assessment import Assessment, Emulation, assess, emulate
from abcsn.inference.compression import Transform, as_given, learn_summaries
from abcsn.inference.discrete import dequantised
from abcsn.inference.estimate import Estimate
from abcsn.inference.estimator import Estimator
from abcsn.inference.features import Features
from abcsn.inference.gaussian import GaussianLikelihood, shape_loss
from abcsn.inference.history import Generation, History, Simulations, defensive_mixture
from abcsn.inference.proposal import propose
from abcsn.inference.twins import with_twins
from abcsn.posterior import STORED_DRAWS, Floats, Population, resample

_PROPOSING, _DRAWING, _ASSESSING, _ESTIMATING = range(4)  # streams of random numbers


class Guided:
    """An `Algorithm`. `summaries` is "given", "compressed" or "learned": see `compression.py`."""

    finished = False  # it always spends the whole budget

    def __init__(self, task: Task, summaries: str = "given") -> None:
        self.task, self.summaries = task, summaries
        if summaries != "given":
            self.task = replace(task, summaries_are_final=True)
        self.populations: list[Population] = []
        self.history: History | None = None
        self.assessment: Assessment | None = None
        self.estimate: Estimate | None = None  # once there is an outcome
        self._transform: Transform = as_given
        self.features: Features | None = None
        self._spent = 0  # simulations
        self._number = 0  # of the next generation

    def next_generation(self, simulate: Callable[[Floats], Simulations]) -> Generation:
        core, dimension = None, len(self.task.prior.names)
        if self.assessment:
            core = propose(self.assessment, self.task, self._temperature(), self._rng(_PROPOSING))
        points = defensive_mixture(core, dimension).draw(self._next_size(), self._rng(_DRAWING))
        return Generation(simulate(with_twins(points)), core)

    def absorb(self, generation: Generation) -> None:
        log_exact, rng = self.task.log_exact(generation.simulations.theta), self._rng(_ASSESSING)
        if self.history:
            self.history = self.history.extended(generation, log_exact)
        else:
            self.history = History.of(generation, log_exact)
        # The compression is then fixed, so that it cannot overfit the later simulations, which
        # carry most of the weight.
        if self.summaries != "given" and self._number < tuning.EXPLORING_GENERATIONS:
            self._transform = learn_summaries(self.summaries, self.history.near_successes(), rng)
        emulation = self._emulate_summaries_or_features(rng)
        self._number, self._spent = self._number + 1, len(self.history.simulations)
        train_in_full = self._spent >= self.task.budget or self.task.budget > tuning.LARGE_BUDGET
        self.assessment = (
            assess(emulation, self.assessment, train_in_full, rng) if emulation else None
        )
        if self.assessment:
            weighting = self.assessment.weighting
            distances = np.sqrt(self.assessment.comparison.squared.min(axis=0))
            theta = self.history.simulations.successes().theta
            self.populations.append(
                population_of(theta, weighting.weights, distances, weighting.epsilon, self._spent)
            )

    def outcome(self) -> Outcome:
        assert self.history
        particles, assessment = self.history.simulations.successes(), self.assessment
        rng = self._rng(_ESTIMATING)
        if assessment is None:
            weights = np.full(len(particles), 1 / len(particles))
            draws = particles.points[resample(weights, STORED_DRAWS, rng)]
            cause = "too few simulations succeeded, or no summary varies"
            return Outcome(particles, weights, draws, particles, False, f"budget spent; {cause}")
        raw = self._emulate(as_given, rng) if self.features else assessment.emulation
        estimator = Estimator(self.task, self.history, assessment, self.features, raw, rng)
        estimate = self.estimate = estimator.best()
        return Outcome(
            particles=particles,
            weights=assessment.weighting.weights,
            draws=estimate.draws,
            near=self.history.near_successes(),
            converged=not estimate.doubt,
            stop_reason="budget spent; " + (estimate.doubt or f"from the {estimate.source}"),
            warnings=estimate.warnings,
            unadjusted_weights=assessment.unadjusted().weights,
            failed_share=assessment.failed_share,
            statistics={"ess": estimate.ess} | estimate.statistics,
        )

    def _emulate_summaries_or_features(self, rng: np.random.Generator) -> Emulation | None:
        """Emulate the summaries, or features of them if a Gaussian would lose information."""
        assert self.history
        self.features = None
        near = self.history.near_successes()
        if not self._may_use_features(len(near)):
            return self._emulate(self._transform, rng)
        differences = self.history.twin_differences()
        if len(differences) < 2 or shape_loss(differences) <= tuning.MAX_LOSS:
            raw = self._emulate(as_given, rng)
            if raw is None or not raw.is_accurate:
                return raw
            # The posterior is about half as wide as the simulations.
            centre = near.points.mean(axis=0)
            draws = centre + (near.points - centre) / 2
            losses = GaussianLikelihood(raw.emulator).losses(raw.training, draws)
            if raw.jitter_share + losses.total <= tuning.MAX_LOSS:
                return raw
        self.features = Features.search(self.history)
        return self._emulate(self.features.leading(len(self.task.prior.names)), rng)

    def _may_use_features(self, n_near: int) -> bool:
        dimension, n_summaries = len(self.task.prior.names), len(self.task.observed)
        # Features would hardly be fewer than this, and their noise is harder to learn.
        few_summaries = max(dimension, min(2 * dimension, tuning.MAX_NOISE_DIRECTIONS))
        return (
            not self.task.summaries_are_final
            and n_summaries > few_summaries
            and dimension <= tuning.MAX_NETWORK_PARAMETERS
            and n_near >= tuning.MIN_FEATURE_SIMULATIONS
        )

    def _emulate(self, transform: Transform, rng: np.random.Generator) -> Emulation | None:
        """None while too few simulations have succeeded, or their summaries are all alike."""
        assert self.history
        observed = transform(self.task.observed[None])[0]
        summaries = transform(self.history.simulations.summaries)
        continuous = dequantised(summaries, observed, rng)
        history = self.history.with_summaries(continuous)
        if not history.simulations.successes().can_be_emulated:
            return None
        emulation = emulate(history, observed)
        if continuous is summaries:
            return emulation
        jitter = np.nanvar(continuous - summaries, axis=0)[emulation.emulator.columns]
        noise = emulation.emulator.residuals(emulation.training).var(axis=0)
        return replace(emulation, jitter_share=float((jitter / (noise + 1e-300)).clip(0, 1).max()))

    def _rng(self, stream: int) -> np.random.Generator:
        return self.task.rng(self._number, stream)

    @property
    def _exploring(self) -> bool:
        share = tuning.EXPLORING_SHARE
        if self.assessment and not self.assessment.emulation.is_accurate:
            share = tuning.MAX_EXPLORING_SHARE
        return self._spent < share * self.task.budget

    def _next_size(self) -> int:
        """The number of simulations in the next generation."""
        if self._exploring:
            share = tuning.EXPLORING_SHARE / tuning.EXPLORING_GENERATIONS
        else:
            share = (1 - tuning.EXPLORING_SHARE) / tuning.FILLING_GENERATIONS
        unknowns = len(self.task.prior.names) + len(self.task.observed)
        least = tuning.MIN_GENERATION_SIZE + tuning.SIMULATIONS_PER_UNKNOWN * unknowns
        size = max(math.ceil(share * self.task.budget), least)
        remaining = self.task.budget - self._spent
        return remaining if remaining < tuning.MAX_LAST_GENERATION * size else size

    def _temperature(self) -> float:
        """The next proposal follows prior × likelihood^(1 / temperature)."""
        assert self.assessment
        # An emulator that is not trusted may lack the posterior's tails.
        doubted = self.assessment.weighting.converged and not self.assessment.likelihood.trusted
        if self._exploring or doubted:
            return tuning.EXPLORING_TEMPERATURE
        # Wide proposals keep the weights in the tails small, but cost more with each parameter.
        dimension = len(self.task.prior.names)
        return float(1 + (tuning.EXPLORING_TEMPERATURE - 1) / dimension**tuning.COOLING_EXPONENT)
