"""A study as ABC sees it: observed summaries, and a way to simulate more."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from abcsn.errors import InputError
from abcsn.io.supernovae import salt_columns
from abcsn.study.diagram import joint_diagram
from abcsn.study.schema import FEWEST_SUPERNOVAE, StudySpec
from abcsn.study.surveys import LoadedSurvey
from abcsn.summaries.custom import CustomSummary, UserSummary
from abcsn.summaries.hubble import ShapeSummary
from abcsn.summaries.moments import MomentSummary
from abcsn_sim.arrays import Floats, Keys
from abcsn_sim.kernels import layout
from abcsn_sim.levels.distance import HubbleDiagram
from abcsn_sim.levels.survey import Survey
from abcsn_sim.sample import Parameters

# From parameters and keys[simulation, survey] to data sets, and the count of tries at each stage.
Simulate = Callable[[Parameters, Keys], tuple[Floats, Counter[str]]]
Summary = ShapeSummary | MomentSummary | CustomSummary

_SAME_ZERO_POINT = 1.0  # magnitudes


@dataclass(frozen=True)
class Problem(ABC):
    data: Floats  # laid out as one simulated data set
    summary: Summary

    @abstractmethod
    def simulator_for(self, parameters: Parameters, keys: Keys) -> Simulate:
        """What to run on each part of this batch. A data set that failed holds NaN."""

    def observing(self, data: Floats) -> Self:
        """The same problem with other data at the same redshifts."""
        return replace(self, data=data)

    @cached_property
    def observed(self) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.asarray(self.summary(self.data[None])[0])

    def summarise(self, data: Floats) -> Floats:
        complete = np.isfinite(data.reshape(len(data), -1)[:, : data.shape[-1]]).all(axis=1)
        summaries = np.full((len(data), len(self.observed)), np.nan)
        if complete.any():
            summaries[complete] = self.summary(data if complete.all() else data[complete])
        return summaries


@dataclass(frozen=True)
class DistanceProblem(Problem):
    diagram: HubbleDiagram

    def simulator_for(self, parameters: Parameters, keys: Keys) -> Simulate:
        return lambda part, keys: (self.diagram.simulate(part, keys[:, 0]), Counter())


@dataclass(frozen=True)
class SurveyProblem(Problem):
    surveys: Sequence[Survey]
    patience: float

    def observing(self, data: Floats) -> Self:
        return replace(
            self, data=data, summary=MomentSummary.of([s.sample for s in self.surveys], data)
        )

    def simulator_for(self, parameters: Parameters, keys: Keys) -> Simulate:
        limits = [
            survey.patience_for(parameters, own_keys.copy(), self.patience)
            for survey, own_keys in zip(self.surveys, keys.T, strict=True)
        ]

        def simulate(part: Parameters, keys: Keys) -> tuple[Floats, Counter[str]]:
            counts: Counter[str] = Counter()
            catalogues = []
            for survey, own_keys, limit in zip(self.surveys, keys.T, limits, strict=True):
                result = survey.simulate(part, own_keys.copy(), limit)
                counts.update(survey.describe(result.tally))
                catalogues.append(result.catalogue[:, : layout.SALT_COLUMNS])
            return np.concatenate(catalogues, axis=2), counts

        return simulate


def pose(
    spec: StudySpec, surveys: Sequence[LoadedSurvey], origin: str, summary: UserSummary | None
) -> Problem:
    for survey in surveys:
        if survey.observations is None:
            raise InputError(f"{origin}: {survey.label}: data: is required for a run")
    problem = (
        _distance_problem(surveys, origin)
        if spec.level == "distance"
        else _survey_problem(spec, surveys, origin)
    )
    if summary is None:
        return problem
    z = np.concatenate([survey.sample.z for survey in surveys])
    return replace(problem, summary=CustomSummary(summary, z, problem.data))


def _survey_problem(spec: StudySpec, surveys: Sequence[LoadedSurvey], origin: str) -> Problem:
    data = np.hstack([salt_columns(s.observations.data) for s in surveys if s.observations])
    if data.shape[1] < FEWEST_SUPERNOVAE:
        raise InputError(f"{origin}: {data.shape[1]} supernovae; a run needs {FEWEST_SUPERNOVAE}")
    summary = MomentSummary.of([survey.sample for survey in surveys], data)
    problem = SurveyProblem(
        data, summary, [s.simulator for s in surveys if s.simulator], spec.abc.patience
    )
    if not np.isfinite(problem.observed).all() or not np.ptp(data[: layout.VAR_MB], axis=1).all():
        raise InputError(f"{origin}: the data's mB, x1 and c must each vary between supernovae")
    return problem


def _distance_problem(surveys: Sequence[LoadedSurvey], origin: str) -> Problem:
    diagram = joint_diagram([s.sample for s in surveys], [s.observations for s in surveys])
    moduli = [survey.observations.data["mu"] for survey in surveys if survey.observations]
    offsets = [
        np.median(mu - survey.sample.distances.modulus(Om=0.3))
        for survey, mu in zip(surveys, moduli, strict=True)
    ]
    if np.ptp(offsets) > _SAME_ZERO_POINT:
        raise InputError(
            f"{origin}: the surveys share one magnitude offset, but their zero points differ by "
            f"{np.ptp(offsets):.1f} mag; do not mix distance moduli with apparent magnitudes"
        )
    try:
        summary = ShapeSummary.of(diagram)
    except np.linalg.LinAlgError:
        raise InputError(f"{origin}: errors plus covariance are not positive definite") from None
    if not summary.names:
        raise InputError(f"{origin}: a Hubble diagram needs at least two different redshifts")
    return DistanceProblem(np.concatenate(moduli), summary, diagram)
