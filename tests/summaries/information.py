"""How wide a posterior the summaries allow, beside the hierarchical likelihood's.

Both widths are Fisher's, at the true parameters and with every other parameter marginalised.
"""

import numpy as np

import abcsn
from abcsn.likelihood.components import Mixture
from abcsn.likelihood.hierarchical import Hierarchical
from abcsn.likelihood.term import NUMPY
from abcsn_sim.arrays import new_keys

SELECTION = {"probit": {"m50": 23.8, "width": 0.3}}


def study_with_ages(content, truth, supernovae):
    """A catalogue-level study whose hosts have a column AGE, with a mock at `truth` as its data."""
    rng, survey = np.random.default_rng(1), {"selection": SELECTION}
    plain = {"level": "catalogue", "survey": survey | {"supernovae": supernovae}}
    table = dict(abcsn.Study(plain).simulate(seed=1).columns)
    table |= {
        "AGE": rng.uniform(-1, 1, supernovae),
        "HOST_LOGMASS": rng.normal(10, 0.8, supernovae),
    }
    content = {"level": "catalogue"} | content
    mock = abcsn.Study(content | {"survey": survey | {"data": table}}).simulate(truth, seed=2)
    return abcsn.Study(content | {"survey": survey | {"data": table | dict(mock.columns)}})


def relative_widths(study, truth, simulations=3000, mocks=20):
    """By parameter, the summaries' width over the likelihood's; and the number of summaries."""
    truth = study.truth() | truth
    theta = np.array([truth[name] for name in study.priors])
    with study.simulator(1) as simulate:
        exact = _likelihoods_information(simulate, theta, mocks)
        # A Gaussian as wide as each prior keeps what the data hardly measure from dominating.
        prior = np.diag([prior.std() ** -2 for prior in study.priors.values()])
        # Each step is one conditional σ, within which the summaries are linear.
        steps = np.diag(exact + prior) ** -0.5
        found = _summaries_information(simulate, theta, steps, simulations)
        ratios = np.sqrt(
            np.diag(np.linalg.inv(found + prior)) / np.diag(np.linalg.inv(exact + prior))
        )
        return dict(zip(study.priors, ratios.tolist(), strict=True)), len(simulate.names)


def _summaries_information(simulate, theta, steps, simulations):
    def summaries(point, count, seed):
        return simulate(np.tile(point, (count, 1)), np.random.default_rng(seed))

    def slopes(seed):
        """With the same random numbers on both sides of each step."""
        count = simulations // 20
        sides = [
            summaries(theta + step, count, seed) - summaries(theta - step, count, seed)
            for step in np.diag(steps)
        ]
        return np.mean(sides, axis=1) / (2 * steps[:, None])

    covariance = np.cov(summaries(theta, simulations, 0).T)
    unbiased = (simulations - len(covariance) - 2) / (simulations - 1)  # Hartlap et al. (2007)
    # The noise of two independent sets of slopes adds no information on average.
    information = unbiased * slopes(1) @ np.linalg.solve(covariance, slopes(2).T)
    return (information + information.T) / 2


def _likelihoods_information(simulate, theta, mocks):
    """The sum over supernovae of the outer product of each one's score, averaged over mocks."""
    problem, supernovae = simulate.problem, simulate.supernovae
    (survey,) = problem.fitted_surveys
    values = problem.parameters.expand(np.tile(theta, (mocks, 1)))
    keys = new_keys(np.random.default_rng(3), mocks, 1)
    catalogues, _ = supernovae.simulate(values, keys, supernovae.limits(values, keys))
    steps = np.array([1e-4 * prior.std() for prior in problem.priors.values()])
    points = np.vstack([theta + np.diag(steps), theta - np.diag(steps)])
    (values,) = problem.inputs(problem.parameters.expand(points))
    mixture = Mixture(survey.sample, survey.model)
    components, information = mixture.components(values, NUMPY), 0
    for index in range(mocks):
        each = Hierarchical(mixture, catalogues.data_sets([index]), {}, None)._each(
            components, values, NUMPY
        )
        above, below = np.split(each, 2)
        scores = (above - below) / (2 * steps[:, None])
        information += scores @ scores.T / mocks
    return information
