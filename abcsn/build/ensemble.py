"""A study's surveys together: what each of them is given for one batch of simulations."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from abcsn.blame import blamed_on
from abcsn.build.parameters import ParameterSet
from abcsn.build.probes import load_probes
from abcsn.build.surveys import LoadedSurvey, load_surveys
from abcsn.build.systematics import Systematics
from abcsn.config.schema import StudySpec
from abcsn.likelihood.probes import Probe
from abcsn_sim.arrays import Ints, Keys
from abcsn_sim.levels.light_curve import LightCurveSurvey
from abcsn_sim.model.sample import Parameters


@dataclass(frozen=True)
class Ensemble:
    spec: StudySpec
    origin: str
    surveys: Sequence[LoadedSurvey]
    parameters: ParameterSet
    systematics: Systematics
    probes: Sequence[Probe]

    @classmethod
    def load(cls, spec: StudySpec, folder: Path, origin: str) -> Self:
        surveys = load_surveys(spec, folder, origin)
        parameters = ParameterSet.of(spec, [survey.sample for survey in surveys], origin)
        bands = {
            s.name: s.simulator.cadence.bands if isinstance(s.simulator, LightCurveSurvey) else ()
            for s in surveys
        }
        probes = load_probes(spec, parameters.specs, folder, origin)
        with blamed_on(origin):
            systematics = Systematics.of(spec, bands, folder)
        return cls(spec, origin, surveys, parameters, systematics, probes)

    def inputs(self, values: Parameters, keys: Keys | None = None) -> list[Parameters]:
        """Each survey's parameters. With one key for each simulation, systematics are drawn."""
        drawn = {} if keys is None else self.systematics.draw(keys)
        return [
            {**self.parameters.for_survey(s.name, values), **drawn.get(s.name, {})}
            for s in self.surveys
        ]

    def inputs_at(self, values: Mapping[str, float]) -> list[Parameters]:
        """For one simulation, without systematics."""
        return self.inputs({name: np.array([value]) for name, value in values.items()})

    def counts(self, tallies: Sequence[Ints]) -> Counter[str]:
        """The totals of the stages that every survey has, and then each survey's own."""
        own = {
            survey.name: survey.simulator.describe(tally)
            for survey, tally in zip(self.surveys, tallies, strict=True)
            if survey.simulator
        }
        first, *others = own.values()
        shared = [stage for stage in first if all(stage in counts for counts in others)]
        totals = {stage: sum(counts[stage] for counts in own.values()) for stage in shared}
        for name, counts in own.items() if others else ():
            totals |= {f"{name}: {stage}": count for stage, count in counts.items()}
        return Counter(totals)
