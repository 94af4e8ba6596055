"""Read light curves from files and tables as one set."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from abcsn.errors import InputError, some_of
from abcsn.files import PathText, user_path
from abcsn.io.fits import is_fits
from abcsn.io.light_curves import formats
from abcsn.io.light_curves.bad_epochs import without_marked_epochs
from abcsn.io.light_curves.batches import part_of, parts_of_tables
from abcsn.io.light_curves.cleaning import cleaned
from abcsn.io.light_curves.curves import LightCurveSet, joined
from abcsn.io.light_curves.finding import find_files, partner
from abcsn.io.light_curves.vocabulary import RawCurves
from abcsn.io.memory_tables import astropy_copy, is_table
from abcsn.loading import gc_paused

if TYPE_CHECKING:
    from astropy.table import Table

Sources: TypeAlias = "PathText | Table | Iterable[PathText | Table]"


@gc_paused()  # it would sweep a long list of tables again and again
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
            # An astropy table is only read, and copying it would take longer than fitting it.
            tables.append(source if hasattr(source, "colnames") else astropy_copy(source))
        else:
            raise InputError(f"light curves are paths or tables, not {type(source)}")
    found = find_files(paths)
    parts, miscounted = [], []
    for path in found.curves:
        raw = _read_file(path)
        parts.append(part_of(raw, Path(path.name.removesuffix(".gz")).stem))
        if raw.lines and str(raw.header.get("NOBS", len(raw.lines))) != str(len(raw.lines)):
            miscounted.append(Path(raw.origin).name)
    parts += parts_of_tables(
        [formats.table_curve(t, f"table {n}") for n, t in enumerate(tables, 1)]
    )
    files_by_warning: dict[str, list[str]] = {}
    for part in parts:
        for warning in part.warnings:
            files_by_warning.setdefault(warning, []).append(Path(part.origin).name)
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
    curves = joined([part.curves for part in parts])
    curves = replace(
        curves,
        files=found.files,
        notes=(*notes, *curves.notes),
        warnings=tuple(
            f"{text}. Files: {some_of(names)}." for text, names in files_by_warning.items()
        ),
    )
    origins = [*found.curves, *(None for _ in parts[len(found.curves) :])]
    sizes = [len(part.curves) for part in parts]
    ignoring = {
        path: np.repeat([origin in files for origin in origins], sizes)
        for path, files in found.ignore_lists.items()
    }
    return cleaned(without_marked_epochs(curves, ignoring, photflag_mask))


def _read_file(path: Path) -> RawCurves:
    if is_fits(path):
        return formats.read_fits_pair(path, partner(path, "PHOT"))
    return formats.read_text_curve(path)
