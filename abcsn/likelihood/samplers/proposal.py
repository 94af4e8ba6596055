"""The density that chains draw from: a Gaussian mixture with heavy tails, bent along a ridge.

A chain sticks wherever the proposal is thin beside the posterior. Two shapes cause that most: a
curved ridge, such as that of Ωm and w, and one parameter's long tail, as of a scatter near zero.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import null_space

from abcsn.inference.mixture import Mixture
from abcsn.likelihood.samplers.climbing import Function, Peak, ascend
from abcsn.posterior import Floats

_BENDS_WITHIN = 4.0  # σ of the ridge's parameter; a polynomial cannot be trusted farther out
_TRACED_AT = (-2.0, -1.0, 1.0, 2.0)  # σ
_NOTABLE_FALL = 1.0  # of ln posterior below a Gaussian's, at the ends of those

# Shares of the draws, beside those from the mixture itself.
_WIDER_SHARE, _WIDER_BY = 0.06, 0.7  # it is widened by 1 + this / √d
_WIDEST_SHARE, _WIDEST_BY = 0.02, 3.5
_LONG_TAILS_SHARE, _LONG_TAIL = 0.1, 3.0  # each of these is so many times wider in one parameter
_RIDGE_SHARE, _ALONG_RIDGE = 0.15, 2.0
_WIDE_SHARE = 0.15


@dataclass(frozen=True)
class Ridge:
    """How the other parameters' means curve with one of them. Removing that preserves volumes."""

    column: int
    centre: float
    width: float
    cubic: Floats  # [power, d], highest power first; zero for `column` itself

    @classmethod
    def straight(cls, dimension: int) -> Self:
        return cls(0, 0.0, 1.0, np.zeros((4, dimension)))

    @classmethod
    def fit(cls, points: Floats, weights: Floats) -> Self:
        """Along the parameter that bends `points` [n, d] most. Their `weights` [n] sum to one."""
        centres, roots = weights @ points, np.sqrt(weights)[:, None]
        offsets = roots * (points - centres)
        widths = np.linalg.norm(offsets, axis=0)
        if not widths.all():
            return cls.straight(points.shape[1])
        whitened = np.linalg.qr(offsets)[0]

        def powers(column: int) -> Floats:
            return roots * _powers(points[:, column], centres[column], widths[column])

        def curvature(column: int) -> float:
            """The variance that the square and the cube explain, beyond a straight line."""
            beyond_line = np.linalg.qr(powers(column)[:, ::-1])[0][:, 2:]
            return float(((beyond_line.T @ whitened) ** 2).sum())

        column = max(range(points.shape[1]), key=curvature)
        cubic = np.linalg.lstsq(powers(column), offsets)[0]
        cubic[2:], cubic[:, column] = 0.0, 0.0  # the mixture holds what is linear
        return cls(column, centres[column], widths[column], cubic)

    @classmethod
    def trace(cls, log_posterior: Function, laplace: Mixture) -> Self:
        """By climbs across the ridge on both sides of the peak, where `laplace` is centred.

        Draws from that Gaussian would seldom land on the bent parts.
        """
        peak, factor = laplace.means[0], laplace.factors[0]
        widths = np.linalg.norm(factor, axis=1)
        lines = factor @ factor.T / widths[:, None]  # the means' shifts, for 1σ in each parameter
        reach = _TRACED_AT[-1]
        heights = log_posterior(np.vstack([peak, peak + reach * lines, peak - reach * lines]))
        excess_falls = heights[0] - heights[1:].reshape(2, -1).mean(axis=0) - reach**2 / 2
        column = int(np.argmax(excess_falls))
        if len(peak) == 1 or not _NOTABLE_FALL < excess_falls[column] < np.inf:
            return cls.straight(len(peak))
        across = (factor @ null_space(factor[[column]])).T
        on_line = peak + np.outer(_TRACED_AT, lines[column])
        on_ridge = [ascend(log_posterior, Peak(point, across))[0].point for point in on_line]
        cubic = np.zeros((4, len(peak)))
        cubic[:2] = np.linalg.lstsq(np.vander(_TRACED_AT, 4)[:, :2], on_ridge - on_line)[0]
        cubic[:, column] = 0.0
        return cls(column, peak[column], widths[column], cubic)

    def bend(self, points: Floats) -> Floats:
        """The displacement [n, d] at `points` [n, d], which is the same before and after it."""
        return _powers(points[:, self.column], self.centre, self.width) @ self.cubic


def _powers(values: Floats, centre: float, width: float) -> Floats:
    return np.vander(np.clip((values - centre) / width, -_BENDS_WITHIN, _BENDS_WITHIN), 4)


@dataclass(frozen=True)
class Proposal:
    """Its methods take and give points [n, d], as those of a `Mixture` do."""

    ridge: Ridge
    straightened: Mixture  # of the points, less the ridge's bend
    wide: Mixture | None = None  # an unbent one that covers the whole posterior, if that is known

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        points = self.straightened.draw(count, rng)
        points += self.ridge.bend(points)
        if self.wide:
            is_wide = rng.random(count) < _WIDE_SHARE
            points[is_wide] = self.wide.draw(int(is_wide.sum()), rng)
        return points

    def log_density(self, points: Floats) -> Floats:
        bent = self.straightened.log_density(points - self.ridge.bend(points))
        if not self.wide:
            return bent
        wide = np.log(_WIDE_SHARE) + self.wide.log_density(points)
        return np.asarray(np.logaddexp(np.log(1 - _WIDE_SHARE) + bent, wide))


def with_tails(mixture: Mixture, ridge: Ridge | None = None) -> Mixture:
    """The mixture and wider ones. They reach farthest along the `ridge`, if it bends."""
    size, gaussian = mixture.means.shape[1], mixture.merged()
    tails = [
        (_WIDER_SHARE, mixture.widened(1 + _WIDER_BY / np.sqrt(size))),
        (_WIDEST_SHARE, mixture.widened(1 + _WIDEST_BY / np.sqrt(size))),
        *((_LONG_TAILS_SHARE / size, _stretched(gaussian, k, _LONG_TAIL)) for k in range(size)),
    ]
    if ridge and ridge.cubic.any():
        tails.append((_RIDGE_SHARE, _stretched(gaussian, ridge.column, _ALONG_RIDGE)))
    return Mixture.of([(1 - sum(share for share, _ in tails), mixture), *tails])


def _stretched(gaussian: Mixture, column: int, scale: float) -> Mixture:
    """`scale` times as wide in one parameter, and the same in the others once that is given."""
    factor = gaussian.factors[0]
    direction = factor[column] / np.linalg.norm(factor[column])  # where the Gaussian is round
    stretch = np.eye(len(factor)) + (scale**2 - 1) * np.outer(direction, direction)
    return Mixture(gaussian.shares, gaussian.means, (factor @ np.linalg.cholesky(stretch))[None])
