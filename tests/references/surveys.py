"""A catalogue-level study of four surveys with 30 or 50 parameters, and its exact posterior.

Its mocks are made without abcsn. Each survey is limited by its own probit in mB.
"""

from typing import NamedTuple

import numpy as np
from scipy import stats
from scipy.special import ndtr, ndtri, softmax

import abcsn
from tests.references.exact import (
    CORRELATION,
    SELECTION,
    TRUTH_RANGES,
    brute_force_survey,
    effective,
)


class Survey(NamedTuple):
    supernovae: int
    redshifts: tuple[float, float]
    depth: float  # the middle of m50's prior


SURVEYS = {
    "near": Survey(150, (0.02, 0.12), 18.0),
    "wide": Survey(300, (0.05, 0.45), 21.5),
    "medium": Survey(600, (0.1, 0.85), 23.3),
    "deep": Survey(250, (0.3, 1.3), 24.6),
}
SHARED_PRIORS = {"Om": {"uniform": [0.05, 0.6]}, "w": {"uniform": [-2.0, -0.3]}}
_DEPTH_KNOWN_TO = 0.6  # magnitudes, each way
# By the number of parameters: those that each survey has to itself, beside m50. Their priors are
# the default ones. With 50, each survey but the first also has an offset.
_POPULATION = ["x1_mean", "x1_sigma", "c_mean", "c_sigma", "sigma_int"]
_OWN = {30: _POPULATION, 50: [*_POPULATION, "alpha", "beta", "gamma", "x1_drift", "c_drift"]}
_OFFSET_PRIOR = {"normal": [0.0, 0.03]}
_PRIOR_SHARE = 0.1  # of the proposals for Om, so that the far end of the ridge is reached
_RANGES = TRUTH_RANGES | {
    "gamma": (0.0, 0.1),
    "x1_drift": (-0.5, 0.5),
    "c_drift": (-0.03, 0.03),
    "offset": (-0.03, 0.03),
}


def draw_truth(rng, parameters=30):
    """Plausible values of all the parameters, by their full names."""
    shared = ("Om", "w", "M", "alpha", "beta", "gamma")
    truth = {name: rng.uniform(*_RANGES[name]) for name in shared if name not in _OWN[parameters]}
    for name, survey in SURVEYS.items():
        truth |= {f"{name}.{own}": rng.uniform(*_RANGES[own]) for own in _own(name, parameters)}
        truth[f"{name}.m50"] = survey.depth + rng.uniform(-0.3, 0.3)
    return truth


def study_of_surveys(truth, seed):
    """The study of one mock. The truth's length says whether it has 30 parameters or 50."""
    rng, surveys = np.random.default_rng(seed), []
    for name, survey in SURVEYS.items():
        own = dict.fromkeys(_own(name, len(truth)), "free")
        if "offset" in own:
            own["offset"] = _OFFSET_PRIOR
        m50 = {"uniform": [survey.depth - _DEPTH_KNOWN_TO, survey.depth + _DEPTH_KNOWN_TO]}
        values = {full.removeprefix(f"{name}."): value for full, value in truth.items()}
        surveys.append(
            {
                "name": name,
                "data": _mock(name, survey, values, rng),
                "selection": {"probit": {"m50": m50, "width": SELECTION["width"]}},
                "parameters": own,
            }
        )
    return abcsn.Study({"level": "catalogue", "parameters": SHARED_PRIORS, "survey": surveys})


def numbered_mock(number, parameters=30):
    """A truth, and the study of a mock of it."""
    truth = draw_truth(np.random.default_rng([number, parameters]), parameters)
    return truth, study_of_surveys(truth, number)


def _own(survey, parameters):
    has_offset = parameters == 50 and survey != next(iter(SURVEYS))
    return [*_OWN[parameters], "offset"] if has_offset else _OWN[parameters]


def _mock(name, survey, values, rng):
    """Columns of the supernovae that were kept, with uneven and correlated errors."""
    tries, (low, high) = 40 * survey.supernovae, survey.redshifts
    z = np.sqrt(rng.uniform(low**2, high**2, tries))
    faintness = z / high * (0.4 + 0.6 * min(high, 1))
    errors = np.column_stack([0.03 + 0.05 * faintness, 0.1 + faintness, 0.02 + 0.04 * faintness])
    errors *= rng.lognormal(0, 0.25, (tries, 1))
    mass = rng.normal(10, 0.8, tries)
    at_sites = values | {
        "M": values["M"] + values.get("offset", 0) + values["gamma"] * (0.5 - (mass > 10)),
        "x1_mean": values["x1_mean"] + values.get("x1_drift", 0) * z,
        "c_mean": values["c_mean"] + values.get("c_drift", 0) * z,
    }
    measured, selected = brute_force_survey(at_sites, z, errors, rng)
    columns = {"CID": np.array([f"{name}{index}" for index in range(tries)]), "z": z}
    columns["HOST_LOGMASS"] = mass
    quantities = ("mB", "x1", "c")
    for i, quantity in enumerate(quantities):
        columns |= {quantity: measured[:, i], f"{quantity}_err": errors[:, i]}
        for j in range(i):
            covariance = CORRELATION[i, j] * errors[:, i] * errors[:, j]
            columns[f"cov_{quantities[j]}_{quantity}"] = covariance
    return {label: column[selected][: survey.supernovae] for label, column in columns.items()}


