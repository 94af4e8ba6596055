"""The hidden offset of each parameter that could show the cosmology."""

import hashlib
from collections.abc import Mapping

import numpy as np

from abcsn.build.models import trial_sample
from abcsn.parameters import ParameterSet, reached_from
from abcsn.problem import Problem
from abcsn_sim.arrays import Floats
from abcsn_sim.model.cosmology import FIDUCIAL, Distances
from abcsn_sim.model.distance_nodes import NodeCosmology
from abcsn_sim.model.parameters import MASSIVE, PARAMETERS

# Each offset is uniform within this reach, several times the error of today's surveys.
REACH = {"Om": 0.1, "w": 0.3, "wa": 1.0, "Ok": 0.1, "H0": 5.0, "rd_h": 5.0, "M": 0.15}
# BAO and the CMB measure far better. Larger offsets would spoil their fit, and w + wa above zero
# would leave the hidden universe no era of matter.
REACH_WITH_RULERS = REACH | {"Om": 0.03, "w": 0.15, "wa": 0.5, "Ok": 0.01, "H0": 3.0, "rd_h": 3.0}
# A new parameter's reach may change μ at these redshifts by about as much as that of w does.
_REDSHIFTS = np.geomspace(0.01, 1, 30)
_MOST_CHANGE, _MOST_CHANGE_WITH_RULERS = 0.2, 0.1  # magnitudes
_NARROWINGS = 60  # of that reach, each by √2; enough for a prior 10⁹ times too wide
_NODE_REACH = 0.05  # magnitudes, for each node beside the smooth offset of them all


def parameter_offsets(problem: Problem, secret: str, has_rulers: bool) -> dict[str, float]:
    """By inferred parameter of the cosmology. None is wider than its prior's standard deviation."""
    parameters, usual = problem.parameters, REACH_WITH_RULERS if has_rulers else REACH
    node_offsets, offsets = _node_offsets(problem, secret), {}
    for name in parameters.inferred:
        if name not in parameters.cosmological:
            continue
        # An offset wider than the prior would carry the answer out of it.
        width = float(parameters.priors[name].std())
        if name in usual:
            offsets[name] = _draw(secret, name, min(usual[name], width))
        elif name in node_offsets:
            offsets[name] = float(np.clip(node_offsets[name], -width, width))
        elif name not in PARAMETERS or name in problem.cosmology.names:
            most = _MOST_CHANGE_WITH_RULERS if has_rulers else _MOST_CHANGE
            offsets[name] = _draw(secret, name, _reach_of_new(problem, name, width, most))
    return offsets


def magnitude_offsets(problem: Problem, secret: str) -> tuple[float, dict[str, float]]:
    """Where H0 is measured, M would give it away: an offset for M, and for each parameter of it."""
    parameters = problem.parameters
    if {*reached_from(["H0"], parameters.formulas)}.isdisjoint(parameters.inferred):
        return 0.0, {}
    steps = _steps_for_one_magnitude(problem)
    if not steps:
        return 0.0, {}
    widths = [float(parameters.priors[name].std()) / abs(step) for name, step in steps.items()]
    magnitude = _draw(secret, "M", min(REACH["M"], *widths))
    return magnitude, {name: magnitude * step for name, step in steps.items()}


def fiducial_values(
    parameters: ParameterSet, offsets: Mapping[str, float] | None = None
) -> dict[str, Floats]:
    """One set of every parameter: fixed or else usual, plus any `offsets`."""
    values = {name: parameters[name].usual for name in parameters.names} | parameters.fixed
    for name, offset in (offsets or {}).items():
        values[name] += offset
    return parameters.with_derived({name: np.array([value]) for name, value in values.items()})


def _draw(secret: str, name: str, reach: float) -> float:
    """Uniform within ±reach. From a hash alone, so that no release of any library changes it."""
    digest = hashlib.sha256(f"{name}:{reach:.6g}:{secret}".encode()).digest()
    return reach * (int.from_bytes(digest[:8]) / 2**63 - 1)


def _reach_of_new(problem: Problem, name: str, width: float, most_change: float) -> float:
    """The prior's `width`, narrowed until μ changes by at most `most_change` magnitudes."""
    distances = Distances.at(_REDSHIFTS)

    def modulus(offset: float) -> Floats:
        values = fiducial_values(problem.parameters, {name: offset})
        return np.asarray(problem.cosmology.modulus(distances, values)[0])

    fiducial, reach = modulus(0.0), width
    reached = np.isfinite(fiducial)
    for _ in range(_NARROWINGS):
        changes = np.array([modulus(-reach), modulus(reach)])[:, reached] - fiducial[reached]
        if (np.abs(changes) <= most_change).all():
            break
        reach /= np.sqrt(2)
    return reach


def _node_offsets(problem: Problem, secret: str) -> dict[str, float]:
    """Those of a hidden wCDM, plus one for each node. The latter alone could be smoothed away."""
    if not isinstance(problem.cosmology, NodeCosmology):
        return {}
    nodes = problem.cosmology.nodes
    hidden = {n: FIDUCIAL[n] + _draw(secret, f"{n} of the nodes", REACH[n]) for n in ("Om", "w")}
    distances = Distances.at(np.array(problem.cosmology.redshifts))
    change = distances.modulus(**FIDUCIAL | hidden) - distances.modulus(**FIDUCIAL)
    smooth = dict(zip(nodes, change.tolist(), strict=True))
    at_held_node = next((smooth[name] for name in nodes if name in problem.parameters.fixed), 0.0)
    return {
        name: smooth[name] - at_held_node + _draw(secret, f"node at {z:g}", _NODE_REACH)
        for name, z in nodes.items()
    }


def _steps_for_one_magnitude(problem: Problem) -> dict[str, float]:
    """How the inferred parameters must move to make every supernova 1 mag fainter.

    That is 1 for each M, or for M0 in "M0 + delta * z". Empty if they cannot, as when M is fixed.
    """
    parameters = problem.parameters
    acting = parameters.acting_on("M") - parameters.cosmological
    names = [n for n in parameters.inferred if n in acting and not parameters[n].shorthand]
    if not names:
        return {}

    def magnitudes(offsets: Mapping[str, float]) -> Floats:
        parts = []
        inputs = problem.inputs(fiducial_values(parameters, offsets))
        for survey, values in zip(problem.surveys, inputs, strict=True):
            sample = trial_sample(survey)
            population = survey.model.population(sample, values)
            for quantity in sorted(population.keys() & {"M", "M" + MASSIVE}):
                parts.append(np.broadcast_to(population[quantity], (1, len(sample)))[0])
        return np.concatenate(parts)

    nudge, tolerance = 1e-4, 1e-3  # of a prior's width; of the one magnitude
    nudges = np.array([nudge * parameters.priors[name].std() for name in names])
    moved = [magnitudes({name: size}) for name, size in zip(names, nudges, strict=True)]
    slopes = (np.array(moved) - magnitudes({})).T / nudges
    if not np.isfinite(slopes).all():
        return {}
    steps = np.linalg.lstsq(slopes, np.ones(len(slopes)))[0]
    if np.abs(slopes @ steps - 1).max() > tolerance:
        return {}
    matters = np.abs(slopes * steps).max(axis=0) > tolerance
    return {n: float(f"{s:.4g}") for n, s, kept in zip(names, steps, matters, strict=True) if kept}
