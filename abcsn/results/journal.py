"""Work that is kept as it is done, so that a stopped job can go on."""

import hashlib
import json
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict, fields
from typing import Any

import numpy as np

from abcsn.inference.history import Generation, Simulations
from abcsn.inference.mixture import Mixture
from abcsn.posterior import Floats
from abcsn.results.folder import Folder, opened

_SECONDS_BETWEEN_SAVES = 10.0


class Generations:
    """Keeps each generation as it finishes, with the time and the counts of tries so far."""

    def __init__(self, folder: Folder, counts: Counter[str], prefix: str = "generation") -> None:
        self._folder, self._counts, self._prefix = folder, counts, prefix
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
    def _seconds(self) -> float:
        return time.perf_counter() - self._started

    @property
    def _next_name(self) -> str:
        return f"{self._prefix}-{self._generations:03}"


class Evaluations:
    """ln L by the hash of the points. A seeded sampler asks for the same points again."""

    def __init__(self, folder: Folder) -> None:
        self._folder, self._files, self._saved_at = folder, 0, time.monotonic()
        self._known: dict[int, Floats] = {}
        self._new: dict[int, Floats] = {}
        self.earlier_seconds = 0.0
        while (path := folder.stored(self._next_name)).exists():
            with opened(path) as stored:
                values = np.split(stored["values"], stored["ends"][:-1])
                self._known |= zip(stored["keys"].tolist(), values, strict=True)
                self.earlier_seconds += float(stored["seconds"])
            self._files += 1

    def __call__(self, evaluate: Callable[[Floats], Floats], points: Floats) -> Floats:
        key = int.from_bytes(hashlib.sha256(points.tobytes()).digest()[:8])
        if key in self._known:
            return self._known[key].copy()
        values = self._new[key] = evaluate(points)
        if time.monotonic() - self._saved_at > _SECONDS_BETWEEN_SAVES:
            self.save()
        return values.copy()

    def save(self) -> None:
        if self._new:
            keys, values = np.array(list(self._new), np.uint64), list(self._new.values())
            ends = np.cumsum(list(map(len, values)))
            arrays = {"keys": keys, "ends": ends, "values": np.hstack(values)}
            self._folder.store(self._next_name, seconds=time.monotonic() - self._saved_at, **arrays)
            self._new, self._files, self._saved_at = {}, self._files + 1, time.monotonic()

    @property
    def _next_name(self) -> str:
        return f"evaluations-{self._files:03}"


def kept(folder: Folder | None, name: str, work: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """The arrays stored under this name, or else those of the work, which are then stored."""
    if folder and folder.stored(name).exists():
        with opened(folder.stored(name)) as stored:
            return dict(stored)
    arrays = work()
    if folder:
        folder.store(name, **arrays)
    return arrays