def exact_posterior(study, truth, seed=0, size=30_000):
    """Draws [draw, parameter] from the hierarchical posterior, their weights and effective number.

    Importance sampling, in coordinates where the prior is a unit Gaussian. The proposal starts from
    the curvature at the peak. It is then refitted, with means that follow Om along the curved ridge
    of Om and w.
    """
    rng, priors = np.random.default_rng(seed), list(study.priors.values())

    def parameters(points):
        chances = ndtr(points).clip(1e-15, 1 - 1e-15)
        return np.column_stack([p.ppf(chance) for p, chance in zip(priors, chances.T, strict=True)])

    def log_posterior(points):
        batches = np.array_split(parameters(points), len(points) // 16 + 1)
        log_likelihood = np.concatenate([study.log_likelihood(batch) for batch in batches])
        return log_likelihood - (points**2).sum(axis=1) / 2

    start = ndtri([prior.cdf(truth[name]) for name, prior in study.priors.items()])
    points = rng.multivariate_normal(*_peak(log_posterior, start), size // 10)
    weights = np.full(len(points), 1 / len(points))
    for count in [size // 10] * 4 + [size // 3, size]:
        points, log_proposal = _proposal(points, weights, count, rng)
        log_weights = log_posterior(points) - log_proposal
        # To fit the next proposal, the largest weights are cut down (Ionides 2008).
        weights = softmax(np.minimum(log_weights, np.sort(log_weights)[-int(np.sqrt(count))]))
    weights = softmax(log_weights)
    return parameters(points), weights, effective(weights)


def _peak(function, point):
    """Where it is highest, and its inverse curvature there, by Newton's method."""
    count = len(point)
    first, second = np.triu_indices(count)
    steps = 1e-3 * np.eye(count)
    for _ in range(4):
        corners = np.vstack([np.zeros(count), steps, -steps, steps[first] + steps[second]])
        centre, up, down, both = np.split(function(point + corners), [1, 1 + count, 1 + 2 * count])
        curvature = np.zeros((count, count))
        curvature[first, second] = curvature[second, first] = up[first] + up[second] - both - centre
        sizes, axes = np.linalg.eigh(curvature / 1e-6)
        covariance = (axes / np.maximum(np.abs(sizes), 1)) @ axes.T
        trials = point + np.c_[[0, 0.25, 0.5, 1]] * (covariance @ (up - down) / 2e-3)
        point = trials[np.argmax(function(trials))]
    return point, covariance


def _proposal(points, weights, count, rng):
    """Draws and their log density: Student's t or the prior in Om, and a t in the rest given Om."""
    centre = weights @ points[:, 0]
    spread = np.sqrt(weights @ (points[:, 0] - centre) ** 2)
    reached = ndtr(np.quantile(points[:, 0], [0.001, 0.999]))

    def powers(first):
        """Of Om itself, along which the ridge is smooth up to the prior's edge."""
        return np.vander(np.clip(ndtr(first), *reached) - ndtr(centre), 4)

    design, roots = powers(points[:, 0]), np.sqrt(weights)[:, None]
    ridge = np.linalg.lstsq(design * roots, points[:, 1:] * roots)[0]
    covariance = np.cov((points[:, 1:] - design @ ridge).T, aweights=weights)
    along, across = stats.t(6, centre, spread), stats.multivariate_t(shape=covariance, df=25)
    first = np.where(
        rng.random(count) < _PRIOR_SHARE, rng.normal(size=count), along.rvs(count, rng)
    )
    log_along = np.log((1 - _PRIOR_SHARE) * along.pdf(first) + _PRIOR_SHARE * stats.norm.pdf(first))
    rest = across.rvs(count, rng)
    return np.column_stack([first, powers(first) @ ridge + rest]), log_along + across.logpdf(rest)


def mean_and_width(draws, weights):
    mean = weights @ draws
    return mean, np.sqrt(weights @ (draws - mean) ** 2)
