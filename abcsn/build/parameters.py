"""The parameters of a study: which are fixed, and the priors of the rest.

One that belongs to a single survey is named SURVEY.name, and that survey reads it for `name`.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import zip_longest
from numbers import Real
from typing import Any, Self

import numpy as np
from scipy import stats

from abcsn.build import definitions as kinds
from abcsn.build.definitions import DEFINITIONS, Definition
from abcsn.config.parameters import ParameterSpec
from abcsn.config.rules import survey_label
from abcsn.config.schema import StudySpec
from abcsn.config.selection import OF_SELECTION
from abcsn.config.survey import SurveySpec
from abcsn.errors import InputError, suggestion
from abcsn_sim.arrays import Floats
from abcsn_sim.model.cosmology import COSMOLOGY_PARAMETERS
from abcsn_sim.model.population import CONTAMINATION_PARAMETERS
from abcsn_sim.model.sample import Parameters, Sample, split_by_host

_PROBES = ""  # stands among the surveys' names for whatever else reads parameters
_FREE = ParameterSpec(free=True)


def base_name(name: str) -> str:
    return name.rpartition(".")[2]


@dataclass(frozen=True)
class ParameterSet:
    """Every parameter in force: the study's own in its order, then those it leaves out."""

    specs: dict[str, ParameterSpec]
    defaulted: frozenset[str]  # those whose value or prior the study does not state
    definitions: dict[str, Definition]
    names_read: dict[str, list[str]]  # by survey

    @classmethod
    def of(cls, study: StudySpec, samples: Sequence[Sample], origin: str) -> Self:
        surveys = dict(zip(study.survey_names, study.survey, strict=True))
        names_read = {name: kinds.names_read(study, survey) for name, survey in surveys.items()}
        probed = {*COSMOLOGY_PARAMETERS, *kinds.measured_by_probes(study)} & kinds.SHARED
        names_read[_PROBES] = [name for name in DEFINITIONS if name in probed]
        empty = cls({}, frozenset(), kinds.definitions_for(study), names_read)
        stated = list(_stated(study))
        given = {name: spec for _, name, spec in stated}
        for place, name, spec in stated:
            if cause := empty._objection(name, spec, given, study, samples):
                raise InputError(f"{origin}: {place}: {cause}")
        specs = given | empty._left_out(given, study, split_by_host(samples))
        free = [name for name, spec in specs.items() if spec.free]
        H0 = empty._default_prior("H0", None) if specs["H0"].free else specs["H0"]
        specs |= {name: empty._default_prior(name, H0) for name in free}
        return replace(empty, specs=specs, defaulted=frozenset(specs.keys() - given | {*free}))

    def __getitem__(self, name: str) -> Definition:
        return self.definitions[base_name(name)]

    @property
    def fixed(self) -> dict[str, float]:
        return {name: spec.fixed for name, spec in self.specs.items() if spec.fixed is not None}

    @property
    def inferred(self) -> list[str]:
        return [name for name, spec in self.specs.items() if spec.fixed is None]

    @cached_property
    def priors(self) -> dict[str, Any]:
        return {name: _distribution(self.specs[name], self[name]) for name in self.inferred}

    @property
    def gaussian(self) -> bool:
        """Whether means and covariances over all surveys together say all that can be said."""
        contaminated = any(v for n, v in self.fixed.items() if base_name(n) == "contamination")
        return kinds.GAUSSIAN.issuperset(self.inferred) and not contaminated

    def describe_priors(self) -> dict[str, str]:
        described = {}
        for name, spec in self.specs.items():
            if spec.uniform:
                default = " (default)" * (name in self.defaulted)
                described[name] = (
                    f"uniform from {spec.uniform[0]:g} to {spec.uniform[1]:g}{default}"
                )
            elif spec.normal:
                ends = {"above": self[name].least, "below": self[name].most}
                cut = "".join(f", {word} {v:g}" for word, v in ends.items() if math.isfinite(v))
                described[name] = f"normal {spec.normal[0]:g} ± {spec.normal[1]:g}{cut}"
        return described

    @property
    def physical(self) -> dict[str, tuple[float, float]]:
        """The range that each inferred parameter can have at all, whatever its prior."""
        return {name: (self[name].least, self[name].most) for name in self.inferred}

    def expand(self, theta: Floats) -> dict[str, Floats]:
        """Every parameter's values, given theta[n, inferred parameter]."""
        fixed = {name: np.full(len(theta), value) for name, value in self.fixed.items()}
        return fixed | dict(zip(self.inferred, np.array(theta.T, dtype=float), strict=True))

    def for_survey(self, survey: str, values: Parameters) -> dict[str, Floats]:
        """The values under the names that this survey's simulator reads."""
        sources = {name: _source(survey, name, values) for name in self.names_read[survey]}
        return {name: values[source] for name, source in sources.items() if source in values}

    def truth(self, values: Mapping[str, float]) -> dict[str, float]:
        """For a mock: the value given, else fixed, else the stated prior's median, else usual."""
        for name, value in values.items():
            if not self._readers(name, self.specs):
                raise InputError(
                    f"cannot set '{name}' in this study; {suggestion(name, self.specs)}"
                )
            if not (
                isinstance(value, Real)
                and math.isfinite(value)
                and self[name].least <= float(value) <= self[name].most
            ):
                raise InputError(
                    f"cannot set {name} to {value!r}: it must be a number in its physical range"
                )
        truth = {name: self[name].usual for name in self.specs} | self.fixed
        stated = {n: p for n, p in self.priors.items() if n not in self.defaulted}
        truth |= {name: float(f"{prior.median():.12g}") for name, prior in stated.items()}
        for name in self.defaulted - values.keys():
            truth[name] += _magnitude_shift(values.get("H0", truth["H0"])) * (
                base_name(name) == "M"
            )
        if "contamination" in map(base_name, values):
            truth |= {n: truth.get(n, self[n].usual) for n in CONTAMINATION_PARAMETERS[1:]}
        for name in values:
            if base_name(name) in CONTAMINATION_PARAMETERS[1:] and base_name(name) not in truth:
                raise InputError(f"cannot set {name} without contamination")
        return truth | {name: float(value) for name, value in values.items()}

    def _readers(self, name: str, others: Mapping[str, object]) -> list[str]:
        """The surveys that would read `name` if it were among `others`."""
        base = base_name(name)
        if base != name and base in kinds.SHARED:
            return []
        return [
            survey
            for survey, names in self.names_read.items()
            if base in names and _source(survey, base, {**others, name: None}) == name
        ]

    def _left_out(
        self, given: Mapping[str, ParameterSpec], study: StudySpec, has_hosts: bool
    ) -> dict[str, ParameterSpec]:
        specs, usually_held = {}, kinds.HELD - kinds.measured_by_probes(study)
        for (survey, names), spec in zip_longest(self.names_read.items(), study.survey):
            own = _own_shapes(study, spec) if spec else []
            optional = kinds.OPTIONAL | OF_SELECTION
            if share := given.get(_source(survey, "contamination", given)):
                optional -= {*CONTAMINATION_PARAMETERS}
            idle = {*CONTAMINATION_PARAMETERS} if share and share.fixed == 0 else set()
            for name in names:
                full = f"{survey}.{name}" if name in own else _source(survey, name, given)
                if full not in given and name not in optional:
                    held = name in usually_held | idle or (name == "gamma" and not has_hosts)
                    specs[full] = ParameterSpec(fixed=self[name].usual) if held else _FREE
        return specs

    def _default_prior(self, name: str, H0: ParameterSpec | None) -> ParameterSpec:
        low, high = self[name].prior or (0, 0)
        if base_name(name) == "M" and H0:
            ends = [H0.fixed] * 2 if H0.fixed else _distribution(H0, self["H0"]).ppf([1e-4, 0.9999])
            low = round(low + _magnitude_shift(ends[0]), 2)
            high = round(high + _magnitude_shift(ends[1]), 2)
        return ParameterSpec(uniform=(low, high))

    def _objection(
        self,
        name: str,
        spec: ParameterSpec,
        given: Mapping[str, ParameterSpec],
        study: StudySpec,
        samples: Sequence[Sample],
    ) -> str | None:
        base = base_name(name)
        if base not in DEFINITIONS:
            return f"unknown parameter; {suggestion(base, DEFINITIONS)}"
        loose_H0 = (
            name == "H0" and spec.fixed is None and name not in kinds.measured_by_probes(study)
        )
        if study.level == "distance" and (name == "M" or loose_H0):
            return "a magnitude offset is always marginalised at the distance level, so remove it"
        if study.level == "distance" and name not in kinds.SHARED:
            return "is not used at the distance level, where the errors are taken as given"
        surveys = zip(study.survey_names, study.survey, strict=True)
        own = {
            f"{label}.{n}": None for label, survey in surveys for n in _own_shapes(study, survey)
        }
        readers = self._readers(name, {**given, **own})
        if not readers:
            return _why_unused(name)
        indices = [study.survey_names.index(survey) for survey in readers if survey != _PROBES]
        if kinds.needs_hosts(base, spec.fixed):
            mocked = any(study.survey[i].data is None for i in indices)
            if not (mocked or split_by_host([samples[i] for i in indices])):
                return "needs a HOST_LOGMASS column with hosts on both sides of 10"
        if base in CONTAMINATION_PARAMETERS[1:] and not any(
            _source(survey, "contamination", given) in given for survey in readers
        ):
            return "needs the parameter contamination"
        if base in ("sigma_v", "sigma_lens") and all(
            samples[i].errors_hold_scatter for i in indices
        ):
            return "is not used, since these data's errors already hold it"
        return _out_of_range(spec, self[name])


