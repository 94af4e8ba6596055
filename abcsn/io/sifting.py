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


def copied_rows(data: Supernovae) -> dict[int, str]:
    """Each row that equals an earlier one in every cell, with a message."""
    _, groups, sizes = np.unique(data["z"], return_inverse=True, return_counts=True)
    table, copies = data.table, {}
    first: dict[tuple[str, ...], int] = {}
    for row in np.flatnonzero(sizes[groups] > 1).tolist():
        if (original := first.setdefault(tuple(table.cells[row]), row)) != row:
            copies[row] = f"the row is a copy of {table.unit} {table.lines[original]}"
    return copies


def reject_totals(data: Supernovae) -> None:
    """A spreadsheet's row of means would pass for a supernova."""
    if column := data.format.column(data.table, "name"):
        names = np.strings.lower(data.table.text(column).astype(str))
        data.table.require(~np.isin(names, _TOTALS), column, "is not a supernova")


def repeats(data: Supernovae) -> list[str]:
    """Names that are on several rows. Without names, equal rows, which may be so by chance."""
    if data.has("name"):
        return [name for name, count in Counter(data.names).items() if count > 1 and name]
    return [f"{data.table.unit} {data.table.lines[row]}" for row in copied_rows(data)]
