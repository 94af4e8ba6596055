"""What a sampler is given and what it returns.

Samplers work in coordinates where the prior is a standard normal, as SMC-ABC does.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from abcsn.inference.prior import log_prior
from abcsn.likelihood.memory import Memory, no_memory
from abcsn.likelihood.samplers.space import Space as Space
from abcsn.likelihood.term import NUMPY, Backend
from abcsn.posterior import Floats

# Another processor rounds ln L differently, above all when it has refitted the light curves.
_ROUNDING, _RELATIVE_ROUNDING = 1e-3, 1e-6


@dataclass
class Target:
    space: Space
    function: Callable[[Any, Any, Backend], Any]  # ln L, from points and their parameters
    rows: int  # the most sets of parameters in one call
    parallel_map: Callable[..., Any] = map
    start: Floats | None = None  # points that are known to be near the posterior
    noisy: bool = False
    wanted: int = 4000  # effective samples
    most_evaluations: int = 2_000_000
    report: Callable[[float], None] = lambda ess: None
    evaluations: int = 0
    memory: Memory = no_memory
    job: str = "likelihood"  # tells this function from the others in the memory

    @property
    def dimension(self) -> int:
        return len(self.space.names)

    def log_likelihood(self, points: Floats) -> Floats:
        """Minus infinity for a universe that never reaches the data."""
        self.evaluations += len(points)
        # A noisy one is checked through its simulator, whose other simulations are stored too.
        agree = None if self.noisy else _within_rounding
        return self.memory(self.job, self._evaluate, points, agree)

    def _evaluate(self, points: Floats) -> Floats:

        def part(first: int) -> Floats:
            own = points[first : first + self.rows]
            with np.errstate(all="ignore"):
                return np.asarray(self.function(own, self.space.parameters(own), NUMPY))

        firsts = range(0, len(points), self.rows)
        values = np.concatenate(list((self.parallel_map if len(firsts) > 1 else map)(part, firsts)))
        return np.where(np.isfinite(values), values, -np.inf)

    def log_posterior(self, points: Floats) -> Floats:
        return self.log_likelihood(points) + log_prior(points)


def _within_rounding(stored: Floats, new: Floats) -> bool:
    return bool(np.allclose(stored, new, rtol=_RELATIVE_ROUNDING, atol=_ROUNDING))


@dataclass(frozen=True)
class Draws:
    points: Floats  # equally weighted
    ess: float
    converged: bool
    stop_reason: str
    statistics: dict[str, float] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
