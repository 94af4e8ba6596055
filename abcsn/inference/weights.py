"""Kernel weights, their adjustment, and the choice of ε.

A simulation at distance D has weight exp(-D²/2ε²) × prior / proposal. The kernel blurs the
likelihood, so the adjustment multiplies by the emulator's likelihood without the blur over its
likelihood with it. The result is exact at any ε if the emulator is right, and exact as ε → 0 if it
is not. No particle moves, so bounds and curved ridges survive.
"""

from dataclasses import dataclass

import numpy as np

from abcsn.inference.likelihood import Comparison
from abcsn.posterior import Floats, effective_sample_size

# The target ESS is the number of simulations to this power, so more buys both ESS and a lower ε.
_ADJUSTED_EXPONENT, _PLAIN_EXPONENT = 0.75, 0.65
_SMALL_EPSILON = 0.5  # widens a Gaussian posterior by 12%
_LEAST_ESS = 40.0
_CAPPED_WEIGHTS, _DEEPEST_CAP = 5, 30
_GRID_STEPS = 24


@dataclass(frozen=True)
class Weighting:
    weights: Floats  # summing to one
    log_total: float  # before they were normalised
    epsilon: float
    adjusted: bool

    @property
    def ess(self) -> float:
        return effective_sample_size(self.weights)

    @property
    def converged(self) -> bool:
        return self.adjusted or (self.epsilon <= _SMALL_EPSILON and self.ess >= _LEAST_ESS)

    def log_evidence(self, size: int) -> float:
        """The log density of the observed summaries, in `size` whitened directions."""
        variance = self.epsilon**2 / (1 + self.adjusted * self.epsilon**2)
        return float(self.log_total - size / 2 * np.log(2 * np.pi * variance))


def normalised(log_weights: Floats) -> Floats:
    weights = np.exp(np.maximum(log_weights - log_weights.max(), -300))
    return np.asarray(weights / weights.sum())


def anneal(
    log_importance: Floats, comparison: Comparison, adjusted: bool, target: float | None = None
) -> Weighting:
    """Weights at the lowest ε that leaves enough effective samples.

    Until the proposals have reached the emulator's posterior, they are not adjusted.
    """
    base = log_importance + comparison.log_height
    capped = min(_CAPPED_WEIGHTS, len(log_importance))

    def at(epsilon: float) -> Weighting:
        log_parts = base - comparison.squared / (2 * epsilon**2)
        if adjusted:
            log_parts -= comparison.expected_squared * (epsilon**2 / (2 + 2 * epsilon**2))
        top = log_parts.max()
        weights = np.exp(np.maximum(log_parts - top, -300)).sum(axis=0)
        log_total = float(top + np.log(weights.sum()))
        # One lucky simulation in a thinly sampled place must not become the posterior.
        if adjusted:
            weights = np.minimum(
                weights, max(np.partition(weights, -capped)[-capped], weights.max() / _DEEPEST_CAP)
            )
        return Weighting(weights / weights.sum(), log_total, epsilon, adjusted)

    highest = 10.0 if adjusted else max(10.0, float(np.sqrt(np.quantile(comparison.squared, 0.9))))
    grid = np.geomspace(0.01, highest, _GRID_STEPS)
    ess = np.array([at(epsilon).ess for epsilon in grid])
    if adjusted and ess.max() < 2 * _LEAST_ESS:
        return anneal(log_importance, comparison, adjusted=False)
    exponent = _ADJUSTED_EXPONENT if adjusted else _PLAIN_EXPONENT
    target = min(target or len(log_importance) ** exponent, ess.max() / 2)
    first = int(np.argmax(ess >= target))
    bracket = slice(max(first - 1, 0), first + 1)
    return at(float(np.exp(np.interp(np.log(target), np.log(ess[bracket]), np.log(grid[bracket])))))


def best_weighting(log_importance: Floats, comparison: Comparison, trusted: bool) -> Weighting:
    weighting = anneal(log_importance, comparison, trusted)
    if weighting.converged:
        return weighting
    # Short of convergence, a low ε says more than a large sample from near the prior.
    return anneal(log_importance, comparison, adjusted=False, target=_LEAST_ESS / 2)
