"""The noise that the supernovae's contributions imply, beside that of repeated simulations."""

import numpy as np

from abcsn_sim.arrays import new_keys


def catalogues(simulator, theta, count, rng):
    """So many data sets at one point."""
    problem, supernovae = simulator.problem, simulator.supernovae
    values = problem.parameters.expand(np.tile(theta, (count, 1)))
    keys = new_keys(rng, count, len(problem.surveys))
    return supernovae.simulate(values, keys, supernovae.limits(values, keys))[0]


def variance_ratios(study, truth, simulations, pairs, rng):
    """The repeated simulations' covariance, whitened by the contributions' estimate of it."""
    truth = study.truth() | truth
    theta = np.array([truth[name] for name in study.priors])
    with study.simulator(1) as simulator:
        contributions = simulator.supernovae.summary.contributions
        first, second = (contributions(catalogues(simulator, theta, pairs, rng)) for _ in range(2))
        repeated = np.cov(simulator(np.tile(theta, (simulations, 1)), rng).T)
    changes = (first - second).reshape(-1, len(repeated))
    whiten = np.linalg.inv(np.linalg.cholesky(changes.T @ changes / (2 * pairs)))
    return whiten @ repeated @ whiten.T
