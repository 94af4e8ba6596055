"""The summary of a catalogue: how the means and covariances of its fits run with redshift.

Each supernova is weighted by the inverse of its own error matrix plus the population's scatter. The
features then span the score of a Gaussian model, so they are close to sufficient.
Data and simulations go through this same code.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from abcsn.summaries.basis import redshift_basis
from abcsn_sim.arrays import Floats
from abcsn_sim.kernels import layout
from abcsn_sim.sample import Sample

# These only define the features; any nearby values would give the same posterior.
_ALPHA, _BETA, _M, _OM = 0.14, 3.1, -19.3, 0.3
_SIGMA_V, _SIGMA_LENS = 300.0, 0.055
_USUAL_SCATTER = np.array([0.1, 1.0, 0.08])

_QUANTITIES = ("Hubble residual", "x1", "c")
_PAIRS = ((0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2))
_PACKED = np.array([[0, 3, 4], [3, 1, 5], [4, 5, 2]])  # from (row, column) to the place in _PAIRS
_FIRST, _SECOND = np.transpose(_PAIRS)
_TRIPP = np.array([[1, _ALPHA, -_BETA], [0, 1, 0], [0, 0, 1]], np.float32)
# The same change of variables, for packed covariances.
_TRIPP_PAIRS = (_TRIPP @ np.eye(6, dtype=np.float32)[:, _PACKED] @ _TRIPP.T)[:, _FIRST, _SECOND].T
_MEAN_TERMS, _SPREAD_TERMS = 7, 3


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
        host_step = np.concatenate([sample.host_step for sample in samples])
        if host_step.any():
            regressors = np.column_stack([regressors, host_step])
        regressors = regressors.astype(np.float32)
        scatter = np.tile(np.diag(_USUAL_SCATTER**2)[_FIRST, _SECOND, None], len(z))
        scatter[0] += np.concatenate([_known_variance(sample) for sample in samples])
        reference = np.concatenate([sample.distances.modulus(Om=_OM) for sample in samples]) + _M
        summary = cls(
            reference.astype(np.float32),
            scatter.astype(np.float32),
            regressors,
            (regressors[:, :, None] * regressors[:, None, :]).reshape(len(z), -1),
            mean_terms,
            min(int(np.clip(len(z) // 60, 1, _SPREAD_TERMS)), mean_terms),
        )
        return summary._matched_to(observed.astype(np.float32)[None])

    @property
    def names(self) -> list[str]:
        names = [
            _label(f"mean {q}", order) for q in _QUANTITIES for order in range(self.mean_terms)
        ]
        names += ["host-mass step"] * (self.regressors.shape[1] - self.mean_terms)
        for a, b in _PAIRS:
            moment = f"{_QUANTITIES[a]} " + ("scatter" if a == b else f"against {_QUANTITIES[b]}")
            names += [_label(moment, order) for order in range(self.spread_terms)]
        return names

    def __call__(self, catalogue: Floats) -> Floats:
        """Features [simulation, feature] of catalogue[simulation, column, supernova]."""
        trends, weights, scores = self._detrend(catalogue.astype(np.float32, copy=False))
        basis = self.regressors[:, : self.spread_terms] / np.float32(len(self.regressors))
        # Both are [simulation, order, 3, 3], and they agree where the scatter is as assumed.
        expected = (weights @ basis)[:, _PACKED].transpose(0, 3, 1, 2).astype(float)
        found = np.stack([(scores[:, a] * scores[:, b]) @ basis for a, b in _PAIRS], axis=2)
        standardise = np.linalg.inv(np.linalg.cholesky(expected[:, :1]))
        expected, found = (
            (standardise @ moments @ standardise.swapaxes(2, 3))[:, :, _FIRST, _SECOND]
            for moments in (expected, found[:, :, _PACKED])
        )
        # Ratios and logarithms are nearly linear in the parameters, with steady noise.
        spreads = found / found[:, :1, _SECOND] - expected
        spreads[:, 0, :3] = np.log(found[:, 0, :3])
        parts = (
            trends[:, :, : self.mean_terms],
            trends[:, 0, self.mean_terms :],
            spreads.swapaxes(1, 2),
        )
        return np.hstack([part.reshape(len(catalogue), -1) for part in parts])

    def _detrend(self, catalogue: Floats) -> tuple[Floats, Floats, Floats]:
        """Generalised least squares on the regressors.

        Returns the coefficients, the packed weight matrices, and the weighted residuals.
        """
        values = _TRIPP @ catalogue[:, : layout.VAR_MB]
        values[:, 0] -= self.reference
        errors = _TRIPP_PAIRS @ catalogue[:, layout.VAR_MB : layout.SALT_COLUMNS]
        weights = _inverse(errors + self.scatter)
        batch, (count, terms) = len(values), self.regressors.shape
        blocks = (weights.reshape(-1, count) @ self.products).reshape(batch, 6, terms, terms)
        gram = blocks[:, _PACKED].swapaxes(2, 3).reshape(batch, 3 * terms, 3 * terms)
        projected = _times(weights, values).reshape(-1, count) @ self.regressors
        ridge = 1 + 1e-6 * np.eye(3 * terms)
        trends = np.linalg.solve(gram * ridge, projected.reshape(batch, -1, 1)).reshape(
            batch, 3, terms
        )
        values -= (trends.astype(np.float32).reshape(-1, terms) @ self.regressors.T).reshape(
            values.shape
        )
        return trends, weights, _times(weights, values)

    def _matched_to(self, observed: Floats) -> Self:
        """Move the scatter in the weights to the data's own, by Fisher scoring."""
        summary, unit = self, np.outer(_USUAL_SCATTER, _USUAL_SCATTER)
        intrinsic = np.diag(_USUAL_SCATTER**2)
        for _ in range(4):
            _, packed, scores = (part[0].astype(float) for part in summary._detrend(observed))
            weights = packed[_PACKED]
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
        [packed[:, i] * a + packed[:, j] * b + packed[:, k] * c for i, j, k in _PACKED], axis=1
    )


def _known_variance(sample: Sample) -> Floats:
    variance = sample.line_of_sight_variance(_SIGMA_V, _SIGMA_LENS)
    return (
        variance if sample.systematics is None else variance + (sample.systematics**2).sum(axis=1)
    )


def _label(moment: str, order: int) -> str:
    return f"{moment}, order {order} in z" if order else moment
