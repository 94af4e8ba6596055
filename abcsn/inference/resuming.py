"""Is the simulator the one that made the stored simulations? Repeat a few of them and see."""

from collections.abc import Callable, Sequence

import numpy as np
import scipy

from abcsn.errors import InputError
from abcsn.inference.algorithm import Task
from abcsn.inference.history import Generation, Simulations
from abcsn.posterior import Floats

# Takes θ and its generator, and returns summaries whose failed rows are NaN.
Repeat = Callable[[Floats, np.random.Generator], Floats]
# The simulations of one call, and a function that remakes the generator that it was given.
StoredBatch = tuple[Simulations, Callable[[], np.random.Generator]]

# Another processor rounds differently, and now and then that changes one simulation altogether.
# Differences are in units of a summary's noise.
_MAX_MEDIAN_DIFFERENCE = 0.02
_LARGE_DIFFERENCE = 1.0
_MAX_LARGE_DIFFERENCES = 1  # simulations
_ROUNDING = 1e-6  # of a summary's spread; it stands for the noise where there is none
# A simulator that ignores its generator can only be tested statistically.
_GENERATIONS_TO_TEST = 5
_SIMULATIONS_TO_TEST = 500
_FALSE_REFUSAL_CHANCE = 1e-4


class ChangedCodeError(InputError):
    """The stored work came from other code."""

    def __init__(self, finding: str) -> None:
        super().__init__(
            f"the stored run cannot go on: {finding}, so the simulator or a summary has changed. "
            "The folder was left as it is; choose another one"
        )


def check_same_code(
    repeat: Repeat, batches: Sequence[StoredBatch], stored: list[Generation], task: Task
) -> None:
    """Raise `ChangedCodeError` if the data's summaries or the simulator have changed."""
    latest = stored[-1]
    assert latest.observed is not None
    _check_observed(latest.observed, task.observed, latest.simulations)
    recent = [generation.simulations for generation in stored[-_GENERATIONS_TO_TEST:]]
    check_simulator(repeat, batches, Simulations.joined(recent))


def _check_observed(stored: Floats, observed: Floats, latest: Simulations) -> None:
    if stored.shape != observed.shape:
        raise ChangedCodeError(f"it has {len(stored)} summaries and not {len(observed)}")
    summaries = latest.successes().summaries
    spread = scipy.stats.median_abs_deviation(summaries) if len(summaries) else 0
    differs = np.abs(observed - stored) > _MAX_MEDIAN_DIFFERENCE * spread + 1e-12 * np.abs(stored)
    if differs.any():
        i = differs.argmax()
        raise ChangedCodeError(f"observed summary {i} was {stored[i]:.6g} and is {observed[i]:.6g}")


def check_simulator(repeat: Repeat, batches: Sequence[StoredBatch], latest: Simulations) -> None:
    """Raise `ChangedCodeError` unless `batches` come out as they were stored.

    If the simulator does not even repeat itself, its distribution is tested against `latest`.
    """

    def simulate_again(same_seeds: bool) -> Floats:
        summaries = []
        for simulations, make_rng in batches:
            rng = make_rng() if same_seeds else make_rng().spawn(1)[0]
            summaries.append(repeat(simulations.theta, rng))
        return np.vstack(summaries)

    stored = np.vstack([simulations.summaries for simulations, _ in batches])
    repeated = simulate_again(same_seeds=True)
    if np.array_equal(stored, repeated, equal_nan=True):
        return
    if stored.shape != repeated.shape:
        raise ChangedCodeError(f"it has {stored.shape[1]} summaries and not {repeated.shape[1]}")
    noise = _noise(simulate_again(same_seeds=False) - repeated, repeated)
    if _agree(stored, repeated, noise):
        return
    if _agree(simulate_again(same_seeds=True), repeated, noise):
        raise ChangedCodeError("its simulations come out differently when they are repeated")
    _, make_rng = batches[0]
    _check_distribution(repeat, latest[-_SIMULATIONS_TO_TEST:], make_rng())


def _noise(differences: Floats, summaries: Floats) -> Floats:
    """The usual difference between two simulations, with a floor where there is none."""
    sizes = np.abs(differences[np.isfinite(differences[:, 0])])
    if not len(sizes):
        return np.ones(differences.shape[1])
    typical = np.median(sizes, axis=0)
    floor = _ROUNDING * np.nanstd(summaries, axis=0) + 1e-12 * np.nanmax(np.abs(summaries), axis=0)
    return np.asarray(
        np.where(typical > 0, typical, np.maximum(sizes.mean(axis=0), floor)) + 1e-300
    )


def _agree(first: Floats, second: Floats, noise: Floats) -> bool:
    """Whether two sets of summaries [n, k] differ only as two processors' would."""
    both = np.isfinite(first[:, 0] + second[:, 0])
    differences = np.abs(first[both] - second[both])
    large = (differences > _LARGE_DIFFERENCE * noise).any(axis=1).sum()
    large += (np.isnan(first[:, 0]) != np.isnan(second[:, 0])).sum()
    if both.any() and (np.median(differences, axis=0) > _MAX_MEDIAN_DIFFERENCE * noise).any():
        return False
    return bool(large <= _MAX_LARGE_DIFFERENCES)


def _check_distribution(repeat: Repeat, stored: Simulations, rng: np.random.Generator) -> None:
    """For a simulator that ignores its generator.

    New runs must differ from the stored one no more than they do from each other.
    """
    first, second = (repeat(stored.theta, rng) for _ in range(2))
    failures = np.isnan(first[:, :1]).astype(float) - np.isnan(stored.summaries[:, :1])
    succeeded = np.isfinite(stored.summaries[:, 0] + first[:, 0] + second[:, 0])
    old, first, second = stored.summaries[succeeded], first[succeeded], second[succeeded]
    # Each of these is symmetric about zero if nothing has changed.
    shifts = old - first
    excess_scatter = np.abs(old - second) - np.abs(first - second)
    columns = [*failures.T, *shifts.T, *excess_scatter.T]
    chances = [scipy.stats.wilcoxon(column).pvalue for column in columns if column.any()]
    if min(chances, default=1) < _FALSE_REFUSAL_CHANCE / len(columns):
        raise ChangedCodeError("new simulations at its parameters follow another distribution")
