"""Dates of observations: Julian dates, and mistyped ones."""

import numpy as np

from abcsn_sim.arrays import Bools, Floats, Ints

FAR_DATE = "is years from all the others. Correct it, or remove the visit"
_MJD_ZERO = 2_400_000.5
# Days. A longer gap between a field's visits means that a date has a lost or wrong first digit.
_LONGEST_GAP = 20 * 365.25
# Up to this many nights, this many days from all others, are suspect. A skipped season is shorter.
_LONE_GAP, _LONE_NIGHTS = 2 * 365.25, 2
_FEWEST_NIGHTS = 8  # in a file with fewer, nothing stands out from "the others"


def as_mjd(dates: Floats) -> Floats:
    """Dates in days, of any shape, as MJD. Those large enough to be Julian dates are converted."""
    return np.where(dates > _MJD_ZERO, dates - _MJD_ZERO, dates)


def stray_dates(time: Floats, place: Ints) -> Bools:
    """Which finite MJDs [row] are far from the others. `place` [row] numbers fields or objects."""
    stray = np.zeros(len(time), bool)
    if not len(time) or np.ptp(time) <= _LONE_GAP:
        return stray
    first, last = np.full(place.max() + 1, np.inf), np.full(place.max() + 1, -np.inf)
    np.minimum.at(first, place, time)
    np.maximum.at(last, place, time)
    for index in np.flatnonzero(last - first > _LONGEST_GAP):
        rows = np.flatnonzero(place == index)
        group = _date_groups(time[rows], _LONGEST_GAP)
        stray[rows] = group != np.bincount(group).argmax()
    lone = np.isin(np.floor(time), _lone_nights(np.unique(np.floor(time[~stray]))))
    # A field or supernova with only such dates is no error: it was observed in another year.
    return np.asarray(stray | (lone & (last - first > _LONE_GAP)[place]))


def _date_groups(time: Floats, gap: float) -> Ints:
    """Each date's group, where a gap of over `gap` days begins a new group."""
    ordered = np.sort(time)
    return np.searchsorted(ordered[1:][np.diff(ordered) > gap], time, "right")


def _lone_nights(nights: Floats) -> Floats:
    """The few nights that lie before or after the rest, by over half of the rest's span."""
    group = _date_groups(nights, _LONE_GAP)
    rest = nights[np.bincount(group)[group] > _LONE_NIGHTS]
    if len(rest) < _FEWEST_NIGHTS:
        return nights[:0]
    margin = np.ptp(rest) / 2
    return np.asarray(nights[(nights < rest[0] - margin) | (nights > rest[-1] + margin)])
