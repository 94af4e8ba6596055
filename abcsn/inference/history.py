"""Every simulation of a run, reusable by all later generations."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from abcsn.inference.mixture import Mixture
from abcsn.inference.prior import log_prior
from abcsn.posterior import Floats

_DEFENSIVE_SHARES = {"widened": 0.05, "prior": 0.02}
_WIDENING = 2.0
_MOST_TRAINING = 100_000
_CORE_QUANTILE = sum(_DEFENSIVE_SHARES.values()) + 0.01


@dataclass(frozen=True)
class Simulations:
    """Parameters and their summaries. A simulation that failed has NaN summaries."""

    points: Floats  # in the prior's coordinates
    theta: Floats
    summaries: Floats

    @classmethod
    def joined(cls, parts: Sequence["Simulations"]) -> Self:
        return cls(
            *(
                np.vstack([getattr(p, name) for p in parts])
                for name in ("points", "theta", "summaries")
            )
        )

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, rows: Any) -> "Simulations":
        return Simulations(self.points[rows], self.theta[rows], self.summaries[rows])

    @property
    def succeeded(self) -> NDArray[np.bool_]:
        return np.asarray(np.isfinite(self.summaries[:, 0]))

    @property
    def can_be_emulated(self) -> bool:
        """Whether these successes are enough for a regression, and vary at all."""
        enough = len(self) >= 2 * self.points.shape[1] + 10
        return enough and bool((self.summaries != self.summaries[0]).any())

    def successes(self) -> "Simulations":
        return self if self.succeeded.all() else self[self.succeeded]

    def thinned(self, most: int) -> "Simulations":
        return self[:: max(-(-len(self) // most), 1)]


@dataclass(frozen=True)
class Generation:
    """What a run stores at each step."""

    simulations: Simulations
    core: Mixture | None = None  # where a guided run took the posterior to be; None is the prior

    @property
    def proposal(self) -> Mixture:
        return with_defence(self.core, self.simulations.points.shape[1])


def with_defence(core: Mixture | None, dimension: int) -> Mixture:
    """Add wider components, which bound the weights and can find what the core misses."""
    if core is None:
        return Mixture.standard(dimension)
    return Mixture.of(
        [
            (1 - sum(_DEFENSIVE_SHARES.values()), core),
            (_DEFENSIVE_SHARES["widened"], core.widened(_WIDENING)),
            (_DEFENSIVE_SHARES["prior"], Mixture.standard(dimension)),
        ]
    )


class Journal(Protocol):
    """Somewhere that generations outlive the process."""

    def read(self) -> list[Generation]: ...

    def append(self, generation: Generation) -> None: ...


@dataclass(frozen=True)
class History:
    """All generations, as one sample from the mixture of their proposals (Cornuet et al. 2012)."""

    generations: tuple[Generation, ...]
    simulations: Simulations
    log_expected_count: Floats  # log Σ size × proposal density

    @classmethod
    def of(cls, first: Generation) -> Self:
        return cls((first,), first.simulations, _log_count(first, first.simulations.points))

    def extended(self, new: Generation) -> "History":
        simulations = Simulations.joined([self.simulations, new.simulations])
        earlier = [_log_count(old, new.simulations.points) for old in self.generations]
        counts = np.concatenate([self.log_expected_count, np.logaddexp.reduce(earlier)])
        return History(
            (*self.generations, new),
            simulations,
            np.logaddexp(counts, _log_count(new, simulations.points)),
        )

    def with_summaries(self, summaries: Floats) -> "History":
        return replace(self, simulations=replace(self.simulations, summaries=summaries))

    @property
    def log_importance(self) -> Floats:
        """log(prior / proposal) less the log of the number of simulations."""
        return log_prior(self.simulations.points) - self.log_expected_count

    def split(self) -> tuple[Simulations, Simulations]:
        """Successes near the latest proposal, and the rest; at most 100,000 of each.

        They are told apart by parameters alone: choosing on summaries would bias a regression.
        """
        latest, succeeded = self.generations[-1], self.simulations.succeeded
        near = np.ones(len(succeeded), bool)
        if latest.core is not None:
            density = latest.core.log_density(self.simulations.points)
            near = density >= np.quantile(density[-len(latest.simulations) :], _CORE_QUANTILE)
            near |= not self.simulations[succeeded & near].can_be_emulated
        return self.simulations[succeeded & near].thinned(_MOST_TRAINING), self.simulations[
            succeeded & ~near
        ].thinned(_MOST_TRAINING)


def _log_count(generation: Generation, points: Floats) -> Floats:
    return np.asarray(np.log(len(generation.simulations)) + generation.proposal.log_density(points))
