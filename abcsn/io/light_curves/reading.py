"""Read light curves from files and tables as one set."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from abcsn.errors import InputError, some_of
from abcsn.files import PathText, user_path
from abcsn.io.fits import is_fits
from abcsn.io.light_curves import formats
from abcsn.io.light_curves.bad_epochs import without_marked_epochs
from abcsn.io.light_curves.cleaning import cleaned
from abcsn.io.light_curves.curves import LightCurveSet, joined
from abcsn.io.light_curves.finding import find_files, partner
from abcsn.io.light_curves.unused_keys import unused_key_warnings
from abcsn.io.light_curves.vocabulary import RawCurves, interpret
from abcsn.io.memory_tables import astropy_copy, is_table

if TYPE_CHECKING:
    from astropy.table import Table

Sources: TypeAlias = "PathText | Table | Iterable[PathText | Table]"


def read_light_curves(
    sources: Sources, folder: Path = Path(), photflag_mask: int | None = None
) -> LightCurveSet:
    """Read files, lists, folders, patterns and astropy tables. Paths are relative to `folder`.

    Epochs whose PHOTFLAG shares a bit with `photflag_mask` are left out.
    """
    several = isinstance(sources, Iterable) and not (isinstance(sources, str) or is_table(sources))
    given: list[Any] = list(sources) if several else [sources]  # type: ignore[arg-type]
    paths, tables = [], []
    for source in given:
        if isinstance(source, str | os.PathLike):
            paths.append(user_path(source, folder))
        elif is_table(source):
            tables.append(astropy_copy(source))
        else:
            raise InputError(f"light curves are paths or tables, not {type(source)}")
    found = find_files(paths)
    parts, miscounted = [], []
    files_by_warning: dict[str, list[str]] = {}
    for raw, default_name in _raw_curves(found.curves, tables):
        parts.append(interpret(raw, default_name))
        if raw.lines and str(raw.header.get("NOBS", len(raw.lines))) != str(len(raw.lines)):
            miscounted.append(Path(raw.origin).name)
        for warning in unused_key_warnings(raw, parts[-1]):
            files_by_warning.setdefault(warning, []).append(Path(raw.origin).name)
    if not parts:
        raise InputError("no light curves were given")
    remarks = {
        "Files that a LIST names, but that are missing": [
            p.name for p in found.skipped if not p.exists()
        ],
        "Files skipped, as not listed or not light curves": [
            p.name for p in found.skipped if p.exists()
        ],
        "Files whose NOBS is not their number of rows": miscounted,
    }
    notes = [f"{remark}: {some_of(names)}." for remark, names in remarks.items() if names]
    curves = joined(parts)
    curves = replace(
        curves,
        files=found.files,
        notes=(*notes, *curves.notes),
        warnings=tuple(
            f"{text}. Files: {some_of(names)}." for text, names in files_by_warning.items()
        ),
    )
    origins, sizes = [*found.curves, *(None for _ in tables)], [len(part) for part in parts]
    ignoring = {
        path: np.repeat([origin in files for origin in origins], sizes)
        for path, files in found.ignore_lists.items()
    }
    return cleaned(without_marked_epochs(curves, ignoring, photflag_mask))


def _raw_curves(paths: list[Path], tables: list[Any]) -> Iterator[tuple[RawCurves, str]]:
    """Each file's or table's content, and a name to use if its header gives none."""
    for path in paths:
        if is_fits(path):
            raw = formats.read_fits_pair(path, partner(path, "PHOT"))
        else:
            raw = formats.read_text_curve(path)
        yield raw, Path(path.name.removesuffix(".gz")).stem
    for number, table in enumerate(tables, 1):
        yield formats.table_curve(table, f"table {number}"), str(number)
