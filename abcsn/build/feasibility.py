"""Could the survey, as described, have found each observed supernova?"""

import re
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import ndtr

from abcsn.blame import blamed_on
from abcsn.errors import InputError
from abcsn.io.supernovae import Supernovae
from abcsn.problem import Problem
from abcsn.surveys import FittedSurvey
from abcsn_sim.arrays import Bools, Floats
from abcsn_sim.errors import ModelError
from abcsn_sim.levels.light_curve import LightCurveSurvey
from abcsn_sim.levels.survey import Patience, Survey, list_counts
from abcsn_sim.model.model import Model
from abcsn_sim.model.sample import Parameters
from abcsn_sim.survey.photometry import peak_in_band
from abcsn_sim.survey.selection import LEAST_BANDS, Selection, make_filters

if TYPE_CHECKING:
    from abcsn_sim.sed.sources import SaltModel

_SNANA_COLUMNS = ("CIDint", "CUTFLAG_SNANA", "zHDERR", "biasCor_mu")
_LEAST_CHANCE = 1e-9
_MODEL_ERROR = 0.1  # mag by which a fit may misjudge the true peak, beside its own error
_CONTAMINANT_ERROR = 0.5  # the same for what may be a contaminant, which SALT does not describe


def check_surveys(problem: Problem) -> list[str]:
    """Refuse data that the simulator could not have made. Returns notes on every survey."""
    parameters = problem.parameters
    # Where the selection is inferred, its most generous end.
    generous = parameters.fixed | {n: prior.ppf(0.999) for n, prior in parameters.priors.items()}
    salt_model = next((survey.salt_model for survey in problem.fitted_surveys), None)
    notes = list(salt_model.notes) if salt_model else []
    for survey, values in zip(problem.surveys, problem.inputs_at(generous), strict=True):
        with blamed_on(f"{problem.origin}: {survey.label}"):
            found = _check(survey, values) if isinstance(survey, FittedSurvey) else []
        notes += [f"{survey.label}: {note}" for note in survey.notes + found]
    return notes


def _check(survey: FittedSurvey, generous: Parameters) -> list[str]:
    simulator, observations, notes = survey.simulator, survey.observations, []
    if isinstance(simulator, LightCurveSurvey) and observations is None:
        for band in sorted(simulator.selection.peak_bands):
            low, high = simulator.tables.z_covered[simulator.cadence.index(band)]
            if not low <= survey.sample.z[0] < survey.sample.z[1] <= high:
                raise ModelError(
                    f"redshifts: the model covers the selection's band {band} only from "
                    f"{max(low, 0):.2f} to {high:.2f}"
                )
    if observations is None:
        return []
    if survey.salt_model and not observations.fits:
        notes += _check_amplitude_convention(observations.data, survey.salt_model)
    if isinstance(simulator, LightCurveSurvey):
        notes += _check_bands(simulator, observations.data)
    _check_selectable(simulator, generous, observations.data)
    if isinstance(simulator, LightCurveSurvey):
        _check_observable(simulator, observations.data)
    return notes


def _check_amplitude_convention(data: Supernovae, model: "SaltModel") -> list[str]:
    """A free M hides a wrong convention; selection and noise do not. Returns notes."""
    table = data.table
    stated = dict(re.findall(r"^# (\w+) = (.*?)\r?$", table.preamble, re.MULTILINE))
    if "mag_offset" in stated:  # abcsn wrote it
        for key, value in model.conventions.items():
            if stated.get(key, repr(value)) != repr(value):
                raise InputError(
                    f"{table.path}: it was made with model.{key} = {stated[key]}, not {value!r}"
                )
        return []
    if model.mag_offset is not None:
        return []
    if "SNANA" in table.preamble or any(column in table for column in _SNANA_COLUMNS):
        raise InputError(
            f"{table.path}: SNANA's mB includes a MAG_OFFSET, which this source does not state. "
            "Give SNANA's model folder as model.source, or set model.mag_offset (0.27 for "
            "Pantheon+ and DES)"
        )
    return ["mB is taken to have sncosmo's amplitude; for SNANA's, set model.mag_offset."]


