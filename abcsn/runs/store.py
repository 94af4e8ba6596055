"""A run's folder while it runs: what it resumes from, and what it writes at the end."""

import platform
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from importlib.metadata import version
from typing import Any

import numpy as np

from abcsn.files import PathText, require_new
from abcsn.hubble import Hubble
from abcsn.posterior import Posterior
from abcsn.results.columns import write_csv
from abcsn.runs.evaluations import Evaluations
from abcsn.runs.folder import EARLIER_RESULT_KEPT, claimed
from abcsn.runs.journal import Generations
from abcsn.runs.stored import StoredRun

OUTPUTS = ("samples.csv", "summary.json", "corner.png", "predictive.png", "latents.csv")
_PACKAGES = ("abcsn", "numpy", "scipy", "numba", "astropy", "sncosmo", "emcee")


class RunStore(Generations):
    def evaluations(self) -> Evaluations:
        evaluations = Evaluations(self._folder)
        self._started -= evaluations.earlier_seconds
        return evaluations

    @property
    def has_latents(self) -> bool:
        return self._folder.stored("latents").exists()

    def write_latents(self, columns: Mapping[str, np.ndarray]) -> None:
        path = self._folder.path / OUTPUTS[-1]
        if not self.has_latents:
            require_new(path)
            self._folder.store("latents")  # marks the file as the run's own
        write_csv(path, columns)

    def finish(
        self,
        posterior: Posterior,
        about: Mapping[str, Any],
        truth: Mapping[str, float] | None = None,
        hubble: Hubble | None = None,
    ) -> Posterior:
        """Write the results. Returns the posterior with the time of all attempts."""
        posterior = replace(posterior, seconds=self._seconds)
        if not self._folder.admit(posterior.converged):
            return replace(posterior, warnings=(*posterior.warnings, EARLIER_RESULT_KEPT))
        # matplotlib is slow to import, and only a stored run draws.
        from abcsn.results.outputs import write_outputs

        versions = {name: version(name) for name in _PACKAGES}
        about = {**about, "versions": versions | {"python": platform.python_version()}}
        known = {name: float(value) for name, value in truth.items()} if truth else None
        run = StoredRun(posterior, about, known, hubble)
        run.save(self._folder)
        write_outputs(self._folder, run)
        return posterior


@contextmanager
def run_store(
    out: PathText | None, identity: dict[str, Any], counts: Counter[str]
) -> Iterator[RunStore | None]:
    """`counts` is the running tally of tries; those of earlier attempts are added to it."""
    with claimed(out, identity, OUTPUTS) as folder:
        yield RunStore(folder, counts) if folder else None
