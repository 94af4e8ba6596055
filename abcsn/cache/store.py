"""The cache's folder. Several runs may use it at once, and any of its files may be deleted."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import platformdirs

from abcsn.cache.entries import UnstorableError, read_entry, write_entry
from abcsn.errors import InputError
from abcsn.files import replacing, user_path

FOLDER_VARIABLE, OFF = "ABCSN_CACHE_DIR", "off"
MOST_BYTES = 1_000_000_000  # the tables of about 25 surveys like DES
_SUFFIX = ".abcsn-cache"  # nothing else is ever deleted, whichever folder the user names


def cache_folder() -> Path | None:
    """None if the user has turned the cache off."""
    stated = os.environ.get(FOLDER_VARIABLE)
    if stated == OFF:
        return None
    return user_path(stated) if stated else platformdirs.user_cache_path("abcsn", appauthor=False)


def load(name: str) -> Any:
    """The entry's content, or None if it is missing or damaged."""
    try:
        if (folder := cache_folder()) is None:
            return None
        path = folder / f"{name}{_SUFFIX}"
        content = read_entry(path)
    except Exception:  # damage can show as almost any error
        return None
    with suppress(OSError):
        os.utime(path)  # marks it as recently used
    return content


def save(name: str, content: Any) -> None:
    """Keep `content`, if that can be done."""
    with suppress(InputError, OSError, RuntimeError, UnstorableError):
        if (folder := cache_folder()) is not None:
            with replacing(folder / f"{name}{_SUFFIX}") as file:
                write_entry(file, content)
            _trim(folder)


def _trim(folder: Path) -> None:
    """Delete the least recently used. The half-written files of killed runs count too."""
    entries = []
    for path in folder.glob(f"*{_SUFFIX}*"):
        with suppress(OSError):  # another run has deleted it
            status = path.stat()
            entries.append((status.st_mtime, status.st_size, path))
    total = 0
    for _, size, path in sorted(entries, reverse=True):
        total += size
        if total > MOST_BYTES:
            with suppress(OSError):
                path.unlink()
