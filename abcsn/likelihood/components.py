"""A population as a mixture of Gaussians in the true (mB, x1, c) of each supernova.

Arrays broadcast to [x1 part, c part, dust part, outlier, true redshift, set, supernova].
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import stats
from scipy.special import softmax

from abcsn.likelihood.term import LOG_TWO_PI, Backend, Values
from abcsn_sim.arrays import Floats, Ints
from abcsn_sim.kernels import layout
from abcsn_sim.kernels.population import LEAST_RV
from abcsn_sim.model.population import DUST_PARAMETERS
from abcsn_sim.model.sample import Sample, cosmology_of

LATENT_AXES = (0, 1, 2, 3, 4)
_X1, _C, _DUST, OUTLIER_AXIS, _REDSHIFT = LATENT_AXES
_NODE_STRIDE = 2
_TINY = 1e-12
# Where one-sided distributions are cut, in their scales. A slice of dust that is much wider than
# the scatter of colours leaves ripples in the density, which bias the fit.
_SLICES = {
    "halfnorm": [0.9],
    "expon": [0.15, 0.37, 0.66, 1.02, 1.45, 1.95, 2.52, 3.16, 3.87, 4.65, 5.5],
}

Part = tuple[Any, Any, Any]  # weight, mean and variance


class Components(NamedTuple):
    log_weight: Any
    z: Any
    mean: tuple[Any, ...]
    covariance: tuple[Any, ...]  # in layout order


@dataclass(frozen=True)
class Population:
    sample: Sample

    def components(self, values: Values, backend: Backend) -> Components:
        xp, sample = backend.xp, self.sample
        p = {name: value[:, None] for name, value in values.items()}
        z_weight, z, modulus, cell = self._redshifts(values, xp)
        x1_weight, x1, x1_variance = _along(_X1, _shape(p, "x1", sample.host_step, xp), xp)
        c_weight, c, c_variance = _along(_C, _shape(p, "c", sample.host_step, xp), xp)
        x1 = x1 + self._trend(p, "x1", z)
        c = c + self._trend(p, "c", z)
        outlier_weight, offset, broadening = _along(OUTLIER_AXIS, _outliers(p), xp)
        alpha, beta, log_weight = p["alpha"], p["beta"], xp.log(x1_weight * c_weight + 1e-300)
        mB = modulus + p["gamma"] * sample.host_step + (p["M"] + offset - alpha * x1 + beta * c)
        grey = sample.line_of_sight_variance(values["sigma_v"], values["sigma_lens"]) + cell
        var_mB = grey + (
            p["sigma_int"] ** 2 + broadening + alpha**2 * x1_variance + beta**2 * c_variance
        )
        mB_c = beta * c_variance
        if "ebv_tau" in p:
            dust_weight, ebv, ebv_variance, slope, slope_variance = _along(
                _DUST, self._dust(p, backend), xp
            )
            var_mB = var_mB + p["beta_sigma"] ** 2 * (c**2 + c_variance)
            var_mB = var_mB + slope**2 * ebv_variance + slope_variance * (ebv**2 + ebv_variance)
            mB, c, c_variance = mB + slope * ebv, c + ebv, c_variance + ebv_variance
            mB_c, log_weight = mB_c + slope * ebv_variance, log_weight + xp.log(dust_weight)
        covariance = var_mB, x1_variance, c_variance, -alpha * x1_variance, mB_c, 0.0
        log_weight = log_weight + xp.log(outlier_weight * z_weight + 1e-300)
        return Components(log_weight, z, (mB, x1, c), covariance)

    def _trend(self, p: Values, quantity: str, z: Floats) -> Any:
        terms = {f"{quantity}_drift": z, f"{quantity}_step": self.sample.host_step}
        return sum(p[name] * regressor for name, regressor in terms.items() if name in p)

    def _dust(self, p: Values, backend: Backend) -> list[tuple[Any, ...]]:
        """Each part's weight, and the mean and variance of its E(B-V) and of its R_V + 1.

        As in the simulator, an unknown host has the dust of either kind, with equal chances.
        """
        xp, step = backend.xp, self.sample.host_step
        by_host = [name for name in DUST_PARAMETERS if f"{name}_massive" in p]
        massive_if = [step < 0]
        if by_host and not step.all():
            massive_if.append(step <= 0)
        parts = []
        for massive in massive_if:
            own = {**p, **{n: xp.where(massive, p[f"{n}_massive"], p[n]) for n in by_host}}
            tau, mean, sigma = (own[name] for name in DUST_PARAMETERS)
            reach = xp.minimum((mean - LEAST_RV) / (sigma + _TINY), 10.0)
            mills = inverse_mills(reach, backend.special.log_ndtr(reach), xp)
            slope = mean + sigma * mills + 1, sigma**2 * (1 - mills * (mills + reach))
            parts += [(*ebv, *slope) for ebv in _scaled("expon", 1 / len(massive_if), 0.0, tau)]
        return parts

    def _redshifts(self, values: Values, xp: Any) -> tuple[Any, Any, Any, Any]:
        """Each node's weight, true redshift and modulus, and the variance within its cell."""
        sample, cosmology = self.sample, cosmology_of(values)
        modulus = sample.distances.modulus(**cosmology, xp=xp)
        if not len(sample.true_z):
            return 1.0, sample.z, modulus, 0.0
        weight, z, cell, below, fraction = self._nodes
        grid = sample.true_z_grid[1].modulus(**cosmology, xp=xp)
        at_nodes = xp.swapaxes(
            grid[:, below] * (1 - fraction) + grid[:, below + 1] * fraction, 0, 1
        )
        return weight, z, modulus + at_nodes[1:] - at_nodes[:1], cell

    @cached_property
    def _nodes(self) -> tuple[Floats, Floats, Floats, Ints, Floats]:
        """The last two place the observed redshifts, and then the nodes, on the sample's grid."""
        sample, step = self.sample, _NODE_STRIDE * layout.DEVIATE_STEP
        z = sample.true_z.T[_NODE_STRIDE:-_NODE_STRIDE:_NODE_STRIDE]
        deviates = step * (np.arange(len(z)) - (len(z) - 1) / 2)
        # The cells' own variance is taken out of the weights', so that the total is right.
        weight = softmax(-(deviates**2) / 2 / (1 - step**2 / 12))
        log_z, distances = sample.true_z_grid
        position = np.interp(np.log(np.vstack([sample.z, z])), log_z, np.arange(len(log_z)))
        cell = np.gradient(np.interp(np.log(z), log_z, distances.modulus(Om=0.3)), axis=0) ** 2 / 12
        below = position.astype(np.int64)
        return weight[:, None, None], z[:, None], cell[:, None], below, position - below


