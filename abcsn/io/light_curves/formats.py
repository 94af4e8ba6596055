"""The syntax of each kind of light-curve file."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from abcsn.errors import InputError
from abcsn.files import lines_of, read_text
from abcsn.io.fits import open_fits
from abcsn.io.light_curves.unused_keys import SYSTEM_KEYS, ZERO_POINT_KEYS
from abcsn.io.light_curves.vocabulary import (
    FILE_KEYS,
    FLAG_COLUMNS,
    PSF_COLUMN,
    SNANA_COLUMNS,
    SNCOSMO_COLUMNS,
    RawCurves,
)
from abcsn_sim.arrays import Ints

_SNANA_MARK = re.compile(r"\n[ \t]*+(VARLIST|OBS|SNID):", re.IGNORECASE)
_TABLE_HEADER = re.compile(r"^[ \t]*+[^#@\s].*", re.MULTILINE)
_KEY = re.compile(r"^([^\s:]+)\s*:|\s([A-Za-z][^\s:]*):(?!\S)")
_MOST_CHARACTERS = 20_000_000  # of one light curve
FITS_SEPARATOR = -777.0  # the MJD of the row that ends each light curve in a PHOT file
_ENDS = ("END", "END_PHOTOMETRY")
_USED_IN_FITS = {key for keys in (*SNANA_COLUMNS.values(), FLAG_COLUMNS) for key in keys}
_USED_IN_FITS |= {PSF_COLUMN}
_EPOCH_WITHOUT_KEY = re.compile(r"OBS\s+\d|(\w+:\s*)?\d{4,}\.?\d*\s+[A-Za-z]", re.IGNORECASE)
_USUAL_UNITS = ("day", "deg", "km/s")
_FLUXES = SNANA_COLUMNS["flux"] + SNCOSMO_COLUMNS["flux"]
_Rows = list[tuple[int, list[str]]]


def holds_light_curve(text: str) -> bool:
    """Whether a file's text has SNANA's keys, or a header that names a band and a flux."""
    if _SNANA_MARK.search(f"\n{text}"):
        return True
    header = _TABLE_HEADER.search(text)
    words = set(re.split(r"[\s,\"]+", header[0].upper())) if header else set()
    return bool(words.intersection(SNCOSMO_COLUMNS["band"]) and words.intersection(_FLUXES))


def read_text_curve(path: Path) -> RawCurves:
    text = read_text(path, _MOST_CHARACTERS)
    whole_lines = lines_of(text, path)
    if text.startswith("# %ECSV"):
        from astropy.table import Table

        try:
            return table_curve(Table.read(whole_lines, format="ascii.ecsv"), str(path))
        except (ValueError, TypeError, KeyError) as error:
            raise InputError(f"{path}: not readable as ECSV: {error}") from None
    if not holds_light_curve(text):
        raise InputError(
            f"{path}: not a light curve. SNANA's have VARLIST: and OBS: lines; sncosmo's have the "
            "columns time, band, flux, fluxerr, zp and zpsys"
        )
    stripped = (line.partition("#")[0].strip() for line in whole_lines)
    lines = [(number, line) for number, line in enumerate(stripped, 1) if line]
    if _SNANA_MARK.search(f"\n{text}"):
        return _snana_curve(path, lines)
    return _sncosmo_curve(path, lines)


def table_curve(table: Any, origin: str) -> RawCurves:
    """An astropy table's light curve, in days, degrees and km/s. `origin` names it in errors."""
    columns, given = {}, {name.upper(): column for name, column in table.columns.items()}
    # The zero point belongs to the flux's numbers, so its error must be in the same unit.
    flux_units = [column.unit for name, column in given.items() if name in _FLUXES and column.unit]
    wanted = [*_USUAL_UNITS, *flux_units[:1]]
    for name, column in given.items():
        column = _converted(column, wanted)
        if np.ma.is_masked(column):
            column = np.where(column.mask, "", np.asarray(column).astype(str))
        columns[name] = np.asarray(getattr(column, "mjd", column))
    header = {
        str(key).upper(): np.asarray(_converted(value, _USUAL_UNITS))
        for key, value in table.meta.items()
        if np.isscalar(value) or getattr(value, "shape", None) == ()
    }
    return RawCurves(origin, header, columns, [len(table)])


def _converted(value: Any, wanted: Iterable[Any]) -> Any:
    """A column or quantity in the one of these units that it can be brought to, if any."""
    unit = getattr(value, "unit", None)
    if unit is None:
        return value
    for other in wanted:
        if unit != other and unit.is_equivalent(other):
            return getattr(value, "value", value) * unit.to(other)
    return value


