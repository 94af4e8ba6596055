"""How parameters and their values are written, in tables and on axes."""

import math
from collections.abc import Mapping

_SYMBOLS = {
    "Om": r"\Omega_\mathrm{m}",
    "Ok": r"\Omega_k",
    "w": "w",
    "wa": "w_a",
    "H0": "H_0",
    "rd_h": r"r_\mathrm{d} h",
    "Obh2": r"\Omega_\mathrm{b} h^2",
    "M": "M",
    "alpha": r"\alpha",
    "beta": r"\beta",
    "beta_sigma": r"\sigma_\beta",
    "gamma": r"\gamma",
    "sigma_int": r"\sigma_\mathrm{int}",
    "sigma_v": r"\sigma_v",
    "sigma_lens": r"\sigma_\mathrm{lens}",
    "ebv_tau": r"\tau_E",
    "rv_mean": r"\bar{R}_V",
    "rv_sigma": r"\sigma_{R_V}",
    "ebv_tau_massive": r"\tau_E^\mathrm{massive}",
    "rv_mean_massive": r"\bar{R}_V^\mathrm{massive}",
    "rv_sigma_massive": r"\sigma_{R_V}^\mathrm{massive}",
    "contamination": r"f_\mathrm{CC}",
    "contamination_offset": r"\Delta_\mathrm{CC}",
    "contamination_sigma": r"\sigma_\mathrm{CC}",
    "m50": "m_{50}",
    "shift": r"\Delta m_\mathrm{sel}",
}
_OF_A_POPULATION = {
    "mean": r"\langle @ \rangle",
    "sigma": r"\sigma_{@}",
    "peak": r"@^\mathrm{peak}",
    "sigma_low": r"\sigma_{@}^-",
    "sigma_high": r"\sigma_{@}^+",
    "mean1": r"\langle @ \rangle_1",
    "sigma1": r"\sigma_{@,1}",
    "fraction2": "f_{@,2}",
    "mean2": r"\langle @ \rangle_2",
    "sigma2": r"\sigma_{@,2}",
    "drift": r"\mathrm{d}@/\mathrm{d}z",
    "step": r"\Delta @",
    "widening": r"\Delta\ln\sigma_{@}",
}
_SYMBOLS |= {
    f"{quantity}_{ending}": form.replace("@", symbol)
    for quantity, symbol in {"x1": "x_1", "c": "c"}.items()
    for ending, form in _OF_A_POPULATION.items()
}


def symbol_of(name: str) -> tuple[str, str]:
    """A parameter's symbol in LaTeX, and the text that follows it. Either may be empty."""
    survey, _, base = name.rpartition(".")
    if base not in _SYMBOLS:
        return "", name
    return _SYMBOLS[base], f" ({survey})" * bool(survey)


def decimals(row: Mapping[str, float]) -> int:
    """The places that show two digits of a parameter's width."""
    return max(1 - math.floor(math.log10(row["sd"])), 0) if row["sd"] > 0 else 4


def rounded(row: Mapping[str, float]) -> list[str]:
    """The mean, the width and the ends of the 68% interval."""
    return [f"{row[key]:.{decimals(row)}f}" for key in ("mean", "sd", "q16", "q84")]
