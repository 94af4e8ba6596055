"""Any batched simulator works with `abcsn.smc`. Here: the mean and width of a normal sample."""

import numpy as np
from scipy import stats

import abcsn


def simulate(theta, rng):
    draws = rng.normal(theta[:, :1], theta[:, 1:], size=(len(theta), 100))
    return np.column_stack([draws.mean(axis=1), np.log(draws.std(axis=1))])


observed = simulate(np.array([[1.0, 2.0]]), np.random.default_rng(0))[0]
prior = {"mean": stats.norm(0, 10), "width": stats.loguniform(0.1, 10)}
posterior = abcsn.smc(simulate, prior, observed, simulations=10_000, seed=1)
for name, row in posterior.summary().items():
    print(f"{name} = {row['mean']:.2f} ± {row['sd']:.2f}")
