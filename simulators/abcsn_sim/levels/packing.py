"""A model's population, packed into the arrays that kernels read."""

import math
from typing import Any

import numpy as np

from abcsn_sim.arrays import Bools, Floats
from abcsn_sim.kernels import population_layout as names
from abcsn_sim.kernels.population_layout import Populations
from abcsn_sim.model.model import Model, Population, has_two_kinds, in_massive_hosts
from abcsn_sim.model.sample import Parameters, Sample

_SHAPE_PLACES = {
    "mean": [names.CENTRE],
    "mean1": [names.CENTRE],
    "peak": [names.CENTRE],
    "sigma": [names.SIGMA_LOW, names.SIGMA_HIGH],
    "sigma1": [names.SIGMA_LOW, names.SIGMA_HIGH],
    "sigma_low": [names.SIGMA_LOW],
    "sigma_high": [names.SIGMA_HIGH],
    "fraction2": [names.FRACTION2],
    "mean2": [names.MEAN2],
    "sigma2": [names.SIGMA2],
}
# Where the kernels find each quantity. One that a model lacks is zero.
_PLACES = {
    "M": [names.M],
    "offset": [names.OFFSET],
    "alpha": [names.ALPHA],
    "beta": [names.BETA],
    "beta_sigma": [names.BETA_SIGMA],
    "sigma_int": [names.SIGMA_INT],
    "massive_share": [names.MASSIVE_SHARE],
    "ebv_tau": [names.EBV_TAU],
    "rv_mean": [names.RV_MEAN],
    "rv_sigma": [names.RV_SIGMA],
    "contamination": [names.CONTAMINATION],
    "contamination_offset": [names.CONTAMINATION_OFFSET],
    "contamination_sigma": [names.CONTAMINATION_SIGMA],
} | {
    f"{quantity}_{ending}": [first + place for place in places]
    for quantity, first in {"x1": names.X1, "c": names.C}.items()
    for ending, places in _SHAPE_PLACES.items()
}
_UNBOUNDED = (-math.inf, math.inf)


def populations_at(
    model: Model, sample: Sample, values: Parameters, systematics: Floats | float = 0.0
) -> Populations:
    """`systematics` [simulation, supernova] are added to the magnitudes."""
    modulus = model.modulus(sample, values) + systematics
    population = model.population(sample, values)
    sight_variance = sample.line_of_sight_variance(population["sigma_v"], population["sigma_lens"])

    log_z: Floats = np.zeros(2)
    grid_modulus: Floats = np.empty((0, 0))
    if len(sample.true_z):
        log_z, distances = sample.true_z_grid
        grid_modulus = model.cosmology.modulus(distances, values, np)
        knots = sample.true_z.T[:: names.QUANTILES_PER_KNOT, None]
        population = model.population(sample, values, z=knots)

    constant, row, varying = _tabulated(population, modulus.shape)
    defined = _is_finite(constant) & _is_finite(varying.swapaxes(0, 1))
    if len(grid_modulus):
        defined &= _is_finite(grid_modulus)
    if model.formulas.keys() & {"sigma_v", "sigma_lens"}:
        defined &= np.isfinite(sight_variance).all(axis=-1)
    modulus[~defined] = np.nan
    x1_range, c_range = (model.bounds.get(name, _UNBOUNDED) for name in ("x1", "c"))
    return Populations(
        z=np.array(sample.z, dtype=float),
        modulus=modulus,
        sight_variance=_in_full(sight_variance, modulus.shape),
        constant=constant,
        row=row,
        varying=varying,
        x1_range=(float(x1_range[0]), float(x1_range[1])),
        c_range=(float(c_range[0]), float(c_range[1])),
        true_z=sample.true_z,
        log_z_grid=(float(log_z[0]), float(log_z[1] - log_z[0])),
        grid_modulus=grid_modulus,
        has_two_kinds=has_two_kinds(population),
        has_dust="ebv_tau" in population,
        has_templates=model.contaminants_are_templates,
        gaussian=model.is_gaussian(sample, values) and not has_two_kinds(population),
    )


def is_impossible(populations: Populations) -> Bools:
    """[simulation]: its universe never reached these redshifts, or a formula has no value."""
    return np.asarray(~np.isfinite(populations.modulus.sum(axis=1)))


def _tabulated(population: Population, shape: tuple[int, ...]) -> tuple[Floats, Any, Floats]:
    """`constant`, `row` and `varying` of `Populations`, for [simulation, supernova] = `shape`."""
    constant = np.zeros((shape[0], 2, names.QUANTITIES))
    row = np.full((2, names.QUANTITIES), names.CONSTANT)
    rows: dict[int, tuple[int, Floats]] = {}  # by id, so that both kinds of host share a row
    kinds = {names.LOW_MASS_HOST: population}
    if has_two_kinds(population):
        kinds[names.MASSIVE_HOST] = in_massive_hosts(population)
    for host, quantities in kinds.items():
        for name in quantities.keys() & _PLACES.keys():
            value = quantities[name]
            for place in _PLACES[name]:
                if value.ndim < 3 and value.shape[-1:] in ((), (1,)):
                    constant[:, host, place] = value.reshape(-1)
                else:
                    row[host, place] = rows.setdefault(id(value), (len(rows), value))[0]

    knots = max((len(value) for _, value in rows.values() if value.ndim == 3), default=1)
    varying = np.empty((len(rows), *shape, knots))
    for index, value in rows.values():
        np.moveaxis(varying[index], -1, 0)[...] = value
    return constant, row, varying


def _is_finite(by_simulation: Floats) -> Bools:
    axes = tuple(range(1, by_simulation.ndim))
    return np.asarray(np.isfinite(by_simulation).all(axis=axes))


def _in_full(array: Floats, shape: tuple[int, ...]) -> Floats:
    return array if array.shape == shape else np.broadcast_to(array, shape).copy()
