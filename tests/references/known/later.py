"""Problems written after the engine was finished, without reading or running it."""

import numpy as np
from scipy import optimize, special, stats

from tests.references.known.development import uniform
from tests.references.known.problem import Problem, by_quadrature, independent, moments


def dose_response(count):
    """Records of a random dose and whether it worked, under logistic regression."""

    def simulate(theta, rng):
        dose = rng.normal(size=(len(theta), count))
        worked = rng.random(dose.shape) < special.expit(theta[:, :1] + theta[:, 1:] * dose)
        return np.stack([dose, worked], axis=2).reshape(len(theta), -1)

    def log_likelihood(theta, observed):
        dose, worked = observed[::2], observed[1::2]
        log_odds = theta[:, :1] + theta[:, 1:] * dose
        return (worked * log_odds - np.logaddexp(0, log_odds)).sum(axis=1)

    return by_quadrature([stats.norm(0, 2)] * 2, simulate, [-0.5, 1.5], log_likelihood)


def ricker(length):
    """A population's log size each year, given its growth rate, capacity and yearly noise."""

    def expected(before, rate, capacity):
        return before + rate * (1 - np.exp(before) / capacity)

    start = np.log(10)

    def simulate(theta, rng):
        rate, capacity, noise = theta.T
        series = [np.full(len(theta), start)]
        for _ in range(length):
            series.append(rng.normal(expected(series[-1], rate, capacity), noise))
        return np.column_stack(series[1:])

    def log_likelihood(theta, observed):
        rate, capacity, noise = theta.T[:, :, None]
        residuals = observed - expected(np.r_[start, observed[:-1]], rate, capacity)
        return (-0.5 * (residuals / noise) ** 2 - np.log(noise)).sum(axis=1)

    priors = [uniform(0.1, 1.8), uniform(30, 300), uniform(0.03, 0.5)]
    return by_quadrature(priors, simulate, [0.7, 120, 0.15], log_likelihood)


def censored_lifetimes(count, end):
    """Weibull lifetimes, of which those that outlast the trial are recorded as its end."""

    def simulate(theta, rng):
        return np.minimum(theta[:, 1:] * rng.weibull(theta[:, :1], (len(theta), count)), end)

    def log_likelihood(theta, observed):
        shape, scale = theta.T[:, :, None]
        failures = observed[observed < end]
        log_hazards = np.log(shape / scale) + (shape - 1) * (np.log(failures) - np.log(scale))
        return log_hazards.sum(axis=1) - ((observed / scale) ** shape).sum(axis=1)

    return by_quadrature([uniform(0.5, 5), uniform(2, 30)], simulate, [1.8, 9], log_likelihood)


def fractions(count):
    def simulate(theta, rng):
        return rng.beta(theta[:, :1], theta[:, 1:], (len(theta), count))

    def log_likelihood(theta, observed):
        log_sums = [np.log(observed).sum(), np.log1p(-observed).sum()]
        return (theta - 1) @ log_sums - count * special.betaln(*theta.T)

    return by_quadrature([uniform(0.3, 10)] * 2, simulate, [0.8, 3], log_likelihood)


def power_law(count):
    """Pareto draws, with unknown index and lower cutoff."""

    def simulate(theta, rng):
        return theta[:, 1:] * (1 + rng.pareto(theta[:, :1], (len(theta), count)))

    def log_likelihood(theta, observed):
        index, cutoff = theta.T
        height = count * (np.log(index) + index * np.log(cutoff)) - index * np.log(observed).sum()
        return np.where(cutoff <= observed.min(), height, -np.inf)

    return by_quadrature([uniform(0.5, 4), uniform(0.5, 5)], simulate, [1.5, 2], log_likelihood)


def lighthouse(count):
    """Where flashes in random directions meet a shore, from a lamp somewhere out at sea."""

    def simulate(theta, rng):
        angles = rng.uniform(-np.pi / 2, np.pi / 2, (len(theta), count))
        return theta[:, :1] + theta[:, 1:] * np.tan(angles)

    def log_likelihood(theta, observed):
        along, out = theta.T[:, :, None]
        return np.log(out / (out**2 + (observed - along) ** 2)).sum(axis=1)

    return by_quadrature([uniform(-10, 10), uniform(0.1, 8)], simulate, [-2, 1.5], log_likelihood)


