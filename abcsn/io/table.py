"""Text tables: FITRES, or columns split by spaces, tabs, commas or semicolons."""

import csv
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, NoReturn

import numpy as np

from abcsn.errors import InputError, suggestion
from abcsn.files import read_lines
from abcsn.io.numbers import plain_numbers
from abcsn.loading import gc_paused
from abcsn_sim.arrays import Bools, Floats, Ints

MOST_ROWS, MOST_CELLS = 500_000, 25_000_000
_LINES_SAMPLED = 100  # to estimate a table's width
_NO_VALUE = {"", "na", "n/a", "<na>", "null", "none", "-", "--"}

_ERROR_CODES = r"(?:N/A|DIV/0!|VALUE!|REF!|NAME\?|NUM!|NULL!)"
_SPREADSHEET_ERROR = re.compile(f"#{_ERROR_CODES}")
_TRAILING_COMMENT = re.compile(rf"\s#(?!{_ERROR_CODES})[^\"]*$")
_ROW_KEYS = ("SN:", "ROW:")  # SNANA writes supernovae with the first, and bins with the second
_NumberedLines = list[tuple[int, str]]


class _Body(NamedTuple):
    names: list[str]
    cells: np.ndarray  # [row, column]
    lines: list[int]  # the number of each row's


class BadRowsError(InputError):
    """Rows that cannot be used. `faults` has a message for each, by its number in the file."""

    def __init__(self, faults: dict[int, str]) -> None:
        more = f" (and {len(faults) - 1:,} more rows)" if len(faults) > 1 else ""
        super().__init__(next(iter(faults.values())) + more)
        self.faults = faults


@dataclass(frozen=True)
class Header:
    """How to find a table's header: the line that has a name from each group, in lower case."""

    groups: tuple[Collection[str], ...]
    if_missing: str  # the error's message when no line has


SUPERNOVAE = Header(
    (
        {
            f"{word}{joint}{frame}"
            for word in ("z", "redshift", "cz")
            for joint in ("", "_")
            for frame in ("", "hd", "cmb", "final", "hel", "helio")
        },
        {"mu", "mb", "m_b_corr"},
    ),
    "no header names a redshift and a magnitude. Use the columns 'z mu mu_err' or "
    "'z mB mB_err x1 x1_err c c_err', or a FITRES, lcparam or Pantheon+ file",
)


