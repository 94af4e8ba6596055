"""What summaries are built from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from abcsn_sim.arrays import Floats
from abcsn_sim.catalogue import Catalogue
from abcsn_sim.levels.distance import HubbleDiagram
from abcsn_sim.levels.survey import Survey
from abcsn_sim.model.sample import Parameters, Sample


class StudyParameters(Protocol):
    """What summaries read of a `ParameterSet`, which lies in a layer above them."""

    @property
    def priors(self) -> Mapping[str, Any]: ...

    @property
    def moments_suffice(self) -> bool: ...

    def expand(self, theta: Floats, /) -> Parameters: ...

    def for_survey(self, name: str, values: Parameters, /) -> Parameters: ...


@dataclass(frozen=True)
class SurveyInputs:
    name: str
    sample: Sample
    simulator: Survey | None = None  # as it runs on the CPU; None at the distance level
    table: Mapping[str, np.ndarray] = field(default_factory=dict)  # the data's known columns


@dataclass(frozen=True)
class SummaryInputs:
    surveys: Sequence[SurveyInputs]  # none, in a study of probes alone
    observed: Catalogue  # one data set, of all the surveys
    parameters: StudyParameters
    diagram: HubbleDiagram | None = None  # at the distance level
    # In model choice, all the models of these data. One summary must then follow them all.
    compared: Sequence["SummaryInputs"] = ()

    @property
    def samples(self) -> dict[str, Sample]:
        return {survey.name: survey.sample for survey in self.surveys}

    @property
    def models(self) -> Sequence["SummaryInputs"]:
        """All that the summary must follow."""
        return self.compared or [self]
