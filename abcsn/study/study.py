"""The `Study`: a study file with its data, ready to run or to simulate from."""

from collections.abc import Callable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from abcsn.errors import InputError
from abcsn.inference.driver import Progress, whole_number
from abcsn.io.supernovae import salt_columns
from abcsn.likelihood.catalogue import log_likelihood
from abcsn.posterior import Posterior
from abcsn.results.store import RunStore
from abcsn.study.abc_run import AbcRun
from abcsn.study.identity import study_identity
from abcsn.study.mocks import Mock, make_mock
from abcsn.study.parameters import ParameterSet
from abcsn.study.problem import pose
from abcsn.study.rules import check_keys
from abcsn.study.schema import parse_study, read_toml
from abcsn.study.surveys import load_surveys
from abcsn_sim.arrays import Floats
from abcsn_sim.levels.catalogue import CatalogueSurvey

METHODS = ("abc",)


class Study:
    """Everything is read and checked on construction; bad input raises `InputError`."""

    def __init__(
        self, content: Mapping[str, Any], folder: str | PathLike[str] = ".", origin: str = "study"
    ) -> None:
        """Build from a dict laid out as a study file, with paths relative to `folder`."""
        self._origin = origin
        self._spec = parse_study(dict(content), origin)
        check_keys(self._spec, origin)
        self._surveys = load_surveys(self._spec, Path(folder), origin)
        has_hosts = any(survey.sample.host_log_mass is not None for survey in self._surveys)
        self._parameters = ParameterSet.of(
            self._spec.parameters, self._spec.level, has_hosts, origin
        )
        self._identity = study_identity(self._spec, self._parameters, Path(folder))

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read a study file."""
        path = Path(path)
        return cls(read_toml(path), path.parent, str(path))

    @property
    def priors(self) -> dict[str, Any]:
        """A frozen scipy distribution for each inferred parameter, in the samples' order."""
        return self._parameters.priors

    def describe(self) -> dict[str, Any]:
        """The level, priors and fixed values in force, and what was done with the data."""
        return {
            "level": self._spec.level,
            "priors": self._parameters.describe_priors(),
            "fixed": self._parameters.fixed,
            "notes": [f"{s.label}: {note}" for s in self._surveys for note in s.notes],
        }

    def run(
        self,
        method: str = "abc",
        *,
        out: str | PathLike[str] | None = None,
        seed: int | None = None,
        simulations: int | None = None,
        workers: int | None = None,
        progress: Callable[[Progress], None] | None = None,
        truth: Mapping[str, float] | None = None,
    ) -> Posterior:
        """Infer the posterior.

        Args:
            method: "abc".
            out: A folder for the results. Running again with the same one resumes.
            seed: Replaces the study's seed.
            simulations: Replaces the study's budget.
            workers: The number of threads; by default one for each core.
            progress: Called after each batch of simulations; see `abcsn.progress_bar`.
            truth: Values to mark in the corner plot.
        """
        if method not in METHODS:
            raise InputError(
                f"method '{method}' is not available; the choices are {', '.join(METHODS)}"
            )
        if not self.priors:
            raise InputError(
                f"{self._origin}: parameters: all are fixed, so there is nothing to infer"
            )
        seed = self._seed(seed)
        problem = pose(self._spec, self._surveys, self._origin)
        run = AbcRun(
            problem, self._parameters, [len(s.sample) for s in self._surveys], self._origin
        )
        store = None
        if out is not None:
            store = RunStore(
                Path(out), self._identity | {"method": method, "seed": seed}, run.totals
            )
            store.claim()
        budget = self._spec.abc.simulations if simulations is None else simulations
        posterior = run.run(budget, seed, workers, progress, store)
        if store:
            # matplotlib is slow to import, and only a stored run draws.
            from abcsn.results.outputs import write_outputs

            store.finish(posterior)
            write_outputs(store.folder, posterior, self.describe() | {"seed": seed}, truth)
        return posterior

    def simulate(self, values: Mapping[str, float] | None = None, seed: int | None = None) -> Mock:
        """One mock data set, at the redshifts of the data where there are some."""
        truth = self._parameters.truth(values or {})
        if truth.get("gamma") and not any(s.sample.host_step.any() for s in self._surveys):
            raise InputError(f"{self._origin}: cannot set gamma: the data have no host masses")
        return make_mock(
            self._surveys, truth, self._seed(seed), self._spec.abc.patience, self._origin
        )

    def log_likelihood(self, theta: ArrayLike) -> Floats:
        """The exact ln L of a catalogue-level study, at theta[n, inferred parameter]."""
        points = np.atleast_2d(np.asarray(theta, dtype=float))
        count = len(self._parameters.specs) - len(self._parameters.fixed)
        if points.shape[1:] != (count,):
            raise InputError(f"theta must have one column for each of {', '.join(self.priors)}")
        values, total = self._parameters.expand(points), np.zeros(len(points))
        for survey in self._surveys:
            simulator, observations = survey.simulator, survey.observations
            coupled = survey.spec.covariance or survey.spec.cuts.limits.keys() & {"mB", "x1", "c"}
            if not isinstance(simulator, CatalogueSurvey) or observations is None or coupled:
                raise InputError(
                    f"{self._origin}: {survey.label}: the exact likelihood needs catalogue-level "
                    "data, with no covariance and no cuts on mB, x1 or c"
                )
            total += log_likelihood(simulator, salt_columns(observations.data), values)
        return total

    def _seed(self, seed: int | None) -> int:
        return self._spec.seed if seed is None else whole_number("seed", seed, 0, np.inf)