@dataclass(frozen=True)
class TextTable:
    """Cells as text. In column names, case is ignored and a space equals "_"."""

    path: Path
    names: tuple[str, ...]
    cells: np.ndarray  # [row, column]
    lines: Ints  # each row's line in the file, from one
    rows: Ints  # each row's number among those of the file, from zero
    rows_in_file: int
    preamble: str  # the text above the header
    row_names: np.ndarray | None = None  # supernovae's names, for messages, if rows have no lines
    unit: str = "line"  # what messages call a number in `lines`
    commented: tuple[int, ...] = ()  # lines that begin with "#", but look like rows
    units: Mapping[str, str] = field(default_factory=dict)  # by column, where the file has them
    omitted: tuple[str, ...] = ()  # columns whose values fit no cell, such as matrices

    def __len__(self) -> int:
        return len(self.cells)

    def __contains__(self, name: str) -> bool:
        return self.first_of([name]) is not None

    def first_of(self, names: Sequence[str]) -> str | None:
        """The first of these columns that the table has, as the table spells it."""
        places = (self._places[key][0] for key in map(_key, names) if key in self._places)
        return next((self.names[place] for place in places), None)

    @cached_property
    def _places(self) -> dict[str, list[int]]:
        """The columns that go by each name."""
        places: dict[str, list[int]] = {}
        for place, name in enumerate(self.names):
            places.setdefault(_key(name), []).append(place)
        return places

    @cached_property
    def _parsed(self) -> dict[str, Floats]:
        """The columns that have been read as numbers so far."""
        return {}

    def subset(self, keep: Bools) -> "TextTable":
        if keep.dtype == bool and keep.all():
            return self
        return replace(self, cells=self.cells[keep], lines=self.lines[keep], rows=self.rows[keep])

    def text(self, name: str) -> np.ndarray:
        found = self._places.get(_key(name), [])
        if len(found) > 1:
            raise InputError(f"{self.path}: the column '{name}' appears {len(found)} times")
        if not found:
            raise InputError(f"{self.path}: no column '{name}'; {suggestion(name, self.names)}")
        return self.cells[:, found[0]]

    def numbers(self, name: str, blanks: bool = False) -> Floats:
        """A column as numbers [row]. With `blanks`, an empty cell is NaN and not an error."""
        with suppress(ValueError):
            if name not in self._parsed:
                self._parsed[name] = _as_numbers(self.text(name))
            return self._parsed[name].copy()
        values, faults = np.empty(len(self)), {}
        for row, cell in enumerate(self.text(name)):
            try:
                blank = blanks and (cell.lower() in _NO_VALUE or _SPREADSHEET_ERROR.match(cell))
                values[row] = np.nan if blank else float(cell.replace("−", "-"))
            except ValueError:
                hint = " (write decimals with a point)" if "," in cell else ""
                faults[row] = f"{name} = '{cell}' is not a number{hint}"
        self.reject(faults)
        return values

    def numbers_or_nan(self, name: str) -> Floats:
        """An optional column as numbers [row]: any cell that is not a number is NaN."""
        try:
            return self.numbers(name, blanks=True)
        except BadRowsError as error:
            values, valid = np.full(len(self), np.nan), ~np.isin(self.rows, list(error.faults))
            values[valid] = self.subset(valid).numbers(name, blanks=True)
            return values

    def place(self, row: int) -> str:
        """Where a row is, for a message: "file, line 12"."""
        if self.row_names is None:
            return f"{self.path}, {self.unit} {self.lines[row]}"
        return f"{self.path}, supernova {self.row_names[self.rows[row]]}"

    def refuse(self, row: int, name: str, cause: str) -> NoReturn:
        """Refuse the whole table, because of one cell."""
        cell = self.text(name)[row]
        raise InputError(f"{self.place(row)}: {name} = '{cell}' {cause}")

    def require(self, valid: Bools, name: str, cause: str) -> None:
        """Reject each row that is not `valid` [row], quoting its cell in this column."""
        if not valid.all():
            cells = self.text(name)
            self.reject(
                {i: f"{name} = '{cells[i]}' {cause}" for i in np.flatnonzero(~valid).tolist()}
            )

    def reject(self, causes: dict[int, str]) -> None:
        """Raise BadRowsError for these rows, if any. A caller may then go on without them."""
        if causes:
            raise BadRowsError(
                {int(self.rows[i]): f"{self.place(i)}: {cause}" for i, cause in causes.items()}
            )


def _as_numbers(cells: np.ndarray) -> Floats:
    """Raises ValueError if a cell is not a number."""
    numbers = plain_numbers(",".join(cells.tolist()))
    # A cell with a decimal comma would count twice.
    return numbers if numbers is not None and len(numbers) == len(cells) else cells.astype(float)


def _key(name: str) -> str:
    return name.lower().replace(" ", "_")


def check_size(path: Path, rows: int, columns: int) -> None:
    if rows > MOST_ROWS or rows * columns > MOST_CELLS:
        raise InputError(
            f"{path}: {rows:,} rows of {columns:,} columns; the limit is {MOST_ROWS:,} rows and "
            f"{MOST_CELLS:,} cells"
        )


