"""The summary of a catalogue: how the means and covariances of its fits run with redshift.

Each supernova is weighted by its own errors, as the likelihood would weight it, so the features
are close to sufficient. Data and simulations go through this same code.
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
_MEAN_TERMS, _SPREAD_TERMS = 7, 3


@dataclass(frozen=True)
class MomentSummary:
    reference: Floats  # the magnitude that the Hubble residual is taken from
    scatter: Floats  # [quantity, supernova], the variance beside measurement error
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
        scatter = np.tile(_USUAL_SCATTER[:, None] ** 2, len(z))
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
        values, weights = self._values_and_weights(catalogue.astype(np.float32, copy=False))
        trends, residuals = self._detrend(values, weights)
        features = [trends[:, :, : self.mean_terms].reshape(len(values), -1)]
        features.append(trends[:, 0, self.mean_terms :])
        basis = np.ascontiguousarray(self.regressors[:, : self.spread_terms])
        roots, scores = np.sqrt(weights), weights * residuals
        variances = {}
        for a, b in _PAIRS:
            totals = (roots[:, a] * roots[:, b]) @ basis
            moments = (scores[:, a] * scores[:, b]) @ basis / totals[:, :1]
            moments[:, 1:] -= moments[:, :1] * totals[:, 1:] / totals[:, :1]
            if a == b:
                variances[a] = moments[:, :1].copy()
            # Ratios and logarithms are nearly linear in the parameters, with steady noise.
            moments /= variances[b]
            if a == b:
                moments[:, :1] = np.log(variances[a])
            features.append(moments)
        return np.hstack(features, dtype=float)

    def _values_and_weights(self, catalogue: Floats) -> tuple[Floats, Floats]:
        values = catalogue[:, : layout.VAR_MB].copy()
        values[:, 0] -= self.reference
        values[:, 0] += _ALPHA * values[:, 1] - _BETA * values[:, 2]
        variances = catalogue[:, layout.VAR_MB : layout.COV_MB_X1] + self.scatter
        tripp = [_ALPHA**2, _BETA**2, 2 * _ALPHA, -2 * _BETA, -2 * _ALPHA * _BETA]
        variances[:, 0] += (
            np.array(tripp, np.float32) @ catalogue[:, layout.VAR_X1 : layout.SALT_COLUMNS]
        )
        return values, np.reciprocal(variances, out=variances)

    def _detrend(self, values: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """Weighted least squares on the regressors: coefficients and residuals."""
        count, terms = self.regressors.shape
        gram = (weights.reshape(-1, count) @ self.products).reshape(-1, terms, terms).astype(float)
        gram *= 1 + 1e-6 * np.eye(terms)
        projected = (weights * values).reshape(-1, count) @ self.regressors
        trends = np.linalg.solve(gram, projected[..., None])[..., 0].astype(np.float32)
        residuals = values - (trends @ self.regressors.T).reshape(values.shape)
        return trends.reshape(len(values), 3, terms), residuals

    def _matched_to(self, observed: Floats) -> Self:
        """Move the scatter in the weights to the data's own, by Fisher scoring."""
        summary, intrinsic = self, _USUAL_SCATTER**2
        for _ in range(3):
            values, weights = summary._values_and_weights(observed)
            scores = weights * summary._detrend(values, weights)[1]
            step = (scores**2 - weights)[0].sum(axis=1) / (weights[0] ** 2).sum(axis=1)
            step = np.maximum(step, (_USUAL_SCATTER / 3) ** 2 - intrinsic)
            intrinsic = intrinsic + step
            summary = replace(summary, scatter=summary.scatter + step[:, None].astype(np.float32))
        return summary


def _known_variance(sample: Sample) -> Floats:
    variance = sample.line_of_sight_variance(_SIGMA_V, _SIGMA_LENS)
    return (
        variance if sample.systematics is None else variance + (sample.systematics**2).sum(axis=1)
    )


def _label(moment: str, order: int) -> str:
    return f"{moment}, order {order} in z" if order else moment
