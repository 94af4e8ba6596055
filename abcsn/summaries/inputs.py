"""What summaries are built from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from abcsn_sim.arrays import Floats
from abcsn_sim.catalogue import Catalogue
from abcsn_sim.levels.distance import HubbleDiagram
from abcsn_sim.levels.survey import Survey
from abcsn_sim.model.sample import Parameters, Sample


class StudyParameters(Protocol):
    @property
    def priors(self) -> Mapping[str, Any]: ...

    def expand(self, theta: Floats, /) -> Parameters: ...

    def for_survey(self, name: str, values: Parameters, /) -> Parameters: ...


@dataclass(frozen=True)
class SurveyInputs:
    name: str
    sample: Sample
    simulator: Survey | None = None  # as it runs on the CPU; None at the distance level
    table: Mapping[str, Floats] = field(default_factory=dict)  # the data's columns [supernova]


@dataclass(frozen=True)
class SummaryInputs:
    surveys: Sequence[SurveyInputs]  # none, in a study of probes alone
    observed: Catalogue  # one data set, of all the surveys
    parameters: StudyParameters
    diagram: HubbleDiagram | None = None  # at the distance level
    gaussian: bool = True  # whether every population is

    @property
    def samples(self) -> dict[str, Sample]:
        return {survey.name: survey.sample for survey in self.surveys}
