"""What summaries are built from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from abcsn.parameters import ParameterSet
from abcsn_sim.catalogue import Catalogue
from abcsn_sim.levels.distance import HubbleDiagram
from abcsn_sim.levels.survey import Survey
from abcsn_sim.model.sample import Sample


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
    parameters: ParameterSet
    diagram: HubbleDiagram | None = None  # at the distance level
    # In model choice, all the models of these data. One summary must then follow them all.
    compared: Sequence["SummaryInputs"] = ()

    @property
    def samples(self) -> dict[str, Sample]:
        return {survey.name: survey.sample for survey in self.surveys}
