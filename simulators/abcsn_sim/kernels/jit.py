"""The two ways in which functions are compiled."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {
    # Everything but the promise of no NaN or infinity: failed fits and open cuts use them.
    "fastmath": {"contract", "reassoc", "nsz", "arcp", "afn"},
    "error_model": "numpy",
    # Kernels never allocate, and threads would fight over reference counts.
    "_nrt": False,
}


def _source_digest() -> str:
    sources = sorted(Path(__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:12]


def inlined(function: Function) -> Function:
    """Mark a function that kernels call."""
    return cast(Function, register_jitable(forceinline=True, **_OPTIONS)(function))


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    # numba's cache watches only the kernel's own file, not those of the functions it calls.
    function.__qualname__ += "_" + _source_digest()
    return cast(Function, numba.njit(cache=True, nogil=True, **_OPTIONS)(function))
