"""What selection does to one survey: its efficiency, and the bias of what it keeps."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from abcsn.engines.threads import Map
from abcsn.likelihood.memory import Memory, job_name, no_memory
from abcsn.likelihood.tripp import tripp_factors
from abcsn.mocks.drawing import search_for
from abcsn.mocks.spot_check import check_repeats_stored
from abcsn.surveys import FittedSurvey
from abcsn_sim.arrays import Floats, Ints, new_keys
from abcsn_sim.errors import ModelError
from abcsn_sim.kernels import layout
from abcsn_sim.levels.catalogue import perfect_survey
from abcsn_sim.levels.search import Search
from abcsn_sim.levels.survey import ONE_TRY_EACH, Survey, list_counts
from abcsn_sim.model.sample import Parameters, Sample

BINS, DRAWS = 12, 10_000

_TRIES_PER_DRAW = 100  # a bin that is less efficient than this keeps fewer supernovae
_FEWEST_KEPT = 30
_REDSHIFTS_IN_A_BIN = 2000
_BIASES = tuple(f"{q}_bias{end}" for q in ("mu", "x1", "c") for end in ("", "_error"))
_MEASURED = ("weight", "z", "error_scale", *_BIASES)  # in each bin


@dataclass(frozen=True)
class Standardisation:
    """Tripp's formula: μ = mB - M + α·x1 - β·c - γ·(host step)."""

    M: float
    alpha: float
    beta: float
    gamma: float

    @classmethod
    def of(cls, search: Search, count: int, rng: np.random.Generator) -> tuple[Self, float]:
        """The slopes and scatter of the population itself, with no errors and no selection.

        They are the model's own unless dust makes the relation another one.
        """
        p = {name: float(v[0]) for name, v in search.parameters.items() if v.ndim == 1}
        if "ebv_tau" not in p:
            return cls(p["M"], p["alpha"], p["beta"], p["gamma"]), p["sigma_int"]
        nature = _in_nature(search, np.full(count, search.ends.z[-1]), rng)
        terms = np.column_stack(
            [np.ones_like(nature["c"]), -nature["x1"], nature["c"], nature["step"]]
        )
        slopes = np.linalg.lstsq(terms, nature["magnitude"])[0]
        return cls(*map(float, slopes)), float(np.std(nature["magnitude"] - terms @ slopes))

    def modulus(self, catalogue: Floats, host_step: Floats) -> Floats:
        mB, x1, c = catalogue[: layout.VAR_MB].astype(float)
        return np.asarray(mB - self.M + self.alpha * x1 - self.beta * c - self.gamma * host_step)

    def variance(self, catalogue: Floats) -> Floats:
        factors = tripp_factors(self.alpha, self.beta)
        return np.asarray(factors @ catalogue[layout.VAR_MB : layout.SALT_COLUMNS])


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
    catalogue: Floats,
) -> dict[str, Floats]:
    """The columns of a bias-corrected Hubble diagram."""
    raw = bias.tripp.modulus(catalogue, sample.host_step)
    correction = bias.at(sample.z, bias.columns["mu_bias"])
    search, measurement = search_for(survey, parameters), bias.tripp.variance(catalogue)
    error = np.sqrt(_distance_variance(search, sample.z, measurement, bias.scatter))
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
    tripp, scatter = Standardisation.of(search, 200_000, np.random.default_rng([*seed, bins]))

    throughout = _among(survey, search, edges, np.random.default_rng([*seed, bins + 1]))
    check_repeats_stored(throughout, parameters, memory, job)
    job = job_name(f"{job} {seed} {bins} {draws}", *parameters.values())

    def in_bin(place: Floats) -> Floats:
        """What is measured, and then the share of tries that reach each stage."""
        index = int(place[0])
        ends, rng = (edges[index], edges[index + 1]), np.random.default_rng([*seed, index])
        z = explosions.draw(min(draws, _REDSHIFTS_IN_A_BIN), rng, ends)
        kept, tally = _kept(search, survey, z, draws, rng)
        nature = _in_nature(search, explosions.draw(4 * draws, rng, ends), rng)
        row = _biases(search, kept, nature, tripp, scatter)
        return np.append([row[name] for name in _MEASURED], tally / tally[layout.TRIED])

    rows = np.array(list(parallel_map(partial(memory, job, in_bin), np.arange(bins)[:, None])))
    measured, passing = np.hsplit(rows, [len(_MEASURED)])
    columns = {"z_low": edges[:-1], "z_high": edges[1:], "efficiency": passing[:, layout.KEPT]}
    columns |= zip(_MEASURED, measured.T, strict=True)
    going_off = np.diff(np.interp(edges, explosions.z, explosions.cumulative))
    overall = np.average(passing, axis=0, weights=going_off)
    counts = search.survey.describe(np.rint(1e6 * overall).astype(np.int64))
    if np.isnan(columns["mu_bias"]).all():
        raise ModelError(f"selection and cuts keep too little: {list_counts(counts)}")
    share, weight, z = going_off * columns["efficiency"], columns.pop("weight"), columns.pop("z")
    efficiency = float(overall[layout.KEPT])
    by_bin = share / share.sum(), weight, z, columns.pop("error_scale")
    return SurveyBias(columns, counts, efficiency, tripp, scatter, *by_bin)


