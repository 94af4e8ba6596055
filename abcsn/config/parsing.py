"""From a study file or a dict to plain values, and from pydantic's faults to messages."""

import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from abcsn.config.fields import NotATableError
from abcsn.errors import InputError
from abcsn.files import read_text
from abcsn.io.memory_tables import MemoryTables

_MOST_CHARACTERS = 1_000_000
_UNION_MEMBERS = ("fixed", "formula", "str", "bool")  # steps in a fault's place that no user wrote
_MAY_BE_TABLES = ("data", "cadence", "light_curves")


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path, _MOST_CHARACTERS))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path}: not valid TOML: {error}") from None


def explain(error: ValidationError) -> list[str]:
    """The first few faults. Where a key takes several types, only the type that was meant."""
    faults = error.errors()
    places = [_place(fault) for fault in faults]
    mismatched = [fault["type"].endswith("_type") or _is_not_a_table(fault) for fault in faults]
    meant = [place for place, wrong in zip(places, mismatched, strict=True) if not wrong]
    lines: dict[str, str] = {}
    for fault, place, wrong in zip(faults, places, mismatched, strict=True):
        if not (wrong and any(f"{other}.".startswith(f"{place}.") for other in meant)):
            lines.setdefault(place, _cause(fault, place))
    return [f"{place}: {cause}" if place else cause for place, cause in lines.items()][:5]


def plain(given: Any) -> Any:
    """A dict from Python, with the types that TOML would have given."""
    if isinstance(given, Mapping):
        return {
            key: (key in _MAY_BE_TABLES and MemoryTables.of(value)) or plain(value)
            for key, value in given.items()
        }
    if isinstance(given, np.ndarray | np.generic):
        return given.tolist()
    if isinstance(given, list | tuple):
        return [plain(value) for value in given]
    return str(given) if isinstance(given, Path) else given


def _is_not_a_table(fault: Any) -> bool:
    return isinstance(fault.get("ctx", {}).get("error"), NotATableError)


def _place(fault: Any) -> str:
    keys = [key + 1 if isinstance(key, int) else key for key in fault["loc"]]
    # pydantic puts the name of each type that it tried among the keys.
    keys = [
        key
        for key in keys
        if key not in _UNION_MEMBERS and not re.search(r"\[|-float|Spec$", str(key))
    ]
    return "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys).lstrip(".")


def _cause(fault: Any, place: str) -> str:
    if fault["type"] == "value_error":
        return str(fault["ctx"]["error"])
    if fault["type"] == "missing":
        if place == "level":
            return 'is required: "distance", "catalogue" or "light-curve"'
        return "is required"
    return f"{fault['msg'].replace('Input should', 'must')}, not {fault['input']!r}"
