"""χ² of a Hubble diagram, or of mB, x1 and c by Tripp's (1998) formula. It ignores selection."""

from collections.abc import Iterator

from abcsn.build.definitions import HELD, SHARED
from abcsn.build.parameters import base_name
from abcsn.likelihood.memory import Memory, no_memory
from abcsn.likelihood.tripp import tripp_term
from abcsn.methods.context import Context
from abcsn.methods.sampled.likelihood import Likelihood, distance_terms, survey_term
from abcsn.methods.sampled.method import (
    LikelihoodMethod,
    inferred_among,
    unused_errors,
    unused_parameters,
    unused_systematics,
)
from abcsn.methods.sampled.scatter import LINE_OF_SIGHT, SCATTERS, with_scatter_set
from abcsn.problem import Problem


class Chi2(LikelihoodMethod):
    name = "chi2"
    evidence = "integrated"
    sets_scatter = True

    def likelihood(
        self, problem: Problem, context: Context, memory: Memory = no_memory
    ) -> Likelihood:
        settings = problem.settings.chi2
        terms = distance_terms(problem, settings.errors)
        for survey, data in zip(problem.fitted_surveys, problem.data_by_survey, strict=False):
            assert survey.observations
            term = tripp_term(
                survey.sample,
                data.measurements[0],
                survey.observations.tripp_matrices,
                settings.errors,
                settings.log_determinant,
            )
            terms.append(survey_term(problem, survey, term))
        likelihood = Likelihood(problem, self.inferred(problem), terms, context.pool.map)
        return with_scatter_set(likelihood, memory)

    def inferred(self, problem: Problem) -> list[str]:
        settings, known = problem.settings.chi2, _tripp_parameters(problem)
        if not settings.log_determinant:
            known -= SCATTERS
        elif settings.errors == "none":
            known -= LINE_OF_SIGHT
        return inferred_among(problem, known)

    def unused(self, problem: Problem) -> Iterator[str]:
        used = {base_name(name) for name in self.inferred(problem)}
        used.add("sigma_int")  # it is set, if it is not inferred
        if problem.settings.chi2.errors != "none":
            values = problem.parameters.truth({})
            for name in problem.priors:
                if base_name(name) in LINE_OF_SIGHT - used:
                    yield f"the prior of {name} (held at {values[name]:g})"
            used |= LINE_OF_SIGHT
        yield from unused_parameters(problem, used)
        yield from unused_systematics(problem)
        if problem.effects.selection:
            yield "selection"
        if problem.effects.scatter != "grey":
            yield f"{problem.effects.scatter} scatter"
        if "contamination" in map(base_name, problem.parameters.specs):
            yield "contamination"
        if problem.effects.other_nature:
            yield "model.nature"
        if problem.effects.contaminant_templates:
            yield "model.contaminant"
        yield from unused_errors(problem)

    def can_test_misfit(self, problem: Problem) -> bool:
        return simulations_match_chi2(problem)


def simulations_match_chi2(problem: Problem) -> bool:
    """χ² on mB, x1 and c has no model of the population, and so none to simulate from."""
    if not problem.surveys:
        return True
    return problem.diagram is not None and problem.settings.chi2.errors == "full"


def _tripp_parameters(problem: Problem) -> set[str]:
    """Those that the cosmology, Tripp's formula and its errors read."""
    return {*SHARED, *HELD, "M", "alpha", "beta", "gamma", "sigma_int"}
