"""A study as ABC sees it: observed summaries, and a way to simulate more."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from abcsn.errors import InputError
from abcsn.study.diagram import joint_diagram
from abcsn.study.ensemble import Ensemble
from abcsn.study.schema import FEWEST_SUPERNOVAE, Features
from abcsn.study.surveys import LoadedSurvey
from abcsn.summaries.custom import CustomSummary, UserSummary
from abcsn.summaries.extended import ExtendedSummary
from abcsn.summaries.hubble import ShapeSummary
from abcsn.summaries.moments import MomentSummary
from abcsn.summaries.tripp import TrippSummary
from abcsn_sim.arrays import Floats, Keys
from abcsn_sim.kernels import layout
from abcsn_sim.kernels.layout import Patience
from abcsn_sim.levels.distance import HubbleDiagram
from abcsn_sim.levels.survey import Survey
from abcsn_sim.sample import Parameters

Simulated = tuple[Floats, Counter[str]]  # data sets, and the count of tries at each stage
Summary = ShapeSummary | MomentSummary | ExtendedSummary | TrippSummary | CustomSummary

_SAME_ZERO_POINT = 1.0  # magnitudes


@dataclass(frozen=True)
class Problem(ABC):
    data: Floats  # laid out as one simulated data set
    summary: Summary

    @abstractmethod
    def simulate(self, parameters: Parameters, keys: Keys, limits: list[Patience]) -> Simulated:
        """`keys` are [simulation, survey]. A data set that failed holds NaN."""

    def limits(self, parameters: Parameters, keys: Keys) -> list[Patience]:
        """The effort that each survey may spend on a simulation of this batch."""
        return []

    def work(self, parameters: Parameters, keys: Keys, limits: list[Patience] | None) -> Any:
        """One task: a batch's limits if there are none yet, or else summaries and counts."""
        if limits is None:
            return self.limits(parameters, keys)
        data, counts = self.simulate(parameters, keys, limits)
        return self.summarise(data), counts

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

    def simulate(self, parameters: Parameters, keys: Keys, limits: list[Patience]) -> Simulated:
        return self.diagram.simulate(parameters, keys[:, 0]), Counter()


@dataclass(frozen=True)
class NoSupernovae(Problem):
    """For a study of probes alone: one datum that is always zero, and no summaries."""

    def simulate(self, parameters: Parameters, keys: Keys, limits: list[Patience]) -> Simulated:
        return np.zeros((len(keys), 1)), Counter()


@dataclass(frozen=True)
class SurveyProblem(Problem):
    ensemble: Ensemble
    features: Features

    def observing(self, data: Floats) -> Self:
        return replace(self, data=data, summary=_summary(self.ensemble, self.features, data))

    @cached_property
    def _simulators(self) -> list[Survey]:
        simulators = (survey.simulator for survey in self.ensemble.surveys if survey.simulator)
        fits = self.features != "fluxes"
        return [replace(s, filters=s.filters._replace(fits=fits)) for s in simulators]

    def limits(self, parameters: Parameters, keys: Keys) -> list[Patience]:
        factor, inputs = self.ensemble.spec.abc.patience, self.ensemble.inputs(parameters)
        return [
            survey.patience_for(own, own_keys.copy(), factor)
            for survey, own, own_keys in zip(self._simulators, inputs, keys.T, strict=True)
        ]

    def simulate(self, parameters: Parameters, keys: Keys, limits: list[Patience]) -> Simulated:
        inputs = self.ensemble.inputs(parameters, keys[:, 0])
        results = [
            survey.simulate(own, own_keys.copy(), limit)
            for survey, own, own_keys, limit in zip(
                self._simulators, inputs, keys.T, limits, strict=True
            )
        ]
        catalogue = np.concatenate([result.catalogue for result in results], axis=2)
        return catalogue, self.ensemble.counts([result.tally for result in results])


def pose(
    ensemble: Ensemble, features: Features, summary: UserSummary | None, unweighted: bool = False
) -> Problem:
    """With `unweighted`, a Hubble diagram need have no errors."""
    surveys, origin = ensemble.surveys, ensemble.origin
    if not surveys:
        return NoSupernovae(np.zeros(1), ShapeSummary(np.zeros(1), np.zeros((1, 0)), []))
    for survey in surveys:
        if survey.observations is None:
            raise InputError(f"{origin}: {survey.label}: data: is required for a run")
    problem = (
        _distance_problem(surveys, origin, unweighted)
        if ensemble.spec.level == "distance"
        else _survey_problem(ensemble, features)
    )
    if summary is None:
        return problem
    z = np.concatenate([survey.sample.z for survey in surveys])
    return replace(problem, summary=CustomSummary(summary, z, problem.data))


def _survey_problem(ensemble: Ensemble, features: Features) -> Problem:
    observations = [survey.observations for survey in ensemble.surveys if survey.observations]
    data = np.hstack([observed.catalogue(features == "fluxes") for observed in observations])
    origin = ensemble.origin
    if data.shape[1] < FEWEST_SUPERNOVAE:
        raise InputError(f"{origin}: {data.shape[1]} supernovae; a run needs {FEWEST_SUPERNOVAE}")
    problem = SurveyProblem(data, _summary(ensemble, features, data), ensemble, features)
    if not np.isfinite(problem.observed).all() or not np.ptp(data[: layout.VAR_MB], axis=1).all():
        raise InputError(f"{origin}: the data's mB, x1 and c must each vary between supernovae")
    return problem


def _summary(ensemble: Ensemble, features: Features, data: Floats) -> Summary:
    samples = {survey.name: survey.sample for survey in ensemble.surveys}
    if features == "tripp":
        return TrippSummary.of(list(samples.values()))
    moments = MomentSummary.of(list(samples.values()), data)
    plain = features == "moments" or (features == "fluxes" and ensemble.parameters.gaussian)
    return moments if plain else ExtendedSummary.of(moments, samples)


def _distance_problem(surveys: Sequence[LoadedSurvey], origin: str, unweighted: bool) -> Problem:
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
        summary = ShapeSummary.of(
            replace(diagram, error=diagram.error + 1) if unweighted else diagram
        )
    except np.linalg.LinAlgError:
        files = [
            str(path) for s in surveys if s.observations for path in s.observations.covariance_paths
        ]
        cause = "errors plus covariance are not positive definite"
        raise InputError(
            f"{', '.join(files)}: {cause}"
            if files
            else f"{origin}: without errors, only --method chi2 can run"
        ) from None
    if not summary.names:
        raise InputError(f"{origin}: a Hubble diagram needs at least two different redshifts")
    return DistanceProblem(np.concatenate(moduli), summary, diagram)
