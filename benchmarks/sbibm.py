"""C2ST on four tasks of the sbibm benchmark (Lueckmann et al. 2021), with abcsn's defaults."""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
from scipy import stats
from scipy.special import softmax
from sklearn.model_selection import KFold, cross_val_score
from sklearn.neural_network import MLPClassifier

import abcsn

DRAWS = 10_000


def gaussian_linear(theta, rng):
    return rng.normal(theta, np.sqrt(0.1))


def gaussian_mixture(theta, rng):
    return rng.normal(theta, rng.choice([1, 0.1], (len(theta), 1)))


def two_moons(theta, rng):
    angle, radius = (
        rng.uniform(-np.pi / 2, np.pi / 2, len(theta)),
        rng.normal(0.1, 0.01, len(theta)),
    )
    shift = np.column_stack([-abs(theta.sum(axis=1)), theta[:, 1] - theta[:, 0]]) / np.sqrt(2)
    return np.column_stack([radius * np.cos(angle) + 0.25, radius * np.sin(angle)]) + shift


def slcp_factor(theta):
    """The Cholesky factor's three entries, each [n, 1]."""
    first, second, rho = theta[:, 2:3] ** 2, theta[:, 3:4] ** 2, np.tanh(theta[:, 4:5])
    top = np.sqrt(first**2 + 1e-6)
    cross = rho * first * second / top
    return top, cross, np.sqrt(second**2 + 1e-6 - cross**2)


def slcp(theta, rng):
    (a, b), (top, cross, bottom) = rng.normal(size=(2, len(theta), 4)), slcp_factor(theta)
    return np.stack([theta[:, :1] + top * a, theta[:, 1:2] + cross * a + bottom * b], 2).reshape(
        -1, 8
    )


TASKS = {
    "gaussian_linear": (gaussian_linear, stats.norm(0, np.sqrt(0.1)), 10),
    "gaussian_mixture": (gaussian_mixture, stats.uniform(-10, 20), 2),
    "two_moons": (two_moons, stats.uniform(-1, 2), 2),
    "slcp": (slcp, stats.uniform(-3, 6), 5),
}


def exact_draws(task, observed, rng):
    """For observations that have no stored reference."""
    if task == "gaussian_linear":
        return rng.normal(observed / 2, np.sqrt(0.05), (DRAWS, 10))
    if task == "slcp":
        return slcp_draws(observed, rng)
    many = np.zeros((100 * DRAWS, 2))
    if task == "gaussian_mixture":
        draws = observed + gaussian_mixture(many, rng)
        return draws[(abs(draws) < 10).all(axis=1)][:DRAWS]
    fold, across = ((two_moons(many, rng) - observed) * [1, -1]).T
    along = fold * rng.choice([-1, 1], len(fold))
    draws = np.column_stack([along - across, along + across]) / np.sqrt(2)
    return draws[(fold > 0) & (abs(draws) < 1).all(axis=1)][:DRAWS]


def slcp_draws(observed, rng):
    """Tempered SMC on the exact likelihood; the signs that it ignores are then drawn afresh."""

    def log_likelihood(theta):
        top, cross, bottom = slcp_factor(theta)
        a = (observed[::2] - theta[:, :1]) / top
        b = (observed[1::2] - theta[:, 1:2] - cross * a) / bottom
        value = -(0.5 * (a**2 + b**2) + np.log(top * bottom)).sum(axis=1)
        return np.where(
            (abs(theta) < 3).all(axis=1) & (theta[:, 2:4] > 0).all(axis=1), value, -np.inf
        )

    theta = rng.uniform([-3, -3, 0, 0, -3], 3, (4 * DRAWS, 5))
    powers = np.r_[0, np.geomspace(1e-4, 1, 30), np.ones(8)]
    for rise, power in zip(np.diff(powers), powers[1:], strict=True):
        theta = theta[rng.choice(len(theta), len(theta), p=softmax(rise * log_likelihood(theta)))]
        current = log_likelihood(theta)
        for _ in range(12):
            step = theta[rng.permutation(len(theta))] - theta[rng.permutation(len(theta))]
            moved = theta + step * rng.choice([0.1, 0.3, 0.6], (len(theta), 1))
            proposed = log_likelihood(moved)
            accepted = np.log(rng.random(len(theta))) < power * (proposed - current)
            theta[accepted], current[accepted] = moved[accepted], proposed[accepted]
    theta[:, 2:4] *= rng.choice([-1, 1], (len(theta), 2))
    return theta[:DRAWS]


def c2st(reference, candidate):
    both = (np.vstack([reference, candidate]) - reference.mean(axis=0)) / reference.std(
        axis=0, ddof=1
    )
    width = 10 * both.shape[1]
    classifier = MLPClassifier(hidden_layer_sizes=(width, width), max_iter=10_000, random_state=1)
    labels = np.repeat([0, 1], [len(reference), len(candidate)])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        # Single precision halves the time, and changes the score only within its noise.
        folds = KFold(5, shuffle=True, random_state=1)
        return cross_val_score(classifier, both.astype(np.float32), labels, cv=folds).mean()


def observation(task, number, folder):
    """One of the stored observations in `folder`, or without it a fresh one, and its posterior."""
    if folder:
        files = "observation.csv", "reference_posterior_samples.csv.bz2"
        return [
            np.loadtxt(folder / task / f"obs{number}" / f, delimiter=",", skiprows=1) for f in files
        ]
    simulate, marginal, dimension = TASKS[task]
    rng = np.random.default_rng([number, 77])
    observed = simulate(marginal.rvs((1, dimension), random_state=rng), rng)[0]
    return observed, exact_draws(task, observed, rng)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "folder", nargs="?", type=Path, help="TASK/obsN/ files; else fresh observations"
    )
    parser.add_argument("--tasks", nargs="+", default=list(TASKS))
    parser.add_argument("--simulations", type=int, nargs="+", default=[10_000, 100_000])
    options = parser.parse_args()
    for task in options.tasks:
        simulate, marginal, dimension = TASKS[task]
        prior = {f"theta{i + 1}": marginal for i in range(dimension)}
        cases = [observation(task, number, options.folder) for number in (1, 2, 3)]
        for budget in options.simulations:
            start = time.perf_counter()
            runs = [
                abcsn.smc(simulate, prior, case[0], budget, seed)
                for seed, case in enumerate(cases, 1)
            ]
            seconds = (time.perf_counter() - start) / len(runs)
            scores = [c2st(case[1], run.draw(DRAWS)) for case, run in zip(cases, runs, strict=True)]
            print(
                f"{task}, {budget:,} simulations: C2ST {np.mean(scores):.3f} "
                f"{np.round(scores, 3)}, "
                f"ESS {[round(run.ess) for run in runs]}, {seconds:.1f} s a run",
                flush=True,
            )


if __name__ == "__main__":
    main()
