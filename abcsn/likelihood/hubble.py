"""χ² on a Hubble diagram, with the magnitude offset marginalised.

The model differs from a reference cosmology by a smooth function of redshift, which its values at
a few nodes fix. So the covariance is factorised once, and an evaluation never sees the supernovae.
"""

from dataclasses import replace
from typing import Any, Literal

import numpy as np
from numpy.polynomial import chebyshev

from abcsn.likelihood.term import LOG_TWO_PI, Backend, Term, Values
from abcsn_sim.arrays import Floats
from abcsn_sim.levels.distance import HubbleDiagram
from abcsn_sim.model.cosmology import Distances
from abcsn_sim.model.sample import cosmology_of

Errors = Literal["full", "diagonal", "none"]

_NODES = 32


def hubble_term(
    diagram: HubbleDiagram, moduli: Floats, errors: Errors = "full", M: float | None = None
) -> Term:
    """With no errors this is least squares, whose unknown scatter is marginalised too.

    If the moduli assume a magnitude `M`, their offset is the parameter M less that.
    """
    sample, count = diagram.sample, len(moduli)
    if errors != "full":
        error = np.ones(count) if errors == "none" else np.sqrt(diagram.variance)
        diagram = replace(diagram, sample=replace(sample, systematics=None), error=error)
    half_range, places = np.log1p(sample.z.max()) / 2, chebyshev.chebpts1(_NODES)
    nodes = Distances.at(np.expm1((places + 1) * half_range))
    spread = chebyshev.chebvander(np.log1p(sample.z) / half_range - 1, _NODES - 1)
    spread = spread @ np.linalg.inv(chebyshev.chebvander(places, _NODES - 1))
    spread[diagram.is_calibrator] = 0
    reference = nodes.modulus(Om=0.3)  # any hidden Δμ is in the diagram's own reference
    columns = np.column_stack([np.ones(count), spread, moduli - diagram.reference])
    triangle = np.asarray(np.linalg.qr(diagram.whiten(columns), mode="r"))
    # The first row belongs to the offset, so leaving it out marginalises that.
    dropped = int(M is None)
    design, target, size = triangle[dropped:, 1:-1], triangle[dropped:, -1], count - dropped
    constant = diagram.log_determinant + size * LOG_TWO_PI + dropped * np.log(triangle[0, 0] ** 2)

    def chi2(values: Values, xp: Any = np) -> Any:
        change = nodes.modulus(**cosmology_of(values), xp=xp) - reference
        change = change if M is None else change + (values["M"] - M)[:, None]
        return ((change @ design.T - target) ** 2).sum(axis=1)

    def log_likelihood(values: Values, backend: Backend) -> Any:
        squares = chi2(values, backend.xp)
        if errors == "none":
            squares = size * (backend.xp.log(squares / size) + 1)
        return -0.5 * (squares + constant)

    if errors == "none":
        return Term(log_likelihood, count, _NODES, marginalised=1 + dropped)
    return Term(log_likelihood, count, _NODES, chi2, marginalised=dropped)
