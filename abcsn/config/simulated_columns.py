"""The columns of a data file that a level simulates, and so cannot take as known."""

import re

from abcsn.io.column_names import ERRORS, PLAIN, plain_name

# Plain names of what each level simulates, with or without SNANA's prefix for a true value.
_BRIGHTNESS = (
    r"mu|mush0es|mucorr?|distmod|distancemodulus|mb|mbcorr|x0|absmag|m0dif|chi2(beams)?"
    r"|(abs)?(mu|hubble)?(res|resid|residuals?|pull)|hr|deltamu"
)
_FITTED = rf"{_BRIGHTNESS}|x1|stretch|c|colou?r|av|rv|biascor(mu|mb|x1|c)"
_ERRORS = "|".join(plain_name(name) for error in ERRORS for name in PLAIN.columns[error])
_QUALITY = (
    rf"{_ERRORS}|(x0|t0|pkmjd)err|muerr(raw|renorm|final)?|cov(mb|x0|x1|c)\w+"
    r"|fitprob|fitchi2|ndof|trest(min|max)|snr(max|sum)?\d?"
)
# The classifiers are those of DES-SN5YR, and the errors those of Pantheon+.
_ALSO_FROM_THE_FIT = (
    r"(sim)?(pkmjd|t0)|mumodel|biascor\w*|prob(ia|cc|scone|snirf|snn)\w*"
    r"|(mbcorr|mush0es)err(diag|raw)"
)
_SIMULATED = {"distance": _BRIGHTNESS, "catalogue": _FITTED, "light-curve": f"{_FITTED}|{_QUALITY}"}


def names_a_simulated_quantity(column: str, level: str) -> bool:
    return bool(re.fullmatch(f"(sim)?({_SIMULATED[level]})", plain_name(column)))


def names_a_fitted_quantity(column: str) -> bool:
    """Whether it comes from the light curve, or is a simulation's truth about one."""
    name = plain_name(column)
    is_fit = names_a_simulated_quantity(column, "light-curve")
    return is_fit or bool(re.fullmatch(_ALSO_FROM_THE_FIT, name))


def unsimulated_cut(level: str) -> str:
    advice = "use `cuts`"
    if level == "distance":
        advice = 'cut on z, or use `cuts` at level = "catalogue"'
    return f"would cut the data but not the simulations, and so bias the result; {advice}"
