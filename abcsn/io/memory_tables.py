"""Tables that are handed over from Python in place of files."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from abcsn.errors import InputError
from abcsn.io.fits import is_fits, open_fits
from abcsn.io.table import TextTable, check_size, read_table


def is_table(value: Any) -> bool:
    """An astropy Table, a DataFrame or a record array."""
    return hasattr(value, "columns") or bool(getattr(getattr(value, "dtype", None), "names", None))


def astropy_copy(value: Any) -> Any:
    """A table or a dict of columns as a new astropy Table. A DataFrame's attrs become its meta."""
    from astropy.table import Table

    try:
        if not hasattr(value, "attrs"):
            return Table(value)
        table = Table.from_pandas(value.rename(columns=str), index=value.index.name is not None)
    except (ValueError, TypeError) as error:
        raise InputError(f"the {type(value).__name__} cannot serve as a table: {error}") from None
    table.meta.update(value.attrs)
    return table


def _texts(column: Any) -> np.ndarray | None:
    """A column's cells as text, blank where masked. None unless each is one plain value."""
    try:
        values = np.asarray(getattr(column, "mjd", column))
        if values.dtype.kind == "S":
            values = np.strings.decode(values, errors="replace")
        if values.dtype == bool:
            values = values.astype(int)
        texts = np.strings.strip(values.astype(str))
    except (ValueError, TypeError):
        return None
    return np.where(getattr(column, "mask", False), "", texts) if texts.ndim == 1 else None


def text_table(table: Any, path: Path) -> TextTable:
    """An astropy table's cells, as a file would hold them."""
    check_size(path, len(table), len(table.columns))
    # Coordinates, lists and the like could not be in a file's cell, and no study reads them.
    columns = {
        name: texts
        for name, column in table.columns.items()
        if (texts := _texts(column)) is not None
    }
    if not (len(table) and columns):
        raise InputError(f"{path}: it has no rows")
    cells = np.array(list(columns.values()), object).T
    rows = np.arange(len(table))
    return TextTable(
        path=path,
        names=tuple(columns),
        cells=cells,
        lines=rows,
        rows=rows,
        rows_in_file=len(rows),
        preamble="",
        unit="position",
        units=_units(table),
        omitted=tuple(name for name in table.colnames if name not in columns),
    )


def _units(table: Any) -> dict[str, str]:
    units = {name: getattr(column, "unit", None) for name, column in table.columns.items()}
    return {name: str(unit) for name, unit in units.items() if unit is not None}


@dataclass(frozen=True, eq=False)
class MemoryTables:
    """A copy of one table, or of a list of light curves."""

    tables: list[Any] = field(repr=False)
    are_light_curves: bool

    @classmethod
    def of(cls, value: Any) -> "MemoryTables | None":
        """None unless `value` is a table, a dict of columns or a list of tables."""
        columns = value.values() if isinstance(value, Mapping) else ()
        if is_table(value) or (columns and all(np.ndim(column) == 1 for column in columns)):
            return cls([astropy_copy(value)], False)
        if isinstance(value, list | tuple) and value and all(map(is_table, value)):
            return cls([astropy_copy(table) for table in value], True)
        return None

    @cached_property
    def digest(self) -> str:
        """A hash of the content, which stands for it in a run's identity."""
        digest = hashlib.sha256()
        for table in self.tables:
            cells = text_table(table, Path("table")).cells.tolist() if len(table) else []
            digest.update(
                repr((table.colnames, cells, self.are_light_curves and table.meta)).encode()
            )
            if units := _units(table):
                digest.update(repr(units).encode())
        return digest.hexdigest()

    @property
    def path(self) -> Path:
        """The name that messages use in place of a file's. Equal tables have the same."""
        return Path(f"table {self.digest[:6]}")


def supernova_table(source: Path | MemoryTables) -> TextTable:
    """The cells of a text file, a FITS file or a table in memory."""
    if isinstance(source, MemoryTables):
        if source.are_light_curves:
            raise InputError('a list of light curves needs level = "light-curve"')
        return text_table(source.tables[0], source.path)
    if not is_fits(source):
        return read_table(source)
    from astropy.table import Table

    with open_fits(source, "a table of supernovae") as file:
        table = text_table(Table(file[1].data), source)
        for number, extension in enumerate(file[2:], 2):
            if not extension.is_image and set(table.names) <= set(extension.columns.names):
                raise InputError(
                    f"{source}: extension {number} holds more rows, and only the first is read; "
                    "join them in one table, or give each a file"
                )
        return replace(table, units={c.name: c.unit for c in file[1].columns if c.unit})
