"""Can the model produce the data? A test of the residuals at the emulator's best fit.

It needs no further simulations, so it serves any simulator.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import scipy
from numpy.typing import NDArray

from abcsn.inference.emulator import Emulator, SummaryScale, fit_emulator
from abcsn.inference.history import Simulations
from abcsn.inference.prior import Prior
from abcsn.posterior import PREDICTIVE_LEVELS, Floats

_PRIOR_CONFLICT_P = 1e-3  # below this, the prior cannot reach the data
_ROUNDING = 1e-5
_UNMATCHED_PULL = 99.0  # σ; stands for infinity, where no simulation matches a summary
_DERIVATIVE_STEP = 1e-5
_PREDICTIVE_DRAWS = 2000
_NAMED_PULLS = 4


@dataclass(frozen=True)
class FitCheck:
    p: float  # the share of simulations that fit as badly as the data
    pulls: Floats  # [k], in σ
    predictive: Floats  # [level, summary], quantiles of the posterior predictive
    unmatched: bool  # no simulation came near some summary, so the posterior ignores it


def check_fit(near: Simulations, observed: Floats, prior: Prior, draws: Floats) -> FitCheck:
    """Test `observed` [k] against the simulations `near` a posterior with points `draws` [n, d].

    The main test is in the directions that no parameter moves. A second asks whether the prior
    reaches the data in the others; it is the only one if there is no direction to spare.
    """
    emulator = fit_emulator(near, observed, SummaryScale.of(near.summaries))
    noise, moved = emulator.noise(near), emulator.moved
    draws = draws[:_PREDICTIVE_DRAWS]
    expected = emulator.expected_offset(draws, prior.parameters(draws))
    chi2_with_prior = (expected[:, :moved] ** 2).sum(axis=1) + (draws**2).sum(axis=1)
    best = _best_fit(emulator, prior, start=draws[np.argmin(chi2_with_prior)])
    residual = -emulator.expected_offset(best[None], prior.parameters(best[None]))[0]

    p = _share_worse(noise[:, :moved], residual[:moved])
    tested = slice(None)  # the directions that the pulls come from
    if moved < len(residual) and p > _PRIOR_CONFLICT_P:
        tested = slice(moved, None)
        p = _share_worse(noise[:, tested], residual[tested])
    to_summaries = np.linalg.inv(emulator.whitening)
    pulls = np.zeros(len(observed))
    spread = np.linalg.norm(to_summaries[tested], axis=0).clip(min=1e-300)
    pulls[emulator.columns] = residual[tested] @ to_summaries[tested] / spread

    predicted = (expected + np.resize(noise[::-1], expected.shape)) @ to_summaries
    predictive = np.quantile(near.summaries, PREDICTIVE_LEVELS, axis=0)
    predictive[:, emulator.columns] = emulator.observed + np.quantile(
        predicted, PREDICTIVE_LEVELS, axis=0
    )
    signs = _unmatched_signs(near.summaries, observed, emulator.columns)
    unmatched = signs != 0
    if unmatched.any():
        p = 1 / (len(near) + 1)
        pulls[unmatched] = signs[unmatched] * _UNMATCHED_PULL
    return FitCheck(p, pulls, predictive, bool(unmatched.any()))


def _unmatched_signs(summaries: Floats, observed: Floats, used: NDArray[np.intp]) -> Floats:
    """±1 [k] where the data lie above or below a rule that every simulation obeys; else zero.

    The emulator leaves out summaries that are constant, or linear in the `used` ones, so it would
    not notice if the data broke that rule.
    """
    centre, size = summaries.mean(axis=0), np.abs(summaries).max(axis=0).clip(min=1e-100)
    scaled, data = (summaries - centre) / size, (observed - centre) / size
    slopes = np.linalg.lstsq(scaled[:, used], scaled, rcond=None)[0]
    excess = data - data[used] @ slopes
    unmatched = np.abs(excess) > _ROUNDING * (1 + np.abs(data[used]).max())
    unmatched[used] = False
    return np.where(unmatched, np.sign(excess), 0.0)


def largest_pulls(pulls: Mapping[str, float]) -> str:
    """A sentence that names the summaries with the largest pulls, which are in σ."""
    worst = sorted(pulls, key=lambda name: -abs(pulls[name]))[:_NAMED_PULLS]
    return f"Largest pulls: {'; '.join(f'{name} {pulls[name]:+.1f}σ' for name in worst)}."


def _share_worse(noise: Floats, residual: Floats) -> float:
    """The share of rows of `noise`, with the data counted as one, whose χ² is at least theirs."""
    is_worse = (noise**2).sum(axis=1) + _ROUNDING >= (residual**2).sum()
    return float(is_worse.sum() + 1) / (len(noise) + 1)


def _best_fit(emulator: Emulator, prior: Prior, start: Floats) -> Floats:
    """The emulator's most probable point."""

    def residuals(points: Floats) -> Floats:
        offset = emulator.expected_offset(points, prior.parameters(points))
        return np.hstack([offset[:, : emulator.moved], points])

    def jacobian(point: Floats) -> Floats:
        values = residuals(point + _DERIVATIVE_STEP * np.eye(len(point) + 1, len(point)))
        return np.asarray((values[:-1] - values[-1]).T / _DERIVATIVE_STEP)

    found = scipy.optimize.least_squares(
        lambda point: residuals(point[None])[0], start, jacobian, max_nfev=20, ftol=1e-3, xtol=None
    )
    return np.asarray(found.x)
