"""χ² of distances that simulations have corrected for selection, by redshift (Betoule et al. 2014).

The simulations assume the population and cosmology at the hierarchical model's peak.
"""

from collections.abc import Iterator, Mapping

import numpy as np
from scipy.linalg import block_diag

from abcsn.blame import blamed_on
from abcsn.build.definitions import SHARED
from abcsn.build.parameters import base_name
from abcsn.likelihood.hubble import hubble_term
from abcsn.likelihood.memory import Memory, job_name, no_memory
from abcsn.methods.chi2 import simulations_match_chi2
from abcsn.methods.context import Context
from abcsn.methods.hierarchical import HierarchicalModel
from abcsn.methods.sampled.likelihood import Likelihood, distance_terms
from abcsn.methods.sampled.method import (
    LikelihoodMethod,
    inferred_among,
    unused_errors,
    unused_parameters,
    unused_systematics,
)
from abcsn.mocks.bias import BINS, DRAWS, corrected_distances, measure_bias
from abcsn.problem import Problem
from abcsn_sim.arrays import Floats
from abcsn_sim.levels.distance import HubbleDiagram
from abcsn_sim.model.sample import Sample


class CorrectedChi2(LikelihoodMethod):
    name = "chi2-corrected"

    def likelihood(
        self, problem: Problem, context: Context, memory: Memory = no_memory
    ) -> Likelihood:
        names, errors = self.inferred(problem), problem.settings.chi2.errors
        if not problem.fitted_surveys:  # distances have been corrected by their makers
            return Likelihood(problem, names, distance_terms(problem, errors), context.pool.map)
        hierarchical = HierarchicalModel().likelihood(problem, context, memory)
        assumed = hierarchical.most_probable(context.rng, memory)
        diagram, moduli = _corrected_diagram(problem, assumed, context, memory)
        term = hubble_term(diagram, moduli, errors, assumed["M"] if _knows_M(problem) else None)
        job = job_name("corrected", moduli, diagram.error)
        return Likelihood(problem, names, [term], context.pool.map, job)

    def inferred(self, problem: Problem) -> list[str]:
        known = _cosmological_parameters(problem)
        if _knows_M(problem):
            known.add("M")
        return inferred_among(problem, known)

    def unused(self, problem: Problem) -> Iterator[str]:
        if problem.settings.chi2.log_determinant:
            yield "chi2.log_determinant"
        remark = " (held at a hierarchical fit's values)"
        yield from unused_parameters(problem, self.inferred(problem), remark)
        yield from unused_systematics(problem)
        yield from unused_errors(problem)

    def can_test_misfit(self, problem: Problem) -> bool:
        return simulations_match_chi2(problem)

    def is_distinct(self, problem: Problem) -> bool:
        return bool(problem.fitted_surveys)


def _cosmological_parameters(problem: Problem) -> set[str]:
    return set(SHARED)


def _knows_M(problem: Problem) -> bool:
    """Whether all surveys share one M, of which the study says more than the default prior."""
    parameters = problem.parameters
    is_shared = [name for name in parameters.specs if base_name(name) == "M"] == ["M"]
    return is_shared and ("M" in problem.probed or "M" not in parameters.defaulted)


def _corrected_diagram(
    problem: Problem, assumed: Mapping[str, float], context: Context, memory: Memory
) -> tuple[HubbleDiagram, Floats]:
    """The diagram of all surveys, and its corrected moduli [supernova]."""
    parts = []
    for survey, data, values in zip(
        problem.fitted_surveys, problem.data_by_survey, problem.inputs_at(assumed), strict=True
    ):
        seed, job = [int(context.rng.integers(2**62))], f"bias {survey.name}"
        with blamed_on(f"{problem.origin}: {survey.label}"):
            bias = measure_bias(survey, values, BINS, DRAWS, seed, context.pool.map, memory, job)
        parts.append(corrected_distances(survey, values, bias, survey.sample, data.measurements[0]))
    samples = [survey.sample for survey in problem.surveys]
    root = block_diag(
        *(np.empty((len(s), 0)) if s.systematics is None else s.systematics for s in samples)
    )
    z, z_helio = np.hstack([[sample.z, sample.z_helio] for sample in samples])
    moduli, error = np.hstack([[part["mu"], part["mu_err"]] for part in parts])
    sample = Sample(z, z_helio, systematics=root if root.size else None, hidden=samples[0].hidden)
    return HubbleDiagram(sample, error, np.full(len(z), np.nan)), moduli
