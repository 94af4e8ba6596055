"""The two ways in which functions are compiled."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {
    # Everything but the promise of no NaN or infinity: failed fits and open cuts use them.
    "fastmath": {"contract", "reassoc", "nsz", "arcp", "afn"},
    "error_model": "numpy",
    # Kernels never allocate, and threads would fight over reference counts.
    "_nrt": False,
}


class _Forgiving:
    """Mixed into a cache. numba's own fails on a damaged file or a full disk."""

    def load_overload(self, *arguments: Any) -> Any:
        try:
            return super().load_overload(*arguments)  # type: ignore[misc]
        except Exception:  # unpickling raises anything
            with suppress(OSError):
                super().flush()  # type: ignore[misc]
            return None

    def save_overload(self, *arguments: Any) -> None:
        with suppress(Exception):
            super().save_overload(*arguments)  # type: ignore[misc]


def _source_digest() -> str:
    sources = sorted(Path(__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:12]


def inlined(function: Function) -> Function:
    """Mark a function that kernels call."""
    return cast(Function, register_jitable(forceinline=True, **_OPTIONS)(function))


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    return cached(function, numba.njit(nogil=True, **_OPTIONS), FunctionCache)


def cached(function: Function, compiler: Callable[[Function], Any], cache: type) -> Function:
    # numba's cache watches only the kernel's own file, not those of the functions it calls.
    function.__qualname__ += "_" + _source_digest()
    compiled = compiler(function)
    with suppress(RuntimeError):  # no folder can be written to
        compiled._cache = type("ForgivingCache", (_Forgiving, cache), {})(function)
    return cast(Function, compiled)