@gc_paused()  # it would sweep each row again and again
def read_table(path: Path, kind: Header = SUPERNOVAE) -> TextTable:
    """A FITRES file, or a plain table whose header has the names that `kind` asks for."""
    lines = numbered_lines(read_lines(path, 2 * MOST_ROWS))
    # Cells take far more memory than their text, so the size is checked first, on a few lines.
    sampled = "\n".join(line for _, line in lines[:: 1 + len(lines) // _LINES_SAMPLED])
    check_size(path, len(lines) - 1, _mean_width(sampled))
    varnames = (i for i, (_, line) in enumerate(lines) if line.lstrip()[:9].upper() == "VARNAMES:")
    first_varnames = next(varnames, None)
    start = find_header(lines, kind) if first_varnames is None else first_varnames
    if start is None:
        raise InputError(f"{path}: {kind.if_missing}")
    if first_varnames is None:
        body = _checked_body(path, _plain_rows(path, lines[start:]))
    else:
        body = _regular_fitres(lines[start:]) or _checked_body(
            path, _fitres_rows(path, lines[start:])
        )
    names, header_line = body.names, lines[start][0]
    for number, line in lines[:start]:
        if (
            not _is_comment(line)
            and _looks_like_row(line, names)
            and _fills_every_column(line, names)
        ):
            raise InputError(
                f"{path}, line {number}: this row comes before the header on line {header_line}; "
                "move it below, or begin it with #"
            )
    preamble = "\n".join(line for _, line in lines[:start])
    return TextTable(
        path=path,
        names=tuple(names),
        cells=body.cells,
        lines=np.array(body.lines),
        rows=np.arange(len(body.lines)),
        rows_in_file=len(body.lines),
        preamble=preamble,
        commented=tuple(
            n
            for n, line in lines[start + 1 :]
            if "#" in line and _is_comment(line) and _looks_like_row(line, names)
        ),
        units=_ecsv_units(path, preamble) if preamble.startswith("# %ECSV") else {},
    )


def _mean_width(text: str) -> int:
    """The cells in a line, roughly. A comma or a semicolon ends one, even if it is empty."""
    cells = len(text.replace(",", ", ").replace(";", "; ").split())
    return cells // (text.count("\n") + 1)


def _checked_body(path: Path, rows: list[tuple[int, list[str]]]) -> _Body:
    """From the header and the rows, each with its line's number."""
    (header_line, names), *body = rows
    if not body:
        raise InputError(f"{path}: no rows follow the header on line {header_line}")
    # Pantheon's lcparam files name one more column than their rows hold.
    if names[-1] == "biascor" and len(body[0][1]) == len(names) - 1:
        names = names[:-1]
    for number, cells in body:
        if len(cells) < len(names) or any(cells[len(names) :]):
            raise InputError(
                f"{path}, line {number}: {len(cells)} values, but the header on line {header_line} "
                f"names {len(names)} columns"
            )
    table = np.array([cells[: len(names)] for _, cells in body], dtype=object)
    return _Body(names, table, [number for number, _ in body])


def _regular_fitres(lines: _NumberedLines) -> _Body | None:
    """A FITRES table split all at once, if it has only "SN:" rows of the header's length.

    Anything else, such as a comment or a fault, is left to `_fitres_rows`.
    """
    (_, header), *body = lines
    key, *names = header.split()
    text = "\n" + "\n".join([line for _, line in body])
    has_only_rows = text.count("\nSN: ") == text.count("SN:") == len(body) > 0
    if not (has_only_rows and names) or key.upper() != "VARNAMES:" or "#" in header or "#" in text:
        return None
    words, width = text.split(), 1 + len(names)
    if len(words) != width * len(body) or words[::width].count("SN:") != len(body):
        return None
    cells = np.fromiter(words, object, len(words)).reshape(len(body), width)[:, 1:]
    return _Body(names, cells, [number for number, _ in body])


def _ecsv_units(path: Path, preamble: str) -> dict[str, str]:
    from astropy.table.meta import YamlParseError, get_header_from_yaml

    try:
        header = get_header_from_yaml(line[1:] for line in preamble.split("\n")[1:])
        return {c["name"]: str(c["unit"]) for c in header["datatype"] if "unit" in c}
    except (YamlParseError, LookupError, TypeError):
        raise InputError(f"{path}: its ECSV header cannot be read; correct or remove it") from None


def _fitres_rows(path: Path, lines: _NumberedLines) -> list[tuple[int, list[str]]]:
    rows: list[tuple[int, list[str]]] = []
    for number, line in lines:
        key, *cells = _uncommented(line).split() or ["#"]
        if key.upper() in _ROW_KEYS or (not rows and cells):
            rows.append((number, cells))
        elif not rows or (key.upper() == "VARNAMES:" and cells != rows[0][1]):
            raise InputError(
                f"{path}, line {number}: VARNAMES must name the same columns throughout"
            )
        elif not key.startswith("#") and (
            not key.endswith(":") or _looks_like_row(line, rows[0][1])
        ):
            raise InputError(f"{path}, line {number}: a FITRES row must begin with 'SN: '")
    return rows


def numbered_lines(lines: list[str]) -> _NumberedLines:
    return [(number, line) for number, line in enumerate(lines, 1) if line.strip()]


def find_header(lines: _NumberedLines, kind: Header) -> int | None:
    """The last line before the data that has the names of its kind; it may be a comment."""
    found = None
    for i, (_, line) in enumerate(lines):
        words = set(re.split(r"[\s,;\"#]+", line.lower()))
        if all(words.intersection(group) for group in kind.groups):
            if found is None or not _is_comment(line) or _is_comment(lines[found][1]):
                found = i
        elif found is not None and not _is_comment(line) and re.search(r"\d\.\d", line):
            break
    return found


def _looks_like_row(line: str, names: Sequence[str]) -> bool:
    """Whether the line has numbers for most of these columns."""
    numbers = re.findall(r"(?<![^\s,;\"#])-?\.?\d", line)
    return len(numbers) > max(len(names) / 2, 1)


def _fills_every_column(line: str, names: Sequence[str]) -> bool:
    """Whether the line has a word for each column, and decimals. A title seldom has both."""
    words = [word for word in re.findall(r"[^\s,;]+", line) if word.upper() not in _ROW_KEYS]
    return len(words) == len(names) and len(re.findall(r"\d\.\d", line)) > 1


def _uncommented(line: str) -> str:
    return _TRAILING_COMMENT.sub("", line) if "#" in line else line


def _is_comment(line: str) -> bool:
    text = line.lstrip(' \t"')
    return text.startswith("#") and not _SPREADSHEET_ERROR.match(text)


def _plain_rows(path: Path, lines: _NumberedLines) -> list[tuple[int, list[str]]]:
    header = _uncommented(lines[0][1].lstrip("# "))
    separator = next((mark for mark in ";," if mark in header), None)
    # With tabs alone, a name may hold spaces and a cell may be empty.
    tabbed = "\t" in header and "\t\t" not in header.strip()
    if separator is None and tabbed and all("\t" in row for _, row in _lines_below_header(lines)):
        separator = "\t"
    rows = [
        (number, _split(path, number, line, separator))
        for number, line in [(lines[0][0], header), *_lines_below_header(lines)]
    ]
    names = rows[0][1]
    while len(names) > 1 and not names[-1]:
        names.pop()
    return [rows[0], *(row for row in rows[1:] if any(row[1]))]


def _lines_below_header(lines: _NumberedLines) -> _NumberedLines:
    return [(n, _uncommented(line)) for n, line in lines[1:] if not _is_comment(line)]


def _split(path: Path, number: int, line: str, separator: str | None) -> list[str]:
    cells: Sequence[str]
    if '"' not in line:
        cells = line.split(separator)
    else:
        try:
            text = line if separator else " ".join(line.split())
            cells = next(csv.reader([text], delimiter=separator or " ", skipinitialspace=True))
        except csv.Error as error:
            raise InputError(f"{path}, line {number}: {error}") from None
    return list(map(str.strip, cells))
