"""Find the light curves that the user means, and read them as one set."""

import glob
import os
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

from astropy.table import Table

from abcsn.errors import InputError, some_of
from abcsn.files import PathText, read_lines, read_start, user_path
from abcsn.io.fits import is_fits
from abcsn.io.given import astropy_copy, is_table
from abcsn.io.light_curves import formats
from abcsn.io.light_curves.cleaning import cleaned
from abcsn.io.light_curves.curves import LightCurveSet, joined
from abcsn.io.light_curves.vocabulary import interpret

Sources: TypeAlias = PathText | Table | Iterable[PathText | Table]

_PAIR_MEMBER = re.compile(r"(HEAD|PHOT)(?=\.FITS?(\.gz)?$)", re.IGNORECASE)
_COMPANION = re.compile(r"^\.|README|\.IGNORE$|^kcor.*\.fits|\.FITRES|SPEC\.FITS", re.IGNORECASE)


def is_light_curves(path: Path) -> bool:
    """Whether `path` stands for light curves, and not for a table of supernovae."""
    if not path.exists():
        return _is_pattern(path)
    return path.is_dir() or is_list(path) or _is_curve_file(path)


def light_curve_files(path: Path) -> tuple[Path, ...]:
    """Every file whose content `read_light_curves(path)` would use."""
    return _with_photometry(_find([path])[0])


def read_light_curves(sources: Sources, folder: Path = Path()) -> LightCurveSet:
    """Read files, lists, folders, patterns and astropy tables. Paths are relative to `folder`."""
    several = isinstance(sources, Iterable) and not (isinstance(sources, str) or is_table(sources))
    given: list[Any] = list(sources) if several else [sources]  # type: ignore[arg-type]
    given = [astropy_copy(source) if is_table(source) else source for source in given]
    for source in given:
        if not isinstance(source, str | os.PathLike | Table):
            raise InputError(f"light curves are paths or tables, not {type(source)}")
    paths, skipped = _find([user_path(s, folder) for s in given if not isinstance(s, Table)])
    parts, miscounted = [], []
    for path in paths:
        if is_fits(path):
            raw = formats.read_fits_pair(path, partner(path, "PHOT"))
        else:
            raw = formats.read_text_curve(path)
            if str(raw.header.get("NOBS", len(raw.lines))) != str(len(raw.lines)):
                miscounted.append(path.name)
        parts.append(interpret(raw, Path(path.name.removesuffix(".gz")).stem))
    for number, table in enumerate((s for s in given if isinstance(s, Table)), 1):
        parts.append(interpret(formats.table_curve(table, f"table {number}"), str(number)))
    if not parts:
        raise InputError("no light curves were given")
    curves = joined(parts)
    ignoring = [p.name for d in {p.parent for p in paths} for p in d.glob("*.IGNORE") if _lines(p)]
    remarks = {
        "Files that a LIST names, but that are missing": [
            p.name for p in skipped if not p.exists()
        ],
        "Files passed over, as not listed or not light curves": [
            p.name for p in skipped if p.exists()
        ],
        "Files whose NOBS is not their number of rows": miscounted,
        "Lists of epochs to ignore, which are not applied": ignoring,
    }
    notes = [f"{remark}: {some_of(names)}." for remark, names in remarks.items() if names]
    return cleaned(replace(curves, files=_with_photometry(paths), notes=(*notes, *curves.notes)))


def is_list(path: Path) -> bool:
    # sncosmo's and SALT's single light curves may end in .list too.
    return path.suffix.upper() == ".LIST" and not _is_curve_file(path)


def listed_files(path: Path) -> list[Path]:
    return [_packed_or_not(path.parent / line) for line in _lines(path)]


def partner(path: Path, member: str) -> Path:
    """The "HEAD" or "PHOT" file of the FITS pair that `path` belongs to."""
    found = _PAIR_MEMBER.search(path.name)
    if not found:
        raise InputError(f"{path}: light curves in FITS are a pair, *_HEAD.FITS and *_PHOT.FITS")
    word = member if found[1].isupper() else member.lower()
    return _packed_or_not(path.with_name(_PAIR_MEMBER.sub(word, path.name)))


def _lines(path: Path) -> list[str]:
    lines = (line.partition("#")[0].strip() for line in read_lines(path))
    return [line for line in lines if line]


def _packed_or_not(path: Path) -> Path:
    """SNANA's lists name a file in the same way whether it is gzipped or not."""
    other = Path(str(path).removesuffix(".gz") if path.suffix == ".gz" else f"{path}.gz")
    return other if not path.exists() and other.exists() else path


def _is_pattern(path: Path) -> bool:
    return any(mark in str(path) for mark in "*?[")


def _is_curve_file(path: Path) -> bool:
    if is_fits(path):
        return bool(_PAIR_MEMBER.search(path.name))
    try:
        return formats.holds_light_curve(read_start(path))
    except InputError:
        return False


def _find(given: list[Path]) -> tuple[list[Path], list[Path]]:
    """The text and HEAD files, each once, and the files that were passed over."""
    found: list[Path] = []
    skipped: list[Path] = []
    for path in given:
        # A pattern that the shell has expanded brings a release's other files along.
        if len(given) > 1 and path.is_file() and _COMPANION.search(path.name):
            skipped.append(path)
        elif files := _expand(path, skipped):
            found += files
        else:
            raise InputError(f"{path}: no light curves there (subfolders are not searched)")
    heads = [partner(path, "HEAD") if is_fits(path) else path for path in found]
    return list({os.path.realpath(path): path for path in heads}.values()), skipped


def _expand(path: Path, skipped: list[Path]) -> list[Path]:
    if path.is_dir():
        members = [Path(name) for name in sorted(glob.glob(f"{glob.escape(str(path))}/*"))]  # noqa: PTH207
        members = [m for m in members if m.is_file()]
        if lists := [m for m in members if is_list(m)]:
            listed = [file for member in lists for file in _expand(member, skipped)]
            used = {*lists, *_with_photometry(listed)}
            skipped += [m for m in members if m not in used and not _COMPANION.search(m.name)]
            return listed
    elif not path.exists() and _is_pattern(path):
        members = [Path(name) for name in sorted(glob.glob(str(path), recursive=True))]  # noqa: PTH207
    elif not path.exists():
        raise InputError(f"{path}: no such file or folder")
    elif is_list(path):
        listed = listed_files(path)
        skipped += [file for file in listed if not file.exists()]
        return [file for file in listed if file.exists()]
    else:
        return [path]
    files = []
    for member in members:
        if member.is_dir() or is_list(member):
            files += _expand(member, skipped)
        elif not _COMPANION.search(member.name):
            (files if _is_curve_file(member) else skipped).append(member)
    return files


def _with_photometry(paths: list[Path]) -> tuple[Path, ...]:
    return (*paths, *(partner(path, "PHOT") for path in paths if is_fits(path)))
