"""Turn a finished run into a posterior, with what should be said about it."""

import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from abcsn.inference.algorithm import Outcome, Task
from abcsn.inference.misfit import check_fit
from abcsn.inference.prior import prior_ranges
from abcsn.posterior import MISFIT_P, Population, Posterior, effective_sample_size

NOISY = "effective samples, so expect noise. Raise the budget."
_USEFUL_ESS = 200
_NAMED_PULLS = 4
_SHARE_FOR_MISFIT, _FEWEST_FOR_MISFIT = 0.02, 6000


def conclude(
    task: Task,
    outcome: Outcome,
    populations: Sequence[Population],
    summary_names: Sequence[str] | None,
    counts: tuple[int, int],
    started: float,
) -> Posterior:
    """`counts` are the simulations made and failed."""
    names = tuple(summary_names or (f"summary {i}" for i in range(len(task.observed))))
    near = outcome.near.thinned(max(int(_SHARE_FOR_MISFIT * counts[0]), _FEWEST_FOR_MISFIT))
    check = (
        check_fit(near, task.observed, task.prior, outcome.draws) if near.can_be_emulated else None
    )
    pulls = dict(zip(names, check.pulls.tolist(), strict=True)) if check else {}
    if check and check.unmatched:
        outcome = replace(
            outcome, converged=False, stop_reason="no simulation matched some summaries"
        )
    warnings = list(outcome.warnings)
    if not outcome.converged:
        warnings.insert(
            0,
            f"The run did not reach the posterior ({outcome.stop_reason}), so its numbers are not "
            "an answer. Raise the budget, and check that the priors allow the data.",
        )
    elif (ess := effective_sample_size(outcome.weights)) < _USEFUL_ESS:
        warnings.insert(0, f"Only {ess:.0f} {NOISY}")
    if check and check.p < MISFIT_P:
        worst = sorted(pulls, key=lambda name: -abs(pulls[name]))[:_NAMED_PULLS]
        listed = "; ".join(f"{name} {pulls[name]:+.1f}σ" for name in worst)
        warnings.insert(
            0,
            f"The model does not reproduce the data (misfit_p = {check.p:.1g}). "
            f"Largest pulls: {listed}.",
        )
    return Posterior(
        names=task.prior.names,
        ranges=prior_ranges(task.prior.marginals),
        samples=task.prior.parameters(outcome.draws),
        particles=outcome.particles.theta,
        weights=outcome.weights,
        unadjusted_weights=outcome.weights
        if outcome.unadjusted_weights is None
        else outcome.unadjusted_weights,
        populations=tuple(populations),
        n_simulations=counts[0],
        n_failed=counts[1],
        failed_share=outcome.failed_share,
        stop_reason=outcome.stop_reason,
        converged=outcome.converged,
        warnings=tuple(warnings),
        summary_names=names,
        observed=task.observed,
        predictive=check.predictive if check else np.empty((0, len(names))),
        misfit_p=check.p if check else None,
        pulls=pulls,
        seconds=time.perf_counter() - started,
    )
