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
from abcsn.summaries.residuals import FIRST, QUANTITIES, SECOND, USUAL_SCATTER, known_rows
from abcsn_sim.arrays import Floats
from abcsn_sim.catalogue import Catalogue
from abcsn_sim.device import Rows
from abcsn_sim.kernels import summary_terms as passes
from abcsn_sim.kernels.layout import PACKED, PAIRS
from abcsn_sim.model.sample import Sample, split_by_host

_MEAN_TERMS, _SPREAD_TERMS = 7, 3


class Detrended(NamedTuple):
    trends: Floats  # [simulation, quantity, regressor]
    weights: Floats  # [simulation, pair, order in z], the weight matrices' means
    means: Floats  # [simulation, row of the scores, order in z]
    weighed: Rows
    scored: Rows


@dataclass(frozen=True)
class MomentSummary:
    known: Floats
    regressors: Floats  # [supernova, term]: the redshift basis, then the host step if any
    products: Floats  # [supernova, term * term]; the first term is 1
    spread_basis: Floats  # [supernova, order in z], over the number of supernovae
    mean_terms: int

    @classmethod
    def of(cls, samples: Sequence[Sample], observed: Catalogue) -> Self:
        """The summary for these surveys, whose joint catalogue is `observed`."""
        z = np.concatenate([sample.z for sample in samples])
        regressors = redshift_basis(z, int(np.clip(len(z) // 15, 2, _MEAN_TERMS)))
        mean_terms = regressors.shape[1]
        if split_by_host(samples):
            host_step = np.concatenate([sample.host_step for sample in samples])
            regressors = np.column_stack([regressors, host_step])
        regressors = regressors.astype(np.float32)
        spread_terms = min(int(np.clip(len(z) // 60, 1, _SPREAD_TERMS)), mean_terms)
        summary = cls(
            known_rows(samples, regressors),
            regressors,
            (regressors[:, :, None] * regressors[:, None, :]).reshape(len(z), -1),
            regressors[:, :spread_terms] / np.float32(len(z)),
            mean_terms,
        )
        return summary._matched_to(observed)

    @property
    def names(self) -> list[str]:
        names = [_label(f"mean {q}", order) for q in QUANTITIES for order in range(self.mean_terms)]
        names += ["host-mass step"] * (self.regressors.shape[1] - self.mean_terms)
        for a, b in PAIRS:
            moment = f"{QUANTITIES[a]} " + ("scatter" if a == b else f"against {QUANTITIES[b]}")
            names += [_label(moment, order) for order in range(self.spread_basis.shape[1])]
        return names

    def __call__(self, catalogue: Catalogue) -> Floats:
        """Features [simulation, feature] of catalogue[simulation, column, supernova]."""
        return self.features(self.detrend(catalogue))

    def features(self, detrended: Detrended) -> Floats:
        trends = detrended.trends
        # Both are [simulation, order, 3, 3], and they agree where the scatter is as assumed.
        expected, found = (packed[:, PACKED].transpose(0, 3, 1, 2) for packed in detrended[1:3])
        sound = np.isfinite(expected[:, :1]).all(axis=(2, 3), keepdims=True)
        standardise = np.linalg.inv(np.linalg.cholesky(np.where(sound, expected[:, :1], np.eye(3))))
        expected, found = (
            (standardise @ moments @ standardise.swapaxes(2, 3))[:, :, FIRST, SECOND]
            for moments in (expected, found)
        )
        # Ratios and logarithms are nearly linear in the parameters, with steady noise.
        spreads = found / found[:, :1, SECOND] - expected
        spreads[:, 0, :3] = np.log(found[:, 0, :3])
        parts = (
            trends[:, :, : self.mean_terms],
            trends[:, 0, self.mean_terms :],
            spreads.swapaxes(1, 2),
        )
        return np.hstack([part.reshape(len(trends), -1) for part in parts])

    def detrend(self, catalogue: Catalogue, with_pulls: bool = False) -> Detrended:
        """Generalised least squares on the regressors."""
        batch, (count, terms) = len(catalogue), self.regressors.shape
        device = catalogue.device
        weighed = device.terms(passes.WEIGH, passes.WEIGH_ROWS, catalogue.rows, self.known)
        blocks = device.sums(weighed, passes.VALUES, self.products).reshape(batch, -1, terms, terms)
        gram = blocks[:, PACKED].swapaxes(2, 3).reshape(batch, 3 * terms, 3 * terms)
        projected = blocks[:, passes.WEIGHTED :, 0].reshape(batch, -1, 1)
        trends = np.linalg.solve(gram * (1 + 1e-6 * np.eye(3 * terms)), projected)[:, :, 0]
        rows = passes.SCORE_ROWS if with_pulls else passes.SQUARES
        scored = device.terms(passes.SCORE, rows, weighed, self.known, trends)
        weights = blocks[:, : passes.WEIGHTED, 0, : self.spread_basis.shape[1]] / count
        means = device.sums(scored, min(rows, passes.PULLS), self.spread_basis)
        return Detrended(trends.reshape(batch, 3, terms), weights, means, weighed, scored)

    def _matched_to(self, observed: Catalogue) -> Self:
        """Move the scatter in the weights to the data's own, by Fisher scoring."""
        summary, unit = self, np.outer(USUAL_SCATTER, USUAL_SCATTER)
        intrinsic = np.diag(USUAL_SCATTER**2)
        for _ in range(4):
            found = summary.detrend(observed)
            weights = found.weighed[0, PACKED].astype(float)
            information = np.einsum("acn,bdn->abcd", weights, weights).reshape(9, 9)
            excess = (found.means - found.weights)[0, PACKED, 0] * len(self.regressors)
            step = np.linalg.solve(information, excess.ravel())
            sizes, axes = np.linalg.eigh((intrinsic + step.reshape(3, 3)) / unit)
            step = (axes * np.maximum(sizes, 0.1)) @ axes.T * unit - intrinsic
            intrinsic, known = intrinsic + step, summary.known.copy()
            known[passes.SCATTER : passes.REGRESSORS] += step[FIRST, SECOND, None]
            summary = replace(summary, known=known)
        return summary


def _label(moment: str, order: int) -> str:
    return f"{moment}, order {order} in z" if order else moment
