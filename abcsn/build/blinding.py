"""Blinding: the model's predictions are shifted by a hidden cosmology, and the data left alone.

The model gains the difference between a fiducial universe and a hidden one, so data from the first
are fitted by the second (after Muir et al. 2020). Priors, best fits and stored simulations are then
all in the blinded parameters, and none of them shows the offset.
"""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from abcsn.build.blinding_offsets import fiducial_values, magnitude_offsets, parameter_offsets
from abcsn.build.mock_data import is_simulated_table
from abcsn.config.schema import StudySpec
from abcsn.errors import InputError
from abcsn.likelihood.probes import Predict, Probe
from abcsn.likelihood.term import Values
from abcsn.problem import Problem
from abcsn.surveys import joint_diagram
from abcsn_sim.arrays import Floats
from abcsn_sim.model.cosmology import HiddenCosmology
from abcsn_sim.model.sample import Parameters


def blinded_problem(problem: Problem, spec: StudySpec, identity: Mapping[str, Any]) -> Problem:
    """The same problem, with any hidden cosmology in every survey's distances and every probe.

    `identity` is the study's, which holds the hashes of its data.
    """
    magnitude, offsets = hidden_offsets(problem, spec, identity)
    if not offsets:
        return problem
    parameters = problem.parameters
    fiducial, hidden = fiducial_values(parameters), fiducial_values(parameters, offsets)
    cosmology = HiddenCosmology(
        fiducial={name: float(fiducial[name][0]) for name in problem.cosmology.names},
        hidden={name: float(hidden[name][0]) for name in problem.cosmology.names},
        magnitude=magnitude,
        cosmology=problem.cosmology,
    )
    probes = []
    for probe, stated in zip(problem.probes, spec.probe, strict=True):
        is_distance = np.array([name not in fiducial for name in stated.quantities] or [True])
        probes.append(_blinded_probe(probe, is_distance, fiducial, hidden))
    surveys = [survey.blinded_by(cosmology) for survey in problem.surveys]
    predictions = [survey.sample.distances.zero_point for survey in surveys]
    predictions += [probe.predict(hidden, np) for probe in probes]
    if not all(np.isfinite(prediction).all() for prediction in predictions):
        raise InputError(
            f"{problem.origin}: blind: the fiducial or the hidden universe does not reach the "
            "data's redshifts. Move the middle of each new parameter's prior, or any fixed "
            "value, further inside the region where H(z) is defined"
        )
    return replace(
        problem,
        surveys=surveys,
        diagram=joint_diagram(surveys, parameters),
        probes=probes,
        blinded=tuple(offsets),
        blinding=_fingerprint(offsets),
    )


def hidden_offsets(
    problem: Problem, spec: StudySpec, identity: Mapping[str, Any]
) -> tuple[float, dict[str, float]]:
    """The offset of the absolute magnitude, and those of the inferred parameters by name.

    They follow from the study's secret phrase, or else from its data.
    """
    if not spec.blind:
        return 0.0, {}
    sources = (*identity["survey"], *identity["probe"])
    data_hashes = {source["data"] for source in sources if "data" in source}
    secret = spec.blind if isinstance(spec.blind, str) else "".join(sorted(data_hashes))
    secret += _known_answers(problem)
    has_rulers = any(probe.kind != "gaussian" for probe in spec.probe)
    magnitude, of_magnitude = magnitude_offsets(problem, secret)
    offsets = parameter_offsets(problem, secret, has_rulers) | of_magnitude
    return magnitude, {name: offsets[name] for name in problem.priors if name in offsets}


def _fingerprint(offsets: Mapping[str, float]) -> str:
    """A hash that tells one hidden cosmology from another, and reveals neither."""
    listed = sorted((name, f"{offset:.9g}") for name, offset in offsets.items())
    return hashlib.sha256(repr(listed).encode()).hexdigest()[:16]


def _known_answers(problem: Problem) -> str:
    """Probes and mocks have known answers, which reveal the offset; so they get other offsets."""
    known: list[object] = []
    if problem.probes:
        known += sorted(probe.observed.tolist() for probe in problem.probes)
        hideable = problem.parameters.cosmological - {"Obh2"} | {"M"}
        known += [bool(problem.surveys), sorted(hideable.intersection(problem.priors))]
    tables = [survey.observations.data.table for survey in problem.surveys if survey.observations]
    if any(map(is_simulated_table, tables)):
        known.append("mock")
    return repr(known)


def _blinded_probe(
    probe: Probe, is_distance: np.ndarray, fiducial: Parameters, hidden: Parameters
) -> Probe:
    """A distance is scaled, as Δμ scales a supernova's. A parameter itself is shifted."""
    both = {name: np.append(fiducial[name], hidden[name]) for name in fiducial}
    at_fiducial, at_hidden = probe.predict(both, np)
    scale = np.divide(at_fiducial, at_hidden, out=np.ones(len(at_hidden)), where=is_distance)
    shift = at_fiducial - scale * at_hidden
    return replace(probe, predict=partial(_shifted, probe.predict, scale, shift))


def _shifted(predict: Predict, scale: Floats, shift: Floats, values: Values, xp: Any) -> Any:
    return predict(values, xp) * scale + shift
