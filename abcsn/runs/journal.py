"""Work that is kept as it is done, so that a stopped job can go on."""

import json
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict, fields
from typing import Any

from abcsn.inference.history import Generation, Simulations
from abcsn.inference.measured_noise import MeasuredNoise
from abcsn.inference.mixture import Mixture
from abcsn.runs.folder import Folder, opened


class Generations:
    """Keeps each generation as it finishes, with the time and the counts of tries so far."""

    def __init__(self, folder: Folder, counts: Counter[str], prefix: str = "generation") -> None:
        self.folder, self._counts, self._prefix = folder, counts, prefix
        self._started = time.perf_counter()
        self._generations = 0

    def read(self, check: Callable[[list[Generation]], None]) -> list[Generation]:
        generations, totals = [], {"seconds": 0.0}
        while (path := self.folder.stored(self._next_name)).exists():
            with opened(path) as stored:
                simulations = Simulations(*(stored[part.name] for part in fields(Simulations)))
                core = None
                if "shares" in stored:
                    core = Mixture(*(stored[part.name] for part in fields(Mixture)))
                noise = None
                if "covariance" in stored:
                    worth, measured = float(stored["worth"]), int(stored["simulations"])
                    noise = MeasuredNoise(stored["covariance"], worth, measured)
                observed, n_central = stored["observed"], int(stored["n_central"])
                generations.append(Generation(simulations, core, observed, n_central, noise))
                totals = json.loads(stored["totals"].item())
            self._generations += 1
        self._started -= totals.pop("seconds")
        counts = self._counts.copy()
        if generations:
            check(generations)
        self._counts.clear()
        self._counts.update(counts)
        self._counts.update(totals)
        return generations

    def append(self, generation: Generation) -> None:
        arrays = vars(generation.simulations) | (asdict(generation.core) if generation.core else {})
        arrays |= asdict(generation.noise) if generation.noise else {}
        arrays["n_central"] = generation.n_central
        totals = json.dumps({"seconds": self.seconds, **self._counts})
        self.folder.store(self._next_name, totals=totals, observed=generation.observed, **arrays)
        self._generations += 1

    @property
    def seconds(self) -> float:
        """The time so far, with that of earlier attempts."""
        return time.perf_counter() - self._started

    @property
    def _next_name(self) -> str:
        return f"{self._prefix}-{self._generations:03}"


def kept(folder: Folder | None, name: str, work: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """The arrays stored under this name, or else those of the work, which are then stored."""
    if folder and folder.stored(name).exists():
        with opened(folder.stored(name)) as stored:
            return dict(stored)
    arrays = work()
    if folder:
        folder.store(name, **arrays)
    return arrays
