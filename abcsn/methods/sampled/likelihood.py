"""The likelihood of a problem: a term for each survey or Hubble diagram, and one for each probe."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from abcsn.engines.threads import Map
from abcsn.likelihood.hubble import hubble_term
from abcsn.likelihood.memory import Memory, job_name, no_memory
from abcsn.likelihood.samplers.climbing import Peak
from abcsn.likelihood.samplers.optimise import find_peaks
from abcsn.likelihood.samplers.space import Space
from abcsn.likelihood.samplers.target import Target
from abcsn.likelihood.term import Backend, Term, Values
from abcsn.problem import Problem
from abcsn.settings import Errors
from abcsn.surveys import LoadedSurvey
from abcsn_sim.arrays import Floats

_ELEMENTS_IN_A_CALL = 20_000  # which keeps the arrays in cache
_EXAMPLES = 100  # draws from the prior, which show the shapes of an offset that is a formula


@dataclass(frozen=True)
class Likelihood:
    """Its terms read every parameter by its full name."""

    problem: Problem
    names: list[str]  # of the parameters that are inferred
    supernovae: Sequence[Term]
    parallel_map: Map
    job: str = "likelihood"  # changes with whatever was fitted or simulated to build the terms
    scatters: Mapping[str, float] = field(default_factory=dict)  # each sigma_int that χ² has set
    similar_peaks: Sequence[Peak] = ()  # of the posterior before its terms were last changed

    @property
    def terms(self) -> list[Term]:
        probes = [
            replace(probe.term(), label=f"probe[{number}]")
            for number, probe in enumerate(self.problem.probes, 1)
        ]
        return [*self.supernovae, *probes]

    @property
    def size(self) -> int:
        """The number of measurements."""
        return sum(term.size for term in self.terms)

    @property
    def dof(self) -> int:
        return self.size - len(self.names) - sum(term.marginalised for term in self.terms)

    def values(self) -> Callable[[Any, Any], Values]:
        """A function from theta[set, name] and an array namespace to every parameter's values.

        A parameter that is not inferred has the value that it would have in a mock.
        """
        usual = self.problem.parameters.truth({})
        held = {name: value for name, value in usual.items() if name not in self.names}
        held |= self.scatters

        def expand(theta: Any, xp: Any) -> Values:
            constants = xp.asarray([*held.values()])[:, None] + xp.zeros(len(theta))
            values = dict(zip([*self.names, *held], [*theta.T, *constants], strict=True))
            return self.problem.parameters.with_derived(values, xp)

        return expand

    def target(self, memory: Memory = no_memory) -> Target:
        """This likelihood and its prior, as samplers take them."""
        terms, expand = self.terms, self.values()

        def log_likelihood(_: Any, theta: Any, backend: Backend) -> Any:
            values = expand(theta, backend.xp)
            return sum(term.log_likelihood(values, backend) for term in terms)

        rows = max(_ELEMENTS_IN_A_CALL // max(term.cost for term in terms), 1)
        job = job_name(self.job, list(self.scatters.values()))
        return Target(
            self._space(),
            log_likelihood,
            rows,
            self.parallel_map,
            similar_peaks=self.similar_peaks,
            memory=memory,
            job=job,
        )

    def most_probable(self, rng: np.random.Generator, memory: Memory) -> dict[str, float]:
        """Every parameter's value at the posterior's peak."""
        return self.values_at(find_peaks(self.target(memory), rng)[0].point)

    def values_at(self, point: Floats) -> dict[str, float]:
        """Every parameter's value at a `point` [name] in the samplers' coordinates."""
        theta = self._space().parameters(point[None])
        return {name: float(value[0]) for name, value in self.values()(theta, np).items()}

    def _space(self) -> Space:
        return Space.of({name: self.problem.priors[name] for name in self.names})


def distance_terms(problem: Problem, errors: Errors) -> list[Term]:
    """χ² of the problem's Hubble diagram, if it has one."""
    if problem.diagram is None:
        return []
    examples = None
    if not all(offset.is_uniform for offset in problem.diagram.offsets):
        theta = problem.prior.draw(_EXAMPLES, np.random.default_rng(0))
        examples = problem.parameters.expand(theta)
    return [hubble_term(problem.diagram, problem.data["mu"][0], errors, examples=examples)]


def survey_term(
    problem: Problem, survey: LoadedSurvey, term: Term, withheld: Sequence[str] = ()
) -> Term:
    """`term`, reading the parameters as this survey does, but for those `withheld`."""
    # One value serves every set, so what depends on fixed ones alone is computed once. The
    # cosmology keeps all its values, which gives the result its length.
    fixed = problem.parameters.fixed.keys() - problem.parameters.cosmological

    def survey_values(values: Values) -> Values:
        values = {name: value[:1] if name in fixed else value for name, value in values.items()}
        read = problem.parameters.for_survey(survey.name, values)
        return {name: value for name, value in read.items() if name not in withheld}

    chi2 = term.chi2
    return replace(
        term,
        log_likelihood=lambda values, backend: term.log_likelihood(survey_values(values), backend),
        chi2=None if chi2 is None else lambda values: chi2(survey_values(values)),
        label=survey.label,
    )
