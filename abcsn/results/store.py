"""A run's folder: what it resumes from, and the posterior. JSON and npz only."""

import json
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, fields
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from abcsn.errors import InputError
from abcsn.files import replacing, write_text
from abcsn.inference.history import Generation
from abcsn.inference.mixture import Mixture
from abcsn.posterior import Posterior

FORMAT_VERSION = 1
STORE = "store"
OUTPUTS = ("samples.csv", "summary.json", "corner.png")

_POSTERIOR_ARRAYS = ("particles", "weights", "unadjusted_weights")
_MIXTURES = ("core", "proposal")
_SIMULATIONS = ("points", "theta", "summaries")

Totals = dict[str, float]


@dataclass
class RunStore:
    """Keeps each generation as it finishes, with the running totals of time and counts."""

    folder: Path
    identity: dict[str, Any]
    totals: Callable[[], Totals]  # of this attempt
    earlier_totals: Totals = field(default_factory=dict)
    _generations: int = 0

    def claim(self) -> None:
        """Refuse a folder that holds anything but this same run."""
        if self._manifest.exists():
            self._check_same_run(_read_manifest(self.folder))
            return
        if self.folder.exists() and not self.folder.is_dir():
            raise InputError(f"{self.folder} is a file; the output needs a folder")
        store = self.folder / STORE
        in_the_way = [self.folder / name for name in OUTPUTS] + list(store.glob("[!.]*"))
        for path in in_the_way:
            if path.exists():
                raise InputError(f"{path} exists and is not part of a run; choose another folder")
        # Finds an unwritable folder before the simulations, and commits it to nothing.
        write_text(store / ".writable", "")
        (store / ".writable").unlink()

    def read(self) -> list[Generation]:
        generations: list[Generation] = []
        while (path := self._generation_path(len(generations))).exists():
            with _opened(path) as stored:
                mixtures = (
                    Mixture(*(stored[f"{name}_{part.name}"] for part in fields(Mixture)))
                    for name in _MIXTURES
                )
                core, proposal = mixtures
                generations.append(Generation(core, proposal, *(stored[n] for n in _SIMULATIONS)))
                self.earlier_totals = json.loads(stored["totals"].item())
        self._generations = len(generations)
        return generations

    def append(self, generation: Generation) -> None:
        if not self._manifest.exists():
            manifest = {"format": FORMAT_VERSION, "abcsn": version("abcsn"), "run": self.identity}
            write_text(self._manifest, json.dumps(manifest, indent=1))
        arrays = {name: getattr(generation, name) for name in _SIMULATIONS}
        for name in _MIXTURES:
            arrays |= {f"{name}_{k}": v for k, v in asdict(getattr(generation, name)).items()}
        with replacing(self._generation_path(self._generations)) as file:
            np.savez(file, totals=json.dumps(self.all_totals()), **arrays)
        self._generations += 1

    def all_totals(self) -> Totals:
        return {
            key: value + self.earlier_totals.get(key, 0) for key, value in self.totals().items()
        }

    def finish(self, posterior: Posterior) -> None:
        record = asdict(posterior)
        arrays = {name: record.pop(name) for name in _POSTERIOR_ARRAYS}
        with replacing(self.folder / STORE / "posterior.npz") as file:
            np.savez(file, record=json.dumps(record), **arrays)

    @property
    def _manifest(self) -> Path:
        return self.folder / STORE / "manifest.json"

    def _generation_path(self, number: int) -> Path:
        return self.folder / STORE / f"generation-{number:03}.npz"

    def _check_same_run(self, manifest: dict[str, Any]) -> None:
        ours, theirs = json.loads(json.dumps(self.identity)), manifest.get("run", {})
        differing = [key for key in ours | theirs if ours.get(key) != theirs.get(key)]
        # Simulations from two releases may not follow the same distribution.
        differing += ["abcsn version"] * (manifest.get("abcsn") != version("abcsn"))
        if differing:
            raise InputError(
                f"{self.folder} holds another run (it differs in: {', '.join(differing)}). It was "
                "left as it is; choose another folder"
            )


def load(folder: str | PathLike[str]) -> Posterior:
    """The posterior of a finished run."""
    folder = Path(folder)
    _read_manifest(folder)
    path = folder / STORE / "posterior.npz"
    if not path.exists():
        raise InputError(f"{folder}: the run has not finished; run it again to resume")
    with _opened(path) as stored:
        record = json.loads(stored["record"].item())
        record = {key: tuple(v) if isinstance(v, list) else v for key, v in record.items()}
        return Posterior(**record, **{name: stored[name] for name in _POSTERIOR_ARRAYS})


def _read_manifest(folder: Path) -> dict[str, Any]:
    path = folder / STORE / "manifest.json"
    try:
        manifest: dict[str, Any] = json.loads(path.read_bytes())
        stored_format = int(manifest["format"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{folder} holds no readable run ({path}: {error})") from None
    if stored_format > FORMAT_VERSION:
        raise InputError(f"{folder} was written by a newer abcsn (format {stored_format}); upgrade")
    return manifest


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
            yield stored
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is damaged ({error}); delete it and run again") from None
