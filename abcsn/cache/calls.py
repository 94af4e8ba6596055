"""Calls whose results are kept, and arguments that are loaded only if a result is missing."""

from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass, replace
from functools import cached_property
from typing import Any, Self, TypeVar, cast

from abcsn.cache import store
from abcsn.cache.keys import Keyed, key_of
from abcsn.files import note_read, recording_reads

Result = TypeVar("Result")


def cached(function: Callable[..., Result], *arguments: Any) -> Result:
    """`function(*arguments)`, from disk if it is there.

    The function must depend only on its arguments, where a `Path` stands for its file or folder.
    It is given each `Deferred` among them loaded. For what it may return, see `entries`.
    """
    key = key_of(function, arguments)
    if key is None:
        return function(*loaded(arguments))
    for path in key.paths:
        if path.is_file():
            note_read(path)  # a study's identity must not depend on what the cache holds
    if (stored := store.load(key.digest)) is not None:
        return cast(Result, stored)
    with recording_reads() as read:
        result = function(*loaded(arguments))
    unforeseen = [file for file in read if not key.covers(file)]
    for file in unforeseen:
        note_read(file)
    if key.is_current() and not unforeseen:
        store.save(key.digest, result)
    return result


class Deferred(Keyed):
    """Stands for `function(*arguments)`, such as an sncosmo source, which is made on first use.

    It has the attributes of that object. Those that are `known` do not cause it to be made.
    """

    def __init__(
        self, function: Callable[..., Any], *arguments: Any, known: Mapping[str, Any] | None = None
    ) -> None:
        self.call = function, arguments
        self.cache_key = key_of(function, arguments)
        self.known = dict(known or {})

    @cached_property
    def made(self) -> Any:
        function, arguments = self.call
        return function(*loaded(arguments))

    def remembering(self, describe: Callable[[Any], dict[str, Any]]) -> Self:
        """Take `known` from the cache, or else from the object, whose errors are raised now."""
        self.known = cached(describe, self)
        return self

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name == "made":  # copy and pickle ask before it is set up
            raise AttributeError(name)
        return self.known[name] if name in self.known else getattr(self.made, name)


def loaded(given: Any) -> Any:
    """With the real object for each `Deferred`, also inside lists, tuples and dataclasses."""
    if isinstance(given, Deferred):
        return given.made
    if type(given) in (list, tuple):
        return type(given)(map(loaded, given))
    if is_dataclass(given) and not isinstance(given, type):
        return replace(given, **{f.name: loaded(getattr(given, f.name)) for f in fields(given)})
    return given
