"""Sums over a catalogue's supernovae, which summaries are made of. They run on its device.

The three quantities are the Hubble residual by Tripp's formula, x1 and c, and a "pair" is one of
`catalogue.PAIRS` of them. Each stage holds some terms for every supernova. Its `sums(basis)` gives
arrays [data set, term, column], for a single-precision basis[supernova, column]. A GPU keeps a copy
of each basis and of each `Known`, so make those once.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from abcsn_sim.arrays import Floats
from abcsn_sim.catalogue import Catalogue
from abcsn_sim.device import Device, Rows
from abcsn_sim.kernels import summary_terms as kernel
from abcsn_sim.kernels.residuals import AFTER_SCATTER, SCATTER

# The terms of `Shapes`, in the kernel's order.
SHAPE_TERMS = (
    *("mean Hubble residual", "mean x1", "mean c"),
    *("Hubble residual scatter", "x1 scatter", "c scatter"),
    *("Hubble residual against x1", "Hubble residual against c"),
    *("x1 skewness", "x1 kurtosis", "c skewness", "Hubble scatter against c"),
    *("x1 fifth moment", "c kurtosis", "c fifth moment"),
    *("Hubble residual skewness", "Hubble residual kurtosis", "Hubble residual core"),
    *("Hubble residual against c²", "Hubble scatter against c²", "Hubble scatter against x1"),
    "Hubble residual mode",
)


@dataclass(frozen=True)
class Known:
    """What is the same in every data set."""

    _rows: Floats

    @classmethod
    def of(cls, reference: Floats, scatter: Floats, regressors: Floats) -> Self:
        """From the magnitude [supernova] that Hubble residuals are taken from, the covariance
        [pair, supernova] beside measurement error, and regressors [supernova, term]."""
        return cls(np.ascontiguousarray(np.vstack([reference, scatter, regressors.T]), np.float32))

    @property
    def scatter(self) -> Floats:
        """[pair, supernova]."""
        return self._rows[SCATTER:AFTER_SCATTER]

    def with_more_scatter(self, covariance: Floats) -> Self:
        """`covariance` broadcasts to [pair, supernova]."""
        rows = self._rows.copy()
        rows[SCATTER:AFTER_SCATTER] += covariance
        return type(self)(rows)


class TrippSums(NamedTuple):
    """Each supernova is weighted by the inverse variance of its Hubble residual."""

    weights: Floats  # [data set, 1, column]
    values: Floats  # [data set, quantity, column]
    products: Floats  # [data set, pair, column]

    @classmethod
    def of(cls, sums: Floats) -> Self:
        return cls(weights=sums[:, :1], values=sums[:, 1:4], products=sums[:, 4:])


@dataclass(frozen=True)
class _Stage:
    _terms: Rows
    _known: Known
    _device: Device

    def _sums(self, first_terms: int, basis: Floats) -> Floats:
        return self._device.sums(self._terms, first_terms, basis)

    def terms(self) -> Floats:
        """[data set, term, supernova], on the host. Those that are summed come first."""
        return self._device.on_host(self._terms)

    def _on_host(self, start: int, end: int) -> Floats:
        return self.terms()[:, start:end]

    def _next(self, kind: int, count: int, fitted: Floats) -> tuple[Rows, Known, Device]:
        terms = self._device.terms(kind, count, self._terms, self._known._rows, fitted)
        return terms, self._known, self._device


class TrippTerms(_Stage):
    @classmethod
    def of(cls, catalogue: Catalogue, known: Known) -> Self:
        device = catalogue.device
        terms = device.terms(kernel.TRIPP, kernel.TRIPP_ROWS, catalogue.rows, known._rows)
        return cls(terms, known, device)

    def sums(self, basis: Floats) -> Floats:
        """[data set, term, column], which `TrippSums.of` takes apart."""
        return self._sums(kernel.TRIPP_ROWS, basis)


class Shapes(_Stage):
    """Products of Hermite functions of the pulls. One wild supernova cannot dominate these."""

    def sums(self, basis: Floats) -> Floats:
        """[data set, one of `SHAPE_TERMS`, column]."""
        return self._sums(kernel.SHAPE_ROWS, basis)


class ScoreSums(NamedTuple):
    products: Floats  # of the scores, [data set, pair, column]
    squared_pulls: Floats  # [data set, quantity, column]; empty without pulls
    inverse_errors: Floats  # the same


class Scores(_Stage):
    """Each supernova's weight matrix times its residuals from the trends; and perhaps its pulls.

    A pull is a residual over its expected scatter. The Hubble residual's is at fixed x1 and c.
    """

    def sums(self, basis: Floats) -> ScoreSums:
        sums = self._sums(min(self._terms.shape[1], kernel.PULLS), basis)
        return ScoreSums(
            products=sums[:, : kernel.SQUARES],
            squared_pulls=sums[:, kernel.SQUARES : kernel.ROOTS],
            inverse_errors=sums[:, kernel.ROOTS :],
        )

    def pulls(self) -> Floats:
        """[data set, quantity, supernova]."""
        return self._on_host(kernel.PULLS, kernel.SCORE_ROWS)

    def inverse_errors(self) -> Floats:
        """One over the scatter that the pulls were divided by, [data set, quantity, supernova]."""
        return self._on_host(kernel.ROOTS, kernel.PULLS)

    def shapes(self, pull_variances: Floats, inverse_errors: Floats) -> Shapes:
        """Both are means over the supernovae, [data set, quantity], and set the scales."""
        scales = np.hstack([pull_variances**-0.5, 1 / inverse_errors])
        return Shapes(*self._next(kernel.SHAPE, kernel.SHAPE_ROWS, scales))


class WeightSums(NamedTuple):
    weights: Floats  # [data set, pair, column]
    weighted_values: Floats  # [data set, quantity, column]


class Weights(_Stage):
    """Each supernova's values, and the inverse of their errors plus the known scatter."""

    @classmethod
    def of(cls, catalogue: Catalogue, known: Known) -> Self:
        device = catalogue.device
        terms = device.terms(kernel.WEIGH, kernel.WEIGH_ROWS, catalogue.rows, known._rows)
        return cls(terms, known, device)

    def sums(self, basis: Floats) -> WeightSums:
        sums = self._sums(kernel.VALUES, basis)
        return WeightSums(sums[:, : kernel.WEIGHTED], sums[:, kernel.WEIGHTED :])

    def matrices(self) -> Floats:
        """[data set, pair, supernova]."""
        return self._on_host(kernel.WEIGHTS, kernel.WEIGHTED)

    def values(self) -> Floats:
        """[data set, quantity, supernova]."""
        return self._on_host(kernel.VALUES, kernel.WEIGH_ROWS)

    def scores(self, trends: Floats, with_pulls: bool) -> Scores:
        """About trends[data set, quantity, term], the coefficients of the known regressors."""
        count = kernel.SCORE_ROWS if with_pulls else kernel.SQUARES
        return Scores(*self._next(kernel.SCORE, count, trends.reshape(len(trends), -1)))
