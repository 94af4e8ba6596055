"""Reading text, and writing files that are never seen half done."""

import gzip
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from abcsn.errors import InputError

PathText = str | os.PathLike[str]

MOST_CHARACTERS = 300_000_000


def user_path(text: PathText, folder: Path = Path()) -> Path:
    """A path as the user typed it, relative to `folder`."""
    return folder / os.path.expanduser(text)  # noqa: PTH111 (pathlib raises on an unknown user)


def read_text(path: Path) -> str:
    """The text of a UTF-8 file, gzipped if its name ends in .gz."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            text: str = file.read(MOST_CHARACTERS + 1)
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text ({error.reason}); save it as UTF-8") from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(
            f"{path}: cannot be read: {getattr(error, 'strerror', None) or error}"
        ) from None
    if len(text) > MOST_CHARACTERS:
        raise InputError(f"{path}: larger than the limit of {MOST_CHARACTERS // 10**6} MB of text")
    return text


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is complete."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror or error}") from None


def write_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        packed = path.suffix.lower() == ".gz"
        file.write(gzip.compress(text.encode(), mtime=0) if packed else text.encode())
