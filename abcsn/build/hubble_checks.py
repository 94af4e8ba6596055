"""What the Hubble residuals of fitted light curves say about their files' conventions."""

from dataclasses import replace

import numpy as np

from abcsn.io.light_curves import LightCurveSet
from abcsn_sim.arrays import Floats
from abcsn_sim.catalogue import Catalogue
from abcsn_sim.model.cosmology import Distances, magnitude_per_velocity
from abcsn_sim.model.parameters import PARAMETERS
from abcsn_sim.model.tripp import tripp_corrected

_SCATTER, _VELOCITY_SCATTER = 0.12, 250.0  # mag and km/s that a right VPEC leaves
_TAIL_FREEDOM = 4  # of Student's t, so that a few outliers decide nothing
_LOWEST_REDSHIFT = 0.003  # below this, a redshift says little of the distance
_DECISIVE_ODDS = 20.0  # that settle a sign which nothing states
_ODDS_AGAINST_STATED = 1000.0  # that cast doubt on a stated sign
_SIGMA_PER_MAD = 1.4826  # a Gaussian's σ over its median absolute deviation
_NEGLIGIBLE_SHIFT = 0.01  # mag between the two signs, for the average supernova
_FAR_FROM_STANDARD = 1.5  # mag; beyond any cosmology, mag_offset or selection effect
_HOW_TO_STATE = (
    "State vpec_sign (--vpec-sign) as 1 if VPEC is positive away from us, or as -1 if it has "
    "SNANA's sign from before v11_02."
)


def checked(curves: LightCurveSet, catalogue: Catalogue) -> LightCurveSet:
    """With each survey's sign of VPEC settled, and notes on it. All objects have been fitted."""
    signs = curves.vpec_sign.copy()
    notes, warnings = list(curves.notes), list(curves.warnings)
    stated = np.nan_to_num(signs)
    for survey, sign in sorted(set(zip(curves.survey.tolist(), stated.tolist(), strict=True))):
        members = (curves.survey == survey) & (stated == sign)
        part, fits = curves.subset(members), catalogue.subset(members)
        name = "" if len(set(curves.survey)) == 1 else f"{survey}: "
        if warning := _brightness_warning(part, fits):
            warnings.append(name + warning)
        if part.velocity.any():
            signs[members], text, is_doubtful = _vpec_sign(part, fits, sign)
            if is_doubtful:
                warnings.append(name + text)
            else:
                notes.append(name + text)
    return replace(curves, vpec_sign=signs, notes=tuple(notes), warnings=tuple(warnings))


def _vpec_sign(curves: LightCurveSet, fits: Catalogue, stated: float) -> tuple[float, str, bool]:
    """The sign, why, and whether it is in doubt. `stated` is 0 if nothing states it."""
    written, reverse = (
        _residuals(replace(curves, vpec_sign=np.full(len(curves), sign)), fits) for sign in (1, -1)
    )
    usable = np.isfinite(written + reverse)
    log_odds = shift = 0.0  # for the sign as written
    if usable.any():
        written, reverse = written[usable], reverse[usable]
        log_odds = _log_odds(written, reverse, _errors(curves, fits)[usable])
        shift = np.abs(written - reverse).mean()
    sign = stated or (-1.0 if log_odds < -np.log(_DECISIVE_ODDS) else 1.0)
    choice = "VPEC is taken as written" if sign > 0 else "VPEC's sign is reversed"
    if stated:
        choice += ", as vpec_sign or the SNANA_VERSION says"
        if sign * log_odds < -np.log(_ODDS_AGAINST_STATED):
            return (
                sign,
                f"{choice}, but the Hubble scatter favours the other. {_HOW_TO_STATE}",
                True,
            )
        return sign, f"{choice}.", False
    if abs(log_odds) > np.log(_DECISIVE_ODDS):
        evidence = f"by the Hubble scatter (Δχ² = {2 * abs(log_odds):.0f})"
        return sign, f"{choice}, {evidence}; the files give no SNANA_VERSION.", False
    choice += (
        ": neither an SNANA_VERSION nor the Hubble scatter gives its sign. The other would move "
        f"distances by {shift:.3f} mag on average."
    )
    if shift < _NEGLIGIBLE_SHIFT:
        return sign, choice, False
    return sign, f"{choice} {_HOW_TO_STATE}", True


def _brightness_warning(curves: LightCurveSet, fits: Catalogue) -> str | None:
    residuals = _residuals(curves, fits)
    if np.isnan(residuals).all() or abs(offset := np.nanmedian(residuals)) < _FAR_FROM_STANDARD:
        return None
    return (
        f"The supernovae are about {abs(offset):.0f} mag {'fainter' if offset > 0 else 'brighter'} "
        "than a Type Ia at their redshifts. Check the redshifts, and the fluxes' zero point (zp, "
        "or ZP_FLUXCAL, which is 31.4 for nJy and 23.9 for µJy)."
    )


def _residuals(curves: LightCurveSet, fits: Catalogue) -> Floats:
    """From the usual cosmology and Tripp relation. NaN for the nearest supernovae."""
    Om, M, alpha, beta = (PARAMETERS[name].usual for name in ("Om", "M", "alpha", "beta"))
    z = curves.z_hd
    modulus = Distances.at(np.maximum(z, _LOWEST_REDSHIFT), curves.z_helio).modulus(Om)
    mB, x1, c = fits.fits[0]
    residuals = tripp_corrected(mB, alpha, x1, beta, c) - M - modulus
    return np.where(z > _LOWEST_REDSHIFT, residuals, np.nan)


def _errors(curves: LightCurveSet, fits: Catalogue) -> Floats:
    """Roughly: they only weigh the supernovae against one another."""
    per_velocity = magnitude_per_velocity(np.maximum(curves.z_cmb, _LOWEST_REDSHIFT))
    from_colour = PARAMETERS["beta"].usual ** 2 * fits["var_c"][0]
    return np.asarray(np.sqrt(_SCATTER**2 + (_VELOCITY_SCATTER * per_velocity) ** 2 + from_colour))


def _log_odds(one: Floats, other: Floats, errors: Floats) -> float:
    """For the first set of residuals against the second, each about its own median."""
    pulls = np.array([(each - np.median(each)) / errors for each in (one, other)])
    # A sample that scatters more than expected under both signs must not seem more certain.
    pulls /= max(_SIGMA_PER_MAD * np.median(np.abs(pulls), axis=1).min(), 1.0)
    first, second = -(_TAIL_FREEDOM + 1) / 2 * np.log1p(pulls**2 / _TAIL_FREEDOM).sum(axis=1)
    return float(first - second)
