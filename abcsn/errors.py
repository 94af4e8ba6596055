"""The error that bad input raises, parts of its messages, and the one warning."""

import difflib
import warnings
from collections.abc import Iterable
from importlib.util import find_spec

_NAMES_SHOWN = 5


class InputError(ValueError):
    """Something the user supplied cannot be used. The message names the place and the cause."""


class WrongLevelError(InputError):
    """The data are sound, but belong to another level."""


class UnconvergedWarning(UserWarning):
    """A run has not converged, so its numbers are no answer."""


def warn_unconverged(cause: str) -> None:
    """Call it from a public function: the warning is placed at that function's caller."""
    message = f"The run has not converged ({cause}), so its numbers are not an answer."
    warnings.warn(message, UnconvergedWarning, stacklevel=3)


def closest(word: str, known: Iterable[str]) -> str | None:
    """The known name that `word` is probably a misspelling of, ignoring case."""
    by_case = {name.lower(): name for name in known}
    close = difflib.get_close_matches(word.lower(), by_case, n=1)
    return by_case[close[0]] if close else None


def suggestion(word: str, known: Iterable[str]) -> str:
    """The end of an error message about a misspelt name."""
    choices = {name.lower(): name for name in known}.values()
    if (match := closest(word, choices)) is not None:
        return f"did you mean '{match}'?"
    return "the choices are " + ", ".join(choices)


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    """Tell the user to install the optional `extra` if any of its `modules` is missing."""
    if not all(map(find_spec, modules)):
        raise InputError(f'{purpose} needs an extra; in the clone, run: pip install ".[{extra}]"')


def some_of(names: Iterable[object]) -> str:
    """A count and the first few names, such as "7 (a, b, c, d, e, ...)"."""
    listed = list(map(str, names))
    more = ", ..." if len(listed) > _NAMES_SHOWN else ""
    return f"{len(listed):,} ({', '.join(listed[:_NAMES_SHOWN])}{more})"
