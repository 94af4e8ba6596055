"""The supernovae that simulations are conditioned on, and the populations drawn there."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from abcsn_sim.arrays import Floats, Keys
from abcsn_sim.cosmology import COSMOLOGY_PARAMETERS, Distances, magnitude_per_velocity
from abcsn_sim.kernels.layout import Populations

Parameters = Mapping[str, Floats]  # one value for each simulation of a batch

STEP_LOG_MASS = 10.0


@dataclass(frozen=True)
class Sample:
    """What is taken as known about each supernova."""

    z: Floats
    z_helio: Floats
    host_log_mass: Floats | None = None  # NaN where unknown
    mwebv: Floats | None = None
    systematics: Floats | None = None  # F, where F Fᵀ is a covariance between magnitudes
    errors_hold_scatter: bool = False  # velocities and lensing are already in the errors

    def __len__(self) -> int:
        return len(self.z)

    @cached_property
    def distances(self) -> Distances:
        return Distances.at(self.z, self.z_helio)

    @cached_property
    def host_step(self) -> Floats:
        """The multiple of gamma in each magnitude: massive hosts are brighter."""
        if self.host_log_mass is None:
            return np.zeros(len(self))
        step = np.where(self.host_log_mass < STEP_LOG_MASS, 0.5, -0.5)
        return np.asarray(step * np.isfinite(self.host_log_mass))

    def modulus(self, parameters: Parameters) -> Floats:
        """μ[simulation, supernova]."""
        cosmology = {name: parameters[name] for name in COSMOLOGY_PARAMETERS}
        return np.asarray(self.distances.modulus(**cosmology))

    def line_of_sight_variance(self, sigma_v: Floats | float, sigma_lens: Floats | float) -> Floats:
        """The variance in magnitude from peculiar velocities and lensing."""
        velocity = np.multiply.outer(np.square(sigma_v), magnitude_per_velocity(self.z) ** 2)
        lensing = np.multiply.outer(np.square(sigma_lens), self.z**2)
        return np.asarray((velocity + lensing) * (not self.errors_hold_scatter))

    def correlated_offsets(self, keys: Keys) -> Floats | float:
        """Systematic magnitude errors, drawn once for each simulated survey."""
        if self.systematics is None:
            return 0.0
        return normal_rows(keys, self.systematics.shape[1], stream=0) @ self.systematics.T

    def populations(self, parameters: Parameters, offsets: Floats | float = 0.0) -> Populations:
        p = parameters
        magnitude = self.modulus(p) + (p["M"][:, None] + offsets)
        if self.host_log_mass is not None:
            magnitude += np.multiply.outer(p["gamma"], self.host_step)
        variance = self.line_of_sight_variance(p["sigma_v"], p["sigma_lens"])
        variance += p["sigma_int"][:, None] ** 2
        shape = (np.array(p[name], dtype=float) for name in Populations._fields[2:])
        return Populations(magnitude, variance, *shape)


def normal_rows(keys: Keys, length: int, stream: int) -> Floats:
    """One row of standard normal draws for each key."""
    return np.array([np.random.default_rng([key, stream]).standard_normal(length) for key in keys])
