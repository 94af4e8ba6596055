"""Kernel weights, their adjustment, and the choice of ε.

A simulation at distance D has weight exp(-D²/2ε²) × prior / proposal. The kernel blurs the
likelihood, so the adjustment multiplies by the emulator's likelihood without the blur over its
likelihood with it. The result is exact at any ε if the emulator is right, and exact as ε → 0 if it
is not. No particle moves, so bounds and curved ridges survive.
"""

from dataclasses import dataclass

import numpy as np

from abcsn.posterior import Floats, effective_sample_size

# The target ESS is the number of simulations to this power, so more buys both ESS and a lower ε.
_ADJUSTED_EXPONENT, _PLAIN_EXPONENT = 0.75, 0.65
_SMALL_EPSILON = 0.5  # widens a Gaussian posterior by 12%
_LEAST_ESS = 40.0
_GRID_STEPS = 32


@dataclass(frozen=True)
class Weighting:
    weights: Floats  # summing to one
    epsilon: float
    adjusted: bool

    @property
    def ess(self) -> float:
        return effective_sample_size(self.weights)

    @property
    def converged(self) -> bool:
        return self.adjusted or (self.epsilon <= _SMALL_EPSILON and self.ess >= _LEAST_ESS)


def normalised(log_weights: Floats) -> Floats:
    weights = np.exp(np.maximum(log_weights - log_weights.max(), -300))
    return np.asarray(weights / weights.sum())


def anneal(log_importance: Floats, squared: Floats, expected_squared: Floats | None) -> Weighting:
    """Weights at the lowest ε that leaves enough effective samples.

    `squared` holds the squared distances and `expected_squared` the emulator's, without noise.
    Without the latter, or until the proposals have reached the emulator's posterior, the weights
    are not adjusted.
    """

    def weights_at(epsilon: float) -> Floats:
        log_weights = log_importance - squared / (2 * epsilon**2)
        if expected_squared is not None:
            log_weights -= expected_squared / 2 * epsilon**2 / (1 + epsilon**2)
        return normalised(log_weights)

    adjusted = expected_squared is not None
    highest = 10.0 if adjusted else max(10.0, float(np.sqrt(np.quantile(squared, 0.9))))
    grid = np.geomspace(0.01, highest, _GRID_STEPS)
    ess = np.array([effective_sample_size(weights_at(epsilon)) for epsilon in grid])
    if adjusted and ess.max() < 2 * _LEAST_ESS:
        return anneal(log_importance, squared, None)
    target = min(
        len(squared) ** (_ADJUSTED_EXPONENT if adjusted else _PLAIN_EXPONENT), ess.max() / 2
    )
    first = int(np.argmax(ess >= target))
    bracket = slice(max(first - 1, 0), first + 1)
    epsilon = float(np.exp(np.interp(np.log(target), np.log(ess[bracket]), np.log(grid[bracket]))))
    return Weighting(weights_at(epsilon), epsilon, adjusted)
