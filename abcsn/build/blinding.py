"""Blinding: the model's predictions are shifted by a hidden cosmology, and the data left alone.

The model gains the difference between a fiducial universe and a hidden one, so data from the first
are fitted by the second (after Muir et al. 2020). Priors, best fits and stored simulations are then
all in the blinded parameters, and none of them shows the offset.
"""

import gzip
import hashlib
import re
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from abcsn.config.schema import StudySpec
from abcsn.io.fitres import is_mock
from abcsn.likelihood.probes import Predict, Probe
from abcsn.likelihood.term import Values
from abcsn.problem import Problem
from abcsn.surveys import LoadedSurvey, joint_diagram
from abcsn_sim.arrays import Floats
from abcsn_sim.model.cosmology import COSMOLOGY_PARAMETERS, HiddenCosmology
from abcsn_sim.model.parameters import base_name

# Each offset is uniform within this reach, several times the error of today's surveys.
REACH = {"Om": 0.1, "w": 0.3, "wa": 1.0, "Ok": 0.1, "H0": 5.0, "rd_h": 5.0, "M": 0.15}
# BAO and the CMB measure far better. Larger offsets would spoil their fit, and w + wa above zero
# would leave the hidden universe no era of matter.
REACH_WITH_RULERS = REACH | {"Om": 0.03, "w": 0.15, "wa": 0.5, "Ok": 0.01, "H0": 3.0, "rd_h": 3.0}

# Simulated light curves, ours or SNANA's, text or FITS, name their truth in the header.
_TRUE_MAGNITUDE, _HEADER_BYTES = re.compile(rb"SIM_(SALT2)?mB"), 100_000


def blinded_problem(problem: Problem, spec: StudySpec, identity: Mapping[str, Any]) -> Problem:
    """The same problem, with any hidden cosmology in every survey's distances and every probe.

    `identity` is the study's, which holds the hashes of its data.
    """
    if not (offsets := hidden_offsets(problem, spec, identity)):
        return problem
    parameters = problem.parameters
    fiducial = {name: parameters[name].usual for name in parameters.names} | parameters.fixed
    hidden = {name: value + offsets.get(name, 0.0) for name, value in fiducial.items()}
    cosmology = HiddenCosmology(
        fiducial={name: fiducial[name] for name in COSMOLOGY_PARAMETERS},
        hidden={name: hidden[name] for name in COSMOLOGY_PARAMETERS},
        magnitude=next((v for name, v in offsets.items() if base_name(name) == "M"), 0.0),
    )
    probes = []
    for probe, stated in zip(problem.probes, spec.probe, strict=True):
        is_distance = np.array([name not in fiducial for name in stated.quantities] or [True])
        probes.append(_blinded_probe(probe, is_distance, fiducial, hidden))
    surveys = [survey.blinded_by(cosmology) for survey in problem.surveys]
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
) -> dict[str, float]:
    """By inferred parameter. They follow from the study's secret phrase, or else from its data."""
    if not spec.blind:
        return {}
    sources = (*identity["survey"], *identity["probe"])
    data_hashes = {source["data"] for source in sources if "data" in source}
    secret = spec.blind if isinstance(spec.blind, str) else "".join(sorted(data_hashes))
    secret += _known_answers(problem)
    has_rulers = any(probe.kind != "gaussian" for probe in spec.probe)
    usual, names = REACH_WITH_RULERS if has_rulers else REACH, _hidden_names(problem)
    offsets, priors = {}, problem.priors
    for name in names:
        # An offset wider than the prior would carry the answer out of it.
        base = base_name(name)
        widths = [float(priors[other].std()) for other in names if base_name(other) == base]
        offsets[name] = _offset(secret, base, min(usual[base], *widths))
    return offsets


def _fingerprint(offsets: Mapping[str, float]) -> str:
    """A hash that tells one hidden cosmology from another, and reveals neither."""
    listed = sorted((name, f"{offset:.9g}") for name, offset in offsets.items())
    return hashlib.sha256(repr(listed).encode()).hexdigest()[:16]


def _hidden_names(problem: Problem) -> list[str]:
    parameters = problem.parameters
    # Where H0 is measured, M would give it away. One offset in μ moves every survey's M alike.
    hides_M = "H0" in parameters.inferred and "M" not in map(base_name, parameters.fixed)
    bases = REACH.keys() if hides_M else REACH.keys() - {"M"}
    return [name for name in parameters.inferred if base_name(name) in bases]


def _known_answers(problem: Problem) -> str:
    """Probes and mocks have known answers, which reveal the offset; so they get other offsets."""
    known: list[object] = []
    if problem.probes:
        known += sorted(probe.observed.tolist() for probe in problem.probes)
        known += [bool(problem.surveys), sorted(set(problem.parameters.inferred) & REACH.keys())]
    if any(map(_has_mock_data, problem.surveys)):
        known.append("mock")
    return repr(known)


def _has_mock_data(survey: LoadedSurvey) -> bool:
    observations = survey.observations
    if observations is None:
        return False
    if observations.fits is None:
        return is_mock(observations.data.table)
    for path in observations.fits.curves.files[:1]:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            return bool(_TRUE_MAGNITUDE.search(file.read(_HEADER_BYTES)))
    return False


def _offset(secret: str, name: str, reach: float) -> float:
    """From a hash alone, so that no release of any library changes it."""
    digest = hashlib.sha256(f"{name}:{reach:.6g}:{secret}".encode()).digest()
    return reach * (int.from_bytes(digest[:8]) / 2**63 - 1)


def _blinded_probe(
    probe: Probe, is_distance: np.ndarray, fiducial: dict[str, float], hidden: dict[str, float]
) -> Probe:
    """A distance is scaled, as Δμ scales a supernova's. A parameter itself is shifted."""
    both = {name: np.array([fiducial[name], hidden[name]]) for name in fiducial}
    at_fiducial, at_hidden = probe.predict(both, np)
    scale = np.divide(at_fiducial, at_hidden, out=np.ones(len(at_hidden)), where=is_distance)
    shift = at_fiducial - scale * at_hidden
    return replace(probe, predict=partial(_shifted, probe.predict, scale, shift))


def _shifted(predict: Predict, scale: Floats, shift: Floats, values: Values, xp: Any) -> Any:
    return predict(values, xp) * scale + shift
