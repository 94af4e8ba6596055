"""Catalogue-level mocks made without abcsn, and their exact posteriors."""

import emcee
import numpy as np
from astropy.cosmology import FlatwCDM
from scipy.special import ndtr

SELECTION = {"m50": 24.0, "width": 0.25}
PRIORS = {"Om": {"uniform": [0.05, 0.6]}, "w": {"uniform": [-2.0, -0.3]}}
TRUTH_RANGES = {
    "Om": (0.2, 0.45),
    "w": (-1.3, -0.7),
    "M": (-19.5, -19.1),
    "alpha": (0.1, 0.2),
    "beta": (2.5, 3.7),
    "sigma_int": (0.06, 0.16),
    "x1_mean": (-0.4, 0.4),
    "x1_sigma": (0.7, 1.3),
    "c_mean": (-0.04, 0.04),
    "c_sigma": (0.05, 0.11),
}
COLUMNS = "z mB mB_err x1 x1_err c c_err cov_mB_x1 cov_mB_c cov_x1_c"
CORRELATION = np.array([[1, 0.2, 0.6], [0.2, 1, 0.1], [0.6, 0.1, 1]])


def draw_truth(rng):
    return {name: rng.uniform(*limits) for name, limits in TRUTH_RANGES.items()}


def brute_force_survey(truth, z, errors, rng):
    """Measured (mB, x1, c) of one supernova at each redshift, and whether it is selected."""
    t, count = truth, len(z)
    grid = np.geomspace(z.min() / 1.01, z.max() * 1.01, 400)
    cosmology = FlatwCDM(H0=70, Om0=t["Om"], w0=t["w"])
    mu = np.interp(np.log(z), np.log(grid), cosmology.distmod(grid).value)
    x1 = rng.normal(t["x1_mean"], t["x1_sigma"], count)
    c = rng.normal(t["c_mean"], t["c_sigma"], count)
    velocity = 5 / np.log(10) * 300 / 299792.458 * (1 + z) / (z * (1 + z / 2))
    scatter = (
        rng.normal(0, t["sigma_int"], count) + rng.normal(0, velocity) + rng.normal(0, 0.055 * z)
    )
    true = np.column_stack([mu + t["M"] - t["alpha"] * x1 + t["beta"] * c + scatter, x1, c])
    measured = true + errors * rng.multivariate_normal(np.zeros(3), CORRELATION, count)
    chance = ndtr((SELECTION["m50"] - measured[:, 0]) / SELECTION["width"])
    return measured, rng.random(count) < chance


def write_mock(path, truth, count, rng):
    """A magnitude-limited survey with a nearby anchor, and uneven, correlated errors."""
    tries = 20 * count
    nearby = rng.random(tries) < 0.08
    z = np.where(nearby, rng.uniform(0.02, 0.1, tries), 1.1 * rng.uniform(0.01, 1, tries) ** 0.5)
    errors = np.column_stack([0.03 + 0.06 * z, 0.1 + 0.8 * z, 0.02 + 0.04 * z])
    errors *= rng.lognormal(0, 0.3, (tries, 1))
    measured, selected = brute_force_survey(truth, z, errors, rng)
    pairs = [CORRELATION[i, j] * errors[:, i] * errors[:, j] for i, j in ((0, 1), (0, 2), (1, 2))]
    interleaved = np.stack([measured, errors], axis=2).reshape(tries, 6)
    rows = np.column_stack([z, interleaved, *pairs])[selected][:count]
    np.savetxt(path, rows, header=COLUMNS, comments="")


def study_content(path):
    survey = {"data": str(path), "selection": {"probit": SELECTION}}
    return {"level": "catalogue", "parameters": PRIORS, "survey": [survey]}


def exact_samples(study, start, steps, seed):
    """Sample the closed-form likelihood with emcee; returns the draws and their ESS."""
    low, high = np.array([prior.support() for prior in study.priors.values()]).T

    def log_posterior(theta):  # the priors are uniform
        inside = ((low < theta) & (theta < high)).all(axis=1)
        return np.where(inside, study.log_likelihood(np.clip(theta, low, high)), -np.inf)

    rng = np.random.default_rng(seed)
    centre = np.array([start[name] for name in study.priors])
    walkers = centre + 1e-3 * (high - low) * rng.standard_normal((48, len(low)))
    sampler = emcee.EnsembleSampler(
        *walkers.shape, log_posterior, moves=emcee.moves.DEMove(), vectorize=True
    )
    sampler.run_mcmc(
        emcee.State(walkers, random_state=np.random.RandomState(seed).get_state()), steps
    )
    burn = steps // 4
    samples = sampler.get_chain(discard=burn, flat=True)
    return samples, len(samples) / sampler.get_autocorr_time(discard=burn, tol=0).max()


def compare(posterior, exact):
    """Shifts of the mean in exact σ, and relative errors of the width."""
    mean, sd = np.array([[row["mean"], row["sd"]] for row in posterior.summary().values()]).T
    return (mean - exact.mean(axis=0)) / exact.std(axis=0), sd / exact.std(axis=0) - 1
