"""Could the survey, as described, have found each observed supernova?"""

import re
from dataclasses import replace

import numpy as np
from scipy.special import ndtr

from abcsn.errors import InputError
from abcsn.io.supernovae import Supernovae
from abcsn_sim.arrays import Bools, Floats
from abcsn_sim.kernels import layout
from abcsn_sim.kernels.layout import Patience, Populations
from abcsn_sim.kernels.photometry import MIN_BANDS
from abcsn_sim.levels.light_curve import LightCurveSurvey
from abcsn_sim.levels.survey import Survey, list_counts
from abcsn_sim.photometry import peak_in_band
from abcsn_sim.selection import Probit, Selection

_SNANA_COLUMNS = ("CIDint", "CUTFLAG_SNANA", "zHDERR", "biasCor_mu")
_LEAST_CHANCE = 1e-9
_MODEL_ERROR = 0.1  # mag by which a fit may misjudge the true peak, beside its own error


def check_amplitude_convention(data: Supernovae, mag_offset: float | None) -> list[str]:
    """A free M hides a wrong convention; selection and noise do not. Returns notes."""
    table = data.table
    if simulated := re.search(
        r"^# mag_offset = (-?[\d.]+(e-?\d+)?)$", table.preamble, re.MULTILINE
    ):
        if float(simulated[1]) != (mag_offset or 0.0):
            raise InputError(
                f"{table.path}: it was simulated with model.mag_offset = {simulated[1]}"
            )
        return []
    if mag_offset is not None:
        return []
    if "SNANA" in table.preamble or any(column in table for column in _SNANA_COLUMNS):
        raise InputError(
            f"{table.path}: SNANA's mB includes a MAG_OFFSET, which this source does not state. "
            "Give SNANA's model folder as model.source, or set model.mag_offset (0.27 for "
            "Pantheon+ and DES)"
        )
    return ["mB is taken to have sncosmo's amplitude; for SNANA's, set model.mag_offset."]


def check_light_curves(survey: LightCurveSurvey, data: Supernovae) -> list[str]:
    """Refuse redshifts that the model cannot serve. Returns notes on what is left out."""
    fitted = survey.bands_within(survey.tables.z_fitted)
    _require(
        fitted.sum(axis=1) >= MIN_BANDS,
        data,
        f"at this redshift fewer than {MIN_BANDS} of the bands are within the model's range",
    )
    if survey.filters.band >= 0:
        covered = survey.bands_within(survey.tables.z_covered)[:, survey.filters.band]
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


def check_selectable(survey: Survey, selection: Selection, data: Supernovae) -> None:
    if selection is not None:
        magnitude = data["mB"]
        if isinstance(survey, LightCurveSurvey) and selection.band:
            magnitude = _peak(survey, data) - 3 * np.hypot(data["mB_err"], _MODEL_ERROR)
        if isinstance(selection, Probit):
            chance = ndtr((selection.m50 - magnitude) / selection.width)
        else:
            # The best chance at this magnitude or any fainter one.
            best = np.maximum.accumulate(selection.efficiencies[::-1])[::-1]
            chance = np.interp(magnitude, selection.magnitudes, best)
        cause = "this supernova is too faint for the stated selection to have kept it"
        _require(chance > _LEAST_CHANCE, data, cause)
    if isinstance(survey, LightCurveSurvey):
        _check_observable(survey, data)


def _peak(survey: LightCurveSurvey, data: Supernovae) -> Floats:
    fits = {name: data[name] for name in ("mB", "x1", "c")}
    place = {"z": survey.sites.z, "t0": np.zeros(1), "mwebv": np.nan_to_num(survey.sites.mwebv)}
    return peak_in_band(survey.tables, survey.filters.band, fits | place)


def _check_observable(survey: LightCurveSurvey, data: Supernovae) -> None:
    """Simulate supernovae about as bright as each observed one, with cuts but no selection."""
    count = len(data)
    shape = [0.0, 0.0, data["x1"].mean(), data["x1"].std(), data["c"].mean(), data["c"].std()]
    population = Populations(
        np.array([data["mB"]]), np.full((1, count), 0.2**2), *np.array(shape)[:, None].copy()
    )
    unselective = survey.filters._replace(band=-1, m50=np.inf, magnitudes=np.empty(0))
    patience = Patience(1_000_000 + 300 * count, 100_000 + 100 * count)
    result = replace(survey, filters=unselective).draw(population, np.zeros(1, np.uint64), patience)
    if not result.complete[0]:
        # Supernovae are taken in turn, so the first one missing used up the tries.
        order = survey.sites.order
        row = int(order[np.isnan(result.catalogue[0, layout.MB, order]).argmax()])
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