def _stated(study: StudySpec) -> Iterator[tuple[str, str, ParameterSpec]]:
    """Each parameter that the study states: its place in the file, its name and its spec."""
    for name, spec in study.parameters.items():
        yield f"parameters.{name}", name, spec
    for index, (owner, survey) in enumerate(zip(study.survey_names, study.survey, strict=True)):
        label = survey_label(study, index)
        for name, spec in survey.parameters.items():
            yield f"{label}: parameters.{name}", f"{owner}.{name}", spec
        prefix = f"{owner}." * (len(study.survey) > 1)
        for name, spec in survey.selection.parameters.items() if survey.selection else ():
            yield f"{label}: selection: {name}", prefix + name, spec


def _source(survey: str, name: str, known: Mapping[str, object]) -> str:
    return f"{survey}.{name}" if f"{survey}.{name}" in known else name


def _own_shapes(study: StudySpec, survey: SurveySpec) -> list[str]:
    """A survey that states a distribution's shape has that distribution to itself."""
    stated = [quantity for quantity in ("x1", "c") if getattr(survey.population, quantity)]
    return [name for q in stated for name in kinds.shape_parameters(study, survey, q)]


def _why_unused(name: str) -> str:
    base = base_name(name)
    if name in ("rd_h", "Obh2"):
        return "no probe uses it"
    if base in kinds.SHARED:
        return "is the same for every survey; give it under [parameters]"
    if base.startswith(("ebv_", "rv_", "beta_")):
        return 'needs scatter = "dust", and a survey without its own value'
    if base.startswith(("x1_", "c_")):
        return "belongs to no survey's distribution; set the shape under [population]"
    return "no survey uses it"


def _out_of_range(spec: ParameterSpec, definition: Definition) -> str | None:
    if spec.free:
        return None if definition.prior else "has no default prior; give { uniform = [low, high] }"
    values = spec.uniform or (spec.normal or (spec.fixed or 0.0,))[:1]
    if values[0] < definition.least:
        return f"cannot be below {definition.least:g}"
    return f"cannot be above {definition.most:g}" if values[-1] > definition.most else None


def _magnitude_shift(H0: float) -> float:
    """Supernovae measure only M - 5 log10(H0), and the defaults for M are at the usual H0."""
    return 5 * math.log10(H0 / DEFINITIONS["H0"].usual)


def _distribution(spec: ParameterSpec, definition: Definition) -> Any:
    if spec.uniform:
        return stats.uniform(spec.uniform[0], spec.uniform[1] - spec.uniform[0])
    assert spec.normal
    mean, sd = spec.normal
    low, high = (definition.least - mean) / sd, (definition.most - mean) / sd
    return stats.norm(mean, sd) if low < -9 and high > 9 else stats.truncnorm(low, high, mean, sd)
