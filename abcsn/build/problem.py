"""A study as ABC sees it: observed summaries, and a way to simulate more."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from abcsn.blame import blamed_on
from abcsn.build.catalogues import observed_catalogue, table_columns
from abcsn.build.diagram import joint_diagram
from abcsn.build.ensemble import Ensemble
from abcsn.build.observations import Observations
from abcsn.config.schema import Features
from abcsn.config.survey import FEWEST_SUPERNOVAE
from abcsn.errors import InputError
from abcsn.summaries.basis import redshift_basis
from abcsn.summaries.choice import ChosenSummary, SummaryRequest, summary_for
from abcsn.summaries.inputs import SummaryInputs, SurveyInputs
from abcsn_sim.arrays import Floats, Keys
from abcsn_sim.catalogue import Catalogue
from abcsn_sim.device import CPU, Device
from abcsn_sim.kernels.layout import Patience
from abcsn_sim.levels.distance import HubbleDiagram
from abcsn_sim.levels.survey import Survey
from abcsn_sim.model.sample import Parameters

Simulated = tuple[Catalogue, Counter[str]]  # data sets, and the count of tries at each stage

_SAME_ZERO_POINT = 1.0  # magnitudes


@dataclass(frozen=True)
class Problem(ABC):
    data: Catalogue  # one data set
    ensemble: Ensemble
    own_summary: SummaryRequest | None = field(default=None, kw_only=True)
    device: Device = field(default=CPU, kw_only=True)
    diagnosed: bool = field(default=False, kw_only=True)  # summarised for the misfit test

    @abstractmethod
    def simulate(self, parameters: Parameters, keys: Keys, limits: list[Patience]) -> Simulated:
        """`keys` are [simulation, survey]. A data set that failed holds NaN."""

    def limits(self, parameters: Parameters, keys: Keys) -> list[Patience]:
        """The effort that each survey may spend on a simulation of this batch."""
        return []

    def work(self, parameters: Parameters, keys: Keys, limits: list[Patience] | None) -> Any:
        """One task: a batch's limits if there are none yet, or else summaries and counts."""
        with blamed_on(self.ensemble.origin), self.device.turn():
            if limits is None:
                return self.limits(parameters, keys)
            data, counts = self.simulate(parameters, keys, limits)
            summaries = self.summary(data)
        summaries[~np.isfinite(summaries).all(axis=1)] = np.nan
        return summaries, counts

    @cached_property
    def summary(self) -> ChosenSummary:
        surveys = [
            SurveyInputs(s.name, s.sample, s.simulator, table_columns(s.observations))
            for s in self.ensemble.surveys
            if s.observations
        ]
        parameters = self.ensemble.parameters
        diagram = self.diagram if isinstance(self, DistanceProblem) else None
        inputs = SummaryInputs(surveys, self.data, parameters, diagram, parameters.gaussian)
        features = self.features if isinstance(self, SurveyProblem) else "moments"
        return summary_for(inputs, features, self.own_summary, self.diagnosed)

    @cached_property
    def observed(self) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.asarray(self.summary(self.data)[0])


@dataclass(frozen=True)
class DistanceProblem(Problem):
    diagram: HubbleDiagram

    def simulate(self, parameters: Parameters, keys: Keys, limits: list[Patience]) -> Simulated:
        return Catalogue.of_distances(self.diagram.simulate(parameters, keys[:, 0])), Counter()


@dataclass(frozen=True)
class NoSupernovae(Problem):
    """For a study of probes alone: one datum that is always zero, and no summaries."""

    def simulate(self, parameters: Parameters, keys: Keys, limits: list[Patience]) -> Simulated:
        return Catalogue.of_distances(np.zeros((len(keys), 1))), Counter()


@dataclass(frozen=True)
class SurveyProblem(Problem):
    features: Features

    @cached_property
    def _simulators(self) -> list[Survey]:
        simulators = (survey.simulator for survey in self.ensemble.surveys if survey.simulator)
        fits = self.features != "fluxes"
        return [
            self.device.survey(replace(s, filters=s.filters._replace(fits=fits)))
            for s in simulators
        ]

    def limits(self, parameters: Parameters, keys: Keys) -> list[Patience]:
        factor, inputs = self.ensemble.spec.abc.patience, self.ensemble.inputs(parameters)
        return [
            survey.patience_for(own, own_keys.copy(), factor)
            for survey, own, own_keys in zip(self._simulators, inputs, keys.T, strict=True)
        ]

    def simulate(self, parameters: Parameters, keys: Keys, limits: list[Patience]) -> Simulated:
        inputs = self.ensemble.inputs(parameters, keys[:, 0])
        results = [
            survey.simulate(own, own_keys.copy(), limit, self.summary.needs_all_columns)
            for survey, own, own_keys, limit in zip(
                self._simulators, inputs, keys.T, limits, strict=True
            )
        ]
        catalogue = Catalogue.joined([result.catalogue for result in results], self.device)
        return catalogue, self.ensemble.counts([result.tally for result in results])


def pose(ensemble: Ensemble, features: Features, unweighted: bool = False) -> Problem:
    """With `unweighted`, a Hubble diagram need have no errors."""
    surveys, origin = ensemble.surveys, ensemble.origin
    if not surveys:
        return NoSupernovae(Catalogue.of_distances(np.zeros((1, 1))), ensemble)
    for survey in surveys:
        if survey.observations is None:
            raise InputError(f"{origin}: {survey.label}: data: is required for a run")
    observations = [survey.observations for survey in surveys if survey.observations]
    if ensemble.spec.level == "distance":
        return _distance_problem(ensemble, observations, unweighted)
    data = Catalogue.joined(
        [
            observed_catalogue(part, ensemble.spec.level, features == "fluxes")
            for part in observations
        ]
    )
    if data.supernovae < FEWEST_SUPERNOVAE:
        raise InputError(f"{origin}: {data.supernovae} supernovae; a run needs {FEWEST_SUPERNOVAE}")
    if not (np.ptp(data.fits[0], axis=1) > 0).all():
        raise InputError(f"{origin}: the data's mB, x1 and c must each vary between supernovae")
    return SurveyProblem(data, ensemble, features)


def _distance_problem(
    ensemble: Ensemble, observations: Sequence[Observations], unweighted: bool
) -> Problem:
    samples, origin = [survey.sample for survey in ensemble.surveys], ensemble.origin
    diagram = joint_diagram(samples, observations)
    moduli = [observed.data["mu"] for observed in observations]
    offsets = [
        np.median(mu - sample.distances.modulus(Om=0.3))
        for sample, mu in zip(samples, moduli, strict=True)
    ]
    if np.ptp(offsets) > _SAME_ZERO_POINT:
        raise InputError(
            f"{origin}: the surveys share one magnitude offset, but their zero points differ by "
            f"{np.ptp(offsets):.1f} mag; do not mix distance moduli with apparent magnitudes"
        )
    if not (unweighted or diagram.has_sound_errors):
        files = ", ".join(str(path) for own in observations for path in own.covariance_paths)
        raise InputError(
            f"{files}: errors plus covariance are not positive definite"
            if files
            else f"{origin}: without errors, only --method chi2 can run"
        )
    if redshift_basis(diagram.sample.z, 2).shape[1] < 2 and not diagram.is_calibrator.any():
        raise InputError(f"{origin}: a Hubble diagram needs at least two different redshifts")
    return DistanceProblem(Catalogue.of_distances(np.concatenate(moduli)[None]), ensemble, diagram)
