"""Draw one supernova from a population."""

import math

from abcsn_sim.arrays import Floats
from abcsn_sim.kernels import layout, population_layout
from abcsn_sim.kernels.jit import inlined
from abcsn_sim.kernels.layout import Truth
from abcsn_sim.kernels.population_layout import Drawn, Populations
from abcsn_sim.kernels.random import Key, normal, normal_below, split, uniform

LEAST_RV = 0.4  # as in Pantheon+'s simulations
_MOST_REDRAWS = 1000

_X1, _C, _GREY, _Z, _BETA, _HOST, _EBV, _RV, _NON_IA, _NON_IA_SCATTER = range(10)


@inlined
def on_grid(table: Floats, row: int, position: float) -> float:
    """Interpolate linearly along one row, holding its ends."""
    position = min(max(position, 0.0), table.shape[1] - 1.000001)
    low = int(position)
    return float(table[row, low] + (position - low) * (table[row, low + 1] - table[row, low]))


@inlined
def trend(shape: Floats, s: int, z: float, host_step: float) -> float:
    """How far redshift and host move a distribution."""
    return float(
        shape[s, population_layout.DRIFT] * z + shape[s, population_layout.HOST_STEP] * host_step
    )


@inlined
def widening(shape: Floats, s: int, host_step: float) -> float:
    """What the host multiplies a distribution's widths by."""
    logarithm = shape[s, population_layout.WIDENING]
    return math.exp(-logarithm * host_step) if logarithm else 1.0


@inlined
def _unbounded(shape: Floats, s: int, factor: float, key: Key) -> float:
    deviate = factor * normal(key, 0)
    if (
        shape[s, population_layout.SHARE2] > 0
        and uniform(key, 1) < shape[s, population_layout.SHARE2]
    ):
        return float(
            shape[s, population_layout.MEAN2] + shape[s, population_layout.SIGMA2] * deviate
        )
    low, high = shape[s, population_layout.SIGMA_LOW], shape[s, population_layout.SIGMA_HIGH]
    if low == high:
        return float(shape[s, population_layout.CENTRE] + low * deviate)
    # The density is continuous at the peak, so each side's share follows its width.
    width = -low if uniform(key, 2) * (low + high) < low else high
    return float(shape[s, population_layout.CENTRE] + width * abs(deviate))


@inlined
def _draw_value(shape: Floats, s: int, z: float, host_step: float, key: Key) -> float:
    """x1 or c; NaN if the distribution lies outside its bounds."""
    offset, factor = trend(shape, s, z, host_step), widening(shape, s, host_step)
    for attempt in range(_MOST_REDRAWS):
        value = offset + _unbounded(shape, s, factor, split(key, attempt))
        if shape[s, population_layout.LEAST] <= value <= shape[s, population_layout.MOST]:
            return value
    return math.nan


@inlined
def _draw_dust(dust: Floats, s: int, host_step: float, key: Key) -> tuple[float, float]:
    """E(B-V) and R_V. An unknown host is of either kind."""
    host = int(uniform(key, _HOST) > 0.5 + host_step)
    mean_ebv, mean_rv, rv_sigma = dust[s, host, 0], dust[s, host, 1], dust[s, host, 2]
    deviate = normal_below((mean_rv - LEAST_RV) / rv_sigma, split(key, _RV))
    return -mean_ebv * math.log(uniform(key, _EBV)), mean_rv - rv_sigma * deviate


@inlined
def _modulus(populations: Populations, s: int, z: float) -> float:
    start, step = populations.log_z_grid
    return on_grid(populations.modulus, s, (math.log(z) - start) / step)


@inlined
def _is_non_ia(populations: Populations, s: int, key: Key) -> bool:
    share = populations.contamination[s, 0]
    return bool(share > 0 and uniform(key, _NON_IA) < share)


@inlined
def draw_supernova(populations: Populations, s: int, i: int, key: Key) -> Drawn:
    z, host_step = populations.z[i], populations.host_step[i]
    mB = populations.magnitude[s, i]
    if len(populations.true_z):
        position = (normal(key, _Z) + layout.MOST_DEVIATE) / layout.DEVIATE_STEP
        z = on_grid(populations.true_z, i, position)
        mB += _modulus(populations, s, z) - _modulus(populations, s, populations.z[i])
    x1 = _draw_value(populations.x1, s, z, host_step, split(key, _X1))
    c = _draw_value(populations.c, s, z, host_step, split(key, _C))
    beta, ebv, rv = populations.beta[s], 0.0, 1.0
    if len(populations.dust):
        beta += populations.beta_sigma[s] * normal(key, _BETA)
        ebv, rv = _draw_dust(populations.dust, s, host_step, key)
    mB += beta * c - populations.alpha[s] * x1
    mB += math.sqrt(populations.grey_variance[s, i]) * normal(key, _GREY)
    non_ia = _is_non_ia(populations, s, key)
    if non_ia:
        offset, sigma = populations.contamination[s, 1], populations.contamination[s, 2]
        mB += offset + sigma * normal(key, _NON_IA_SCATTER)
    return Drawn(z, mB, x1, c, ebv, rv, non_ia)


@inlined
def reddened(truth: Drawn | Truth) -> tuple[float, float]:
    """mB and c behind the host's dust."""
    return truth.mB + (truth.rv + 1) * truth.ebv, truth.c + truth.ebv
