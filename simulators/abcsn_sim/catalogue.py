"""A catalogue: data sets of the same supernovae, whose columns are reached by name."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from abcsn_sim.arrays import Bools, Floats
from abcsn_sim.kernels import layout

FITTED = ("mB", "x1", "c")
# A symmetric matrix in (mB, x1, c) is packed as six numbers, for these pairs. PACKED unpacks it.
PAIRS, PACKED = layout.PAIRS, layout.PACKED

_COLUMNS = {
    "mB": layout.MB,
    "x1": layout.X1,
    "c": layout.C,
    "var_mB": layout.VAR_MB,
    "var_x1": layout.VAR_X1,
    "var_c": layout.VAR_C,
    "cov_mB_x1": layout.COV_MB_X1,
    "cov_mB_c": layout.COV_MB_C,
    "cov_x1_c": layout.COV_X1_C,
    # A light curve's fit adds these.
    "t0": layout.T0,
    "var_t0": layout.VAR_T0,
    "chi2": layout.CHI2,
    "ndof": layout.NDOF,
    "mwebv": layout.MWEBV,
    "snr1": layout.SNR1,
    "snr2": layout.SNR2,
    "snr3": layout.SNR3,
    "first_phase": layout.EARLIEST,
    "last_phase": layout.LATEST,
    # Only a simulation knows these.
    "true_mB": layout.TRUE_MB,
    "true_x1": layout.TRUE_X1,
    "true_c": layout.TRUE_C,
    "true_z": layout.TRUE_Z,
    "true_t0": layout.TRUE_T0,
    "true_ebv": layout.TRUE_EBV,
    "true_rv": layout.TRUE_RV,
    "non_ia": layout.NON_IA,
}


@dataclass(frozen=True)
class Catalogue:
    """`catalogue[name]` is an array [data set, supernova], with NaN where none was kept."""

    rows: Floats  # [data set, column, supernova], in the kernels' order; for `abcsn_sim` alone

    @classmethod
    def of_fits(cls, fits: Floats, errors: Floats) -> Self:
        """One data set, from [mB, x1 or c, supernova] and [pair, supernova]."""
        return cls(np.vstack([fits, errors])[None])

    def __len__(self) -> int:
        """The number of data sets."""
        return len(self.rows)

    def __contains__(self, name: str) -> bool:
        return name in _COLUMNS and _COLUMNS[name] < self.rows.shape[1]

    def __getitem__(self, name: str) -> Floats:
        return self.rows[:, _COLUMNS[name]]

    @property
    def fits(self) -> Floats:
        """[data set, mB, x1 or c, supernova]."""
        return self.rows[:, : layout.VAR_MB]

    @property
    def errors(self) -> Floats:
        """The fits' covariance, [data set, pair, supernova]."""
        return self.rows[:, layout.VAR_MB : layout.SALT_COLUMNS]

    @property
    def kept(self) -> Bools:
        """[data set, supernova]."""
        return np.isfinite(self["mB"])
