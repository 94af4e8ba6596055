"""Studies of mocks that are made without abcsn, and that break the model in one way each."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from astropy.cosmology import FlatLambdaCDM

import abcsn
from tests.references import exact

CONTAMINANT_OFFSET = 0.8  # magnitudes


def distance_study(folder, rng, count, error_factor=1.0, contamination=0.0):
    """The true errors are `error_factor` times those in the file."""
    z, error = np.sort(rng.uniform(0.02, 1.2, count)), rng.uniform(0.1, 0.25, count)
    mu = rng.normal(FlatLambdaCDM(70, rng.uniform(0.2, 0.45)).distmod(z).value, error)
    mu += np.where(rng.random(count) < contamination, CONTAMINANT_OFFSET, 0)
    np.savetxt(folder / "mu.txt", np.c_[z, mu, error / error_factor], header="z mu mu_err")
    return {"level": "distance", "survey": [{"data": str(folder / "mu.txt")}]}


def catalogue_study(folder, rng, count, error_factor=1.0, contamination=0.0, known=(), deeper=0.0):
    """The `known` parameters are held at their truth. The limit is stated `deeper` than it is."""
    truth, path = exact.draw_truth(rng), folder / "mock.txt"
    exact.write_mock(path, truth, count, rng)
    rows = np.loadtxt(path, skiprows=1)
    rows[:, 1] += np.where(rng.random(count) < contamination, CONTAMINANT_OFFSET, 0)
    rows[:, 2:7:2] /= error_factor
    rows[:, 7:] /= error_factor**2
    np.savetxt(path, rows, header=exact.COLUMNS, comments="")
    content = exact.study_content(path)
    content["parameters"] |= {name: truth[name] for name in known}
    content["survey"][0]["selection"]["probit"]["m50"] += deeper
    return content


class Case(NamedTuple):
    content: Callable
    mocks: int
    method: str = "abc"


def run(case, folder, seed, simulations, workers):
    study = abcsn.Study(case.content(folder, np.random.default_rng(seed)), check_data=False)
    budget = {"simulations": simulations} if case.method == "abc" else {}
    return study.run(case.method, seed=seed, workers=workers, **budget)


_WIDTHS = ("sigma_int", "x1_sigma", "c_sigma")
CASES = {
    "distance, 300, true model": Case(partial(distance_study, count=300), 200),
    "distance, 300, errors 1.3 times too small": Case(
        partial(distance_study, count=300, error_factor=1.3), 60
    ),
    "distance, 300, errors 1.3 times too large": Case(
        partial(distance_study, count=300, error_factor=1 / 1.3), 60
    ),
    "distance, 1,000, 5% contamination": Case(
        partial(distance_study, count=1000, contamination=0.05), 60
    ),
    "catalogue, 1,000, 5% contamination": Case(
        partial(catalogue_study, count=1000, contamination=0.05), 20
    ),
    "catalogue, 300, errors 1.3 times too small, population's widths known": Case(
        partial(catalogue_study, count=300, error_factor=1.3, known=_WIDTHS), 20
    ),
    "catalogue, 300, errors 1.3 times too small, population's widths free": Case(
        partial(catalogue_study, count=300, error_factor=1.3), 20
    ),
    "catalogue, 1,000, limit 1 mag too deep": Case(
        partial(catalogue_study, count=1000, deeper=1.0), 20
    ),
}
