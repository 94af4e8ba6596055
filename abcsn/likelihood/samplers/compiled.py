"""NUTS and tempered SMC by blackjax, on the same likelihood traced by JAX."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import blackjax
import jax
import jax.numpy as jnp
import jax.scipy.special
import numpy as np
from blackjax.smc import resampling
from scipy.special import logsumexp

from abcsn.likelihood.samplers.convergence import run_to_convergence
from abcsn.likelihood.samplers.optimise import approximate, sound_points
from abcsn.likelihood.samplers.target import Draws, Target
from abcsn.likelihood.term import Backend
from abcsn.posterior import Floats

_JAX = Backend(jnp, jax.scipy.special)
_CHAINS, _WARM_UP, _BLOCK = 4, 400, 100
_MOST_DIVERGENT = 0.005
_POPULATIONS = 4
_HOPELESS = -1e30
_MOST_DISAGREEMENT = 0.1  # in σ, the error of the mean over the populations


def hmc(target: Target, rng: np.random.Generator) -> Draws:
    start = approximate(target, rng)
    divergent: list[float] = []
    centre, factor, log_likelihood = start.means[0], start.factors[0], _traced(target)

    def log_density(whitened: Any) -> Any:
        point = centre + factor @ whitened
        return log_likelihood(point) + _log_prior(point)

    def step(state: Any, key: Any) -> tuple[Any, Any]:
        state, info = blackjax.nuts(log_density, **settings).step(key, state)
        return state, (state.position, info.num_integration_steps, info.is_divergent)

    def advance(count: int) -> Floats:
        blocks = []
        for _ in range(-(-count // _BLOCK)):
            chains = []
            for chain in range(_CHAINS):
                states[chain], (whitened, steps, diverged) = run(states[chain], _keys(rng, _BLOCK))
                chains.append(centre + np.asarray(whitened) @ factor.T)
                target.evaluations += int(steps.sum())
                divergent.append(float(diverged.mean()))
            blocks.append(np.stack(chains, axis=1))
        return np.concatenate(blocks)

    with jax.enable_x64():
        warm_up = blackjax.window_adaptation(
            blackjax.nuts, log_density, is_mass_matrix_diagonal=False, target_acceptance_rate=0.9
        )
        (_, settings), _ = warm_up.run(_keys(rng, 1)[0], jnp.zeros(target.dimension), _WARM_UP)
        firsts = np.linalg.solve(factor, (sound_points(target, start, _CHAINS, rng) - centre).T).T
        initial = jax.jit(lambda first: blackjax.nuts.init(first, log_density))
        states = [initial(jnp.asarray(first)) for first in firsts]
        run = jax.jit(lambda state, keys: jax.lax.scan(step, state, keys))
        draws = run_to_convergence(target, advance, target.wanted // _CHAINS, 10 * _CHAINS)
    if (share := float(np.mean(divergent))) > _MOST_DIVERGENT:
        warning = (
            f"{share:.1%} of the trajectories diverged, which may bias the result. "
            "Try another sampler."
        )
        return replace(draws, warnings=(*draws.warnings, warning))
    return draws


def smc(target: Target, rng: np.random.Generator) -> Draws:
    """Several independent populations, whose spread gives the errors."""
    count, moves = max(target.wanted // 2, 500), 10 + 4 * target.dimension
    walk, log_likelihood = blackjax.additive_step_random_walk, _traced(target)

    def move(key: Any, state: Any, log_density: Any, factor: Any) -> Any:
        def step(key: Any, position: Any) -> Any:
            size, direction = jax.random.split(key)
            scale = jnp.exp(jax.random.uniform(size, minval=-2.0, maxval=0.3))
            return scale * factor @ jax.random.normal(direction, position.shape)

        return walk.build_kernel()(key, state, log_density, step)

    def algorithm(factor: Any) -> Any:
        parts = _log_prior, log_likelihood, move, walk.init, {"factor": factor[None]}
        return blackjax.adaptive_tempered_smc(
            *parts, resampling.systematic, 0.5, num_mcmc_steps=moves
        )

    populations, evidences = [], np.zeros(_POPULATIONS)
    with jax.enable_x64():
        temper = jax.jit(lambda key, state, factor: algorithm(factor).step(key, state))
        for number in range(_POPULATIONS):
            state = algorithm(jnp.eye(1)).init(
                jnp.asarray(rng.standard_normal((count, target.dimension)))
            )
            last = False
            while not last:  # a step at full temperature leaves equal weights
                last = bool(state.tempering_param >= 1)
                spread = np.atleast_2d(
                    np.cov(np.asarray(state.particles).T, aweights=np.asarray(state.weights))
                )
                factor = np.linalg.cholesky(spread) * 2.38 / np.sqrt(target.dimension)
                state, info = temper(_keys(rng, 1)[0], state, factor)
                evidences[number] += float(info.log_likelihood_increment)
                target.evaluations += count * moves
            populations.append(np.asarray(state.particles))
            target.report((number + 1) / _POPULATIONS * target.wanted)
    points = np.concatenate(populations)
    errors = (
        np.mean(populations, axis=1).std(axis=0, ddof=1)
        / np.sqrt(_POPULATIONS)
        / points.std(axis=0)
    )
    converged = bool(errors.max() < _MOST_DISAGREEMENT)
    evidence = {
        "log_evidence": float(logsumexp(evidences) - np.log(_POPULATIONS)),
        "log_evidence_error": float(evidences.std(ddof=1) / np.sqrt(_POPULATIONS)),
    }
    warning = (
        "Independent populations disagree, so their numbers are not an answer. "
        "Raise sampling.effective_samples."
    )
    ess = min(float(np.mean(errors**2) ** -1), len(points))
    reason = "the populations agree" if converged else "the populations disagree"
    return Draws(points, ess, converged, reason, evidence, (warning,) * (not converged))


def _traced(target: Target) -> Callable[[Any], Any]:
    def log_likelihood(point: Any) -> Any:
        value = target.function(point[None], target.space.parameters(point[None], _JAX), _JAX)[0]
        return jnp.where(jnp.isfinite(value), value, _HOPELESS)

    return log_likelihood


def _log_prior(point: Any) -> Any:
    return -0.5 * point @ point


def _keys(rng: np.random.Generator, count: int) -> Any:
    return jax.random.split(jax.random.key(int(rng.integers(2**31))), count)
