"""The summary of a classical analysis: Tripp distances in bins of redshift."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from abcsn.summaries.residuals import FIRST, QUANTITIES, SECOND, known_rows
from abcsn_sim.arrays import Floats
from abcsn_sim.catalogue import Catalogue
from abcsn_sim.kernels.layout import PAIRS
from abcsn_sim.kernels.summary_terms import TRIPP, TRIPP_ROWS
from abcsn_sim.model.sample import Sample, split_by_host

_MOST_BINS, _FEWEST_IN_A_BIN = 12, 15


@dataclass(frozen=True)
class TrippSummary:
    """Each bin's weighted mean residual, then the whole sample's moments, which fix α and β."""

    known: Floats
    basis: Floats  # [supernova, column]: one or zero for each bin; then those times the host step
    bins: int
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
        basis = members
        if split_by_host(samples):
            host_step = np.concatenate([sample.host_step for sample in samples], dtype=np.float32)
            basis = np.hstack([members, members * host_step[:, None]])
            names.append("host-mass step")
        return cls(known_rows(samples, members[:, :0]), basis, count, names)

    def __call__(self, catalogue: Catalogue) -> Floats:
        device = catalogue.device
        terms = device.terms(TRIPP, TRIPP_ROWS, catalogue.rows, self.known)
        sums, stepped = np.split(device.sums(terms, TRIPP_ROWS, self.basis), [self.bins], axis=2)
        weights, totals = sums[:, :1], sums.sum(axis=2)
        # The residual is taken from its bin's mean, and x1 and c from the whole sample's.
        binned, means = sums[:, 1:4] / weights, totals[:, 1:4] / totals[:, :1]
        centres = np.where(np.array([[True], [False], [False]]), binned, means[:, :, None])
        moments = totals[:, 4:] - (weights * centres[:, FIRST] * binned[:, SECOND]).sum(axis=2)
        moments /= totals[:, :1]
        parts = [binned[:, 0], means[:, 1:], np.log(moments[:, :3])]
        parts.append(moments[:, 3:] / moments[:, SECOND[3:]])
        if stepped.size:
            step = (stepped[:, 1] - stepped[:, 0] * binned[:, 0]).sum(axis=1, keepdims=True)
            parts.append(step / totals[:, :1])
        return np.hstack(parts)
