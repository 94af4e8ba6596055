"""What a run resumes from, and its posterior. JSON and npz only."""

import json
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from abcsn.errors import InputError
from abcsn.files import PathText, user_path
from abcsn.inference.history import Generation, Simulations
from abcsn.inference.mixture import Mixture
from abcsn.posterior import Population, Posterior
from abcsn.results.columns import write_csv
from abcsn.results.folder import Folder, claimed, opened, read_manifest

OUTPUTS = ("samples.csv", "summary.json", "corner.png", "predictive.png", "latents.csv")

_ARRAYS = ("samples", "particles", "weights", "unadjusted_weights", "observed", "predictive")


class RunStore:
    """Keeps each generation as it finishes, with the time and the counts of tries so far."""

    def __init__(self, folder: Folder, counts: Counter[str]) -> None:
        self._folder, self._counts = folder, counts
        self._started = time.perf_counter()
        self._generations = 0

    def read(self) -> list[Generation]:
        generations, totals = [], {"seconds": 0.0}
        while (path := self._folder.stored(self._next_name)).exists():
            with opened(path) as stored:
                simulations = Simulations(*(stored[part.name] for part in fields(Simulations)))
                core = None
                if "shares" in stored:
                    core = Mixture(*(stored[part.name] for part in fields(Mixture)))
                generations.append(Generation(simulations, core))
                totals = json.loads(stored["totals"].item())
            self._generations += 1
        self._started -= totals.pop("seconds")
        self._counts.update(totals)
        return generations

    def append(self, generation: Generation) -> None:
        arrays = vars(generation.simulations) | (asdict(generation.core) if generation.core else {})
        totals = json.dumps({"seconds": self._seconds, **self._counts})
        self._folder.store(self._next_name, totals=totals, **arrays)
        self._generations += 1

    @property
    def has_latents(self) -> bool:
        return (self._folder.path / OUTPUTS[-1]).exists()

    def write_latents(self, columns: Mapping[str, np.ndarray]) -> None:
        write_csv(self._folder.path / OUTPUTS[-1], columns)

    def finish(
        self,
        posterior: Posterior,
        about: Mapping[str, Any],
        truth: Mapping[str, float] | None = None,
    ) -> Posterior:
        """Write the results. Returns the posterior with the time of all attempts."""
        posterior = replace(posterior, seconds=self._seconds)
        # matplotlib is slow to import, and only a stored run draws.
        from abcsn.results.outputs import write_outputs

        record = dict(vars(posterior))
        arrays = {name: record.pop(name) for name in _ARRAYS}
        populations = record.pop("populations")
        for part in fields(Population):
            arrays[f"population_{part.name}"] = np.array(
                [getattr(p, part.name) for p in populations]
            )
        self._folder.store("posterior", record=json.dumps(record), **arrays)
        write_outputs(self._folder.path, posterior, about, truth)
        return posterior

    @property
    def _seconds(self) -> float:
        return time.perf_counter() - self._started

    @property
    def _next_name(self) -> str:
        return f"generation-{self._generations:03}"


@contextmanager
def run_store(
    out: PathText | None, identity: dict[str, Any], counts: Counter[str]
) -> Iterator[RunStore | None]:
    """`counts` is the running tally of tries; those of earlier attempts are added to it."""
    if out is None:
        yield None
        return
    with claimed(user_path(out), identity, OUTPUTS) as folder:
        yield RunStore(folder, counts)


def load(folder: PathText) -> Posterior:
    """The posterior of a finished run."""
    root: Path = user_path(folder)
    path = Folder(root, read_manifest(root)).stored("posterior")
    if not path.exists():
        raise InputError(f"{root}: the run has not finished; run it again to resume")
    with opened(path) as stored:
        record = json.loads(stored["record"].item())
        record = {key: tuple(v) if isinstance(v, list) else v for key, v in record.items()}
        columns = [stored[f"population_{part.name}"] for part in fields(Population)]
        record["populations"] = tuple(
            Population(int(count), float(epsilon), float(ess), particles, distances)
            for count, epsilon, ess, particles, distances in zip(*columns, strict=True)
        )
        return Posterior(**record, **{name: stored[name] for name in _ARRAYS})
