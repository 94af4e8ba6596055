"""Before stored simulations of a survey are reused, see that its simulator still repeats a few."""

import math

import numpy as np

from abcsn.likelihood.memory import Memory, no_memory
from abcsn_sim.arrays import Floats, new_keys
from abcsn_sim.levels.survey import ONE_TRY_EACH, Survey
from abcsn_sim.model.sample import Parameters, repeated

_TRIES = 2000
# Light curves are fitted in single precision. On another processor their values differ a little,
# and now and then one falls on the other side of a cut.
_ROUNDING, _MOST_DIFFERING = 1e-3, 0.02


def check_repeats_stored(
    simulator: Survey, parameters: Parameters, memory: Memory, job: str
) -> None:
    """The memory stores a few supernovae, or refuses to go on if it holds others."""
    if memory is no_memory:
        return

    def simulate(_: Floats) -> Floats:
        repeats = math.ceil(_TRIES / len(simulator.sample))
        batch = repeated(parameters, repeats)
        found = simulator.simulate(batch, new_keys(np.random.default_rng(0), repeats), ONE_TRY_EACH)
        return np.ravel(found.catalogue["mB"]).astype(float)

    memory(f"simulator of {job}", simulate, np.hstack(list(parameters.values())), _agree)


def _agree(stored: Floats, new: Floats) -> bool:
    kept = np.isfinite(stored) | np.isfinite(new)
    differing = ~np.isclose(stored[kept], new[kept], rtol=0, atol=_ROUNDING)
    return bool(differing.sum() <= math.ceil(_MOST_DIFFERING * kept.sum()))
