"""Turn a finished run into a posterior, with what should be said about it."""

import time
from collections.abc import Sequence

import numpy as np

from abcsn.inference.assessment import Assessment
from abcsn.inference.history import History
from abcsn.inference.misfit import misfit
from abcsn.posterior import Posterior

_USEFUL_ESS = 200
_MISFIT_P = 0.002
_NAMED_PULLS = 4


def conclude(
    history: History,
    assessment: Assessment | None,
    names: tuple[str, ...],
    summary_names: Sequence[str],
    epsilons: Sequence[float],
    started: float,
) -> Posterior:
    succeeded = history.succeeded
    weights = unadjusted = np.full(succeeded.sum(), 1 / succeeded.sum())
    misfit_p, pulls = misfit(history, assessment, summary_names) if assessment else (None, {})
    reason, warnings = _judge(assessment)
    if assessment:
        weights, unadjusted = assessment.weighting.weights, assessment.unadjusted().weights
    if misfit_p is not None and misfit_p < _MISFIT_P:
        worst = sorted(pulls, key=lambda name: -abs(pulls[name]))[:_NAMED_PULLS]
        warnings.insert(
            0,
            f"The model does not reproduce the data (misfit_p = {misfit_p:.1g}). Largest pulls: "
            + "; ".join(f"{name} {pulls[name]:+.1f}σ" for name in worst)
            + ".",
        )
    return Posterior(
        names=names,
        particles=history.theta[succeeded],
        weights=weights,
        unadjusted_weights=unadjusted,
        n_simulations=len(history),
        n_failed=int((~succeeded).sum()),
        failed_share=assessment.failed_share if assessment else float(1 - succeeded.mean()),
        epsilons=tuple(epsilons),
        seconds=time.perf_counter() - started,
        stop_reason=reason,
        converged=bool(assessment and assessment.weighting.converged),
        misfit_p=misfit_p,
        pulls=pulls,
        warnings=tuple(warnings),
    )


def _judge(assessment: Assessment | None) -> tuple[str, list[str]]:
    if assessment is None:
        return "budget spent before a distance could be learned", [
            "These are draws from the prior: too few simulations succeeded, or no summary varies."
        ]
    weighting = assessment.weighting
    if not weighting.converged:
        return "budget spent before ε was small", [
            "The run did not reach the posterior, so these numbers are not an answer. Raise the "
            "budget, and check that the priors allow the data."
        ]
    if weighting.ess < _USEFUL_ESS:
        return "budget spent", [
            f"Only {weighting.ess:.0f} effective samples, so expect noise. Raise the budget."
        ]
    return "budget spent", []
