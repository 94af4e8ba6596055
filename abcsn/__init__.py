"""Likelihood-free Type Ia supernova cosmology."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from abcsn.errors import InputError
    from abcsn.inference.driver import smc
    from abcsn.posterior import Posterior
    from abcsn.results.progress import progress_bar
    from abcsn.results.store import load
    from abcsn.study.study import Study

__all__ = ["InputError", "Posterior", "Study", "load", "progress_bar", "smc"]

# Imported on first use, so that `abcsn --help` loads no heavy library.
_HOMES = {
    "InputError": "errors",
    "Posterior": "posterior",
    "Study": "study.study",
    "load": "results.store",
    "progress_bar": "results.progress",
    "smc": "inference.driver",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'abcsn' has no attribute '{name}'")
    return getattr(import_module(f"abcsn.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
