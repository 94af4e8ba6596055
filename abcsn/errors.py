"""The error that bad input raises."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """Something the user supplied cannot be used. The message names the place and the cause."""


def suggestion(word: str, known: Iterable[str]) -> str:
    """The end of an error message about a misspelt name."""
    by_case = {name.lower(): name for name in known}
    close = difflib.get_close_matches(word.lower(), by_case, n=1)
    if close:
        return f"did you mean '{by_case[close[0]]}'?"
    return "the choices are " + ", ".join(by_case.values())
