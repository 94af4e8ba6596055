"""Tables of results as CSV."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from abcsn.files import write_text

_FORMULA_STARTS = ("=", "+", "-", "@")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def write_numbers(path: Path, names: Sequence[str], rows: np.ndarray) -> None:
    """Write finite `rows` [row, column] under `names`. This is faster than `write_csv`."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerow(map(_cell, names))
    np.savetxt(text, rows, fmt="%.9g", delimiter=",")
    write_text(path, text.getvalue())


def write_csv(path: Path, columns: Mapping[str, np.ndarray]) -> None:
    """Write columns [row] of any type. A number that is not finite is left blank."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_cell, columns))
    writer.writerows(zip(*(map(_cell, c.tolist()) for c in columns.values()), strict=True))
    write_text(path, text.getvalue())


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.7g}" if np.isfinite(value) else ""
    text = str(value)
    # A spreadsheet would run a name such as =A1 as a formula.
    if text.lstrip().startswith(_FORMULA_STARTS) and not _NUMBER.fullmatch(text):
        return f"'{text}"
    return text
