"""A study's `[cosmology]`, built and checked."""

from collections.abc import Sequence

import numpy as np

from abcsn.config.schema import StudySpec
from abcsn.errors import suggestion
from abcsn.parameters import ParameterSet
from abcsn.surveys import LoadedSurvey
from abcsn_sim.arrays import Floats
from abcsn_sim.errors import ModelError
from abcsn_sim.model.cosmology import FIDUCIAL, USUAL_COSMOLOGY, Cosmology
from abcsn_sim.model.distance_nodes import NodeCosmology
from abcsn_sim.model.expansion import FormulaCosmology
from abcsn_sim.model.formulas import Formula
from abcsn_sim.model.model import REDSHIFT
from abcsn_sim.model.parameters import PARAMETERS, Role

_PRIOR_DRAWS = 50  # at which H(0) / H0 is checked
_MOCK_REDSHIFTS = 200  # stand for the supernovae of a survey without data, in placing nodes


def build_cosmology(study: StudySpec, surveys: Sequence[LoadedSurvey]) -> Cosmology:
    """Raises `ModelError`, whose message begins with the key."""
    spec = study.cosmology
    if spec is None:
        return USUAL_COSMOLOGY
    if spec.nodes is None:
        _check_names(spec.expansion, study)
        return FormulaCosmology(spec.expansion)
    if not surveys:
        raise ModelError("cosmology.nodes: are the distances of supernovae, so they need a survey")
    if isinstance(spec.nodes, list):
        return NodeCosmology(tuple(spec.nodes))
    try:
        return NodeCosmology.spread_over(np.concatenate([*map(_redshifts, surveys)]), spec.nodes)
    except ModelError as error:
        raise ModelError(f"cosmology.nodes: {error}") from None


def _redshifts(survey: LoadedSurvey) -> Floats:
    """Of the supernovae whose distances the cosmology sets, which calibrators' it does not."""
    z = survey.sample.z
    if survey.observations is None:
        return np.linspace(z.min(), z.max(), _MOCK_REDSHIFTS)
    anchors = survey.observations.data.values.get("anchor")
    return z if anchors is None else z[np.isnan(anchors)]


def _check_names(formula: Formula, study: StudySpec) -> None:
    built_in = [name for name, record in PARAMETERS.items() if record.role is Role.COSMOLOGY]
    new = [name for name in study.parameters if name not in PARAMETERS]
    known = [REDSHIFT, *built_in, *new]
    for name in formula.names:
        if name in known:
            continue
        if name in PARAMETERS:
            cause = f"{name} belongs to the supernovae; give the cosmology's parameter another name"
        else:
            cause = (
                f"'{name}' is unknown. If it is a new parameter, give it a value or a prior under "
                f"[parameters]; otherwise {suggestion(name, known)}"
            )
        raise ModelError(f"cosmology.expansion: {cause}\n{formula.pointing_at(name)}")


def check_cosmology(cosmology: Cosmology, parameters: ParameterSet) -> None:
    """A formula for H(z) / H0 must be 1 today, all over the prior."""
    if not isinstance(cosmology, FormulaCosmology):
        return
    levels = np.random.default_rng(0).uniform(size=(_PRIOR_DRAWS, len(parameters.priors)))
    theta = np.empty_like(levels)
    for column, prior in enumerate(parameters.priors.values()):
        theta[:, column] = prior.ppf(levels[:, column])
    try:
        cosmology.check_today(parameters.expand(theta))
    except ModelError as error:
        raise ModelError(f"cosmology.expansion: {error}") from None


def cosmology_notes(cosmology: Cosmology) -> list[str]:
    """What a run says of a cosmology that is not the usual one."""
    if isinstance(cosmology, FormulaCosmology):
        space = "Ok also curves space" if "Ok" in cosmology.names else "space is flat"
        return [f"H(z) / H0 = {cosmology.formula.text}; {space}."]
    if isinstance(cosmology, NodeCosmology):
        nodes = ", ".join(f"{name} at z = {z:g}" for name, z in cosmology.nodes.items())
        return [f"Offsets in μ from flat ΛCDM with Om = {FIDUCIAL['Om']:g}: {nodes}."]
    return []