def _kept(
    search: Search,
    survey: FittedSurvey,
    z: Floats,
    draws: int,
    rng: np.random.Generator,
) -> tuple[Floats, Ints]:
    """The SALT columns, then the redshift and host step, of those kept in one bin; the tally."""
    simulator, repeats = _among(survey, search, z, rng), max(draws // len(z) // 2, 1)
    # Working out distances costs more than a try that fails, so the redshifts are used again.
    batch = {name: np.repeat(v, repeats, axis=0) for name, v in search.parameters.items()}
    inputs = simulator.populations(batch, new_keys(rng, repeats)), simulator.settings(batch)
    blocks, tally = [], np.zeros(layout.KEPT + 1, np.int64)
    while tally[layout.KEPT] < draws and tally[layout.TRIED] < _TRIES_PER_DRAW * draws:
        result = simulator.draw(*inputs, new_keys(rng, repeats), ONE_TRY_EACH)
        if not result.tally.any():
            raise ModelError("this cosmology never reaches the survey's redshifts")
        rows, places = np.nonzero(np.isfinite(result.rows[:, layout.MB]))
        known = z[places], simulator.sample.host_step[places]
        blocks.append(np.vstack([result.rows[rows, :, places].T, *known]))
        tally += result.tally.sum(axis=0)
    return np.hstack(blocks), tally


def _among(survey: FittedSurvey, search: Search, z: Floats, rng: np.random.Generator) -> Survey:
    """The survey at these redshifts. With data, each borrows the host, dust and errors of a
    real supernova at a similar redshift."""
    assert search.survey
    if not survey.observations:
        return search.survey.at(search.candidates(z, rng))
    order = np.argsort(survey.sample.z)
    reach = max(5, len(order) // 20)
    nearest = np.searchsorted(survey.sample.z[order], z) + rng.integers(-reach, reach, len(z))
    return search.survey.borrowing(order[np.clip(nearest, 0, len(order) - 1)], z)


def _in_nature(search: Search, z: Floats, rng: np.random.Generator) -> dict[str, Floats]:
    """Type Ia supernovae as they are, behind their hosts' dust."""
    assert search.survey
    sample = replace(search.candidates(z, rng), redshift_error=0.0, errors_hold_scatter=True)
    only_ia = {n: v for n, v in search.parameters.items() if not n.startswith("contamination")}
    perfect = perfect_survey(sample, search.survey.bounds)
    mB, x1, c = perfect.simulate(only_ia, new_keys(rng, 1), ONE_TRY_EACH).rows[0, : layout.VAR_MB]
    if not (drawn := np.isfinite(mB)).any():
        raise ModelError("the population lies outside its x1_range or c_range")
    columns = {
        "magnitude": mB - sample.modulus(only_ia)[0],
        "x1": x1,
        "c": c,
        "step": sample.host_step,
    }
    return {name: column[drawn].astype(float) for name, column in columns.items()}


def _biases(
    search: Search, kept: Floats, nature: dict[str, Floats], tripp: Standardisation, scatter: float
) -> dict[str, float]:
    if kept.shape[1] < _FEWEST_KEPT:
        return dict.fromkeys(_MEASURED, np.nan)
    z, host_step = kept[layout.SALT_COLUMNS :]
    truth = search.ends.moved_to(z).modulus(search.parameters)[0]
    residual = tripp.modulus(kept, host_step) - truth
    weights = 1 / _distance_variance(search, z, tripp.variance(kept), scatter)
    mean = np.average(residual, weights=weights)
    values = [mean, np.linalg.norm(weights * (residual - mean)) / weights.sum()]
    for name, column in (("x1", layout.X1), ("c", layout.C)):
        variances = kept[column].var() / len(z), nature[name].var() / len(nature[name])
        values += [kept[column].mean() - nature[name].mean(), np.sqrt(sum(variances))]
    # Selection narrows the scatter, and a fit's errors allow for more than may be simulated.
    scale = np.sqrt(np.mean(weights * (residual - mean) ** 2))
    row = {"weight": weights.mean() / scale**2, "z": np.average(z, weights=weights)}
    row["error_scale"] = scale
    return row | dict(zip(_BIASES, values, strict=True))


def _distance_variance(search: Search, z: Floats, measurement: Floats, scatter: float) -> Floats:
    sample = replace(
        search.ends.moved_to(z),
        errors_hold_scatter=bool(search.survey and search.survey.sample.errors_hold_scatter),
    )
    sight = sample.line_of_sight_variance(
        *(search.parameters[n][0] for n in ("sigma_v", "sigma_lens"))
    )
    return np.asarray(measurement + scatter**2 + sight + sample.redshift_variance())
