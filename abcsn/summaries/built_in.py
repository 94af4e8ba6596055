"""The summaries that `[abc] features` can name. To add one, add it to `BUILT_IN`.

A summary is any object with `names` that turns a `Catalogue` into an array [data set, feature].
"""

from collections.abc import Callable

from abcsn.summaries.changes import model_changes
from abcsn.summaries.extended import ExtendedSummary
from abcsn.summaries.inputs import SummaryInputs
from abcsn.summaries.joined import Summary
from abcsn.summaries.moments import MomentSummary
from abcsn.summaries.scores import ScoreSummary
from abcsn.summaries.tripp import TrippSummary


def moments(inputs: SummaryInputs) -> MomentSummary:
    return MomentSummary.of(list(inputs.samples.values()), inputs.observed, model_changes(inputs))


def extended(inputs: SummaryInputs) -> ExtendedSummary:
    samples, changes = inputs.samples, model_changes(inputs)
    plain = MomentSummary.of(list(samples.values()), inputs.observed, changes)
    return ExtendedSummary.of(plain, samples, changes)


def tripp(inputs: SummaryInputs) -> TrippSummary:
    return TrippSummary.of(list(inputs.samples.values()))


def fluxes(inputs: SummaryInputs) -> Summary:
    """The catalogues hold a brightness, width and colour in place of the fitted mB, x1 and c."""
    return moments(inputs) if inputs.parameters.moments_suffice else ScoreSummary.of(inputs)


BUILT_IN: dict[str, Callable[[SummaryInputs], Summary]] = {
    "moments": moments,
    "scores": ScoreSummary.of,
    "extended": extended,
    "tripp": tripp,
    "fluxes": fluxes,
}
