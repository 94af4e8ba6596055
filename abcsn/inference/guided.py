"""Guided SMC-ABC, the default: an emulator steers, and every simulation is recycled."""

import math
from collections.abc import Callable

import numpy as np

from abcsn.inference.algorithm import Outcome, Task, population_of
from abcsn.inference.assessment import Assessment, assess
from abcsn.inference.compression import Transform, as_given, learn_summaries
from abcsn.inference.discrete import dequantised
from abcsn.inference.history import Generation, History, Simulations, with_defence
from abcsn.inference.proposal import propose
from abcsn.inference.smoothing import smooth_draws
from abcsn.posterior import STORED_DRAWS, Floats, Population, resample

# Small, cautious generations find the posterior; large ones then fill it.
_EXPLORING_SHARE = 0.3
_EXPLORING_GENERATIONS, _FILLING_GENERATIONS = 6, 4
_CAUTIOUS_TEMPERATURE = 4.0
_NEGLIGIBLE_FAILURE = 1e-4
_PROPOSING, _DRAWING, _ASSESSING, _SMOOTHING = range(4)  # random streams


class Guided:
    finished = False

    def __init__(self, task: Task, summaries: str = "given") -> None:
        self.task, self.summaries = task, summaries
        self.populations: list[Population] = []
        self.history: History | None = None
        self.assessment: Assessment | None = None
        self._transform: Transform = as_given
        self._spent = self._number = 0

    def next_generation(self, simulate: Callable[[Floats], Simulations]) -> Generation:
        core, prior = None, self.task.prior
        if self.history and self.assessment:
            core = propose(
                self.history, self.assessment, prior, self._temperature(), self._rng(_PROPOSING)
            )
        points = with_defence(core, len(prior.names)).draw(self._next_size(), self._rng(_DRAWING))
        return Generation(simulate(points), core)

    def absorb(self, generation: Generation) -> None:
        history = self.history.extended(generation) if self.history else History.of(generation)
        rng = self._rng(_ASSESSING)
        # Later simulations, which carry the weight, stay new to the learned summaries.
        if self.summaries != "given" and self._number < _EXPLORING_GENERATIONS:
            self._transform = learn_summaries(self.summaries, history.split()[0], rng)
        observed = self._transform(self.task.observed[None])[0]
        summaries = dequantised(self._transform(history.simulations.summaries), observed, rng)
        self.assessment = assess(history.with_summaries(summaries), observed, self.assessment, rng)
        self.history, self._number = history, self._number + 1
        self._spent = len(history.simulations)
        if self.assessment:
            weighting = self.assessment.weighting
            distances = np.sqrt(self.assessment.comparison.squared.min(axis=0))
            theta = history.simulations.successes().theta
            self.populations.append(
                population_of(theta, weighting.weights, distances, weighting.epsilon, self._spent)
            )

    def outcome(self) -> Outcome:
        assert self.history
        particles, assessment = self.history.simulations.successes(), self.assessment
        rng = self._rng(_SMOOTHING)
        if assessment is None:
            weights = np.full(len(particles), 1 / len(particles))
            draws = particles.points[resample(weights, STORED_DRAWS, rng)]
            cause = "too few simulations succeeded, or no summary varies"
            return Outcome(particles, weights, draws, particles, False, f"budget spent; {cause}")
        weighting = assessment.weighting
        draws = particles.points[resample(weighting.weights, STORED_DRAWS, rng)]
        # Smoothing must not spill into parameters where simulations fail.
        if assessment.failed_share < _NEGLIGIBLE_FAILURE:
            smooth = smooth_draws(particles.points, weighting.weights, STORED_DRAWS, rng)
            beyond = (smooth < particles.points.min(axis=0)) | (
                smooth > particles.points.max(axis=0)
            )
            draws = np.where(beyond.any(axis=1, keepdims=True), draws, smooth)
        return Outcome(
            particles=particles,
            weights=weighting.weights,
            draws=draws,
            near=self.history.split()[0],
            converged=weighting.converged,
            stop_reason="budget spent" + " before ε was small" * (not weighting.converged),
            unadjusted_weights=assessment.unadjusted().weights,
            failed_share=assessment.failed_share,
        )

    def _rng(self, stream: int) -> np.random.Generator:
        return self.task.rng(self._number, stream)

    @property
    def _exploring(self) -> bool:
        return self._spent < _EXPLORING_SHARE * self.task.budget

    def _next_size(self) -> int:
        share = (1 - _EXPLORING_SHARE) / _FILLING_GENERATIONS
        if self._exploring:
            share = _EXPLORING_SHARE / _EXPLORING_GENERATIONS
        least = 100 + 3 * (len(self.task.prior.names) + len(self.task.observed))
        size, left = max(math.ceil(share * self.task.budget), least), self.task.budget - self._spent
        return left if left < 1.5 * size else size

    def _temperature(self) -> float:
        assert self.assessment
        # An emulator that is not trusted may lack the posterior's tails.
        doubted = self.assessment.weighting.converged and not self.assessment.likelihood.trusted
        if self._exploring or doubted:
            return _CAUTIOUS_TEMPERATURE
        # Wide proposals tame the weights in the tails, but cost more with each dimension.
        return float(1 + (_CAUTIOUS_TEMPERATURE - 1) / len(self.task.prior.names) ** 0.8)
