"""From what a study states to every parameter in force."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from abcsn.build.parameter_checks import ParameterChecks
from abcsn.build.priors import describe_prior, distribution_of
from abcsn.build.stated import Stated
from abcsn.config.parameters import ParameterSpec
from abcsn.config.schema import StudySpec
from abcsn.parameters import (
    PROBES,
    ParameterSet,
    is_absolute_magnitude,
    magnitude_shift,
    prerequisite_of,
    reached_from,
    source_among,
)
from abcsn_sim.model.cosmology import USUAL_COSMOLOGY, Cosmology
from abcsn_sim.model.model import HOST_STEP
from abcsn_sim.model.parameters import MASSIVE, LeftOut, Parameter, Role, base_name
from abcsn_sim.model.sample import HOST_MASS, Sample, split_by_host

_FREE = ParameterSpec(free=True)
_H0_LEVELS = [1e-4, 0.9999]  # quantiles of H0's prior, between which M's default prior must serve


def build_parameters(
    study: StudySpec, samples: Sequence[Sample], origin: str, cosmology: Cosmology = USUAL_COSMOLOGY
) -> ParameterSet:
    """`samples` are those of the study's surveys."""
    stated = Stated(study, cosmology)
    shared = _shared_names(stated)
    records = _records(stated, shared)
    names_read = _names_read(stated, shared, records)
    checks = ParameterChecks(stated, records, names_read, samples, origin)
    checks.check_statements()

    given = {name: statement.spec for name, statement in stated.statements.items()}
    specs = given | _left_out(stated, records, names_read, split_by_host(samples))
    checks.check_in_force(specs)
    free = [name for name, spec in specs.items() if spec.free]
    specs |= {name: _default_prior(records, name, specs["H0"]) for name in free}
    return _parameter_set(specs, frozenset(specs.keys() - given | {*free}), records, names_read)


def _shared_names(stated: Stated) -> list[str]:
    """Those of the cosmology and the probes, and all that their formulas read."""
    probed = [
        name
        for name, parameter in stated.built_in.items()
        if parameter.role is Role.COSMOLOGY and name in stated.measured_by_probes
    ]
    return reached_from([*stated.cosmology.names, *probed], stated.formulas_for(PROBES))


def _records(stated: Stated, shared: list[str]) -> dict[str, Parameter]:
    """The built-in ones, and then one for each new name."""
    records = dict(stated.built_in)
    for name in map(base_name, stated.statements):
        role = Role.COSMOLOGY if name in shared else Role.POPULATION
        new = Parameter(name, math.nan, None, role=role, left_out=LeftOut.ABSENT, in_moments=True)
        records.setdefault(name, new)
    return records


def _names_read(
    stated: Stated, shared: list[str], records: Mapping[str, Parameter]
) -> dict[str, list[str]]:
    names_read = {}
    for survey in stated.surveys:
        roots = [*stated.cosmology.names, *stated.built_in_read_by(survey)]
        used = {use.name for use in stated.uses(survey, roots)}
        # A formula cannot bring in a built-in parameter of an option that the survey lacks.
        names = {*roots, *(used - stated.built_in.keys()), *(used & {*shared})}
        names_read[survey] = [name for name in records if name in names]
    return names_read | {PROBES: [name for name in records if name in shared]}


def _left_out(
    stated: Stated,
    records: Mapping[str, Parameter],
    names_read: Mapping[str, list[str]],
    has_hosts: bool,
) -> dict[str, ParameterSpec]:
    """What stands for each parameter that is in the model, but not in the study."""
    specs = {}
    for survey, names in names_read.items():
        own_shapes = [] if survey == PROBES else stated.own_shapes(survey)
        for name in names:
            full = source_among(stated.statements, survey, name)
            if name in own_shapes:
                full = f"{survey}.{name}"
            if full in stated.statements:
                continue
            treatment = _treatment_of(stated, survey, records[name], has_hosts)
            if treatment is LeftOut.INFERRED:
                specs[full] = _FREE
            elif treatment is LeftOut.HELD:
                specs.setdefault(full, ParameterSpec(fixed=records[name].usual))
    return specs


def _treatment_of(stated: Stated, survey: str, parameter: Parameter, has_hosts: bool) -> LeftOut:
    """What becomes of a parameter that this survey reads, and the study leaves out."""
    if parameter.left_out is LeftOut.ABSENT:
        return LeftOut.ABSENT
    if needed := prerequisite_of(parameter):
        share = stated.spec_for(survey, needed)
        if share is None and stated.built_in[needed].left_out is LeftOut.ABSENT:
            return LeftOut.ABSENT
        if share and share.fixed == 0 and not stated.spec_for(survey, needed + MASSIVE):
            return LeftOut.HELD
    if parameter.left_out is LeftOut.INFERRED_WITH_HOSTS:
        if has_hosts and _leaves_room_for_a_step(stated, survey):
            return LeftOut.INFERRED
        is_read = any(
            use.name == parameter.name
            for use in stated.uses(survey, stated.built_in_read_by(survey))
        )
        return LeftOut.INFERRED if is_read else LeftOut.HELD
    if parameter.name in stated.measured_by_probes:
        return LeftOut.INFERRED
    return parameter.left_out


def _leaves_room_for_a_step(stated: Stated, survey: str) -> bool:
    """A study that has its own dependence of M on the host's mass needs no mass step too."""

    def reads(name: str) -> set[str]:
        return {use.name.upper() for use in stated.uses(survey, [name])}

    if stated.spec_for(survey, "M" + MASSIVE):
        return False
    if stated.spec_for(survey, "massive_share") and HOST_MASS not in reads("massive_share"):
        return False
    return reads("M").isdisjoint([HOST_MASS, HOST_STEP.upper(), "MASSIVE_SHARE"])


def _default_prior(records: Mapping[str, Parameter], name: str, H0: ParameterSpec) -> ParameterSpec:
    prior = records[base_name(name)].prior
    assert prior
    low, high = prior
    if is_absolute_magnitude(name):
        if H0.free or H0.formula:
            H0 = ParameterSpec(uniform=records["H0"].prior)
        ends = [H0.fixed] * 2 if H0.fixed else distribution_of(H0, records["H0"]).ppf(_H0_LEVELS)
        low = round(low + magnitude_shift(ends[0]), 2)
        high = round(high + magnitude_shift(ends[1]), 2)
    return ParameterSpec(uniform=(low, high))


def _parameter_set(
    specs: Mapping[str, ParameterSpec],
    defaulted: frozenset[str],
    records: dict[str, Parameter],
    names_read: dict[str, list[str]],
) -> ParameterSet:
    fixed, priors, formulas, descriptions = {}, {}, {}, {}
    for name, spec in specs.items():
        record = records[base_name(name)]
        if spec.formula:
            formulas[name] = spec.formula
            continue
        if spec.fixed is not None:
            fixed[name] = spec.fixed
        else:
            priors[name] = distribution_of(spec, record)
            descriptions[name] = describe_prior(spec, record, name in defaulted)
        # A new parameter has no usual value yet. It gets its fixed value, or its prior's median.
        if math.isnan(record.usual):
            usual = fixed[name] if name in fixed else float(priors[name].median())
            records = records | {record.name: replace(record, usual=usual)}
    identity = [(name, spec.stated) for name, spec in specs.items()]
    return ParameterSet(
        fixed, priors, formulas, defaulted, records, names_read, descriptions, identity
    )
