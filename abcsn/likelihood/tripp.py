"""χ² on mB, x1 and c through Tripp's relation. Its errors depend on α, β and the scatter."""

from typing import Any

import numpy as np

from abcsn.likelihood.hubble import Errors
from abcsn.likelihood.term import LOG_TWO_PI, Backend, Term, Values, shared_offsets, strongest
from abcsn_sim.arrays import Floats
from abcsn_sim.kernels import layout
from abcsn_sim.model.sample import Sample, cosmology_of

_USUAL_VARIANCE = 0.1**2


def tripp_factors(alpha: Any, beta: Any, xp: Any = np) -> Any:
    """What multiplies each packed variance or covariance of (mB, x1, c) in that of μ."""
    factors = 1 + 0 * alpha, alpha**2, beta**2, 2 * alpha, -2 * beta, -2 * alpha * beta
    return xp.stack([xp.asarray(factor) for factor in factors], axis=-1)


def tripp_term(
    sample: Sample,
    catalogue: Floats,
    matrices: Floats | None,
    errors: Errors,
    log_determinant: bool = False,
) -> Term:
    """`matrices` [pair, supernova, supernova] are covariances of mB, x1 and c, in layout order.

    ln L is -χ²/2, or with `log_determinant` the Gaussian density of the residuals. That treats the
    measured x1 and c as exact, and so favours the smaller errors of a low α and β.
    """
    mB, x1, c = catalogue[: layout.VAR_MB]
    packed, count = catalogue[layout.VAR_MB : layout.SALT_COLUMNS], len(sample)
    root = strongest(sample.systematics, packed[0] + _USUAL_VARIANCE)
    known = sample.redshift_variance()

    def parts(values: Values, xp: Any) -> tuple[Any, Any]:
        """χ² and ln det C."""
        p = {name: value[:, None] for name, value in values.items()}
        model = sample.distances.modulus(**cosmology_of(values), xp=xp) + p["M"]
        residual = mB + p["alpha"] * x1 - p["beta"] * c - p["gamma"] * sample.host_step - model
        variance = p["sigma_int"] ** 2 + xp.zeros(count)
        if errors != "none":
            factors = tripp_factors(values["alpha"], values["beta"], xp)
            sight = sample.line_of_sight_variance(p["sigma_v"], p["sigma_lens"])
            variance = variance + factors @ packed + sight + known
        if errors == "full" and matrices is not None:
            covariance = xp.tensordot(factors, matrices, 1) + variance[:, None] * xp.eye(count)
            return _dense(covariance, residual, xp)
        if errors == "diagonal":
            variance = variance + sample.systematic_variance()
        chi2, log_det = (residual**2 / variance).sum(axis=1), xp.log(variance).sum(axis=1)
        if errors == "full" and root is not None:
            fall, rise = shared_offsets(root, residual / variance, 1 / variance, xp)
            return chi2 - fall, log_det + rise
        return chi2, log_det

    def log_likelihood(values: Values, backend: Backend) -> Any:
        chi2, log_det = parts(values, backend.xp)
        if log_determinant:
            return -0.5 * (chi2 + log_det + count * LOG_TWO_PI)
        return -0.5 * chi2

    cost = count * (count if matrices is not None else 1 if root is None else root.shape[1])
    return Term(log_likelihood, count, cost, lambda values: parts(values, np)[0])


def _dense(covariance: Any, residual: Any, xp: Any) -> tuple[Any, Any]:
    """One factorisation gives both, since a Cholesky factor's last row solves for the border."""
    border = xp.concatenate([residual, xp.full((len(residual), 1), 1e30)], axis=1)
    upper = xp.concatenate([covariance, residual[:, :, None]], axis=2)
    try:
        factor = xp.linalg.cholesky(xp.concatenate([upper, border[:, None]], axis=1))
    except np.linalg.LinAlgError:
        return xp.full(len(residual), xp.nan), 0.0
    diagonal = xp.diagonal(factor, axis1=1, axis2=2)[:, :-1]
    return (factor[:, -1, :-1] ** 2).sum(axis=1), 2 * xp.log(diagonal).sum(axis=1)
