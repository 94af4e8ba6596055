"""A survey's cadence and noise, from its real light curves."""

from collections import Counter
from dataclasses import replace

import numpy as np
from scipy.optimize import least_squares

from abcsn.io.light_curves.curves import UNNAMED, LightCurveSet
from abcsn_sim.arrays import Floats
from abcsn_sim.survey.cadence import Cadence, CadenceEntry
from abcsn_sim.survey.noise import flux_per_electron

# How far the logarithm of each term may stray from its band's usual value, from visit to visit.
_SKY_SPREAD, _SOURCE_SPREAD, _KNOWN_SOURCE_SPREAD = 1.0, 0.3, 0.1
_SHARING_STEPS = 10
_ROWS_FITTED = 5000


def cadence_from(curves: LightCurveSet, targeted: bool) -> Cadence:
    """One entry for each light curve, whose noise gives the quoted errors at the measured fluxes.

    A `targeted` survey's entries keep their redshifts and peak dates. Otherwise each field has
    the same area, however many supernovae were found in it.
    """
    noise = _noise_terms(curves)
    entries = [_entry(curves, i, noise) for i in range(len(curves))]
    if targeted:
        entries = [
            replace(entry, redshift=float(curves.z_helio[i]), peak_time=_peak_time(curves, i))
            for i, entry in enumerate(entries)
        ]
    else:
        found = Counter(entry.field_names[0] for entry in entries)
        entries = [replace(entry, weight=1 / found[entry.field_names[0]]) for entry in entries]
    survey, *others = set(curves.survey.tolist())
    name = None if others or survey == UNNAMED else survey
    return Cadence(curves.bands, tuple(entries), name=name, notes=curves.warnings)


def _entry(curves: LightCurveSet, i: int, noise: Floats) -> CadenceEntry:
    rows = curves.rows_of(i)
    fields = curves.field[rows].tolist()
    names = tuple(name for name, _ in Counter(fields).most_common())
    sky, poisson, floor = noise[:, rows]
    return CadenceEntry(
        time=curves.time[rows],
        band=curves.band_index[rows],
        sky_variance=sky,
        flux_per_electron=poisson,
        zero_point_error=2.5 * np.log10(1 + np.sqrt(floor)),
        field=np.array([names.index(field) for field in fields]),
        field_names=names,
        mwebv=float(np.nan_to_num(curves.mwebv[i])),
    )


def _peak_time(curves: LightCurveSet, i: int) -> float:
    rows = curves.rows_of(i)
    brightest = curves.time[rows][(curves.flux[rows] - 2 * curves.flux_error[rows]).argmax()]
    return float(np.nan_to_num(curves.peak_time[i]) or brightest)  # headers write 0 for unknown


def _noise_terms(curves: LightCurveSet) -> Floats:
    """[(sky, Poisson, floor), row], where variance = sky + Poisson·flux + floor·flux²."""
    poisson = flux_per_electron(curves.gain, curves.zero_point)
    flux, variance = np.maximum(curves.flux, 0), curves.flux_error**2
    groups = 2 * curves.band_index + np.isfinite(poisson)
    terms = np.empty((3, len(flux)))
    for group in np.unique(groups):
        rows, known = groups == group, group % 2
        usual = _usual_terms(flux[rows], variance[rows], poisson[rows] if known else None)
        spread = _KNOWN_SOURCE_SPREAD if known else _SOURCE_SPREAD
        terms[:, rows] = _matched_terms(usual, flux[rows], variance[rows], spread)
    return terms


def _usual_terms(flux: Floats, variance: Floats, poisson: Floats | None) -> Floats:
    """A robust fit to one band. Where depths are known, the sky term follows them."""
    typical = float(np.median(variance))
    depth = np.ones_like(flux) if poisson is None else poisson / np.median(poisson)
    sample = slice(None, None, 1 + len(flux) // _ROWS_FITTED)

    def terms(logarithms: Floats, rows: slice) -> Floats:
        sky, shot, floor = np.exp(logarithms)
        shots = shot * depth[rows] if poisson is None else poisson[rows]
        return np.array([sky * depth[rows], shots, np.full(len(shots), floor)])

    def misfit(logarithms: Floats) -> Floats:
        sky, shots, floor = terms(logarithms, sample)
        model = sky + flux[sample] * (shots + floor * flux[sample])
        # The weak pull settles a term that the range of fluxes leaves open.
        return np.asarray(np.r_[np.log(model / variance[sample]), 0.02 * (logarithms - start)])

    bright = float(max(np.quantile(flux, 0.9), np.sqrt(typical)))
    start = np.log([typical / 2, 0.1 * typical / bright, 1e-5])
    bounds = start - 20, start + 20
    best = least_squares(misfit, start, bounds=bounds, loss="soft_l1", f_scale=0.3).x
    return terms(best, slice(None))


def _matched_terms(usual: Floats, flux: Floats, variance: Floats, spread: float) -> Floats:
    """The likeliest factors on each row's sky and source terms that give its quoted variance."""
    parts = np.array([usual[0], flux * (usual[1] + flux * usual[2])])
    freedom = np.array([[_SKY_SPREAD], [spread]]) ** 2
    logarithms = np.zeros_like(parts)
    for _ in range(_SHARING_STEPS):
        scaled = parts * np.exp(logarithms)
        shares = scaled / scaled.sum(axis=0)
        wanted = np.log(variance / scaled.sum(axis=0)) + (shares * logarithms).sum(axis=0)
        logarithms = freedom * shares * wanted / (freedom * shares**2).sum(axis=0)
    factors = np.exp(logarithms)
    factors *= variance / (parts * factors).sum(axis=0)
    return np.asarray(usual * factors[[0, 1, 1]])
