"""One entry of the cache: a zip file, whose checksums show damage, of JSON and arrays' bytes.

It holds arrays, numbers, text and None, inside lists, tuples, dicts, and abcsn_sim's dataclasses
and named tuples. Reading one runs no code from the file. A cadence has thousands of small arrays,
so they share one member, where npz would give each its own.
"""

import json
import sys
import zipfile
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from abcsn_sim.arrays import aligned_singles

_LAYOUT, _ARRAYS = "layout.json", "arrays"
_ALIGNMENT = 64  # bytes; the kernels want each table to start on a cache line
_CHUNK = 2**18  # bytes; so many stay in the processor's cache between the checksum and the copy
_PLAIN_KINDS = "biufU"  # of numpy's types


class UnstorableError(TypeError):
    """An entry cannot hold this object."""


def write_entry(file: BinaryIO, content: Any) -> None:
    arrays = bytearray()
    layout = json.dumps(_described(content, arrays))
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(_LAYOUT, layout)
        archive.writestr(_ARRAYS, arrays)


def read_entry(path: Path) -> Any:
    with zipfile.ZipFile(path) as archive:
        layout, size = json.loads(archive.read(_LAYOUT)), archive.getinfo(_ARRAYS).file_size
        if size > path.stat().st_size:
            raise zipfile.BadZipFile("larger inside than outside")
        arrays = aligned_singles(size // 4).view(np.uint8)
        with archive.open(_ARRAYS) as member:
            for start in range(0, size, _CHUNK):
                arrays[start : start + _CHUNK] = np.frombuffer(member.read(_CHUNK), np.uint8)
    return _rebuilt(layout, arrays)


def _described(value: Any, arrays: bytearray) -> Any:
    """`value` for JSON: itself, or a list that starts with its kind. `arrays` gains its bytes."""
    kind = type(value)
    if value is None or kind in (bool, int, float, str):
        return value
    if (kind is np.ndarray or isinstance(value, np.generic)) and value.dtype.kind in _PLAIN_KINDS:
        start, order = len(arrays), "F" if value.flags.fnc else "C"
        arrays += value.tobytes(order)
        arrays += bytes(-len(arrays) % _ALIGNMENT)
        return [
            "array" if kind is np.ndarray else "scalar",
            value.shape,
            value.dtype.str,
            start,
            order,
        ]
    if kind in (list, tuple):
        return [kind.__name__, *(_described(item, arrays) for item in value)]
    if kind is dict:
        return ["dict", *(_described(pair, arrays) for pair in value.items())]
    if _is_record(kind):
        names = [field.name for field in fields(kind)] if is_dataclass(kind) else kind._fields
        parts = {name: _described(getattr(value, name), arrays) for name in names}
        return ["record", kind.__module__, kind.__name__, parts]
    raise UnstorableError(kind.__name__)


def _rebuilt(described: Any, arrays: np.ndarray) -> Any:
    match described:
        case ["array" | "scalar" as kind, shape, dtype, start, order]:
            if np.dtype(dtype).kind not in _PLAIN_KINDS:
                raise UnstorableError(dtype)
            array: np.ndarray = np.ndarray(shape, dtype, arrays, start, order=order)
            return array if kind == "array" else array[()]
        case ["list", *items]:
            return [_rebuilt(item, arrays) for item in items]
        case ["tuple", *items]:
            return tuple(_rebuilt(item, arrays) for item in items)
        case ["dict", *pairs]:
            return dict(_rebuilt(pair, arrays) for pair in pairs)
        case ["record", module, name, parts]:
            record = getattr(sys.modules[module], name)
            if not _is_record(record):
                raise UnstorableError(name)
            return record(**{field: _rebuilt(part, arrays) for field, part in parts.items()})
    return described


def _is_record(kind: Any) -> bool:
    is_ours = isinstance(kind, type) and kind.__module__.startswith("abcsn_sim.")
    return is_ours and (is_dataclass(kind) or hasattr(kind, "_fields"))
