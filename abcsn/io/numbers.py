"""Many numbers from text, quickly."""

from contextlib import suppress

import numpy as np
from pydantic_core import from_json

from abcsn_sim.arrays import Floats

_NUMBERS_AND_COMMAS = b"0123456789+-.eE,"


def plain_numbers(listed: str) -> Floats | None:
    """The numbers in a text such as "1.5,-2e-3". None if it holds anything else.

    A JSON parser rounds as `float` does, and is three times faster than that or numpy's readers.
    It refuses some forms, such as ".5" and "nan", which the caller must then read in another way.
    """
    if listed.isascii() and not listed.encode().translate(None, _NUMBERS_AND_COMMAS):
        with suppress(ValueError, OverflowError):
            numbers = from_json(f"[{listed}]")
            return np.fromiter(numbers, float, len(numbers))
    return None
