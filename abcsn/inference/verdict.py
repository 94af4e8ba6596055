"""Turn a finished run into a `Posterior`, with its test of the fit and its warnings."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from abcsn.inference.algorithm import Outcome, Task
from abcsn.inference.misfit import check_fit, largest_pulls
from abcsn.inference.prior import prior_ranges
from abcsn.limits import find_limit
from abcsn.posterior import (
    MISFIT_P,
    Floats,
    Population,
    Posterior,
    RunWarning,
    effective_sample_size,
)

_USEFUL_ESS = 200  # with fewer effective samples, a run warns that its contours are noisy
_USEFUL_ERROR = 0.1  # in σ; an emulator's contours are smooth, so only its means' errors count
_POSITIVE = (0.0, math.inf)
# The test of the fit uses at most this share of the simulations, or this many if that is more.
_SHARE_FOR_MISFIT = 0.02
_SIMULATIONS_FOR_MISFIT = 6000


def conclude(
    task: Task,
    outcome: Outcome,
    populations: Sequence[Population],
    summary_names: Sequence[str] | None,
    counts: tuple[int, int],
    started: float,
) -> Posterior:
    """`counts` are the simulations made and failed; `started` is from `time.perf_counter`."""
    n_simulations, n_failed = counts
    names = tuple(summary_names or (f"summary {i}" for i in range(len(task.observed))))
    near = outcome.near.thinned(
        max(int(_SHARE_FOR_MISFIT * n_simulations), _SIMULATIONS_FOR_MISFIT)
    )
    check, pulls = None, {}
    if near.can_be_emulated:
        check = check_fit(near, task.observed, task.prior, outcome.draws)
        pulls = dict(zip(names, check.pulls.tolist(), strict=True))
        if check.unmatched:
            reason = "no simulation matched some summaries"
            outcome = replace(outcome, converged=False, stop_reason=reason)
    unadjusted = outcome.unadjusted_weights
    posterior = Posterior(
        names=task.prior.names,
        ranges=prior_ranges(task.prior.marginals),
        samples=task.prior.parameters(outcome.draws),
        particles=outcome.particles.theta,
        weights=outcome.weights,
        unadjusted_weights=outcome.weights if unadjusted is None else unadjusted,
        populations=tuple(populations),
        n_simulations=n_simulations,
        n_failed=n_failed,
        failed_share=outcome.failed_share,
        statistics=outcome.statistics,
        mean_errors=_by_name(task, outcome.mean_errors),
        stop_reason=outcome.stop_reason,
        converged=outcome.converged,
        warnings=(*_convergence_warnings(task, outcome), *outcome.warnings),
        summary_names=names,
        observed=task.observed,
        predictive=check.predictive if check else np.empty((0, len(names))),
        pulls=pulls,
        seconds=time.perf_counter() - started,
    )
    if not check:
        return posterior
    return with_misfit(posterior, check.p, largest_pulls(pulls))


def _by_name(task: Task, values: Floats | None) -> dict[str, float]:
    return {} if values is None else dict(zip(task.prior.names, values.tolist(), strict=True))


def _convergence_warnings(task: Task, outcome: Outcome) -> list[RunWarning]:
    if not outcome.converged:
        text = (
            f"The run did not reach the posterior ({outcome.stop_reason}), so its numbers are not "
            "an answer. Check that the model and its priors allow the data, or raise the budget."
        )
        return [RunWarning("unconverged", text)]
    ess = outcome.statistics.get("ess") or effective_sample_size(outcome.weights)
    if "emulator_error" in outcome.statistics and outcome.mean_errors is not None:
        useful = np.maximum(task.wanted_errors, _USEFUL_ERROR)
        worst = int(np.argmax(outcome.mean_errors / useful))
        if outcome.mean_errors[worst] > useful[worst]:
            text = (
                f"The mean of {task.prior.names[worst]} has a Monte Carlo error of "
                f"{outcome.mean_errors[worst]:.2f}σ. Raise the budget."
            )
            return [RunWarning("few-samples", text)]
    elif ess < _USEFUL_ESS:
        text = f"Only {ess:.0f} effective samples, so expect noise. Raise the budget."
        return [RunWarning("few-samples", text)]
    return []


def with_misfit(posterior: Posterior, p: float, finding: str) -> Posterior:
    """Record a test of the fit, in place of any earlier one. `finding` says what fits badly."""
    warnings = list(posterior.without_warnings("misfit").warnings)
    if p < MISFIT_P:
        text = f"The model does not reproduce the data (misfit_p = {p:.1g}). {finding}"
        warnings.insert(0, RunWarning("misfit", text.strip()))
    return replace(posterior, misfit_p=p, warnings=tuple(warnings))


def with_limits(posterior: Posterior, physical: Mapping[str, Sequence[float]]) -> Posterior:
    """Mark the parameters that a prior cuts off.

    A parameter without a `physical` range is taken to have a physical bound at zero, and no other.
    """
    if not posterior.converged:
        return posterior
    limits, warnings = {}, list(posterior.warnings)
    for name, values in zip(posterior.names, posterior.samples.T, strict=True):
        prior = posterior.ranges.get(name)
        if prior and (limit := find_limit(values, prior, physical.get(name, _POSITIVE))):
            limits[name] = limit
            edges = " and ".join(f"{edge:g}" for edge in limit.prior_edges)
            text = (
                f"{name} is pressed against the edge of its prior at {edges}, so it is not "
                "measured, and the other parameters may be biased. Widen that prior."
            )
            warnings.append(RunWarning("prior-limited", text))
    return replace(posterior, limits=limits, warnings=tuple(warnings))
