"""Run chains until they agree and hold enough independent draws, or say that they do not."""

from collections.abc import Callable

import numpy as np
from emcee.autocorr import integrated_time

from abcsn.likelihood.samplers.target import Draws, Target
from abcsn.posterior import Floats, RunWarning

_MAX_R_HAT = 1.01
_MAX_NOISY_R_HAT = 1.05  # chains that simulate at every step cannot afford the stricter limit
_BURN_IN = 0.1  # the share of each chain that is dropped, after the warm-up
_MIN_STEPS = 8  # fewer cannot be diagnosed
_MAX_KEPT_STEPS = 4000  # a longer chain is thinned
# Chains that fall short are extended to give this multiple of the wanted ESS. An ESS from a short
# chain is rough, so each extension lies between these multiples of their length.
_ESS_MARGIN = 1.1
_MIN_EXTENSION, _MAX_EXTENSION = 0.3, 2


def r_hat(chains: Floats) -> float:
    """The worst split R-hat (Gelman et al. 2013) of chains[step, chain, parameter]."""
    half = len(chains) // 2
    split = np.concatenate([chains[:half], chains[half : 2 * half]], axis=1)
    within = split.var(axis=0, ddof=1).mean(axis=0).clip(min=1e-300)
    return float(np.sqrt(1 - 1 / half + split.mean(axis=0).var(axis=0, ddof=1) / within).max())


def effective_size(chains: Floats) -> float:
    """The effective sample size of chains[step, chain, parameter], for the worst parameter."""
    with np.errstate(invalid="ignore", divide="ignore"):
        times = integrated_time(chains, tol=0)
    # A chain that never moved has no autocorrelation time.
    longest = np.nan_to_num(times, nan=len(chains)).max()
    return float(len(chains) * chains.shape[1] / max(longest, 1.0))


def run_to_convergence(
    target: Target,
    advance: Callable[[int], Floats],
    steps: int,
    cost: float,
    most_evaluations: float | None = None,
) -> Draws:
    """Start with `steps` steps, and add more until the chains converge or the budget is spent.

    `advance(steps)` gives [step, chain, parameter]. One step takes `cost` evaluations.
    `most_evaluations` replaces the target's budget.
    """
    parts: list[Floats] = []
    most_evaluations = most_evaluations or target.most_evaluations
    max_r_hat = _MAX_NOISY_R_HAT if target.noisy else _MAX_R_HAT
    while True:
        steps = min(steps, int((most_evaluations - target.evaluations) / cost))
        parts.append(advance(steps if parts else max(steps, _MIN_STEPS)))
        length = sum(map(len, parts))
        stride = 1 + length // _MAX_KEPT_STEPS
        chains = np.concatenate(parts)[int(_BURN_IN * length) :: stride]
        ess, worst_r_hat = effective_size(chains), r_hat(chains)
        target.report(ess)
        points, statistics = chains.reshape(-1, target.dimension), {"r_hat": worst_r_hat}
        if ess >= target.wanted and worst_r_hat < max_r_hat:
            return Draws(points, ess, True, "the chains converged", statistics)
        if target.evaluations + cost > most_evaluations:
            break
        extension = np.clip(_ESS_MARGIN * target.wanted / ess - 1, _MIN_EXTENSION, _MAX_EXTENSION)
        steps = int(length * extension) + 1
    budget = "the simulations" if target.noisy else "sampling.evaluations"
    warning = RunWarning(
        "unconverged",
        f"The chains have not converged (R-hat {worst_r_hat:.3f}, wanted below {max_r_hat}; "
        f"{ess:,.0f} effective samples of {target.wanted:,}), so their numbers are not an answer. "
        f"Raise {budget}, or try another sampler.",
    )
    reason = "budget spent before the chains converged"
    return Draws(points, ess, False, reason, statistics, (warning,))
