"""Choose the summary that a run uses: one of ours, a user's, or both."""

from dataclasses import dataclass

import numpy as np

from abcsn.inference.options import function_name
from abcsn.summaries.built_in import BUILT_IN, extended
from abcsn.summaries.custom import CustomSummary, UserSummary
from abcsn.summaries.diagnosed import Diagnosed, DiagnosedCatalogue, DiagnosedDiagram
from abcsn.summaries.hubble import ShapeSummary
from abcsn.summaries.inputs import SummaryInputs
from abcsn.summaries.joined import Joined, Summary
from abcsn_sim.levels.light_curve import LightCurveSurvey

SummaryRequest = UserSummary  # what a user may pass as `summary=`


@dataclass(frozen=True)
class ChosenSummary(Joined):
    is_final: bool = True  # known to be good as it is, so that the engine need not learn more
    needs_all_columns: bool = False  # simulations must be made `in_full`

    @property
    def diagnostics(self) -> Diagnosed:
        """The first part of a summary that was chosen for the misfit test."""
        assert isinstance(self.parts[0], Diagnosed)
        return self.parts[0]


def summary_for(
    inputs: SummaryInputs,
    features: str,
    request: SummaryRequest | None = None,
    diagnosed: bool = False,
) -> ChosenSummary:
    """The summary named by `features`, unless the user has a `request`.

    With `diagnosed`, it is the misfit test's: the fullest of ours, diagnostics, and the user's.
    """
    if not inputs.surveys:
        return ChosenSummary([ShapeSummary(np.zeros(1), np.zeros((1, 0)), [])])
    parts: list[Summary] = []
    if request is not None:
        z = np.concatenate([survey.sample.z for survey in inputs.surveys])
        parts.append(CustomSummary(request, z, inputs.observed))
    if diagnosed:
        return ChosenSummary([_diagnosed(inputs), *parts], not parts)
    return ChosenSummary(parts or [_built_in(inputs, features)], not parts)


def request_identity(request: SummaryRequest | None) -> object:
    """What stands for a user's `summary=` in a run's identity. It can be written as JSON."""
    return function_name(request)


def _built_in(inputs: SummaryInputs, features: str) -> Summary:
    return ShapeSummary.of(inputs.diagram) if inputs.diagram else BUILT_IN[features](inputs)


def _diagnosed(inputs: SummaryInputs) -> Diagnosed:
    samples = inputs.samples
    sizes = {name: len(sample) for name, sample in samples.items()}
    if inputs.diagram:
        return DiagnosedDiagram.of(inputs.diagram, sizes)
    simulated_errors = isinstance(inputs.surveys[0].simulator, LightCurveSurvey)
    return DiagnosedCatalogue.of(extended(inputs), sizes, simulated_errors)
