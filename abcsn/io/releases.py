"""What each release's tables call each quantity."""

from dataclasses import dataclass
from itertools import combinations

from abcsn.io.table import TextTable

ERRORS = ("mB_err", "x1_err", "c_err")
COVARIANCES = ("cov_mB_x1", "cov_mB_c", "cov_x1_c")
SALT_VALUES = ("mB", "x1", "c", *ERRORS)


@dataclass(frozen=True)
class Format:
    """The file's columns for each quantity, best first."""

    name: str
    columns: dict[str, tuple[str, ...]]

    def column(self, table: TextTable, quantity: str) -> str | None:
        return table.first_of(self.columns.get(quantity, ()))


_HELIOCENTRIC = ("zhel", "z_hel", "zhelio", "z_helio")
_SHARED = {
    "z": ("zHD", "z_HD", "z", "redshift", "zcmb", "z_cmb", *_HELIOCENTRIC),
    "z_helio": _HELIOCENTRIC,
    "mwebv": ("MWEBV",),
    "host_log_mass": ("HOST_LOGMASS", "host_log_mass", "logmass"),
    "fitprob": ("FITPROB",),
    "t0_err": ("t0_err", "PKMJDERR"),
    "is_calibrator": ("IS_CALIBRATOR",),
    "cepheid_mu": ("CEPH_DIST",),
    "ndof": ("NDOF",),
    "first_phase": ("TrestMIN",),
    "last_phase": ("TrestMAX",),
    "z_err": ("z_err", "zCMBERR", "zHELERR"),
    "name": ("CID", "name"),
    **{f"snr{rank}": (f"SNRMAX{rank}",) for rank in (1, 2, 3)},
} | {name: (name,) for name in ("mu", "mu_err", *SALT_VALUES)}
_SHARED |= {
    f"cov_{a}_{b}": (f"cov_{a}_{b}", f"cov_{b}_{a}") for a, b in combinations(SALT_VALUES[:3], 2)
}
_SNANA = {
    "mu_err": ("MUERR_FINAL", "MUERR"),
    "mB_err": ("mBERR",),
    "x1_err": ("x1ERR",),
    "c_err": ("cERR",),
} | {name: (name,) for name in ("x0", "cov_x1_x0", "cov_c_x0")}
_COSMOMC = {
    "mu": ("mb",),
    "mu_err": ("dmb",),
    "mB_err": ("dmb",),
    "x1_err": ("dx1",),
    "c": ("color",),
    "c_err": ("dcolor",),
    "cov_mB_x1": ("cov_m_s",),
    "cov_mB_c": ("cov_m_c",),
    "cov_x1_c": ("cov_s_c",),
    "host_log_mass": ("3rdvar",),
}
PLAIN = Format("plain table", _SHARED)
FITRES = Format("FITRES", _SHARED | _SNANA)
PANTHEON_PLUS = Format("Pantheon+", FITRES.columns | {"mu": ("m_b_corr",), "mu_err": ()})
LCPARAM = Format("lcparam", _SHARED | _COSMOMC)
