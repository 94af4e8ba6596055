"""From named parameters to the populations that kernels draw from.

The names that are present choose the model: `x1_peak` makes x1 asymmetric, `ebv_tau` adds dust.
"""

import math
from collections.abc import Mapping

import numpy as np

from abcsn_sim.arrays import Floats
from abcsn_sim.kernels import population_layout
from abcsn_sim.kernels.population_layout import Populations
from abcsn_sim.model.sample import Parameters, Sample, cosmology_of

Bounds = Mapping[str, tuple[float, float]]  # on the true x1 and c

DUST_PARAMETERS = ("ebv_tau", "rv_mean", "rv_sigma")
CONTAMINATION_PARAMETERS = ("contamination", "contamination_offset", "contamination_sigma")


def populations_at(
    sample: Sample, parameters: Parameters, bounds: Bounds, offsets: Floats | float = 0.0
) -> Populations:
    """`offsets` are added to the magnitudes."""
    p, zeros = parameters, np.zeros(len(parameters["M"]))
    magnitude = sample.modulus(p) + (p["M"][:, None] + offsets)
    if sample.host_log_mass is not None:
        magnitude += np.multiply.outer(p["gamma"], sample.host_step)
    variance = sample.line_of_sight_variance(p["sigma_v"], p["sigma_lens"])
    variance += p["sigma_int"][:, None] ** 2
    log_z: Floats = np.zeros(2)
    modulus: Floats = np.empty((0, 0))
    if len(sample.true_z):
        log_z, distances = sample.true_z_grid
        modulus = distances.modulus(**cosmology_of(p))
        magnitude[~np.isfinite(modulus).all(axis=1)] = np.nan
    return Populations(
        z=np.array(sample.z, dtype=float),
        host_step=sample.host_step,
        magnitude=magnitude,
        grey_variance=variance,
        alpha=np.array(p["alpha"], dtype=float),
        beta=np.array(p["beta"], dtype=float),
        beta_sigma=np.array(p.get("beta_sigma", zeros), dtype=float),
        x1=_distribution(p, "x1", bounds),
        c=_distribution(p, "c", bounds),
        dust=_dust(p),
        contamination=np.column_stack([p.get(name, zeros) for name in CONTAMINATION_PARAMETERS]),
        true_z=sample.true_z,
        log_z_grid=(float(log_z[0]), float(log_z[1] - log_z[0])),
        modulus=modulus,
        gaussian=is_gaussian(sample, p, bounds),
    )


def is_gaussian(sample: Sample, parameters: Parameters, bounds: Bounds) -> bool:
    """Whether mB, x1 and c are jointly Gaussian at each observed redshift."""
    special = {"ebv_tau", "contamination", "x1_peak", "c_peak", "x1_fraction2", "c_fraction2"}
    return not (special & parameters.keys() or bounds or len(sample.true_z))


def _distribution(parameters: Parameters, quantity: str, bounds: Bounds) -> Floats:
    table = np.zeros((len(parameters["M"]), population_layout.MOST + 1))
    table[:, population_layout.LEAST :] = bounds.get(quantity, (-math.inf, math.inf))
    for column, endings in {
        population_layout.CENTRE: ("mean", "mean1", "peak"),
        population_layout.SIGMA_LOW: ("sigma", "sigma1", "sigma_low"),
        population_layout.SIGMA_HIGH: ("sigma", "sigma1", "sigma_high"),
        population_layout.SHARE2: ("fraction2",),
        population_layout.MEAN2: ("mean2",),
        population_layout.SIGMA2: ("sigma2",),
        population_layout.DRIFT: ("drift",),
        population_layout.HOST_STEP: ("step",),
        population_layout.WIDENING: ("widening",),
    }.items():
        for ending in endings:
            table[:, column] = parameters.get(f"{quantity}_{ending}", table[:, column])
    return table


def _dust(parameters: Parameters) -> Floats:
    if DUST_PARAMETERS[0] not in parameters:
        return np.empty((0, 2, 3))
    small = [parameters[name] for name in DUST_PARAMETERS]
    massive = [parameters.get(f"{name}_massive", parameters[name]) for name in DUST_PARAMETERS]
    return np.ascontiguousarray(np.transpose([small, massive], (2, 0, 1)), dtype=float)