def inverse_mills(deviate: Any, log_chance: Any, xp: Any) -> Any:
    return xp.exp(-0.5 * (deviate**2 + LOG_TWO_PI) - log_chance)


def _along(axis: int, parts: Sequence[tuple[Any, ...]], xp: Any) -> list[Any]:
    """The weights, means and variances, with the parts on one latent axis."""
    shape = [len(parts) if other == axis else 1 for other in LATENT_AXES]
    stacks = [
        xp.stack(xp.broadcast_arrays(xp.ones((1, 1)), *map(xp.asarray, column))[1:])
        for column in zip(*parts, strict=True)
    ]
    return [stack.reshape(*shape, *stack.shape[1:]) for stack in stacks]


def _shape(p: Values, quantity: str, host_step: Floats, xp: Any) -> list[Part]:
    own = {
        name.partition("_")[2]: value
        for name, value in p.items()
        if name.startswith(f"{quantity}_")
    }
    if "widening" in own:
        factor = xp.exp(-own["widening"] * host_step)
        own |= {name: factor * value for name, value in own.items() if name.startswith("sigma")}
    first = 1 - own.get("fraction2", 0.0)
    if "peak" in own:
        low, high = own["sigma_low"] + _TINY, own["sigma_high"] + _TINY
        parts = _scaled("halfnorm", first * low / (low + high), own["peak"], -low)
        parts += _scaled("halfnorm", first * high / (low + high), own["peak"], high)
    else:
        number = "1" if "mean1" in own else ""
        parts = [(first, own[f"mean{number}"], own[f"sigma{number}"] ** 2)]
    if "fraction2" in own:
        parts.append((own["fraction2"], own["mean2"], own["sigma2"] ** 2))
    return parts


def _outliers(p: Values) -> list[Part]:
    if "contamination" not in p:
        return [(1.0, 0.0, 0.0)]
    share = p["contamination"]
    return [
        (1 - share, 0.0, 0.0),
        (share, p["contamination_offset"], p["contamination_sigma"] ** 2),
    ]


def _scaled(distribution: str, weight: Any, start: Any, scale: Any) -> list[Part]:
    return [(weight * w, start + scale * m, scale**2 * v) for w, m, v in _gaussians(distribution)]


@cache
def _gaussians(distribution: str) -> list[Part]:
    """One Gaussian for each slice of a one-sided distribution, with that slice's moments."""
    points = getattr(stats, distribution).ppf((np.arange(20_000) + 0.5) / 20_000)
    slices = np.split(points, np.searchsorted(points, _SLICES[distribution]))
    return [(len(part) / len(points), part.mean(), part.var()) for part in slices]
