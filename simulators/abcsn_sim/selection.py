"""Selection functions and cuts."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri

from abcsn_sim.arrays import Floats
from abcsn_sim.kernels import layout
from abcsn_sim.kernels.layout import Filters

Cuts = Mapping[str, tuple[float, float]]

_VALUE_COLUMNS = {"mB": layout.MB, "x1": layout.X1, "c": layout.C}
_ERROR_COLUMNS = {
    "mB_err": layout.VAR_MB,
    "x1_err": layout.VAR_X1,
    "c_err": layout.VAR_C,
    "t0_err": layout.VAR_T0,
}


@dataclass(frozen=True)
class Probit:
    """P = Φ((m50 - m) / width), where m is the true peak in `band`, or else the measured mB."""

    m50: float
    width: float
    band: str | None = None


@dataclass(frozen=True)
class EfficiencyTable:
    """Efficiency against the true peak magnitude in one band. Its end values hold beyond it."""

    band: str
    magnitudes: Floats
    efficiencies: Floats


Selection = Probit | EfficiencyTable | None


def make_filters(
    selection: Selection, cuts: Cuts, bands: tuple[str, ...] = (), max_epochs: int = 0
) -> Filters:
    """Selection and cuts as the kernels take them. A cut on redshift has no part here."""
    bounds = np.tile([-np.inf, np.inf], (layout.VAR_T0 + 1, 1))
    for name, limits in cuts.items():
        if name in _VALUE_COLUMNS:
            bounds[_VALUE_COLUMNS[name]] = limits
        elif name in _ERROR_COLUMNS:
            bounds[_ERROR_COLUMNS[name]] = np.square(np.maximum(limits, 0))
    probabilities = np.clip(cuts.get("fitprob", (0.0, 1.0)), 0, 1)[::-1]
    freedom = np.maximum(np.arange(max_epochs + 1), 1)[:, None]
    probit = selection if isinstance(selection, Probit) else Probit(np.inf, 1.0)
    table = selection if isinstance(selection, EfficiencyTable) else None
    return Filters(
        band=bands.index(selection.band) if selection and selection.band else -1,
        m50=float(probit.m50),
        width=float(probit.width),
        magnitudes=np.array(table.magnitudes if table else [], dtype=float),
        efficiencies=np.array(table.efficiencies if table else [], dtype=float),
        bounds=bounds,
        chi2_bounds=np.ascontiguousarray(chdtri(freedom, probabilities)),
    )
