"""Finding the posteriors that a prior cuts off, which are reported as one-sided limits."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

LEVEL = 0.95

# GetDist's rule for a one-tailed limit: the density at the edge, over that at the peak, exceeds a
# Gaussian's at the end of its 95% interval.
_EDGE_DENSITY = math.exp(-(1.96**2) / 2)
_WINDOW = 0.125  # the width in which samples are counted, as a share of the 68% interval
_MANY_DECADES = 100  # a prior whose ends differ by this factor is also judged in the logarithm
_AT_THE_EDGE = 1e-3  # of the prior's range; an optimiser never quite reaches its end


@dataclass(frozen=True)
class Limit:
    """With neither bound, the data do not constrain the parameter, or there is only a best fit."""

    prior_edges: Sequence[float]  # that cut the posterior off
    upper: float | None = None  # 95% of the posterior lies below it
    lower: float | None = None  # 95% lies above it


def find_limit(
    values: NDArray[Any], prior: Sequence[float], physical: Sequence[float]
) -> Limit | None:
    """The limit on one parameter's samples [draw], or None if its prior does not cut them off.

    `prior` and `physical` are (low, high), in the parameter's unit. An edge of the prior that is
    also a physical bound, such as zero scatter, does not count.
    """
    low, high = prior
    reached = [end for end in prior if math.isfinite(end) and _is_high_at_edge(values, end, prior)]
    if low > 0 and _MANY_DECADES * low < high < math.inf and high not in reached:
        logs = math.log(low), math.log(high)
        if _is_high_at_edge(np.log(values), logs[1], logs):
            reached.append(high)
    edges = [end for end in reached if not np.isclose(end, physical, rtol=1e-9, atol=1e-12).any()]
    if not edges:
        return None
    if len(reached) == 2 or len(values) == 1:
        return Limit(edges)
    if edges == [low]:
        return Limit(edges, upper=float(np.quantile(values, LEVEL)))
    return Limit(edges, lower=float(np.quantile(values, 1 - LEVEL)))


def _is_high_at_edge(values: NDArray[Any], edge: float, prior: Sequence[float]) -> bool:
    """Whether the posterior is still high at this edge."""
    distances = np.sort(np.abs(values - edge))
    if len(values) == 1:
        span = prior[1] - prior[0]
        return bool(distances[0] < _AT_THE_EDGE * (span if math.isfinite(span) else abs(edge)))
    window = _WINDOW * np.ptp(np.quantile(distances, [0.16, 0.84]))
    counts = np.searchsorted(distances, distances + window, "right") - np.arange(len(distances))
    return bool((distances <= window).sum() > _EDGE_DENSITY * counts.max())
