"""The surveys of a problem: each with its data, and the means to simulate more."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, Self

import numpy as np

from abcsn.errors import InputError
from abcsn.io.supernovae import Supernovae
from abcsn.parameters import ParameterSet
from abcsn.settings import MockSettings
from abcsn_sim.arrays import Floats, Ints
from abcsn_sim.catalogue import Catalogue
from abcsn_sim.levels.distance import HubbleDiagram, SurveyOffset
from abcsn_sim.levels.light_curve import LightCurveSurvey
from abcsn_sim.levels.survey import Survey
from abcsn_sim.model.cosmology import HiddenCosmology
from abcsn_sim.model.model import Model
from abcsn_sim.model.sample import Parameters, Sample

if TYPE_CHECKING:
    from abcsn_sim.sed.sources import SaltModel

# The errors of a typical release, in magnitudes: a floor, and a part that grows with redshift.
_TYPICAL_ERROR, _TYPICAL_ERROR_PER_Z = 0.12, 0.1


class Observed(Protocol):
    """A survey's real data, after its cuts. `abcsn.build.observations` reads them."""

    @property
    def data(self) -> Supernovae: ...

    @property
    def fits(self) -> Any:
        """If the data are light curves, those and their fits; otherwise None."""

    @property
    def covariance_paths(self) -> tuple[Path, ...]: ...

    @property
    def tripp_matrices(self) -> Floats | None: ...

    def covariance_rows(self) -> tuple[Ints, int]: ...


@dataclass(frozen=True, kw_only=True)
class LoadedSurvey:
    """What surveys have in common at every level."""

    name: str
    label: str  # for messages
    sample: Sample  # without data, the two ends of the redshift range
    mock: MockSettings
    model: Model = field(default_factory=Model)
    observations: Observed | None = None
    data: Catalogue | None = None  # the observations, with the columns that a simulation has
    table: Mapping[str, Floats] = field(default_factory=dict)  # all their columns [supernova]
    notes: list[str] = field(default_factory=list)

    def measured(self, from_fluxes: bool = False) -> Catalogue:
        """The real data, as one data set. The survey must have some."""
        assert self.data is not None
        return self.data

    def blinded_by(self, hidden: HiddenCosmology) -> Self:
        return replace(self, sample=replace(self.sample, hidden=hidden))

    def with_model(self, model: Model) -> Self:
        return replace(self, model=model)


@dataclass(frozen=True, kw_only=True)
class DistanceSurvey(LoadedSurvey):
    """A survey of distance moduli. All of them are simulated together, as one Hubble diagram."""

    # This survey's rows of F [supernova, source], where F Fᵀ is the covariance of all surveys.
    covariance_root: Floats | None = None


@dataclass(frozen=True, kw_only=True)
class FittedSurvey(LoadedSurvey):
    """A survey of mB, x1 and c, which is simulated as a catalogue or as light curves."""

    simulator: Survey
    salt_model: "SaltModel | None" = None  # of the light curves
    flux_features: Catalogue | None = None  # of the data, if the study has features = "fluxes"

    @property
    def simulates_light_curves(self) -> bool:
        return isinstance(self.simulator, LightCurveSurvey)

    def measured(self, from_fluxes: bool = False) -> Catalogue:
        if not from_fluxes:
            return super().measured()
        if self.flux_features is None:
            raise InputError('features: "fluxes" must be set in the study\'s [abc] table')
        return self.flux_features

    def blinded_by(self, hidden: HiddenCosmology) -> Self:
        simulator = replace(self.simulator, sample=replace(self.simulator.sample, hidden=hidden))
        return replace(super().blinded_by(hidden), simulator=simulator)

    def with_model(self, model: Model) -> Self:
        return replace(self, model=model, simulator=replace(self.simulator, model=model))


def joint_diagram(
    surveys: Sequence[LoadedSurvey], parameters: ParameterSet
) -> HubbleDiagram | None:
    """One Hubble diagram of the surveys of distances; None if there are none.

    A survey without data gets the errors of a typical release.
    """
    members = [survey for survey in surveys if isinstance(survey, DistanceSurvey)]
    if not members:
        return None
    errors, anchors = [], []
    for survey in members:
        data = survey.observations.data if survey.observations else None
        errors.append(_typical_error(survey.sample) if data is None else data["mu_err"])
        anchor = np.nan if data is None else data.values.get("anchor", np.nan)
        anchors.append(np.full(len(survey.sample), anchor))
    joint = Sample(
        z=np.concatenate([survey.sample.z for survey in members]),
        z_helio=np.concatenate([survey.sample.z_helio for survey in members]),
        systematics=_joint_root(members),
        hidden=members[0].sample.hidden,
    )
    offsets = tuple(
        SurveyOffset(rows, partial(_offset, survey, parameters), not survey.model.formulas)
        for survey, rows in zip(members, survey_rows(members), strict=True)
        if parameters.source(survey.name, "offset") in parameters
    )
    cosmology = members[0].model.cosmology
    return HubbleDiagram(joint, np.concatenate(errors), np.concatenate(anchors), cosmology, offsets)


def survey_rows(surveys: Sequence[LoadedSurvey]) -> list[slice]:
    """Each survey's part of the supernovae of them all."""
    ends = np.cumsum([0, *(len(survey.sample) for survey in surveys)]).tolist()
    return [slice(start, stop) for start, stop in pairwise(ends)]


def _offset(survey: LoadedSurvey, parameters: ParameterSet, values: Parameters, xp: Any) -> Any:
    return survey.model.offset(survey.sample, parameters.for_survey(survey.name, values), xp)


def _typical_error(sample: Sample) -> Floats:
    measurement = _TYPICAL_ERROR**2 + (_TYPICAL_ERROR_PER_Z * sample.z) ** 2
    return np.asarray(np.sqrt(measurement + sample.line_of_sight_variance()))


def _joint_root(surveys: Sequence[DistanceSurvey]) -> Floats | None:
    roots = [survey.covariance_root for survey in surveys]
    sources = next((root.shape[1] for root in roots if root is not None), None)
    if sources is None or len(roots) == 1:
        return roots[0]
    return np.vstack(
        [
            np.zeros((len(survey.sample), sources)) if root is None else root
            for survey, root in zip(surveys, roots, strict=True)
        ]
    )
