"""A digest of a user's function or object, which changes when what it does may have changed."""

import dis
import hashlib
import logging
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

_PLAIN = (type(None), bool, int, float, complex, str, bytes, range, slice, Path, np.generic)
_LIBRARY_FOLDERS = [Path(sysconfig.get_path(key)) for key in ("stdlib", "purelib", "platlib")]
_OUR_PACKAGES = ("abcsn", "abcsn_sim")
_READS_A_VARIABLE = ("LOAD_GLOBAL", "LOAD_NAME")  # in a function, and in the body of a class


def code_digest(given: object) -> str:
    """Of its code, defaults and attributes, and of the variables and functions that these name.

    It is the same in every process of one Python version, and ignores comments and line numbers.
    A library's functions count by name alone, and files that the code opens do not count.
    """
    digest = hashlib.sha256()
    for part in _describe(given, {}):
        digest.update(part.encode() + b"\0")
    return digest.hexdigest()[:16]


def _describe(given: Any, seen: dict[int, Any]) -> Iterator[str]:
    """`seen` holds what has been described, so that a recursive function comes to an end."""
    if isinstance(given, _PLAIN):
        yield repr(given)
        return
    yield type(given).__qualname__
    if id(given) in seen:
        return
    if not isinstance(given, tuple | frozenset):  # whether equal ones are shared is an accident
        seen[id(given)] = given
    for part in _parts(given):
        yield from _describe(part, seen)
    yield "end"


def _parts(given: Any) -> list[Any]:
    if isinstance(given, Mapping):
        return list(given.items())
    if isinstance(given, list | tuple):
        return list(given)
    if isinstance(given, set | frozenset):  # whose order differs between processes
        return sorted(map(code_digest, given))
    if isinstance(given, ModuleType):
        return [given.__name__]
    if isinstance(given, logging.Logger):  # which leads to every other logger in the process
        return [given.name]
    if isinstance(given, CodeType):
        return [given.co_code, given.co_names, given.co_consts]
    if isinstance(given, FunctionType | type):
        if _is_library(given.__module__):
            return [given.__qualname__, getattr(given, "__wrapped__", None)]
        return _function_parts(given) if isinstance(given, FunctionType) else _class_parts(given)
    if isinstance(given, MethodType):
        return [given.__func__, given.__self__]
    if isinstance(given, partial):
        return [given.func, given.args, given.keywords]
    if isinstance(given, property):
        return [given.fget]
    if hasattr(given, "__wrapped__"):  # a static, cached or compiled function
        return [given.__wrapped__]
    if hasattr(given, "__array__"):
        array = np.asarray(given)
        content = array.tolist() if array.dtype.hasobject else array.tobytes()
        return [str(array.dtype), array.shape, content]
    return _object_parts(given)


def _function_parts(function: FunctionType) -> list[Any]:
    # `problem.posterior` names an attribute, and not a variable that happens to be called so.
    named = list(_steps_with_names(function.__code__))
    read = {step.argval for step in named if step.opname in _READS_A_VARIABLE}
    variables = {
        name: function.__globals__[name] for name in sorted(read & {*function.__globals__})
    }
    names = sorted({step.argval for step in named})
    enclosed = []
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # a variable that has no value yet
            enclosed.append(cell.cell_contents)
    # `helpers.distance` names a function in one of the user's own modules.
    members = [
        {name: vars(module)[name] for name in names if name in vars(module)}
        for module in (*variables.values(), *enclosed)
        if isinstance(module, ModuleType) and not _is_library(module.__name__)
    ]
    defaults = function.__defaults__, function.__kwdefaults__
    return [function.__code__, defaults, enclosed, variables, members]


def _steps_with_names(code: CodeType) -> Iterator[dis.Instruction]:
    """The instructions that name a global variable or an attribute, also in nested functions."""
    yield from (step for step in dis.get_instructions(code) if step.opcode in dis.hasname)
    for part in code.co_consts:
        if isinstance(part, CodeType):
            yield from _steps_with_names(part)


def _class_parts(cls: type) -> list[Any]:
    """Python keeps its own records of a class under names such as `__dict__` and `_abc_impl`."""
    members = {
        name: member
        for name, member in vars(cls).items()
        if isinstance(member, FunctionType) or not name.startswith(("__", "_abc_"))
    }
    return [cls.__bases__, members]


def _object_parts(given: Any) -> list[Any]:
    kind = type(given)
    slots = [name for cls in kind.__mro__ for name in vars(cls).get("__slots__", ())]
    state = {name: getattr(given, name, None) for name in slots if not name.startswith("__")}
    state |= getattr(given, "__dict__", {})
    if not _is_library(kind.__module__):
        return [kind, state]
    if isinstance(state.get("identity"), dict):  # a study
        return [state["identity"]]
    # A library's private attributes hold caches and random states, which change as it is used.
    public = {name: value for name, value in state.items() if not name.startswith("_")}
    return [getattr(given, "__name__", None), public]


def _is_library(module: str | None) -> bool:
    package = (module or "").partition(".")[0]
    if package in _OUR_PACKAGES or package in sys.stdlib_module_names:
        return True
    file = getattr(sys.modules.get(module or ""), "__file__", None)
    if file is None or package == "__main__":
        return False
    return any(Path(file).is_relative_to(folder) for folder in _LIBRARY_FOLDERS)
