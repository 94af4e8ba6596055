"""Tables of results as CSV."""

import csv
import io
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from abcsn.files import write_text


def write_csv(path: Path, columns: Mapping[str, np.ndarray]) -> None:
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
    is_formula = text.startswith(("=", "+", "-", "@")) and not text[1:].replace(".", "").isdigit()
    return "'" * is_formula + text
