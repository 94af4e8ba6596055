"""A probit that stands for a light-curve survey's selection, fitted to its simulations."""

from dataclasses import replace

import numpy as np
import scipy
from scipy.special import expit, log_expit, log_ndtr

from abcsn.likelihood.components import inverse_mills
from abcsn.likelihood.hierarchical import Probit
from abcsn_sim.arrays import Floats, new_keys
from abcsn_sim.catalogue import FITTED
from abcsn_sim.errors import ModelError
from abcsn_sim.levels.catalogue import perfect_survey
from abcsn_sim.levels.light_curve import LightCurveSurvey
from abcsn_sim.levels.survey import ONE_TRY_EACH, PILOTS, list_counts
from abcsn_sim.model.model import dimming_per_ebv
from abcsn_sim.model.sample import Parameters, repeated
from abcsn_sim.survey.selection import make_filters

_MOST_BINS, _FEWEST_IN_A_BIN, _KEPT_IN_A_BIN = 10, 10, 15_000
_SCALES = np.array([0.3, 1.0, 0.08])  # of mB, x1 and c
_RIDGE = 0.02  # keeps the fit finite in a bin where nothing is lost
_LEAST_COMPLETE = 0.9  # of the simulations; with fewer, those left would be a biased sample


def calibrate_probit(
    survey: LightCurveSurvey, parameters: Parameters, patience: float, rng: np.random.Generator
) -> Probit:
    """In each redshift bin, the probit in true values that best tells kept supernovae from all.

    Cuts on mB, x1 and c are left out, since the likelihood applies them itself.
    """
    sample = replace(survey.sample, systematics=None)
    cuts = {name: ends for name, ends in survey.selection.cuts.items() if name not in FITTED}
    selection = replace(survey.selection, cuts=cuts)
    filters = make_filters(selection, survey.cadence, survey.visits)
    survey = replace(survey, sample=sample, selection=selection, filters=filters)
    bins = int(np.clip(len(sample) // _FEWEST_IN_A_BIN, 1, _MOST_BINS))
    repeats = max(bins * _KEPT_IN_A_BIN // len(sample), PILOTS)
    batch = repeated(parameters, repeats)
    keys, other_keys = new_keys(rng, 2, repeats)
    result = survey.simulate(batch, keys, survey.patience_for(batch, keys, patience), in_full=True)
    if result.complete.mean() < _LEAST_COMPLETE:
        raise ModelError(
            f"selection and cuts keep too little: {list_counts(survey.describe(result.tally))}"
        )
    found = result.catalogue
    ebv = found["true_ebv"]
    mB = found["true_mB"] + dimming_per_ebv(found["true_rv"]) * ebv
    kept = np.stack([mB, found["true_x1"], found["true_c"] + ebv], axis=1)
    everything = perfect_survey(sample, survey.model).simulate(batch, other_keys, ONE_TRY_EACH)
    both = np.stack([kept, everything.catalogue.fits])[:, result.complete].astype(float)
    modulus = survey.model.modulus(sample, parameters)[0]
    offset, slopes = np.empty(len(sample)), np.empty((3, len(sample)))
    for rows in np.array_split(np.argsort(sample.z), bins):
        offset[rows], slopes[:, rows] = _fit_bin(both[..., rows], modulus[rows])
    depth = sum(float(parameters[name][0]) for name in ("m50", "shift") if name in parameters)
    return Probit(offset, tuple(slopes), depth)


def _fit_bin(both: Floats, modulus: Floats) -> tuple[Floats, Floats]:
    """Logistic regression on [(kept, all), simulation, quantity, supernova].

    The log odds are ln Φ, less the log of the efficiency, which is a free cubic in the modulus.
    """
    place = (modulus - modulus.mean()) / max(np.ptp(modulus) / 2, 1e-9)
    centre = np.outer([1, 0, 0], modulus)
    centre += np.nanmean(both[0] - centre, axis=(0, 2))[:, None]
    values = np.nan_to_num((both - centre) / _SCALES[:, None]).transpose(2, 0, 1, 3).reshape(3, -1)
    powers = np.tile(place, values.shape[1] // len(place)) ** np.arange(4)[:, None]
    inside, sign = np.vstack([values, powers[:2]]), np.repeat([1, -1], values.shape[1] // 2)

    def loss(numbers: Floats) -> tuple[float, Floats]:
        deviate = numbers[:5] @ inside
        log_chance = log_ndtr(deviate)
        odds = sign * (log_chance + numbers[5:] @ powers)
        pull = -sign * expit(-odds)
        slope = np.r_[inside @ (pull * inverse_mills(deviate, log_chance, np)), powers @ pull]
        total = _RIDGE * numbers @ numbers - log_expit(odds).sum()
        return total / len(sign), (slope + 2 * _RIDGE * numbers) / len(sign)

    best = scipy.optimize.minimize(
        loss, np.zeros(9), jac=True, method="BFGS", options={"gtol": 1e-5}
    ).x
    slopes = best[:3] / _SCALES
    return best[3] + best[4] * place - slopes @ centre, slopes[:, None]
