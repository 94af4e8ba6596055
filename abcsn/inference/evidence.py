"""The evidence of several models, as densities of the data in one summary space."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from abcsn.errors import InputError
from abcsn.inference.assessment import weigh
from abcsn.inference.discrete import dequantised
from abcsn.inference.emulator import SummaryScale, fit_emulator
from abcsn.inference.history import History, Simulations
from abcsn.inference.likelihood import choose_likelihood
from abcsn.posterior import Floats

_MOST_UNPROJECTED = 10


def log_evidences(
    histories: Sequence[History], observed: Floats, rng: np.random.Generator
) -> tuple[Floats, list[bool]]:
    """Each guided run's log evidence, up to a shared constant, and whether it converged."""
    pooled = [history.simulations.summaries for history in histories]
    spread = np.split(
        dequantised(np.vstack(pooled), observed, rng), np.cumsum(list(map(len, pooled)))[:-1]
    )
    histories = [
        history.with_summaries(own) for history, own in zip(histories, spread, strict=True)
    ]
    near = [history.split()[0] for history in histories]
    if not all(part.can_be_emulated for part in near):
        raise InputError("too few simulations succeeded to compare the models; raise the budget")
    projection = _shared_directions(near, observed)
    size = projection.shape[1]
    scale = SummaryScale(np.arange(size), np.ones(size))
    evidences, converged = [], []
    for history in histories:
        seen = history.with_summaries((history.simulations.summaries - observed) @ projection)
        training, others = seen.split()
        emulator = replace(fit_emulator(training, np.zeros(size), scale), rank=size)
        weighting = weigh(seen, choose_likelihood(emulator, training, others, True, rng)).weighting
        evidences.append(weighting.log_evidence(size) - emulator.log_noise_volume)
        converged.append(weighting.converged)
    return np.array(evidences), converged


def _shared_directions(near: Sequence[Simulations], observed: Floats) -> Floats:
    """[summary, direction]: those that any model's parameters, or the choice of model, move.

    Each further direction would only add noise to the evidence.
    """
    scale = SummaryScale.of(np.vstack([part.thinned(5000).summaries for part in near]))
    columns = np.eye(len(observed))[:, scale.columns] / scale.spread
    if len(scale.columns) <= _MOST_UNPROJECTED:
        return np.asarray(columns)
    emulators = [fit_emulator(part, observed, scale) for part in near]
    means, noises = [], []
    for emulator, part in zip(emulators, near, strict=True):
        to_scaled = np.linalg.inv(emulator.whitening) / scale.spread
        expected = emulator.expected_offset(part.points, part.theta)
        means.append(expected[np.linspace(0, len(part) - 1, 2000).astype(int)] @ to_scaled)
        noises.append(to_scaled.T @ to_scaled)
    whitening = np.linalg.inv(np.linalg.cholesky(np.mean(noises, axis=0))).T
    directions = np.linalg.eigh(np.cov((np.vstack(means) @ whitening).T))[1][:, ::-1]
    kept = max(emulator.moved for emulator in emulators) + len(near)
    return np.asarray(columns @ whitening @ directions[:, :kept])
