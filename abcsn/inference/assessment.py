"""What the simulations so far say about the posterior."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.stats import median_abs_deviation

from abcsn.inference.emulator import SummaryScale, fit_emulator
from abcsn.inference.history import History, Simulations
from abcsn.inference.likelihood import Comparison, EmulatedLikelihood, choose_likelihood
from abcsn.inference.weights import Weighting, anneal, best_weighting, normalised
from abcsn.posterior import Floats

_BLOCK = 20_000
_FROM_THE_PRIOR = 100
_SETTLED_SHRINKAGE = 0.7  # in the log volume of the noise, over one generation
_GENERATIONS_TO_SETTLE = 7


@dataclass(frozen=True)
class Assessment:
    """Arrays have one row for each simulation that succeeded."""

    likelihood: EmulatedLikelihood
    weighting: Weighting
    log_importance: Floats
    comparison: Comparison
    failed_share: float

    def unadjusted(self) -> Weighting:
        return anneal(self.log_importance, self.comparison, adjusted=False)


def assess(
    history: History, observed: Floats, previous: Assessment | None, rng: np.random.Generator
) -> Assessment | None:
    """None while too few simulations have succeeded, or their summaries are all alike."""
    succeeded = history.simulations.successes()
    if not succeeded.can_be_emulated:
        return None
    training, others = history.split()
    scale = SummaryScale.of(succeeded.thinned(_BLOCK).summaries)
    # Without the prior's own spread as a floor, a noiseless simulator shrinks to rounding error.
    first = succeeded.summaries[:_FROM_THE_PRIOR, scale.columns]
    spread = np.maximum(scale.spread, median_abs_deviation(first))
    emulator = fit_emulator(training, observed, replace(scale, spread=spread))
    # While the residual still shrinks it is the polynomial's error, with no shape worth learning.
    settled = len(history.generations) >= _GENERATIONS_TO_SETTLE
    if previous:
        shrinkage = previous.likelihood.emulator.log_noise_volume - emulator.log_noise_volume
        settled |= shrinkage < _SETTLED_SHRINKAGE or previous.likelihood.noise is not None
    return weigh(history, choose_likelihood(emulator, training, others, settled, rng))


def weigh(history: History, likelihood: EmulatedLikelihood) -> Assessment:
    simulations, log_importance = history.simulations, history.log_importance
    succeeded, failed_share = simulations.succeeded, 0.0
    if not succeeded.all():
        emulated = [likelihood.log_likelihood(b.points, b.theta) for b in _blocks(simulations)]
        failed_share = float(
            normalised(log_importance + np.concatenate(emulated))[~succeeded].sum()
        )
    blocks = [likelihood.compare(block) for block in _blocks(simulations.successes())]
    comparison = Comparison(*(np.hstack(parts) for parts in zip(*blocks, strict=True)))
    weighting = best_weighting(log_importance[succeeded], comparison, likelihood.trusted)
    return Assessment(likelihood, weighting, log_importance[succeeded], comparison, failed_share)


def _blocks(simulations: Simulations) -> list[Simulations]:
    return [simulations[start : start + _BLOCK] for start in range(0, len(simulations), _BLOCK)]
