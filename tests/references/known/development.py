"""The problems on which the engine was developed."""

import numpy as np
from scipy import stats

from tests.references.known.problem import Problem, by_quadrature, independent, moments, separable


def uniform(low, high):
    return stats.uniform(low, high - low)


def linear_gaussian(dimension, size):
    rng = np.random.default_rng(dimension)
    mixing = rng.normal(size=(dimension, size)) * np.geomspace(0.1, 3, dimension)[:, None]
    covariance = np.linalg.inv(np.eye(dimension) + mixing @ mixing.T)
    return Problem(
        [stats.norm()] * dimension,
        lambda theta, rng: rng.normal(theta @ mixing),
        rng.normal(size=dimension),
        lambda observed: (covariance @ mixing @ observed, np.sqrt(np.diag(covariance))),
    )


def correlated_pairs(count):
    def simulate(theta, rng):
        x, other = rng.normal(size=(2, len(theta), count))
        y = theta * x + np.sqrt(1 - theta**2) * other
        return np.stack([x, y], axis=2).reshape(len(theta), -1)

    def log_likelihood(theta, observed):
        x, y = observed[::2], observed[1::2]
        return stats.norm.logpdf(y, theta * x, np.sqrt(1 - theta**2)).sum(axis=1)

    return by_quadrature([uniform(-1, 1)], simulate, [0.7], log_likelihood)


def autoregression(length):
    def simulate(theta, rng):
        series = rng.normal(size=(len(theta), length)) * theta[:, 1:]
        for i in range(1, length):
            series[:, i] += theta[:, 0] * series[:, i - 1]
        return series

    def log_likelihood(theta, observed):
        before = np.r_[0, observed[:-1]]
        return stats.norm.logpdf(observed, theta[:, :1] * before, theta[:, 1:]).sum(axis=1)

    return by_quadrature([uniform(-1, 1), uniform(0.2, 3)], simulate, [0.6, 1.0], log_likelihood)


def thin_ridge(noise):
    """One summary fixes b - sin(2a) precisely, and another measures a roughly."""

    def simulate(theta, rng):
        a, b = theta.T
        return rng.normal(np.column_stack([b - np.sin(2 * a), a]), [noise, 0.5])

    def exact(observed):
        a = np.linspace(-3, 3, 20_001)
        theta = np.column_stack([a, observed[0] + np.sin(2 * a)])
        return moments(theta, stats.norm.logpdf(observed[1], a, 0.5))

    return Problem([uniform(-3, 3)] * 2, simulate, [0.5, 1.0], exact)


def draws(count):
    return np.ones(count)


TIMES = np.linspace(0, 1, 30)

PROBLEMS = {
    "upper bound from 20 uniform draws": independent(
        [uniform(0, 10)], [3.0], lambda top: stats.uniform(0, top * draws(20))
    ),
    "σ from 50 normal draws": independent(
        [uniform(0.1, 5)], [1.5], lambda sd: stats.norm(0, sd * draws(50))
    ),
    "mean and σ from 30 normal draws": independent(
        [uniform(-10, 10), uniform(0.1, 5)], [2, 1.5], lambda m, sd: stats.norm(m, sd * draws(30))
    ),
    "correlation from 15 pairs": correlated_pairs(15),
    "autoregression of 40 steps": autoregression(40),
    "line with unknown scatter": independent(
        [uniform(-5, 5), uniform(-5, 5), uniform(0.1, 3)],
        [1, -2, 0.5],
        lambda a, b, sd: stats.norm(a + b * TIMES, sd),
    ),
    "centre of 10 uniform draws": independent(
        [uniform(-5, 5)], [1.0], lambda centre: stats.uniform(centre - 0.5, draws(10))
    ),
    "one Poisson count, near zero": independent([uniform(0, 50)], [0.05], stats.poisson),
    "decay from 30 Poisson counts": independent(
        [uniform(0, 30), uniform(0, 8)], [6, 3], lambda a, k: stats.poisson(a * np.exp(-k * TIMES))
    ),
    "centre of 20 Cauchy draws": independent(
        [uniform(-20, 20)], [3.0], lambda centre: stats.cauchy(centre, draws(20))
    ),
    "one Student-t draw": independent([uniform(-30, 30)], [2.0], lambda m: stats.t(3, m)),
    "line with Student-t noise": independent(
        [uniform(-5, 5)] * 2, [1, -2], lambda a, b: stats.t(2, a + b * TIMES, 0.3)
    ),
    "thin curved ridge": thin_ridge(1e-4),
    "precise nonlinear pair": independent(
        [uniform(0.1, 3)] * 2,
        [1.2, 0.7],
        lambda a, b: stats.norm(np.hstack([np.exp(a * b), a / (1 + b**2)]), 1e-5),
        box=[(1.199, 1.201), (0.699, 0.701)],
    ),
    "prior 10⁹ times the noise": independent(
        [uniform(-5e8, 5e8)], [1234.5], stats.norm, box=[(1200, 1270)]
    ),
    "twelve decades of scale": independent(
        [stats.loguniform(1e-6, 1e6)],
        [0.02],
        lambda scale: stats.expon(0, scale * draws(12)),
        box=[(1e-4, 1)],
    ),
    "thirteen modes": independent([uniform(-15, 25)], [0.5], lambda x: stats.norm(np.sin(x), 0.02)),
    "sixteen modes in a plane": separable(
        independent([uniform(-5, 7)], [0.4], lambda x: stats.norm(np.sin(x), 0.05)), [0.4, -0.6]
    ),
    "50 parameters, linear": linear_gaussian(50, 80),
    "20 Poisson rates": separable(
        independent([uniform(0, 400)], [100], stats.poisson), np.linspace(40, 300, 20)
    ),
}
