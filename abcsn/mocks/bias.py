"""What selection does to one survey: its efficiency, and the bias of what it keeps."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from abcsn.engines.threads import Map
from abcsn.likelihood.memory import Memory, job_name, no_memory
from abcsn.mocks.drawing import search_for
from abcsn.mocks.spot_check import check_repeats_stored
from abcsn.mocks.standardisation import Standardisation, unselected_fits
from abcsn.surveys import FittedSurvey
from abcsn_sim.arrays import Floats, Ints, new_keys
from abcsn_sim.catalogue import Catalogue
from abcsn_sim.errors import ModelError
from abcsn_sim.levels.search import Search
from abcsn_sim.levels.survey import ONE_TRY_EACH, Survey, kept_in, list_counts, new_tally, tried_in
from abcsn_sim.model.sample import Parameters, Sample, repeated
from abcsn_sim.model.tripp import TrippRelation

BINS, DRAWS = 12, 10_000

_TRIES_PER_DRAW = 100  # a bin that is less efficient than this keeps fewer supernovae
_FEWEST_KEPT = 30
_REDSHIFTS_IN_A_BIN = 2000
# A host is borrowed from within 1 / _NEIGHBOURHOODS of the data on either side in redshift.
_NEIGHBOURHOODS, _FEWEST_NEIGHBOURS = 20, 5
_DRAWS_FOR_SLOPES = 200_000  # which fix the β of a dusty population to about 0.002
_UNSELECTED_PER_DRAW = 4  # so that the population's own means add little noise to a bias
_BIASES = tuple(f"{q}_bias{end}" for q in ("mu", "x1", "c") for end in ("", "_error"))
_MEASURED = ("weight", "z", "error_scale", *_BIASES)  # in each bin


class _Kept(NamedTuple):
    """The supernovae that a survey keeps in one redshift bin."""

    z: Floats
    x1: Floats
    c: Floats
    residual: Floats  # their Tripp distance less the true one, in magnitudes
    variance: Floats  # of that, as a classical analysis would take it


@dataclass(frozen=True)
class SurveyBias:
    """Columns are by redshift bin. A bin that keeps almost nothing has NaN for its biases."""

    columns: dict[str, Floats]
    counts: dict[str, int]  # of a million supernovae that go off, by the stage that they reach
    efficiency: float
    tripp: Standardisation
    scatter: float  # beside measurement error and the line of sight
    share: Floats  # [bin], of the supernovae that are kept
    weight: Floats  # [bin], the mean inverse variance of one's distance
    z: Floats  # [bin], their weighted mean redshift
    error_scale: Floats  # [bin], the scatter of their distances over the nominal errors

    def at(self, z: Floats, by_bin: Floats) -> Floats:
        """Interpolated between the bins, and held beyond them."""
        known = np.isfinite(by_bin)
        return np.asarray(np.interp(z, self.z[known], by_bin[known]))


def corrected_distances(
    survey: FittedSurvey,
    parameters: Parameters,
    bias: SurveyBias,
    sample: Sample,
    data: Catalogue,
) -> dict[str, Floats]:
    """The columns [supernova] of a bias-corrected Hubble diagram, in magnitudes."""
    relation = bias.tripp.relation(bias.scatter, survey.model, parameters, sample)
    raw = relation.modulus(data.fits[0].astype(float)).reshape(-1)
    correction = bias.at(sample.z, bias.columns["mu_bias"])
    error = np.sqrt(_distance_variance(relation, sample, data.errors[0]))
    error *= bias.at(sample.z, bias.error_scale)
    return {"mu": raw - correction, "mu_err": error, "mu_uncorrected": raw, "mu_bias": correction}


def measure_bias(
    survey: FittedSurvey,
    parameters: Parameters,
    bins: int,
    draws: int,
    seed: list[int],
    parallel_map: Map,
    memory: Memory = no_memory,
    job: str = "bias",
) -> SurveyBias:
    """Follow supernovae through the survey until about `draws` are kept in each bin.

    Each bin is kept in the `memory`, where `job` must tell this survey from any other.
    """
    search = search_for(survey, parameters)
    assert search.survey
    edges = np.linspace(search.ends.z[0], search.ends.z[-1], bins + 1)
    if edges[0] == edges[-1]:
        raise ModelError("a selection study needs a range of redshifts")
    explosions = search.explosions()
    rng = np.random.default_rng([*seed, bins])
    spread = _among(survey, search, np.linspace(edges[0], edges[-1], _DRAWS_FOR_SLOPES), rng).sample
    tripp, scatter = Standardisation.of(survey.model, parameters, spread, rng)

    throughout = _among(survey, search, edges, np.random.default_rng([*seed, bins + 1]))
    check_repeats_stored(throughout, parameters, memory, job)
    job = job_name(f"{job} {seed} {bins} {draws}", *parameters.values())

    def in_bin(place: Floats) -> Floats:
        """What is measured, and then the share of tries that reach each stage."""
        index = int(place[0])
        ends, rng = (edges[index], edges[index + 1]), np.random.default_rng([*seed, index])
        z = explosions.draw(min(draws, _REDSHIFTS_IN_A_BIN), rng, ends)
        simulator = _among(survey, search, z, rng)
        relation = tripp.relation(scatter, survey.model, parameters, simulator.sample)
        kept, tally = _kept(simulator, parameters, relation, draws, rng)
        z = explosions.draw(_UNSELECTED_PER_DRAW * draws, rng, ends)
        everywhere = _among(survey, search, z, rng).sample
        row = _biases(kept, unselected_fits(survey.model, parameters, everywhere, rng))
        return np.append([row[name] for name in _MEASURED], tally / tried_in(tally))

    rows = np.array(list(parallel_map(partial(memory, job, in_bin), np.arange(bins)[:, None])))
    measured, passing = np.hsplit(rows, [len(_MEASURED)])
    columns = {"z_low": edges[:-1], "z_high": edges[1:], "efficiency": kept_in(passing)}
    columns |= zip(_MEASURED, measured.T, strict=True)
    going_off = np.diff(np.interp(edges, explosions.z, explosions.cumulative))
    overall = np.average(passing, axis=0, weights=going_off)
    counts = search.survey.describe(np.rint(1e6 * overall).astype(np.int64))
    if np.isnan(columns["mu_bias"]).all():
        raise ModelError(f"selection and cuts keep too little: {list_counts(counts)}")
    share, weight, z = going_off * columns["efficiency"], columns.pop("weight"), columns.pop("z")
    efficiency = float(kept_in(overall))
    by_bin = share / share.sum(), weight, z, columns.pop("error_scale")
    return SurveyBias(columns, counts, efficiency, tripp, scatter, *by_bin)


def _kept(
    simulator: Survey,
    values: Parameters,
    relation: TrippRelation,
    draws: int,
    rng: np.random.Generator,
) -> tuple[_Kept, Ints]:
    """About `draws` supernovae that are kept at the simulator's redshifts, and the tally."""
    sample = simulator.sample
    # Working out distances costs more than a try that fails, so the redshifts are used again.
    repeats = max(draws // len(sample) // 2, 1)
    batch = repeated(values, repeats)
    inputs = simulator.populations(batch, new_keys(rng, repeats)), simulator.settings(batch)
    fits, errors, places, tally = [], [], [], new_tally()
    while kept_in(tally) < draws and tried_in(tally) < _TRIES_PER_DRAW * draws:
        result = simulator.draw(*inputs, new_keys(rng, repeats), ONE_TRY_EACH)
        if not result.tally.any():
            simulator.model.check_finite(sample, values)
            raise ModelError("this cosmology never reaches the survey's redshifts")
        rows, columns = np.nonzero(result.catalogue.kept)
        fits.append(result.catalogue.fits[rows, :, columns].T)
        errors.append(result.catalogue.errors[rows, :, columns].T)
        places.append(columns)
        tally += result.tally.sum(axis=0)

    place, found = np.concatenate(places), np.hstack(fits).astype(float)
    of_kept = TrippRelation(*(np.broadcast_to(v, (1, len(sample)))[0, place] for v in relation))
    residual = of_kept.modulus(found) - simulator.model.modulus(sample, values)[0, place]
    there = replace(
        sample.moved_to(sample.z[place]), errors_hold_scatter=sample.errors_hold_scatter
    )
    variance = _distance_variance(of_kept, there, np.hstack(errors))
    return _Kept(there.z, found[1], found[2], residual, variance), tally


def _among(survey: FittedSurvey, search: Search, z: Floats, rng: np.random.Generator) -> Survey:
    """The survey at these redshifts. With data, each borrows the host, dust and errors of a
    real supernova at a similar redshift."""
    assert search.survey
    if not survey.observations:
        return search.survey.at(search.candidates(z, rng))
    order = np.argsort(survey.sample.z)
    reach = max(_FEWEST_NEIGHBOURS, len(order) // _NEIGHBOURHOODS)
    nearest = np.searchsorted(survey.sample.z[order], z) + rng.integers(-reach, reach, len(z))
    return search.survey.borrowing(order[np.clip(nearest, 0, len(order) - 1)], z)


def _biases(kept: _Kept, unselected: Floats) -> dict[str, float]:
    """`unselected` is [mB, x1 or c, supernova], of the whole population in the same bin."""
    if len(kept.z) < _FEWEST_KEPT:
        return dict.fromkeys(_MEASURED, np.nan)
    weights = 1 / kept.variance
    mean = np.average(kept.residual, weights=weights)
    row: dict[str, Any] = {"mu_bias": mean, "z": np.average(kept.z, weights=weights)}
    row["mu_bias_error"] = np.linalg.norm(weights * (kept.residual - mean)) / weights.sum()
    _, all_x1, all_c = unselected[:, np.isfinite(unselected[0])]
    for name, selected, whole in (("x1", kept.x1, all_x1), ("c", kept.c, all_c)):
        row[f"{name}_bias"] = selected.mean() - whole.mean()
        row[f"{name}_bias_error"] = np.sqrt(
            selected.var() / len(selected) + whole.var() / len(whole)
        )
    # Selection narrows the scatter, and a fit's errors allow for more than may be simulated.
    row["error_scale"] = np.sqrt(np.mean(weights * (kept.residual - mean) ** 2))
    row["weight"] = weights.mean() / row["error_scale"] ** 2
    return row


def _distance_variance(relation: TrippRelation, sample: Sample, errors: Floats) -> Floats:
    """[supernova] in mag², from the fits' errors[pair, supernova] and all that scatters them."""
    sight = sample.line_of_sight_variance(relation.sigma_v, relation.sigma_lens)
    measurement = relation.measurement_variance(errors)
    return np.ravel(measurement + relation.sigma_int**2 + sight + sample.redshift_variance())
