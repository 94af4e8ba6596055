"""The `Study`: a study file with its data, ready to run or to simulate from."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from abcsn.build.blinding import Blinding, without_probe_checks
from abcsn.build.definitions import needs_hosts
from abcsn.build.ensemble import Ensemble
from abcsn.build.feasibility import check_surveys
from abcsn.build.identity import file_hash, study_identity
from abcsn.build.parameters import base_name
from abcsn.build.probes import probe_warnings
from abcsn.build.problem import pose
from abcsn.build.surveys import data_warnings
from abcsn.config.parsing import parse_study, plain, read_toml
from abcsn.config.rules import check_keys
from abcsn.config.schema import Features
from abcsn.engines.devices import load_device
from abcsn.engines.pool import open_pool
from abcsn.errors import InputError, warn_unconverged
from abcsn.files import PathText, recording_reads, user_path
from abcsn.hubble import Hubble
from abcsn.inference import MOST_SIMULATIONS
from abcsn.inference.driver import ProgressCallback
from abcsn.inference.options import Options, function_name, one_of, whole_number
from abcsn.likelihood.term import NUMPY, Term
from abcsn.loading import uncollected
from abcsn.methods.abc import ENGINES, StudySimulator, check_no_hidden_prior, run_abc
from abcsn.methods.hubble import hubble_diagram
from abcsn.methods.likelihood_run import DEFAULT_SAMPLER, LikelihoodRun
from abcsn.methods.likelihoods import check_exact, likelihood_of
from abcsn.methods.misfit import with_misfit_test
from abcsn.methods.nuisances import with_study_limits
from abcsn.methods.scope import METHODS, SIMULATING, check_arguments, inferred_by
from abcsn.mocks.drawing import make_mock
from abcsn.mocks.mock import Mock
from abcsn.posterior import Posterior
from abcsn.runs.store import run_store
from abcsn.summaries.custom import UserSummary
from abcsn_sim.arrays import Floats


class Study:
    """Everything is read and checked on construction; bad input raises `InputError`."""

    @uncollected()  # sncosmo and the compiled code are loaded here
    def __init__(
        self,
        content: Mapping[str, Any],
        folder: PathText = ".",
        origin: str = "study",
        *,
        check_data: bool = True,
    ) -> None:
        """Build from a dict laid out as a study file, with paths relative to `folder`.

        Without `check_data`, the data need not be what the stated selection could have kept.
        """
        if not isinstance(content, Mapping):
            raise InputError("Study takes a dict; to read a file, use Study.load(path)")
        self.content, self.folder, self._origin = plain(content), user_path(folder), origin
        self._spec = parse_study(self.content, origin)
        check_keys(self._spec, origin)
        with recording_reads() as read:
            # Mocks come from the model as stated: their truth is known, and would show a blinding.
            self.mock_ensemble = stated = Ensemble.load(self._spec, self.folder, origin)
            self._notes = check_surveys(stated) if check_data else []
        self._surveys, self._parameters = stated.surveys, stated.parameters
        self.identity, self._hashes = study_identity(
            self._spec, self._parameters, self.folder, read
        )
        sources = (*self.identity["survey"], *self.identity["probe"])
        data = (source["data"] for source in sources if "data" in source)
        self._blinding = Blinding.of(stated, data)
        self.identity["blind"] = self._blinding.fingerprint
        self.ensemble = self._blinding.applied_to(stated)  # whatever meets the data uses this one

    @classmethod
    def load(cls, path: PathText) -> Self:
        """Read a study file."""
        file = user_path(path)
        study = cls(read_toml(file), file.parent, str(file))
        study._hashes = {file.name: file_hash(file)} | study._hashes
        return study

    def __repr__(self) -> str:
        surveys = "".join(
            f"; {s.name}: " + (f"{len(s.sample):,} supernovae" if s.observations else "no data")
            for s in self._surveys
        )
        return f"<Study at the {self._spec.level} level{surveys}; infers {', '.join(self.priors)}>"

    @property
    def blinded(self) -> tuple[str, ...]:
        """The parameters that the hidden cosmology shifts."""
        return tuple(self._blinding.offsets)

    @property
    def priors(self) -> dict[str, Any]:
        """A frozen scipy distribution for each inferred parameter, in the samples' order."""
        return dict(self._parameters.priors)

    @property
    def features(self) -> Features:
        """The summary of a catalogue: the study's choice, or else the one that its model needs."""
        return self._spec.abc.features or ("moments" if self._parameters.gaussian else "extended")

    def describe(self, method: str = "abc") -> dict[str, Any]:
        """The level, priors and fixed values in force, and what was done with the data."""
        priors = self._parameters.describe_priors()
        return {
            "level": self._spec.level,
            "priors": {name: priors[name] for name in inferred_by(method, self.ensemble)},
            "fixed": self._parameters.fixed,
            "notes": self._notes + self._data_warnings(),
        }

    def _data_warnings(self) -> list[str]:
        return data_warnings(self._surveys) + probe_warnings(self._spec, self.ensemble.probes)

    def run(
        self,
        method: str = "abc",
        *,
        sampler: str | None = None,
        out: PathText | None = None,
        seed: int | None = None,
        simulations: int | None = None,
        workers: int | None = None,
        device: str = "cpu",
        scheduler: Any = None,
        engine: str = "native",
        summary: UserSummary | None = None,
        progress: ProgressCallback | None = None,
        truth: Mapping[str, float] | None = None,
        latents: bool = False,
        **options: Any,
    ) -> Posterior:
        """Infer the posterior. If it has not converged, this warns with `UnconvergedWarning`.

        Args:
            method: "abc", "synthetic", "hierarchical", "chi2" or "chi2-corrected".
            sampler: For all but ABC: "ensemble" (the default), "metropolis", "gibbs", "nested",
                "hmc", "smc" or "anneal".
            out: A folder for the results. Running again with the same one resumes.
            seed: Replaces the study's seed.
            simulations: Replaces the study's budget.
            workers: The number of threads; by default one for each core.
            device: "cpu", or "cuda" to simulate light curves on a GPU.
            scheduler: A Dask scheduler's address or a `Client`, to simulate on a cluster.
            engine: "native", or "pyabc" for pyabc's `ABCSMC`.
            summary: Your own, from a dict of arrays [data set, supernova] to [data set, k].
            progress: Called after each batch of simulations; see `abcsn.progress_bar`.
            truth: Values to mark in the corner plot.
            latents: Also write the hierarchical model's latents.csv.
            options: Replace the study's `[abc]` keys; here `distance` may be a function.
        """
        one_of("method", method, METHODS)
        one_of("engine", engine, ENGINES)
        seed, budget = self.seed_and_budget(seed, simulations)
        given: dict[str, Any] = {
            "simulations": simulations,
            "summary": summary,
            "scheduler": scheduler,
        }
        given |= {"device": device != "cpu", "engine": engine != "native"}
        check_arguments(
            method, self._spec.level, given | {"sampler": sampler, "latents": latents}, options
        )
        if latents and out is None:
            raise InputError(
                "latents: need a folder `out`; to get them as arrays, call study.latents"
            )
        chosen = self.options(engine, **options)
        identity = self.identity | {"method": method, "engine": engine, "seed": seed}
        identity |= {"options": chosen.describe(), "summary": function_name(summary)}
        identity["sampler"] = None if method == "abc" else sampler or DEFAULT_SAMPLER
        if engine == "pyabc" or (method == "synthetic" and self._spec.synthetic.fresh):
            identity["simulations"] = budget  # the plan depends on it, so a run cannot grow
        with (
            self._simulator_for(method, workers, summary, scheduler, device) as simulator,
            run_store(out, identity, simulator.counts) as store,
        ):
            if method == "abc":
                posterior = run_abc(simulator, chosen, budget, seed, engine, progress, store)
            else:
                run = LikelihoodRun(simulator, method, sampler or DEFAULT_SAMPLER, seed, progress)
                posterior = run.run(budget, store)
            check_no_hidden_prior(posterior, self._origin)
            posterior = self._as_shown(with_misfit_test(posterior, simulator, budget, seed))
            if store:
                about = self.describe(method) | {"seed": seed, "files": self._hashes}
                hubble = hubble_diagram(simulator.problem, posterior) if self._surveys else None
                posterior = store.finish(posterior, about, None if self.blinded else truth, hubble)
                wanted = latents or (method == "hierarchical" and store.has_latents)
                if wanted and posterior.converged:
                    store.write_latents(run.latents(posterior))
        if not posterior.converged:
            warn_unconverged(posterior.stop_reason)
        return posterior

    def _as_shown(self, posterior: Posterior) -> Posterior:
        """With its limits, the warnings about the data, and the mark of any blinding."""
        if self.blinded:
            posterior = without_probe_checks(posterior, self.ensemble.probes)
        posterior = with_study_limits(posterior, self._parameters)
        warnings = [*posterior.warnings, *self._data_warnings()]
        return replace(
            posterior,
            warnings=tuple(dict.fromkeys(map(str, warnings))),
            blinded=tuple(name for name in posterior.names if name in self.blinded),
            blinding=self._blinding.fingerprint,
        )

    def _check_same_blinding(self, posterior: Posterior) -> None:
        """Against another model than its own, a posterior's residuals would show the offset."""
        if posterior.blinding != self._blinding.fingerprint or (
            posterior.blinded and not self.blinded
        ):
            raise InputError("the posterior and this study are not blinded alike; run it again")

    def hubble_diagram(self, posterior: Posterior) -> Hubble:
        """The data against the posterior's mean cosmology, with no correction for selection."""
        if not self._surveys:
            raise InputError(f"{self._origin}: survey: is required for a Hubble diagram")
        self._check_same_blinding(posterior)
        return hubble_diagram(pose(self.ensemble, "moments", unweighted=True), posterior)

    def latents(self, posterior: Posterior, seed: int | None = None) -> dict[str, np.ndarray]:
        """Each supernova's true z, mB, x1 and c, and its chance of being an outlier."""
        names = tuple(inferred_by("hierarchical", self.ensemble))
        if self._spec.level == "distance" or posterior.names != names:
            raise InputError("latents: need a hierarchical posterior of this study's mB, x1 and c")
        self._check_same_blinding(posterior)
        with self._simulator_for("hierarchical") as simulator:
            seed = self.seed_and_budget(seed, None)[0]
            run = LikelihoodRun(simulator, "hierarchical", DEFAULT_SAMPLER, seed)
            return run.latents(posterior)

    @contextmanager
    def simulator(
        self,
        workers: int | None = None,
        summary: UserSummary | None = None,
        features: Features | None = None,
        unweighted: bool = False,
        scheduler: Any = None,
        device: str = "cpu",
    ) -> Iterator[StudySimulator]:
        """The study as a simulator for `abcsn.smc`, with `observed` and `names`."""
        if not self.priors:
            raise InputError(
                f"{self._origin}: parameters: all are fixed, so there is nothing to infer"
            )
        if device == "cuda" and self._spec.level != "light-curve":
            raise InputError(f'{self._origin}: device: cuda needs level = "light-curve"')
        problem = replace(
            pose(self.ensemble, features or self.features, unweighted),
            own_summary=summary if self._surveys else None,
            device=load_device(device, is_here=scheduler is None),
        )
        with open_pool(workers, scheduler) as pool:
            yield StudySimulator(problem, self.ensemble, pool)

    def _simulator_for(
        self,
        method: str,
        workers: int | None = None,
        summary: UserSummary | None = None,
        scheduler: Any = None,
        device: str = "cpu",
    ) -> AbstractContextManager[StudySimulator]:
        if method in SIMULATING:
            return self.simulator(workers, summary, scheduler=scheduler, device=device)
        unweighted = method != "hierarchical" and self._spec.chi2.errors == "none"
        return self.simulator(workers, None, "moments", unweighted)  # fits, whatever ABC would use

    def run_on_mock(
        self,
        rng: np.random.Generator,
        simulations: int,
        workers: int | None = None,
        method: str = "abc",
        sampler: str | None = None,
        device: str = "cpu",
    ) -> tuple[Floats, Posterior]:
        """Parameters from the prior, and the posterior of a mock made with them."""
        with self._simulator_for(method, workers, device=device) as simulator:
            truth, mock = simulator.with_mock_data(rng)
            seed = int(rng.integers(2**62))
            if method == "abc":
                posterior = run_abc(mock, self.options(), simulations, seed)
            else:
                run = LikelihoodRun(mock, method, sampler or DEFAULT_SAMPLER, seed)
                posterior = run.run(simulations)
            posterior = with_misfit_test(posterior, mock, simulations, seed)
            return truth[[self._parameters.inferred.index(n) for n in posterior.names]], posterior

    def truth(self, values: Mapping[str, float] | None = None) -> dict[str, float]:
        """Every parameter's value in a mock, given some of them."""
        truth = self._parameters.truth(values or {})
        stepped = [name for name in values or () if needs_hosts(base_name(name), truth[name])]
        if stepped and all(s.observations and not s.sample.host_step.any() for s in self._surveys):
            raise InputError(
                f"{self._origin}: cannot set {stepped[0]}: the data have no host masses"
            )
        return truth

    def simulate(self, values: Mapping[str, float] | None = None, seed: int | None = None) -> Mock:
        """One mock data set, at the redshifts of the data where there are some."""
        return make_mock(
            self.mock_ensemble, self.truth(values), self.seed_and_budget(seed, None)[0]
        )

    def log_likelihood(self, theta: ArrayLike) -> Floats:
        """The exact ln L of a catalogue-level study, at theta[n, inferred parameter]."""
        points = np.atleast_2d(np.asarray(theta, dtype=float))
        if points.shape[1:] != (len(self._parameters.inferred),):
            raise InputError(f"theta must have one column for each of {', '.join(self.priors)}")
        values = self._parameters.expand(points)
        check_exact(self.ensemble, values)
        with np.errstate(all="ignore"):
            total = sum(term.log_likelihood(values, NUMPY) for term in self._exact_terms)
        return np.where(np.isnan(total), -np.inf, total)

    @cached_property
    def _exact_terms(self) -> list[Term]:
        with self._simulator_for("hierarchical") as simulator:
            return likelihood_of("hierarchical", simulator, np.random.default_rng(0)).terms

    def seed_and_budget(self, seed: int | None, simulations: int | None) -> tuple[int, int]:
        """Those given, checked, or else the study's."""
        budget = self._spec.abc.simulations if simulations is None else simulations
        return (
            whole_number("seed", self._spec.seed if seed is None else seed, 0, np.inf),
            whole_number("simulations", budget, 1, MOST_SIMULATIONS),
        )

    def options(self, engine: str = "native", **given: Any) -> Options:
        """The study's choice of algorithm, with `given` in place of its own keys."""
        options = self._spec.abc.options | given
        if engine == "pyabc" and options.setdefault("algorithm", "textbook") != "textbook":
            raise InputError(
                f"{self._origin}: abc.algorithm: the pyabc engine runs only 'textbook'"
            )
        try:
            return Options.of(options)
        except InputError as error:
            raise InputError(f"{self._origin}: abc.{error}") from None
