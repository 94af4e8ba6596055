"""Can the model produce the data? Tested in the directions that no parameter moves."""

from collections.abc import Sequence

import numpy as np

from abcsn.inference.assessment import Assessment
from abcsn.inference.history import History


def misfit(
    history: History, assessment: Assessment, names: Sequence[str]
) -> tuple[float | None, dict[str, float]]:
    """The share of simulations that fit worse than the data, and each summary's pull in σ."""
    emulator, rows = assessment.emulator, assessment.trained
    if emulator.moved == len(emulator.columns) or not assessment.weighting.converged:
        return None, {}
    expected = emulator.expected_offset(history.points[rows], history.theta[rows])
    simulated = (emulator.offset(history.summaries[rows]) - expected)[:, emulator.moved :]
    observed = -expected[:, emulator.moved :].mean(axis=0)
    worse = int(((simulated**2).sum(axis=1) >= observed @ observed).sum())
    to_summaries = np.linalg.inv(emulator.whitening)[emulator.moved :]
    pulls = observed @ to_summaries / np.linalg.norm(to_summaries, axis=0).clip(min=1e-300)
    named = {
        names[column]: float(pull) for column, pull in zip(emulator.columns, pulls, strict=True)
    }
    return (worse + 1) / (len(rows) + 1), named
