"""Samplers from other libraries, behind one call."""

from importlib import import_module

import numpy as np

from abcsn.errors import require_extra
from abcsn.inference.options import one_of
from abcsn.likelihood.samplers.target import Draws, Target

# Each is the function of its own name, in a module that is imported on first use.
_MODULES = dict.fromkeys(("ensemble", "metropolis", "gibbs"), "chains")
_MODULES |= {"nested": "nested", "hmc": "compiled", "smc": "compiled", "anneal": "optimise"}
SAMPLERS = tuple(_MODULES)


def check_sampler(name: str) -> None:
    one_of("sampler", name, SAMPLERS)
    if _MODULES[name] == "compiled":
        require_extra("hmc", f"the sampler '{name}'", "jax", "blackjax")


def sample(name: str, target: Target, rng: np.random.Generator) -> Draws:
    draws: Draws = getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)(target, rng)
    return draws