def _check_bands(survey: LightCurveSurvey, data: Supernovae) -> list[str]:
    """Refuse redshifts that the model cannot serve. Returns notes on what is left out."""
    fitted = survey.bands_within(survey.tables.z_fitted)
    _require(
        fitted.sum(axis=1) >= LEAST_BANDS,
        data,
        f"at this redshift fewer than {LEAST_BANDS} of the bands are within the model's range",
    )
    for band in sorted(survey.selection.peak_bands):
        covered = survey.bands_within(survey.tables.z_covered)[:, survey.cadence.index(band)]
        _require(
            covered, data, "at this redshift the selection's band is outside the model's range"
        )
    notes = []
    left_out = zip(survey.cadence.bands, (~fitted).sum(axis=0), strict=True)
    if counts := [f"{band} for {count}" for band, count in left_out if count]:
        notes.append(
            f"Bands outside the fit's range, by number of supernovae: {', '.join(counts)}."
        )
    if np.isnan(survey.sites.mwebv).any() and not survey.visits.mwebv.all():
        notes.append(
            "Where neither the data nor the cadence gives MWEBV, there is no Milky Way dust."
        )
    return notes


def _check_selectable(survey: Survey, generous: Parameters, data: Supernovae) -> None:
    selection, cause = (
        survey.selection,
        "this supernova is too faint for the stated selection to have kept it",
    )
    if selection.probit:
        magnitude = _brightest(survey, selection.probit_band, data)
        chance = ndtr((generous["m50"] - magnitude) / generous["width"])
        _require(chance > _LEAST_CHANCE, data, cause)
    chances = []
    for table in selection.follow_up:
        # The best chance at this magnitude or any fainter one, whatever the other variables are.
        chance = np.ones(len(data))
        for index, axis in enumerate(table.axes):
            if axis.quantity == "peak":
                best = np.moveaxis(table.values, index, 0).reshape(len(axis.grid), -1).max(axis=1)
                best = np.maximum.accumulate(best[::-1])[::-1]
                magnitude = _brightest(survey, axis.bands[0], data) - generous.get("shift", 0.0)
                chance *= np.interp(magnitude, axis.grid, best, right=best[-1] * table.holds_ends)
        chances.append(chance)
    if chances:
        _require(np.max(chances, axis=0) > _LEAST_CHANCE, data, cause)


def _brightest(survey: Survey, band: str | None, data: Supernovae) -> Floats:
    """The brightest that each true peak in `band` could be; without a band, the measured mB."""
    if band is None:
        return data["mB"]
    assert isinstance(survey, LightCurveSurvey)
    fits = {name: data[name] for name in ("mB", "x1", "c")}
    place = {"z": survey.sites.z, "t0": np.zeros(1), "mwebv": np.nan_to_num(survey.sites.mwebv)}
    peak = peak_in_band(survey.tables, survey.cadence.index(band), fits | place)
    error = _MODEL_ERROR if survey.templates is None else _CONTAMINANT_ERROR
    return np.asarray(peak - 3 * np.hypot(data["mB_err"], error))


def _check_observable(survey: LightCurveSurvey, data: Supernovae) -> None:
    """Simulate supernovae about as bright as each observed one, with cuts but no selection."""
    count, key = len(data), np.zeros(1, np.uint64)
    similar = dict.fromkeys(
        ("M", "alpha", "beta", "gamma", "sigma_v", "sigma_lens", "wa", "Ok"), 0.0
    )
    similar |= {"Om": 0.3, "w": -1.0, "H0": 70.0, "sigma_int": 0.2}
    similar |= {f"{q}_mean": data[q].mean() for q in ("x1", "c")}
    similar |= {f"{q}_sigma": data[q].std() for q in ("x1", "c")}
    parameters = {name: np.array([value]) for name, value in similar.items()}
    cuts = Selection(cuts=survey.selection.cuts)
    filters = make_filters(cuts, survey.cadence, survey.visits)
    survey = replace(survey, selection=cuts, filters=filters, model=Model())
    population = survey.populations(parameters, key)._replace(modulus=np.array([data["mB"]]))
    patience = Patience(1_000_000 + 300 * count, 100_000 + 100 * count)
    result = survey.draw(population, survey.settings(parameters), key, patience)
    if not result.complete[0]:
        # Supernovae are taken in turn, so the first one missing used up the tries.
        order = survey.sites.order
        row = int(order[result.catalogue.kept[0, order].argmin()])
        raise InputError(
            f"{data.place(row)}: the cadence and cuts keep no supernova like this one "
            f"(z = {data['z'][row]:g}, mB = {data['mB'][row]:g}). Of all tries: "
            + list_counts(survey.describe(result.tally))
        )


def _require(sound: Bools, data: Supernovae, cause: str) -> None:
    if not sound.all():
        row = int(sound.argmin())
        raise InputError(
            f"{data.place(row)} (z = {data['z'][row]:g}, mB = {data['mB'][row]:g}): {cause}. "
            f"Rows affected: {int((~sound).sum())} of {len(sound)}"
        )
