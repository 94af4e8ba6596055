"""Samplers from other libraries, behind one call."""

from importlib import import_module

import numpy as np

from abcsn.errors import require_extra
from abcsn.inference.options import one_of
from abcsn.likelihood.samplers.target import Draws, Target

# Each sampler is the function of that name in its module, which is imported on first use.
_MODULES = {
    "ensemble": "chains",
    "metropolis": "chains",
    "gibbs": "chains",
    "nested": "nested",
    "hmc": "compiled",
    "smc": "compiled",
    "anneal": "optimise",
}
SAMPLERS = tuple(_MODULES)


def check_sampler(name: str) -> None:
    """Raise an `InputError` if the sampler is unknown, or its libraries are not installed."""
    one_of("sampler", name, SAMPLERS)
    if _MODULES[name] == "compiled":
        require_extra("hmc", f"the sampler '{name}'", "jax", "blackjax")


def sample(name: str, target: Target, rng: np.random.Generator) -> Draws:
    """Draw from the target's posterior with the sampler of this name."""
    sampler = getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
    draws: Draws = sampler(target, rng)
    return draws
