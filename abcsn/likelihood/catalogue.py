"""The exact likelihood of the catalogue level, given the redshifts.

With Gaussian populations and errors, the measured (mB, x1, c) are jointly Gaussian. Probit
selection multiplies the density by Φ((m50 - mB) / width), and its normalisation is another Φ.
"""

import numpy as np
from scipy.special import log_ndtr

from abcsn_sim.arrays import Floats
from abcsn_sim.kernels import layout
from abcsn_sim.levels.catalogue import CatalogueSurvey
from abcsn_sim.population import populations_at
from abcsn_sim.sample import Parameters, Sample


def log_likelihood(survey: CatalogueSurvey, observed: Floats, parameters: Parameters) -> Floats:
    """ln p(observed | parameters, redshifts, selected), for each set of parameters.

    The populations must be Gaussian, with no cuts and no covariance between supernovae.
    """
    population = populations_at(survey.sample, parameters, {})
    alpha, beta = population.alpha[:, None], population.beta[:, None]
    (x1_mean, x1_sigma), (c_mean, c_sigma) = (
        _mean_and_width(shape, survey.sample) for shape in (population.x1, population.c)
    )
    mB, x1, c = observed[:3]
    err_mB, err_x1, err_c, err_mB_x1, err_mB_c, err_x1_c = survey.errors

    mean_mB = population.magnitude - alpha * x1_mean + beta * c_mean
    var_mB = population.grey_variance + (alpha * x1_sigma) ** 2 + (beta * c_sigma) ** 2 + err_mB
    mB_x1, mB_c = err_mB_x1 - alpha * x1_sigma**2, err_mB_c + beta * c_sigma**2

    # p(mB) p(x1 | mB) p(c | mB, x1)
    off_mB = mB - mean_mB
    off_x1 = x1 - x1_mean - mB_x1 / var_mB * off_mB
    var_x1 = x1_sigma**2 + err_x1 - mB_x1**2 / var_mB
    x1_c = err_x1_c - mB_x1 * mB_c / var_mB
    off_c = c - c_mean - mB_c / var_mB * off_mB - x1_c / var_x1 * off_x1
    var_c = c_sigma**2 + err_c - mB_c**2 / var_mB - x1_c**2 / var_x1
    chi2 = off_mB**2 / var_mB + off_x1**2 / var_x1 + off_c**2 / var_c
    terms = -0.5 * (chi2 + np.log((2 * np.pi) ** 3 * var_mB * var_x1 * var_c))

    if survey.selection.probit:
        m50, width = parameters["m50"][:, None], parameters["width"][:, None]
        terms += log_ndtr((m50 - mB) / width) - log_ndtr(
            (m50 - mean_mB) / np.sqrt(var_mB + width**2)
        )
    total = terms.sum(axis=1)
    return np.where(np.isnan(total), -np.inf, total)


def _mean_and_width(shape: Floats, sample: Sample) -> tuple[Floats, Floats]:
    columns = shape.T[:, :, None]
    trend = columns[layout.DRIFT] * sample.z + columns[layout.HOST_STEP] * sample.host_step
    return columns[layout.CENTRE] + trend, columns[layout.SIGMA_LOW]