def warm_dust(precision):
    """A modified black body's amplitude, temperature and emissivity index, from six fluxes."""
    microns = np.array([70, 100, 160, 250, 350, 500])
    second_radiation_constant = 14_388  # μm K
    truth = [3.0, 24.0, 1.7]

    def flux(theta):
        amplitude, kelvin, index = theta.T[..., None]
        exponent = second_radiation_constant / (microns * kelvin)
        return amplitude * (250 / microns) ** (3 + index) / np.expm1(exponent)

    def simulate(theta, rng):
        return flux(theta) * rng.lognormal(0, precision, (len(theta), len(microns)))

    def exact(observed):
        # The model is linear across so narrow a posterior, which is therefore Gaussian.
        fit = optimize.least_squares(lambda x: np.log(flux(x) / observed) / precision, truth)
        return fit.x, np.sqrt(np.diag(np.linalg.inv(fit.jac.T @ fit.jac)))

    return Problem([uniform(0.5, 10), uniform(12, 50), uniform(1, 2.5)], simulate, truth, exact)


def hospitals(count):
    """A common log odds and each hospital's offset from it, from each one's count of successes."""
    rng = np.random.default_rng(count)
    patients = rng.integers(20, 200, count)
    common_prior, offset_prior = stats.norm(0, 1), stats.norm(0, 0.6)

    def simulate(theta, rng):
        return rng.binomial(patients, special.expit(theta[:, :1] + theta[:, 1:]))

    def exact(observed):
        # Given the common value, the hospitals are independent: one integral for each.
        common, log_odds = np.linspace(-3, 3, 601), np.linspace(-7, 7, 1401)
        likelihood = stats.binom.pmf(observed, patients, special.expit(log_odds)[:, None])
        offsets = log_odds - common[:, None]
        density = offset_prior.pdf(offsets)
        evidence, first, second = ((density * offsets**k) @ likelihood for k in range(3))
        log_weights = common_prior.logpdf(common) + np.log(evidence).sum(axis=1)
        mean, spread = moments(np.column_stack([common, first / evidence]), log_weights)
        within = special.softmax(log_weights) @ (second / evidence - (first / evidence) ** 2)
        return mean, np.sqrt(spread**2 + np.r_[0, within])

    truth = [-0.7, *offset_prior.rvs(count, random_state=rng)]
    return Problem([common_prior] + [offset_prior] * count, simulate, truth, exact)


KNOWN_ERRORS = np.random.default_rng(40).permutation(np.geomspace(0.1, 3, 40))
CHANNELS = np.arange(24)
CONCENTRATIONS = np.geomspace(0.01, 10, 10)
NIGHTS = np.array([0, 1.01, 1.99, 4.0, 5.02, 7.99, 9.0, 12.01])  # near whole days, hence aliases

PROBLEMS = {
    "scatter under 40 unequal errors": independent(
        [uniform(-5, 5), uniform(0, 3)],
        [0.8, 0.4],
        lambda mean, scatter: stats.norm(mean, np.hypot(scatter, KNOWN_ERRORS)),
    ),
    "logistic fit to 40 records": dose_response(40),
    "Ricker population over 30 years": ricker(30),
    "30 censored lifetimes": censored_lifetimes(30, end=10),
    "beta shapes from 25 fractions": fractions(25),
    "power law and cutoff from 30 draws": power_law(30),
    "lighthouse from 25 flashes": lighthouse(25),
    "emission line in 24 photon counts": independent(
        [uniform(0, 30), uniform(2, 21), uniform(0.2, 8)],
        [9, 14.3, 2],
        lambda peak, centre, background: stats.poisson(
            background + peak * np.exp(-0.5 * ((CHANNELS - centre) / 1.5) ** 2)
        ),
    ),
    "dust spectrum to one part in 10⁴": warm_dust(1e-4),
    "enzyme constants over eight decades": independent(
        [stats.loguniform(1e-3, 1e5), stats.loguniform(1e-5, 1e3)],
        [40, 0.3],
        lambda top, half: stats.lognorm(0.1, scale=top * CONCENTRATIONS / (half + CONCENTRATIONS)),
        box=[(20, 80), (0.1, 0.9)],
    ),
    "aliased frequency from 8 nights": independent(
        [uniform(0.05, 4), uniform(0.5, 4)],
        [1.23, 2],
        lambda frequency, height: stats.norm(height * np.cos(2 * np.pi * frequency * NIGHTS), 0.7),
    ),
    "50 parameters, binomial hierarchy": hospitals(49),
}
