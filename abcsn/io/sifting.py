"""Rows that cannot be used, and supernovae that appear twice."""

from collections import Counter
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from abcsn.io.supernovae import Supernovae
from abcsn.io.table import BadRowsError, TextTable

Result = TypeVar("Result")
_TOTALS = ("total", "sum", "mean", "average", "median")


def sifted(read: Callable[[TextTable], Result], table: TextTable) -> tuple[Result, list[str]]:
    """`read` the table without the rows that it rejects. Returns the fault of each of those."""
    faults: dict[int, str] = {}
    while True:
        try:
            return read(table), [faults[row] for row in sorted(faults)]
        except BadRowsError as error:
            faults |= error.faults
            table = table.subset(~np.isin(table.rows, list(error.faults)))
            if len(faults) > len(table):  # then the fault is the column's, not the rows'
                raise


def reject_copies(data: Supernovae) -> None:
    """A row that was pasted twice would count as a second supernova."""
    _, groups, sizes = np.unique(data["z"], return_inverse=True, return_counts=True)
    table = data.table.subset(sizes[groups] > 1)
    first: dict[tuple[str, ...], int] = {}
    originals = [first.setdefault(tuple(row), i) for i, row in enumerate(table.cells.tolist())]
    table.reject(
        {
            i: f"the row is a copy of {table.unit} {table.lines[original]}"
            for i, original in enumerate(originals)
            if original != i
        }
    )


def reject_totals(data: Supernovae) -> None:
    """A spreadsheet's row of means would pass for a supernova."""
    if column := data.format.column(data.table, "name"):
        names = np.strings.lower(data.table.text(column).astype(str))
        data.table.require(~np.isin(names, _TOTALS), column, "is not a supernova")


def repeated_names(data: Supernovae) -> list[str]:
    return [name for name, count in Counter(data.names).items() if count > 1]
