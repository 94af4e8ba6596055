"""A study as ABC sees it: observed summaries, and a way to simulate more."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from abcsn.blame import blamed_on
from abcsn.build.diagram import joint_diagram
from abcsn.build.ensemble import Ensemble
from abcsn.build.observations import Observations
from abcsn.config.schema import Features
from abcsn.config.survey import FEWEST_SUPERNOVAE
from abcsn.errors import InputError
from abcsn.summaries.basis import redshift_basis
from abcsn.summaries.custom import CustomSummary, UserSummary
from abcsn.summaries.diagnosed import Diagnosed, DiagnosedCatalogue, DiagnosedDiagram
from abcsn.summaries.extended import ExtendedSummary
from abcsn.summaries.hubble import ShapeSummary
from abcsn.summaries.joined import Joined, Summary
from abcsn.summaries.moments import MomentSummary
from abcsn.summaries.tripp import TrippSummary
from abcsn_sim.arrays import Floats, Keys
from abcsn_sim.device import CPU, Device, Rows
from abcsn_sim.kernels import layout
from abcsn_sim.kernels.layout import Patience
from abcsn_sim.levels.distance import HubbleDiagram
from abcsn_sim.levels.survey import Survey
from abcsn_sim.model.sample import Parameters

Simulated = tuple[Rows, Counter[str]]  # data sets, and the count of tries at each stage

_SAME_ZERO_POINT = 1.0  # magnitudes


@dataclass(frozen=True)
class Problem(ABC):
    data: Floats  # laid out as one simulated data set
    ensemble: Ensemble
    own_summary: UserSummary | None = field(default=None, kw_only=True)
    device: Device = field(default=CPU, kw_only=True)
    diagnosed: bool = field(default=False, kw_only=True)  # summarised for the misfit test

    @abstractmethod
    def simulate(self, parameters: Parameters, keys: Keys, limits: list[Patience]) -> Simulated:
        """`keys` are [simulation, survey]. A data set that failed holds NaN."""

    @abstractmethod
    def _usual_summary(self) -> Summary: ...

    def _diagnosed_summary(self, sizes: dict[str, int]) -> Diagnosed:
        raise NotImplementedError("only supernovae have residuals to diagnose")

    def limits(self, parameters: Parameters, keys: Keys) -> list[Patience]:
        """The effort that each survey may spend on a simulation of this batch."""
        return []

    def work(self, parameters: Parameters, keys: Keys, limits: list[Patience] | None) -> Any:
        """One task: a batch's limits if there are none yet, or else summaries and counts."""
        with blamed_on(self.ensemble.origin), self.device.turn():
            if limits is None:
                return self.limits(parameters, keys)
            data, counts = self.simulate(parameters, keys, limits)
            summaries = self.summary(data, self.device)
        summaries[~np.isfinite(summaries).all(axis=1)] = np.nan
        return summaries, counts

    @cached_property
    def summary(self) -> Summary:
        if self.own_summary is None:
            return self.diagnosed_summary if self.diagnosed else self._usual_summary()
        z = np.concatenate([survey.sample.z for survey in self.ensemble.surveys])
        own = CustomSummary(self.own_summary, z, self.data)
        return Joined([self.diagnosed_summary, own]) if self.diagnosed else own

    @cached_property
    def diagnosed_summary(self) -> Diagnosed:
        return self._diagnosed_summary({s.name: len(s.sample) for s in self.ensemble.surveys})

    @cached_property
    def observed(self) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.asarray(self.summary(self.data[None])[0])


@dataclass(frozen=True)
class DistanceProblem(Problem):
    diagram: HubbleDiagram

    def simulate(self, parameters: Parameters, keys: Keys, limits: list[Patience]) -> Simulated:
        return self.diagram.simulate(parameters, keys[:, 0]), Counter()

    def _usual_summary(self) -> Summary:
        return ShapeSummary.of(self.diagram)

    def _diagnosed_summary(self, sizes: dict[str, int]) -> Diagnosed:
        return DiagnosedDiagram.of(self.diagram, sizes)


@dataclass(frozen=True)
class NoSupernovae(Problem):
    """For a study of probes alone: one datum that is always zero, and no summaries."""

    def simulate(self, parameters: Parameters, keys: Keys, limits: list[Patience]) -> Simulated:
        return np.zeros((len(keys), 1)), Counter()

    def _usual_summary(self) -> Summary:
        return ShapeSummary(np.zeros(1), np.zeros((1, 0)), [])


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
            survey.simulate(own, own_keys.copy(), limit)
            for survey, own, own_keys, limit in zip(
                self._simulators, inputs, keys.T, limits, strict=True
            )
        ]
        catalogue = self.device.joined([result.rows for result in results])
        return catalogue, self.ensemble.counts([result.tally for result in results])

    def _usual_summary(self) -> Summary:
        features, samples = self.features, {s.name: s.sample for s in self.ensemble.surveys}
        if features == "tripp":
            return TrippSummary.of(list(samples.values()))
        moments = MomentSummary.of(list(samples.values()), self.data)
        if features == "moments" or (features == "fluxes" and self.ensemble.parameters.gaussian):
            return moments
        return ExtendedSummary.of(moments, samples)

    def _diagnosed_summary(self, sizes: dict[str, int]) -> Diagnosed:
        samples = {survey.name: survey.sample for survey in self.ensemble.surveys}
        extended = ExtendedSummary.of(MomentSummary.of(list(samples.values()), self.data), samples)
        return DiagnosedCatalogue.of(extended, sizes, self.ensemble.spec.level == "light-curve")


def pose(ensemble: Ensemble, features: Features, unweighted: bool = False) -> Problem:
    """With `unweighted`, a Hubble diagram need have no errors."""
    surveys, origin = ensemble.surveys, ensemble.origin
    if not surveys:
        return NoSupernovae(np.zeros(1), ensemble)
    for survey in surveys:
        if survey.observations is None:
            raise InputError(f"{origin}: {survey.label}: data: is required for a run")
    observations = [survey.observations for survey in surveys if survey.observations]
    if ensemble.spec.level == "distance":
        return _distance_problem(ensemble, observations, unweighted)
    data = np.hstack([observed.catalogue(features == "fluxes") for observed in observations])
    if data.shape[1] < FEWEST_SUPERNOVAE:
        raise InputError(f"{origin}: {data.shape[1]} supernovae; a run needs {FEWEST_SUPERNOVAE}")
    if not (np.ptp(data[: layout.VAR_MB], axis=1) > 0).all():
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
    return DistanceProblem(np.concatenate(moduli), ensemble, diagram)
