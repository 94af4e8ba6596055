"""Every simulation of a run, reusable by all later generations."""

from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np
from numpy.typing import NDArray

from abcsn.inference.mixture import Mixture
from abcsn.inference.prior import log_prior
from abcsn.posterior import Floats

_DEFENSIVE_SHARES = {"widened": 0.05, "prior": 0.02}
_WIDENING = 2.0
_CORE_QUANTILE = sum(_DEFENSIVE_SHARES.values()) + 0.01


def with_defence(core: Mixture) -> Mixture:
    """Add wider components, which bound the weights and can find what the core misses."""
    return Mixture.of(
        [
            (1 - sum(_DEFENSIVE_SHARES.values()), core),
            (_DEFENSIVE_SHARES["widened"], core.widened(_WIDENING)),
            (_DEFENSIVE_SHARES["prior"], Mixture.standard(core.means.shape[1])),
        ]
    )


@dataclass(frozen=True)
class Generation:
    """Simulations from one proposal. Those that failed have NaN summaries."""

    core: Mixture  # where the posterior was thought to be
    proposal: Mixture  # what the points were drawn from
    points: Floats
    theta: Floats
    summaries: Floats


class Journal(Protocol):
    """Somewhere that generations outlive the process."""

    def read(self) -> list[Generation]: ...

    def append(self, generation: Generation) -> None: ...


@dataclass(frozen=True)
class History:
    """All generations, as one sample from the mixture of their proposals (Cornuet et al. 2012)."""

    generations: tuple[Generation, ...]
    points: Floats
    theta: Floats
    summaries: Floats
    log_expected_count: Floats  # log Σ size × proposal density

    @classmethod
    def empty(cls, dimension: int, n_summaries: int) -> Self:
        points = np.empty((0, dimension))
        return cls((), points, points, np.empty((0, n_summaries)), np.empty(0))

    def __len__(self) -> int:
        return len(self.points)

    def extended(self, new: Generation) -> "History":
        points = np.vstack([self.points, new.points])
        earlier = np.full(len(new.points), -np.inf)
        for generation in self.generations:
            earlier = np.logaddexp(earlier, _log_count(generation, new.points))
        return History(
            (*self.generations, new),
            points,
            np.vstack([self.theta, new.theta]),
            np.vstack([self.summaries, new.summaries]),
            np.logaddexp(
                np.concatenate([self.log_expected_count, earlier]), _log_count(new, points)
            ),
        )

    @property
    def succeeded(self) -> NDArray[np.bool_]:
        return np.asarray(np.isfinite(self.summaries).all(axis=1))

    @property
    def log_importance(self) -> Floats:
        """log(prior / proposal), up to a constant."""
        return log_prior(self.points) - self.log_expected_count

    def near_latest_proposal(self) -> NDArray[np.bool_]:
        """Judged by parameters alone: choosing on summaries would bias a regression."""
        latest = self.generations[-1]
        if len(latest.proposal.shares) == 1:  # the prior itself
            return np.ones(len(self), bool)
        density = latest.core.log_density(self.points)
        return np.asarray(density >= np.quantile(density[-len(latest.points) :], _CORE_QUANTILE))


def _log_count(generation: Generation, points: Floats) -> Floats:
    return np.asarray(np.log(len(generation.points)) + generation.proposal.log_density(points))
