"""A study as ABC sees it: observed summaries, and a way to simulate more."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from abcsn.errors import InputError
from abcsn.io.supernovae import salt_columns
from abcsn.study.diagram import joint_diagram
from abcsn.study.schema import FEWEST_SUPERNOVAE, StudySpec
from abcsn.study.surveys import LoadedSurvey
from abcsn.summaries.hubble import ShapeSummary
from abcsn.summaries.moments import MomentSummary
from abcsn_sim.arrays import Floats, Keys
from abcsn_sim.kernels import layout
from abcsn_sim.levels.distance import HubbleDiagram
from abcsn_sim.levels.survey import Survey
from abcsn_sim.sample import Parameters

# From parameters and keys[simulation, survey] to summaries, and the count of tries at each stage.
Task = Callable[[Parameters, Keys], tuple[Floats, Counter[str]]]

_SAME_ZERO_POINT = 1.0  # magnitudes


class Problem(Protocol):
    @property
    def observed(self) -> Floats: ...

    @property
    def names(self) -> list[str]: ...

    def task_for(self, parameters: Parameters, keys: Keys) -> Task:
        """What to run on each part of this batch."""


@dataclass(frozen=True)
class DistanceProblem:
    diagram: HubbleDiagram
    summary: ShapeSummary
    observed: Floats
    names: list[str]

    def task_for(self, parameters: Parameters, keys: Keys) -> Task:
        return lambda part, keys: (self.summary(self.diagram.simulate(part, keys[:, 0])), Counter())


@dataclass(frozen=True)
class SurveyProblem:
    surveys: Sequence[Survey]
    summary: MomentSummary
    observed: Floats
    names: list[str]
    patience: float

    def task_for(self, parameters: Parameters, keys: Keys) -> Task:
        limits = [
            survey.patience_for(parameters, own_keys.copy(), self.patience)
            for survey, own_keys in zip(self.surveys, keys.T, strict=True)
        ]

        def task(part: Parameters, keys: Keys) -> tuple[Floats, Counter[str]]:
            counts: Counter[str] = Counter()
            complete, catalogues = np.ones(len(keys), bool), []
            for survey, own_keys, limit in zip(self.surveys, keys.T, limits, strict=True):
                result = survey.simulate(part, own_keys.copy(), limit)
                counts.update(survey.describe(result.tally))
                complete &= result.complete
                catalogues.append(result.catalogue[:, : layout.SALT_COLUMNS])
            summaries = np.full((len(keys), len(self.names)), np.nan)
            if complete.any():
                joint = np.concatenate(catalogues, axis=2) if len(catalogues) > 1 else catalogues[0]
                summaries[complete] = self.summary(joint if complete.all() else joint[complete])
            return summaries, counts

        return task


def pose(spec: StudySpec, surveys: Sequence[LoadedSurvey], origin: str) -> Problem:
    for survey in surveys:
        if survey.observations is None:
            raise InputError(f"{origin}: {survey.label}: data: is required for a run")
    if spec.level == "distance":
        return _distance_problem(surveys, origin)
    observed = np.hstack([salt_columns(s.observations.data) for s in surveys if s.observations])
    if observed.shape[1] < FEWEST_SUPERNOVAE:
        raise InputError(
            f"{origin}: {observed.shape[1]} supernovae; a run needs {FEWEST_SUPERNOVAE}"
        )
    summary = MomentSummary.of([survey.sample for survey in surveys], observed)
    with np.errstate(divide="ignore", invalid="ignore"):
        features = summary(observed[None])[0]
    if not np.isfinite(features).all() or not np.ptp(observed[: layout.VAR_MB], axis=1).all():
        raise InputError(f"{origin}: the data's mB, x1 and c must each vary between supernovae")
    simulators = [survey.simulator for survey in surveys if survey.simulator]
    return SurveyProblem(simulators, summary, features, summary.names, spec.abc.patience)


def _distance_problem(surveys: Sequence[LoadedSurvey], origin: str) -> DistanceProblem:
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
    return DistanceProblem(diagram, summary, summary(np.concatenate(moduli)), summary.names)
