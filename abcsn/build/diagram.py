"""Join the surveys of a distance-level study into one Hubble diagram."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from abcsn.build.observations import Observations, covariance_root
from abcsn_sim.arrays import Floats
from abcsn_sim.levels.distance import HubbleDiagram
from abcsn_sim.model.sample import Sample


def joint_diagram(
    samples: Sequence[Sample], observations: Sequence[Observations | None]
) -> HubbleDiagram:
    """A survey without data gets the errors of a typical release."""
    errors = [
        observed.data["mu_err"] if observed else _typical_error(sample)
        for sample, observed in zip(samples, observations, strict=True)
    ]
    anchors = [
        np.full(len(sample), observed.data.values.get("anchor", np.nan) if observed else np.nan)
        for sample, observed in zip(samples, observations, strict=True)
    ]
    joint = Sample(
        z=np.concatenate([sample.z for sample in samples]),
        z_helio=np.concatenate([sample.z_helio for sample in samples]),
        systematics=_systematics(samples, observations),
        hidden=samples[0].hidden,
    )
    return HubbleDiagram(joint, np.concatenate(errors), np.concatenate(anchors))


def _typical_error(sample: Sample) -> Floats:
    return np.asarray(np.sqrt(0.12**2 + (0.1 * sample.z) ** 2 + sample.line_of_sight_variance()))


def _systematics(
    samples: Sequence[Sample], observations: Sequence[Observations | None]
) -> Floats | None:
    """Surveys cut from one file and one covariance keep the terms between them."""
    ends = np.cumsum([len(sample) for sample in samples])
    groups: dict[tuple[Path, Path], list[tuple[Observations, np.ndarray]]] = {}
    for observed, end in zip(observations, ends, strict=True):
        if observed and observed.covariance_paths:
            files = observed.covariance_paths[0].resolve(), observed.data.table.path.resolve()
            groups.setdefault(files, []).append(
                (observed, np.arange(end - len(observed.data), end))
            )
    factors = []
    for members in groups.values():
        root = covariance_root([observed for observed, _ in members])
        factor = np.zeros((ends[-1], root.shape[1]))
        factor[np.concatenate([places for _, places in members])] = root
        factors.append(factor)
    return np.hstack(factors) if factors else None