def _snana_curve(path: Path, lines: list[tuple[int, str]]) -> RawCurves:
    entries: list[tuple[str, str]] = []
    names: list[str] = []
    rows: _Rows = []
    in_documentation = ended = False
    for number, line in lines:
        if line.startswith(("DOCUMENTATION:", "DOCUMENTATION_END:")):
            in_documentation = line.startswith("DOCUMENTATION:")
        elif in_documentation:
            continue
        elif line[:4].upper() == "OBS:":
            if ended or not names:
                raise InputError(f"{path}, line {number}: OBS: belongs between VARLIST: and END:")
            rows.append((number, line[4:].split()))
        elif (
            names
            and not ended
            and len(line.split()) >= len(names)
            and _EPOCH_WITHOUT_KEY.match(line)
        ):
            raise InputError(f"{path}, line {number}: this looks like an epoch; begin it with OBS:")
        else:
            for key, words in _keys_and_words(line):
                if key in ("SNID", "VARLIST") and key in dict(entries):
                    raise InputError(
                        f"{path}, line {number}: a second {key}; give each light curve its own file"
                    )
                if key == "VARLIST":
                    names = words
                elif key in _ENDS:
                    ended = True
                entries += _header_entries(key, words).items()
    return _from_rows(path, entries, names, rows)


def _keys_and_words(line: str) -> list[tuple[str, list[str]]]:
    """Each `KEY:` on the line, with the words that follow it."""
    parts = _KEY.split(line)[1:]
    return [
        ((first or later).upper(), rest.split())
        for first, later, rest in zip(parts[::3], parts[1::3], parts[2::3], strict=True)
    ]


def _header_entries(key: str, words: list[str]) -> dict[str, str]:
    """A value may be followed by "+- error", and by a unit."""
    value, *error = (part.split()[:1] for part in re.split(r"\+/?-|±", " ".join(words)))
    pairs = zip((key, f"{key}_ERR"), (value, *error), strict=False)
    return {name: word[0] for name, word in pairs if word}


def _sncosmo_curve(path: Path, lines: list[tuple[int, str]]) -> RawCurves:
    entries = [line[1:].split(maxsplit=1) for _, line in lines if line.startswith("@")]
    header = [(entry[0].upper(), entry[1]) for entry in entries if len(entry) == 2]
    (_, names), *rows = (
        (number, re.split(r"\s*,\s*|\s+", line)) for number, line in lines if line[0] != "@"
    )
    return _from_rows(path, header, names, rows)


def _from_rows(
    path: Path, entries: list[tuple[str, str]], names: list[str], rows: _Rows
) -> RawCurves:
    names = [name.upper() for name in names]
    if repeated := {name for name, count in Counter(names).items() if count > 1}:
        raise InputError(f"{path}: the column {min(repeated)} is named more than once")
    for number, cells in rows:
        if len(cells) != len(names):
            raise InputError(
                f"{path}, line {number}: {len(cells)} values, but {len(names)} columns are named"
            )
    columns = {name: [cells[i] for _, cells in rows] for i, name in enumerate(names)}
    header, lines = dict(entries), [number for number, _ in rows]
    restated = sorted({key for key, value in entries if value != header[key]})
    return RawCurves(str(path), header, columns, [len(rows)], lines, restated)


def read_fits_pair(head: Path, phot: Path) -> RawCurves:
    with open_fits(head, "an SNANA HEAD file") as file:
        header: dict[str, Any] = _file_wide_keys(file[0].header)
        header |= {name.upper(): _fits_column(file[1], name) for name in file[1].columns.names}
        start, stop = header["PTROBS_MIN"].astype(np.int64) - 1, header["PTROBS_MAX"]
    with open_fits(phot, "an SNANA PHOT file") as file:
        counts = np.maximum(stop - start, 0)
        rows = _pointed_rows(start, counts, len(file[1].data), f"{head} points outside {phot}")
        columns = {
            name.upper(): _fits_column(file[1], name)[rows]
            for name in file[1].columns.names
            if name.upper() in _USED_IN_FITS
        }
        header = _file_wide_keys(file[0].header) | header
    if np.any(columns.get("MJD") == FITS_SEPARATOR):
        raise InputError(f"{head} points across the separators of {phot}; they are not a pair")
    return RawCurves(str(head), header, columns, counts)


def _file_wide_keys(header: Any) -> dict[str, Any]:
    return {key: header[key] for key in FILE_KEYS + ZERO_POINT_KEYS + SYSTEM_KEYS if key in header}


def _fits_column(table: Any, name: str) -> np.ndarray:
    stored = table.data.view(np.ndarray)[name]
    if stored.dtype.kind != "S":
        return np.asarray(table.data[name])
    # astropy would decode each padded string in turn.
    text = np.ascontiguousarray(stored)
    if not text.tobytes().isascii():
        raise ValueError(f"the column {name} is not ASCII")
    return text


def _pointed_rows(start: Ints, counts: Ints, available: int, complaint: str) -> Ints:
    """The PHOT rows of all objects, in order, from the first row and the count of each."""
    if ((counts > 0) & ((start < 0) | (start + counts > available))).any():
        raise InputError(f"{complaint}, which has {available:,} rows")
    return np.asarray(
        np.repeat(start - (np.cumsum(counts) - counts), counts) + np.arange(counts.sum())
    )
