"""The summary of a catalogue: how the means and covariances of its fits run with redshift.

Each supernova is weighted by the inverse of its own error matrix plus the population's scatter. The
features then span the score of a Gaussian model, so they are close to sufficient.
Data and simulations go through this same code.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from abcsn.summaries.basis import redshift_basis
from abcsn.summaries.residuals import (
    PACKED,
    PAIRS,
    QUANTITIES,
    known_variance,
    reference_magnitude,
    standardised,
)
from abcsn_sim.arrays import Floats
from abcsn_sim.sample import Sample, split_by_host

_USUAL_SCATTER = np.array([0.1, 1.0, 0.08])
_FIRST, _SECOND = np.transpose(PAIRS)
_MEAN_TERMS, _SPREAD_TERMS = 7, 3


class Detrended(NamedTuple):
    trends: Floats  # [simulation, quantity, regressor]
    residuals: Floats  # [simulation, quantity, supernova]
    weights: Floats  # [simulation, pair, supernova]
    scores: Floats  # the residuals times the weight matrices


@dataclass(frozen=True)
class MomentSummary:
    reference: Floats  # the magnitude that the Hubble residual is taken from
    scatter: Floats  # [pair, supernova], the covariance beside measurement error
    regressors: Floats  # [supernova, term]: the redshift basis, then the host step if any
    products: Floats  # [supernova, term * term]
    mean_terms: int
    spread_terms: int

    @classmethod
    def of(cls, samples: Sequence[Sample], observed: Floats) -> Self:
        """The summary for these surveys, whose joint catalogue is `observed`[column, supernova]."""
        z = np.concatenate([sample.z for sample in samples])
        regressors = redshift_basis(z, int(np.clip(len(z) // 15, 2, _MEAN_TERMS)))
        mean_terms = regressors.shape[1]
        if split_by_host(samples):
            host_step = np.concatenate([sample.host_step for sample in samples])
            regressors = np.column_stack([regressors, host_step])
        regressors = regressors.astype(np.float32)
        scatter = np.tile(np.diag(_USUAL_SCATTER**2)[_FIRST, _SECOND, None], len(z))
        scatter[0] += known_variance(samples)
        summary = cls(
            reference_magnitude(samples),
            scatter.astype(np.float32),
            regressors,
            (regressors[:, :, None] * regressors[:, None, :]).reshape(len(z), -1),
            mean_terms,
            min(int(np.clip(len(z) // 60, 1, _SPREAD_TERMS)), mean_terms),
        )
        return summary._matched_to(observed.astype(np.float32)[None])

    @property
    def names(self) -> list[str]:
        names = [_label(f"mean {q}", order) for q in QUANTITIES for order in range(self.mean_terms)]
        names += ["host-mass step"] * (self.regressors.shape[1] - self.mean_terms)
        for a, b in PAIRS:
            moment = f"{QUANTITIES[a]} " + ("scatter" if a == b else f"against {QUANTITIES[b]}")
            names += [_label(moment, order) for order in range(self.spread_terms)]
        return names

    def __call__(self, catalogue: Floats) -> Floats:
        """Features [simulation, feature] of catalogue[simulation, column, supernova]."""
        return self.features(self.detrend(catalogue))

    def features(self, detrended: Detrended) -> Floats:
        trends, _, weights, scores = detrended
        basis = self.regressors[:, : self.spread_terms] / np.float32(len(self.regressors))
        # Both are [simulation, order, 3, 3], and they agree where the scatter is as assumed.
        expected = (weights @ basis)[:, PACKED].transpose(0, 3, 1, 2).astype(float)
        found = np.stack([(scores[:, a] * scores[:, b]) @ basis for a, b in PAIRS], axis=2)
        standardise = np.linalg.inv(np.linalg.cholesky(expected[:, :1]))
        expected, found = (
            (standardise @ moments @ standardise.swapaxes(2, 3))[:, :, _FIRST, _SECOND]
            for moments in (expected, found[:, :, PACKED])
        )
        # Ratios and logarithms are nearly linear in the parameters, with steady noise.
        spreads = found / found[:, :1, _SECOND] - expected
        spreads[:, 0, :3] = np.log(found[:, 0, :3])
        parts = (
            trends[:, :, : self.mean_terms],
            trends[:, 0, self.mean_terms :],
            spreads.swapaxes(1, 2),
        )
        return np.hstack([part.reshape(len(trends), -1) for part in parts])

    def detrend(self, catalogue: Floats) -> Detrended:
        """Generalised least squares on the regressors."""
        values, errors = standardised(catalogue, self.reference)
        weights = _inverse(errors + self.scatter)
        batch, (count, terms) = len(values), self.regressors.shape
        blocks = (weights.reshape(-1, count) @ self.products).reshape(batch, 6, terms, terms)
        gram = blocks[:, PACKED].swapaxes(2, 3).reshape(batch, 3 * terms, 3 * terms)
        projected = _times(weights, values).reshape(-1, count) @ self.regressors
        ridge = 1 + 1e-6 * np.eye(3 * terms)
        trends = np.linalg.solve(gram * ridge, projected.reshape(batch, -1, 1)).reshape(
            batch, 3, terms
        )
        values -= (trends.astype(np.float32).reshape(-1, terms) @ self.regressors.T).reshape(
            values.shape
        )
        return Detrended(trends, values, weights, _times(weights, values))

    def _matched_to(self, observed: Floats) -> Self:
        """Move the scatter in the weights to the data's own, by Fisher scoring."""
        summary, unit = self, np.outer(_USUAL_SCATTER, _USUAL_SCATTER)
        intrinsic = np.diag(_USUAL_SCATTER**2)
        for _ in range(4):
            packed, scores = (part[0].astype(float) for part in summary.detrend(observed)[2:])
            weights = packed[PACKED]
            information = np.einsum("acn,bdn->abcd", weights, weights).reshape(9, 9)
            step = np.linalg.solve(information, (scores @ scores.T - weights.sum(axis=2)).ravel())
            sizes, axes = np.linalg.eigh((intrinsic + step.reshape(3, 3)) / unit)
            step = (axes * np.maximum(sizes, 0.1)) @ axes.T * unit - intrinsic
            intrinsic = intrinsic + step
            scatter = summary.scatter + step[_FIRST, _SECOND, None]
            summary = replace(summary, scatter=scatter.astype(np.float32))
        return summary


def _inverse(packed: Floats) -> Floats:
    """Of symmetric matrices [simulation, pair, supernova]."""
    aa, bb, cc, ab, ac, bc = packed.swapaxes(0, 1)
    diagonal = [bb * cc - bc * bc, aa * cc - ac * ac, aa * bb - ab * ab]
    adjugate = np.stack(
        [*diagonal, ac * bc - ab * cc, ab * bc - ac * bb, ab * ac - aa * bc], axis=1
    )
    adjugate /= (aa * adjugate[:, 0] + ab * adjugate[:, 3] + ac * adjugate[:, 4])[:, None]
    return adjugate


def _times(packed: Floats, vectors: Floats) -> Floats:
    a, b, c = vectors.swapaxes(0, 1)
    return np.stack(
        [packed[:, i] * a + packed[:, j] * b + packed[:, k] * c for i, j, k in PACKED], axis=1
    )


def _label(moment: str, order: int) -> str:
    return f"{moment}, order {order} in z" if order else moment
