"""The summary of a classical analysis: Tripp distances in bins of redshift."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from abcsn.summaries.residuals import (
    PAIRS,
    QUANTITIES,
    known_variance,
    reference_magnitude,
    standardised,
)
from abcsn_sim.arrays import Floats
from abcsn_sim.sample import Sample, split_by_host

_MOST_BINS, _FEWEST_IN_A_BIN = 12, 15
_USUAL_SCATTER = 0.1


@dataclass(frozen=True)
class TrippSummary:
    """Each bin's weighted mean residual, then the whole sample's moments, which fix α and β."""

    reference: Floats
    variance: Floats  # [supernova], beside measurement error
    members: Floats  # [supernova, bin], one or zero
    host_step: Floats | None
    names: list[str]

    @classmethod
    def of(cls, samples: Sequence[Sample]) -> Self:
        z = np.concatenate([sample.z for sample in samples])
        count = int(np.clip(len(z) // _FEWEST_IN_A_BIN, 2, _MOST_BINS))
        bins = np.array_split(np.argsort(z, kind="stable"), count)
        members = np.zeros((len(z), count), np.float32)
        for index, rows in enumerate(bins):
            members[rows, index] = 1
        names = [f"Hubble residual, z from {z[rows[0]]:.3f} to {z[rows[-1]]:.3f}" for rows in bins]
        names += ["mean x1", "mean c", *(f"{q} scatter" for q in QUANTITIES)]
        names += [f"{QUANTITIES[a]} against {QUANTITIES[b]}" for a, b in PAIRS[3:]]
        host_step = None
        if split_by_host(samples):
            host_step = np.concatenate([sample.host_step for sample in samples])
            names.append("host-mass step")
        variance = known_variance(samples) + _USUAL_SCATTER**2
        return cls(
            reference_magnitude(samples), variance.astype(np.float32), members, host_step, names
        )

    def __call__(self, catalogue: Floats) -> Floats:
        values, errors = standardised(catalogue, self.reference)
        weights = 1 / (errors[:, 0] + self.variance)
        binned = (weights * values[:, 0]) @ self.members / (weights @ self.members)
        values[:, 0] -= binned @ self.members.T
        weights /= weights.sum(axis=1, keepdims=True)
        means = (values * weights[:, None]).sum(axis=2)
        values -= means[:, :, None]
        moments = (values * weights[:, None]) @ values.swapaxes(1, 2)
        parts = [binned, means[:, 1:], np.log(np.diagonal(moments, axis1=1, axis2=2))]
        parts += [moments[:, a, b, None] / moments[:, b, b, None] for a, b in PAIRS[3:]]
        if self.host_step is not None:
            parts.append((weights * values[:, 0]) @ self.host_step[:, None])
        return np.hstack(parts, dtype=float)
