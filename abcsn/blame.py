"""From the physics' errors to ours."""

from collections.abc import Iterator
from contextlib import contextmanager

from abcsn.errors import InputError
from abcsn_sim.errors import ModelError


@contextmanager
def blamed_on(place: str) -> Iterator[None]:
    """Say where in the study a request that the physics refuses was made."""
    try:
        yield
    except ModelError as error:
        raise InputError(f"{place}: {error}") from None
