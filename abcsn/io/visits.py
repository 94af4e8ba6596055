"""Cadences from a plain table of visits, or from either kind of file."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from abcsn.cache import cached
from abcsn.errors import InputError, some_of
from abcsn.files import read_start
from abcsn.io.dates import FAR_DATE, as_mjd, stray_dates
from abcsn.io.simlib import read_simlib
from abcsn.io.table import Header, TextTable, read_table
from abcsn_sim.arrays import Floats, Ints
from abcsn_sim.survey import noise
from abcsn_sim.survey.cadence import Cadence, CadenceEntry

# Of a column's names, the first that the table has is read.
_TIME = ("mjd", "observationstartmjd", "expmjd", "obsmjd", "time", "jd")
_BAND = ("band", "filter", "flt", "bandpass")
_DEPTH = ("depth", "m5", "fivesigmadepth", "maglim", "maglimit", "limmag")
_ZERO_POINT = ("zp", "zpt", "zeropoint", "zero_point", "zeropt")
_SYSTEM = ("zpsys", "magsys", "zpmagsys")
_FIELD = ("field", "fieldid", "field_id", "field_name", "fieldname", "libid")
_MWEBV = ("mwebv", "mw_ebv", "ebv_mw", "ebv")
_RA, _DEC = ("ra", "fieldra"), ("dec", "decl", "fielddec")

VISITS = Header(
    (_TIME, _BAND),
    "neither a SIMLIB nor a table of visits, whose header is 'mjd band depth' or "
    "'time band skynoise zp gain'",
)
# The names of columns that may mark a visit or an epoch as bad.
QUALITY_COLUMN = re.compile(
    r"FLAG|MASK|QUALITY|BAD|GOOD|VALID|REJECT|OUTLIER|IGNORE|UPPER_?LIM|^U_?LIM|^IS_?LIM|^USED?$",
    re.IGNORECASE,
)
_SIMLIB_KEY = re.compile(r"\n[ \t]*+(LIBID:|S:|BEGIN[ \t]+LIBGEN)", re.IGNORECASE)
_MAGNITUDES = (5.0, 50.0)  # the range of a depth or a zero point
_DATES = (-1e7, 1e7)  # wide enough for Julian dates
_ONE_ELECTRON_BELOW_DEPTH = 7.5  # magnitudes: a 5σ source gives 1,000 electrons
_WIDEST_FIELD = 5.0  # degrees from a field's first pointing


def is_simlib(text: str) -> bool:
    return bool(_SIMLIB_KEY.search(f"\n{text}"))


def read_cadence(path: Path) -> Cadence:
    """A SIMLIB or a table of visits, told apart by their content."""
    if is_simlib(read_start(path)):
        return cached(read_simlib, path)
    return visits_cadence(read_table(path, VISITS))


def visits_cadence(table: TextTable) -> Cadence:
    """A cadence with an entry for each field, or a single entry if there is no field column."""
    time_name, band_name = table.first_of(_TIME), table.first_of(_BAND)
    if not time_name or not band_name:
        raise InputError(f"{table.path}: {VISITS.if_missing}")
    time = as_mjd(_numbers_between(table, time_name, *_DATES))
    band, bands = _labels(table, band_name)
    sky_variance, flux_per_electron = _noise(table)
    mwebv_name = table.first_of(_MWEBV)
    mwebv = _numbers_between(table, mwebv_name, 0, 100) if mwebv_name else np.zeros(len(table))
    field_name = table.first_of(_FIELD)
    field, fields = _labels(table, field_name) if field_name else (np.zeros_like(band), ())
    _check_pointings(table, field)
    if (stray := stray_dates(time, field)).any():
        table.refuse(int(stray.argmax()), time_name, FAR_DATE)
    by_field = np.split(np.argsort(field, kind="stable"), np.cumsum(np.bincount(field))[:-1])
    entries = (
        CadenceEntry(
            time=time[rows],
            band=band[rows],
            sky_variance=sky_variance[rows],
            flux_per_electron=flux_per_electron[rows],
            mwebv=float(np.median(mwebv[rows])),
            field_names=fields[i : i + 1],
        )
        for i, rows in enumerate(by_field)
    )
    kinds = _TIME, _BAND, _DEPTH, _ZERO_POINT, ("skynoise",), ("gain",), _FIELD, _MWEBV
    used = tuple(name for kind in kinds if (name := table.first_of(kind)))
    notes = _notes(table, np.column_stack([field, time, band, sky_variance]))
    return Cadence(bands, tuple(entries), columns_read=used, notes=tuple(notes))


def _notes(table: TextTable, visits: Floats) -> Iterator[str]:
    """Notes on flagged and repeated visits, which are all used. `visits` is [row, quantity]."""
    for name in table.names:
        if QUALITY_COLUMN.search(name) and len(set(table.text(name))) > 1:
            yield f"The column {name} is not used. If it marks bad visits, remove them."
    repeats = np.delete(table.lines, np.unique(visits, axis=0, return_index=True)[1])
    if len(repeats):
        yield (
            "Visits that repeat another's field, date, band and depth each count. Remove any that "
            f"is a copy; {table.unit}s: {some_of(repeats)}."
        )


def _numbers_between(table: TextTable, name: str, low: float, high: float) -> Floats:
    values = table.numbers(name)
    valid = (low <= values) & (values <= high)
    if not valid.all():
        table.refuse(int(valid.argmin()), name, f"is not between {low:g} and {high:g}")
    return values


def _labels(table: TextTable, name: str) -> tuple[Ints, tuple[str, ...]]:
    """Each row's index into the column's labels, which are in order of first appearance."""
    labels: dict[str, int] = {}
    index = np.array([labels.setdefault(cell, len(labels)) for cell in table.text(name)])
    if "" in labels:
        table.refuse(int(np.argmax(index == labels[""])), name, "is empty")
    return index, tuple(labels)


def _noise(table: TextTable) -> tuple[Floats, Floats]:
    """Each visit's sky variance and the flux of one electron, for fluxes at zero point 27.5."""
    if system_name := table.first_of(_SYSTEM):
        for row, system in enumerate(table.text(system_name)):
            if system.lower() != "ab":
                table.refuse(row, system_name, "is not supported; give AB zero points")
    depth_name, zero_point_name = table.first_of(_DEPTH), table.first_of(_ZERO_POINT)
    ones = np.ones(len(table))
    gain = _numbers_between(table, "gain", 1e-6, 1e12) if "gain" in table else ones
    if zero_point_name:
        per_electron = noise.flux_per_electron(
            gain, _numbers_between(table, zero_point_name, *_MAGNITUDES)
        )
        if "skynoise" in table and "gain" in table:
            sky_electrons = gain * _numbers_between(table, "skynoise", 1e-12, 1e12)
            return (sky_electrons * per_electron) ** 2, per_electron
    if not depth_name:
        raise InputError(
            f"{table.path}: the noise of a visit needs a 5σ magnitude in a column named depth, m5, "
            "fiveSigmaDepth or maglim, or else all of skynoise, zp and gain"
        )
    depth = _numbers_between(table, depth_name, *_MAGNITUDES)
    if not zero_point_name:
        per_electron = noise.flux_per_electron(ones, depth + _ONE_ELECTRON_BELOW_DEPTH)
    return noise.depth_variance(depth), per_electron


def _check_pointings(table: TextTable, field: Ints) -> None:
    """Refuse a field whose visits are far apart: a whole sky's log is not one deep field."""
    ra_name, dec_name = table.first_of(_RA), table.first_of(_DEC)
    if not ra_name or not dec_name:
        return
    try:
        ra, dec = np.radians(
            [_numbers_between(table, name, -360, 360) for name in (ra_name, dec_name)]
        )
    except InputError:
        return  # sexagesimal or missing, and not otherwise needed
    from astropy.coordinates import angular_separation

    first = np.unique(field, return_index=True)[1][field]
    far = angular_separation(ra, dec, ra[first], dec[first]) > np.radians(_WIDEST_FIELD)
    if far.any():
        row = int(far.argmax())
        raise InputError(
            f"{table.place(row)}: this visit is over {_WIDEST_FIELD:g}° from "
            f"that on {table.unit} {table.lines[first[row]]}. Give each place on the sky its "
            "own value in a column named field"
        )
