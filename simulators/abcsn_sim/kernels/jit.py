"""The two ways in which functions are compiled.

numba is imported when a kernel is first called, so that jobs which simulate nothing do without it.
"""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from threading import RLock
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {
    # Everything but the promise of no NaN or infinity: failed fits and open cuts use them.
    "fastmath": {"contract", "reassoc", "nsz", "arcp", "afn"},
    "error_model": "numpy",
    # Kernels never allocate, and threads would fight over reference counts.
    "_nrt": False,
}
_UNREGISTERED: list[Callable[..., Any]] = []  # inlined functions that numba does not know yet
_LOCK = RLock()  # several threads may make the first call at once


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
    """Mark a function that kernels call. Python can still call it as it is."""
    _UNREGISTERED.append(function)
    return function


def register_inlined() -> None:
    """Tell numba of every inlined function. This must come before any compilation."""
    from numba.extending import register_jitable

    from abcsn_sim.kernels.inlining import InliningCompiler

    with _LOCK:
        import_module("abcsn_sim.kernels.lanes_cpu")
        register = register_jitable(forceinline=True, pipeline_class=InliningCompiler, **_OPTIONS)
        while _UNREGISTERED:
            register(_UNREGISTERED.pop())


class _QuickLoading:
    """Mixed into the CPU's cache. numba's own would first import and register its whole compiler.

    That takes a quarter of a second, and compiled code needs only the runtime's symbols.
    """

    def load_overload(self, signature: Any, context: Any) -> Any:
        from numba.core.runtime import rtsys

        rtsys.initialize(context)
        return self._load_overload(signature, context)  # type: ignore[attr-defined]


class _Kernel:
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._compiled: Any = None

    @property
    def compiled(self) -> Any:
        """numba's dispatcher."""
        with _LOCK:
            if self._compiled is None:
                from numba import njit
                from numba.core.caching import FunctionCache

                cache = type("QuickCache", (_QuickLoading, FunctionCache), {})
                self._compiled = cached(self._function, njit(nogil=True, **_OPTIONS), cache)
        return self._compiled

    def __call__(self, *arguments: Any) -> Any:
        return self.compiled(*arguments)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    return cast(Function, _Kernel(function))


def cached(function: Function, compiler: Callable[[Function], Any], cache: type) -> Function:
    register_inlined()
    # numba's cache watches only the kernel's own file, not those of the functions it calls.
    function.__qualname__ += "_" + _source_digest()
    compiled = compiler(function)
    with suppress(RuntimeError):  # no folder can be written to
        compiled._cache = type("ForgivingCache", (_Forgiving, cache), {})(function)
    return cast(Function, compiled)
