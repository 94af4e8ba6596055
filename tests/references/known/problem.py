"""A test problem, and the ways in which its exact posterior is worked out."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax


@dataclass(frozen=True)
class Problem:
    priors: list  # a scipy distribution for each parameter
    simulate: Callable  # theta[n, d], rng -> summaries[n, k]
    truth: list
    exact: Callable  # observed[k] -> the posterior's means and standard deviations

    @property
    def prior(self):
        return {f"p{i}": marginal for i, marginal in enumerate(self.priors)}

    def observe(self, seed):
        theta = np.array([self.truth], dtype=float)
        return np.asarray(self.simulate(theta, np.random.default_rng([seed, 1984])), float)[0]

    def errors(self, posterior, observed):
        """The worst shift of a mean, in σ, and the worst relative error of a width."""
        mean, sd = self.exact(observed)
        shifts = (posterior.samples.mean(axis=0) - mean) / sd
        return np.abs(shifts).max(), np.abs(posterior.samples.std(axis=0) / sd - 1).max()


def moments(theta, log_weights):
    weights = softmax(log_weights)
    mean = weights @ theta
    return mean, np.sqrt(weights @ (theta - mean) ** 2)


def by_quadrature(priors, simulate, truth, log_likelihood, box=None):
    """The exact posterior on a grid, which closes in on wherever its mass lies.

    `log_likelihood(theta[n, d], observed[k])` returns [n]. `box` is where the grid starts, if the
    prior is too wide for that.
    """
    side = {1: 200_001, 2: 500, 3: 64}[len(priors)]

    def exact(observed):
        ends = np.array(box or [prior.ppf([1e-9, 1 - 1e-9]) for prior in priors], dtype=float)
        for _ in range(8):
            steps = np.ptp(ends, axis=1) / side
            axes = ends[:, :1] + steps[:, None] * (np.arange(side) + 0.5)
            theta = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, len(priors))
            with np.errstate(all="ignore"):
                parts = [log_likelihood(part, observed) for part in np.array_split(theta, 16)]
            height = np.nan_to_num(np.concatenate(parts), nan=-np.inf, neginf=-np.inf)
            height += sum(prior.logpdf(theta[:, i]) for i, prior in enumerate(priors))
            held = theta[height > height.max() - 18]
            low = np.maximum(held.min(axis=0) - 2 * steps, ends[:, 0])
            high = np.minimum(held.max(axis=0) + 2 * steps, ends[:, 1])
            if (high - low > 0.6 * np.ptp(ends, axis=1)).all():
                break
            ends = np.column_stack([low, high])
        return moments(theta, height)

    return Problem(priors, simulate, truth, exact)


def independent(priors, truth, distribution, box=None):
    """Summaries that are independent draws from `distribution(*parameters)`, a scipy one.

    Each parameter comes as a column [n, 1], and the distribution must broadcast to [n, k].
    """

    def simulate(theta, rng):
        drawn = distribution(*theta.T[:, :, None]).rvs(random_state=rng)
        return np.reshape(drawn, (len(theta), -1))

    def log_likelihood(theta, observed):
        own = distribution(*theta.T[:, :, None])
        density = own.logpmf if hasattr(own.dist, "pmf") else own.logpdf
        return density(observed).sum(axis=1)

    return by_quadrature(priors, simulate, truth, log_likelihood, box)


def separable(part, truth):
    """Copies of a problem of one parameter and one summary, side by side."""

    def simulate(theta, rng):
        return part.simulate(theta.reshape(-1, 1), rng).reshape(theta.shape)

    def exact(observed):
        return np.hstack([part.exact(observed[i : i + 1]) for i in range(len(observed))])

    return Problem(part.priors * len(truth), simulate, truth, exact)
