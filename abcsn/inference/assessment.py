"""What the simulations so far say about the posterior."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtri

from abcsn.inference.emulator import Emulator, SummaryScale, fit_emulator
from abcsn.inference.history import History
from abcsn.inference.weights import Weighting, anneal, normalised
from abcsn.posterior import Floats

_SURPRISE_CHANCE = 1e-5
_MOST_TRAINING = 100_000
_BLOCK = 20_000


@dataclass(frozen=True)
class Assessment:
    """Arrays have one row for each simulation that succeeded."""

    emulator: Emulator
    weighting: Weighting
    log_importance: Floats
    squared: Floats
    trained: NDArray[np.intp]  # the emulator's simulations, as rows of the history
    failed_share: float

    def unadjusted(self) -> Weighting:
        return anneal(self.log_importance, self.squared, None)


def assess(history: History, observed: Floats) -> Assessment | None:
    """None while too few simulations have succeeded, or their summaries are all alike."""
    succeeded = history.succeeded
    enough = 2 * history.points.shape[1] + 10
    if succeeded.sum() < enough:
        return None
    scale = SummaryScale.of(_thinned(history.summaries[succeeded], _BLOCK))
    if not len(scale.columns):
        return None
    near = np.flatnonzero(succeeded & history.near_latest_proposal())
    trained = _thinned(near if len(near) >= enough else np.flatnonzero(succeeded), _MOST_TRAINING)
    training = history.points[trained], history.theta[trained], history.summaries[trained]
    emulator = fit_emulator(*training, observed, scale)

    blocks = (slice(start, start + _BLOCK) for start in range(0, len(history), _BLOCK))
    squared, expected, noise = np.hstack([_distances(emulator, history, rows) for rows in blocks])
    log_importance = history.log_importance
    failed_share = float(normalised(log_importance - expected / 2)[~succeeded].sum())
    # Where a simulation contradicts the emulator, the simulation is believed.
    expected = np.where(noise > chdtri(emulator.rank, _SURPRISE_CHANCE), squared, expected)
    log_importance, squared = log_importance[succeeded], squared[succeeded]
    weighting = anneal(log_importance, squared, expected[succeeded] if emulator.gaussian else None)
    return Assessment(emulator, weighting, log_importance, squared, trained, failed_share)


def _distances(emulator: Emulator, history: History, rows: slice) -> Floats:
    """Squared distances: simulated to observed, emulated to observed, simulated to emulated."""
    actual = emulator.offset(history.summaries[rows])
    expected = emulator.expected_offset(history.points[rows], history.theta[rows])
    return np.array([emulator.squared_distance(v) for v in (actual, expected, actual - expected)])


def _thinned(rows: np.ndarray, most: int) -> np.ndarray:
    return rows[:: -(-len(rows) // most)]
