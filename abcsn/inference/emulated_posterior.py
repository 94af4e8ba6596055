"""Sample the emulator's posterior, within the region that has been simulated.

An emulator invents modes far from its simulations, so its likelihood is cut off there.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np
from scipy.special import chdtri, logsumexp

from abcsn.inference import tuning
from abcsn.inference.algorithm import Task
from abcsn.inference.history import Generation
from abcsn.inference.mixture import Mixture
from abcsn.inference.tempering import Draws, sample_weighted
from abcsn.inference.weights import normalised
from abcsn.posterior import Floats

_SHARE_BEYOND_EXTENT = 1e-3  # a Gaussian's extent is the ellipsoid that leaves this much outside
# The envelope is one Gaussian with the latest proposal's mean and covariance. Sampling starts
# partly from a widened copy of it, or wholly if ln of its volume over the components' is large.
_ENVELOPE_SHARE = 0.1
_ENVELOPE_WIDENING = 1.2
_MAX_LOG_VOLUME_RATIO = 3.0


class Likelihood(Protocol):
    def log_likelihood(self, points: Floats, theta: Floats) -> Floats: ...


@dataclass(frozen=True)
class EmulatedPosterior:
    """prior × (emulated likelihood × exact likelihood)^(1 / temperature)."""

    likelihood: Likelihood
    task: Task
    latest: Generation
    temperature: float = 1.0

    def explore(self, count: int, rng: np.random.Generator) -> Draws | None:
        """Draws that may lie between and somewhat beyond the simulations."""
        return sample_weighted(self._log_exploring_likelihood, self._start(), count, rng)

    def sample(self, count: int, rng: np.random.Generator) -> Draws | None:
        """Draws among the simulations."""
        draws = self.explore(count, rng)
        if draws is None:
            return None
        log_weights = np.log(draws.weights) + self._log_trusted_cutoff(draws.points)
        log_evidence = draws.log_evidence + float(logsumexp(log_weights))
        return replace(draws, weights=normalised(log_weights), log_evidence=log_evidence)

    def log_likelihood(self, points: Floats) -> Floats:
        """ln L [n] at `points` [n, d], with the cut-offs that `sample` applies."""
        return self._log_exploring_likelihood(points) + self._log_trusted_cutoff(points)

    def _log_exploring_likelihood(self, points: Floats) -> Floats:
        theta = self.task.prior.parameters(points)
        total = self.likelihood.log_likelihood(points, theta) + self.task.log_exact(theta)
        return total / self.temperature + _log_cutoff(
            self._envelope, tuning.EXPLORING_REACH, points
        )

    def _log_trusted_cutoff(self, points: Floats) -> Floats:
        return _log_cutoff(self.latest.core, tuning.TRUSTED_REACH, points)

    @cached_property
    def _envelope(self) -> Mixture | None:
        return self.latest.core.merged() if self.latest.core else None

    def _start(self) -> Mixture:
        core, envelope = self.latest.core, self._envelope
        if core is None or envelope is None:
            return self.latest.proposal
        broad = envelope.widened(_ENVELOPE_WIDENING)
        # Tempering from thin components would never fill the gaps between them.
        if envelope.log_volume - core.log_volume > _MAX_LOG_VOLUME_RATIO:
            return broad
        return Mixture.of([(1 - _ENVELOPE_SHARE, self.latest.proposal), (_ENVELOPE_SHARE, broad)])


def _log_cutoff(mixture: Mixture | None, reach: float, points: Floats) -> Floats:
    """Zero within `reach` times the mixture's extent, and falling steeply beyond."""
    if mixture is None:
        return np.zeros(len(points))
    extent = reach**2 * chdtri(points.shape[1], _SHARE_BEYOND_EXTENT)
    return np.asarray(-(np.maximum(mixture.squared_distance(points) - extent, 0) ** 2))
