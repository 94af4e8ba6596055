"""The key of a call: a hash of its function and arguments, of their files, and of the code."""

import hashlib
import pickle
import platform
import sys
import time
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from types import FunctionType, SimpleNamespace
from typing import Any

import abcsn_sim
from abcsn.files import file_hash

LIBRARIES = ("numpy", "scipy", "astropy", "sncosmo", "extinction", "speclite")
# Only code of these is covered by the key, so a user's own class or function has no key.
_KNOWN_CODE = {"abcsn", "abcsn_sim", "builtins", "copyreg", "functools", *LIBRARIES}
_LARGEST_HASHED = 100_000_000  # bytes; a model's folder may also hold the output of its training
_IMPORTED_AT = time.time()


@dataclass(frozen=True)
class Key:
    digest: str
    paths: dict[Path, str]  # the hash that each file or folder among the arguments had

    def is_current(self) -> bool:
        """False if a file or the code has changed since the key was made."""
        try:
            hashes = {path: _content_hash(path) for path in self.paths}
            return hashes == self.paths and not _code_has_changed()
        except OSError:
            return False

    def covers(self, file: Path) -> bool:
        return file in self.paths or file.parent in self.paths


class Keyed:
    """An argument that has its own key, in place of its content."""

    cache_key: Key | None


def key_of(*parts: Any) -> Key | None:
    """None if these cannot be known by their content. A `Path` stands for what it holds."""
    hasher = _Hasher()
    try:
        hasher.dump((_code_hash(), parts))
    except Exception:  # pickling a user's object may raise anything
        return None
    return Key(hasher.sha256.hexdigest(), hasher.paths)


class _Hasher(pickle.Pickler):
    """Pickling reaches every field of an object. The pickle is only hashed, and never kept."""

    def __init__(self) -> None:
        self.sha256 = hashlib.sha256()
        self.paths: dict[Path, str] = {}
        super().__init__(SimpleNamespace(write=self.sha256.update), protocol=4)
        self.fast = True  # or equal objects would hash differently from identical ones

    def reducer_override(self, given: Any) -> Any:
        if isinstance(given, Path):
            self.paths[given] = _content_hash(given)
            return str, (f"{given} {self.paths[given]}",)
        if isinstance(given, Keyed):
            if given.cache_key is None:
                raise pickle.PicklingError("an argument has no key")
            self.paths |= given.cache_key.paths
            return str, (given.cache_key.digest,)
        is_code = isinstance(given, type | FunctionType)
        if is_code and given.__module__.partition(".")[0] not in _KNOWN_CODE:
            raise pickle.PicklingError(f"{given} may change unseen")
        return NotImplemented


def _content_hash(path: Path) -> str:
    """Of a file, or of the names and contents of the files directly in a folder."""
    if path.is_file():
        return file_hash(path)
    digest = hashlib.sha256()
    for file in sorted(filter(Path.is_file, path.iterdir())):
        status = file.stat()
        is_small = status.st_size <= _LARGEST_HASHED
        content = file_hash(file) if is_small else (status.st_size, status.st_ctime_ns)
        digest.update(repr((file.name, content)).encode())
    return digest.hexdigest()


def _code_has_changed() -> bool:
    """Whether abcsn on disk may differ from what runs, as after an upgrade under a notebook."""
    for name, module in sys.modules.copy().items():
        is_ours = name.partition(".")[0] in ("abcsn", "abcsn_sim")
        if is_ours and (file := getattr(module, "__file__", None)):
            status = Path(file).stat()
            if max(status.st_mtime, status.st_ctime) > _IMPORTED_AT:  # an installer may keep mtime
                return True
    return False


@cache
def _code_hash() -> str:
    if _code_has_changed():
        raise RuntimeError("the code on disk is not the code that runs")
    digest = hashlib.sha256(f"{platform.machine()} {platform.python_version()}".encode())
    for package in (Path(__file__).parents[1], Path(abcsn_sim.__file__).parent):
        if not (sources := sorted(package.rglob("*.py"))):
            raise FileNotFoundError(f"{package} is installed without its source")
        for source in sources:
            digest.update(source.read_bytes())
    digest.update(" ".join(map(version, LIBRARIES)).encode())
    return digest.hexdigest()
