"""Let a resumed likelihood run reuse the results that the stopped run stored."""

import hashlib
from collections.abc import Callable
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from abcsn.posterior import Floats

Work = Callable[[Floats], Floats]  # returns a vector, which can be stored
Agree = Callable[[Floats, Floats], bool]  # whether a stored result and a new one are the same


class Memory(Protocol):
    def __call__(self, job: str, work: Work, inputs: Floats, agree: Agree | None = None) -> Floats:
        """`work(inputs)`, or its stored result. The job's name and inputs must determine it."""


def no_memory(job: str, work: Work, inputs: Floats, agree: Agree | None = None) -> Floats:
    """A `Memory` that stores nothing."""
    return work(inputs)


def job_name(kind: str, *settings: ArrayLike) -> str:
    """A name for work that depends on these numbers as well as on its inputs."""
    numbers = b"".join(np.asarray(part, dtype=float).tobytes() for part in settings)
    return f"{kind} {hashlib.sha256(numbers).hexdigest()[:16]}"
