"""The arrays that describe a population to the kernels."""

from typing import NamedTuple

from abcsn_sim.arrays import Floats

# Columns of the distribution of x1 or c.
CENTRE, SIGMA_LOW, SIGMA_HIGH, SHARE2, MEAN2, SIGMA2 = range(6)
DRIFT, HOST_STEP, WIDENING, LEAST, MOST = range(6, 11)


class Populations(NamedTuple):
    """What supernovae are drawn from, for each simulation of a batch."""

    z: Floats  # [supernova], as observed
    host_step: Floats  # [supernova]: +½ for a small host, -½ for a massive one, 0 if unknown
    magnitude: Floats  # [simulation, supernova], the mean mB at x1 = c = 0
    grey_variance: Floats  # [simulation, supernova]
    alpha: Floats
    beta: Floats
    beta_sigma: Floats
    x1: Floats  # [simulation, column of a distribution]
    c: Floats
    dust: Floats  # [simulation, (small host, massive host), (mean E(B-V), R_V, its σ)]
    contamination: Floats  # [simulation, (share, offset, σ)]
    true_z: Floats  # [supernova, deviate]; empty if redshifts are exact
    log_z_grid: tuple[float, float]  # the start and step of `modulus`
    modulus: Floats  # [simulation, ln z]
    gaussian: bool  # none of skew, bounds, mixtures, dust or redshift errors


class Drawn(NamedTuple):
    """One supernova of a population. Its mB and c are those before its host's dust."""

    z: float  # cosmological and true
    mB: float
    x1: float
    c: float
    ebv: float
    rv: float
    non_ia: bool
