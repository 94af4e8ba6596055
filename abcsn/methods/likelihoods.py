"""Each likelihood method's model of a study."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from abcsn.blame import blamed_on
from abcsn.build.ensemble import Ensemble
from abcsn.build.problem import DistanceProblem
from abcsn.build.surveys import LoadedSurvey
from abcsn.errors import InputError
from abcsn.likelihood.calibrated import calibrate_probit
from abcsn.likelihood.components import Population
from abcsn.likelihood.hierarchical import QUANTITIES, Hierarchical, Probit
from abcsn.likelihood.hubble import hubble_term
from abcsn.likelihood.memory import Memory, job_name, no_memory
from abcsn.likelihood.samplers.optimise import approximate
from abcsn.likelihood.samplers.target import Space, Target
from abcsn.likelihood.term import Backend, Term, Values, strongest
from abcsn.likelihood.tripp import tripp_term
from abcsn.methods.abc import StudySimulator
from abcsn.methods.bias import BINS, DRAWS, corrected_distances, measure_bias
from abcsn.methods.scope import inferred_by, knows_M
from abcsn.methods.spot_check import check_simulator
from abcsn_sim.arrays import Floats
from abcsn_sim.kernels import layout
from abcsn_sim.levels.catalogue import CatalogueSurvey
from abcsn_sim.levels.distance import HubbleDiagram
from abcsn_sim.levels.light_curve import LightCurveSurvey
from abcsn_sim.model.population import is_gaussian
from abcsn_sim.model.sample import Parameters, Sample

_ELEMENTS_IN_A_CALL = 20_000  # which keeps the arrays in cache
_CALIBRATIONS = 2


@dataclass(frozen=True)
class Likelihood:
    """Its terms read every parameter by its full name."""

    simulator: StudySimulator
    names: list[str]
    supernovae: Sequence[Term]
    models: Sequence[Hierarchical] = ()  # by survey, if it is hierarchical
    job: str = "likelihood"  # changes with whatever was fitted or simulated to build the terms
    scatters: Mapping[str, float] = field(default_factory=dict)  # each sigma_int that χ² has set

    @property
    def terms(self) -> list[Term]:
        probes = enumerate(self.simulator.ensemble.probes, 1)
        return [*self.supernovae, *(replace(p.term(), label=f"probe[{n}]") for n, p in probes)]

    @property
    def size(self) -> int:
        """The number of measurements."""
        return sum(term.size for term in self.terms)

    @property
    def dof(self) -> int:
        return self.size - len(self.names) - sum(term.marginalised for term in self.terms)

    def values(self) -> Callable[[Any, Any], Values]:
        """From theta[set, name] and an array namespace. What is not inferred is as in a mock."""
        held = {n: v for n, v in self.simulator.parameters.truth({}).items() if n not in self.names}
        held |= self.scatters

        def expand(theta: Any, xp: Any) -> Values:
            constants = xp.asarray([*held.values()])[:, None] + xp.zeros(len(theta))
            return dict(zip([*self.names, *held], [*theta.T, *constants], strict=True))

        return expand

    def target(self, memory: Memory = no_memory) -> Target:
        terms, expand, priors = self.terms, self.values(), self.simulator.parameters.priors

        def log_likelihood(_: Any, theta: Any, backend: Backend) -> Any:
            values = expand(theta, backend.xp)
            return sum(term.log_likelihood(values, backend) for term in terms)

        space = Space.of({name: priors[name] for name in self.names})
        rows = max(_ELEMENTS_IN_A_CALL // max(term.cost for term in terms), 1)
        job = job_name(self.job, list(self.scatters.values()))
        return Target(space, log_likelihood, rows, self.simulator.pool.map, memory=memory, job=job)

    def most_probable(self, rng: np.random.Generator, memory: Memory) -> dict[str, float]:
        target = self.target(memory)
        theta = target.space.parameters(approximate(target, rng).means)
        return {name: float(value[0]) for name, value in self.values()(theta, np).items()}


def likelihood_of(
    method: str, simulator: StudySimulator, rng: np.random.Generator, memory: Memory = no_memory
) -> Likelihood:
    ensemble, problem = simulator.ensemble, simulator.problem
    names, errors = inferred_by(method, ensemble), ensemble.spec.chi2.errors
    if isinstance(problem, DistanceProblem):
        # True distances integrate out of a hierarchical model of these data, and leave χ².
        errors = "full" if method == "hierarchical" else errors
        return Likelihood(
            simulator, names, [hubble_term(problem.diagram, problem.data["mu"][0], errors)]
        )
    if method == "chi2" or not ensemble.surveys:
        return Likelihood(simulator, names, _tripp_terms(simulator))
    likelihood = _calibrated(simulator, rng, memory)
    if method == "hierarchical":
        return likelihood
    assumed = likelihood.most_probable(rng, memory)
    diagram, moduli = _corrected_diagram(simulator, assumed, rng, memory)
    M = assumed["M"] if knows_M(ensemble) else None
    job = job_name("corrected", moduli, diagram.error)
    return Likelihood(simulator, names, [hubble_term(diagram, moduli, errors, M)], job=job)


def _tripp_terms(simulator: StudySimulator) -> list[Term]:
    ensemble, terms = simulator.ensemble, []
    spec = ensemble.spec.chi2
    for survey, catalogue in _catalogues(simulator):
        assert survey.observations
        matrices = survey.observations.tripp_matrices
        term = tripp_term(survey.sample, catalogue, matrices, spec.errors, spec.log_determinant)
        terms.append(_of_survey(ensemble, survey, term))
    return terms


def check_exact(ensemble: Ensemble, values: Values) -> None:
    """Refuse a study whose hierarchical likelihood is only an approximation."""
    for survey, own in zip(ensemble.surveys, ensemble.inputs(values), strict=True):
        simulator = survey.simulator
        if not (
            isinstance(simulator, CatalogueSurvey)
            and not (survey.spec.covariance or simulator.selection.cuts)
            and is_gaussian(survey.sample, own, simulator.bounds)
        ):
            raise InputError(
                f"{ensemble.origin}: {survey.label}: the exact likelihood needs catalogue-level "
                "data and Gaussian populations, with exact redshifts, no covariance and no "
                "cuts on mB, x1 or c"
            )


def _calibrated(simulator: StudySimulator, rng: np.random.Generator, memory: Memory) -> Likelihood:
    ensemble, models = simulator.ensemble, []
    for survey, catalogue in _catalogues(simulator):
        assert survey.simulator
        cuts = {n: ends for n, ends in survey.simulator.selection.cuts.items() if n in QUANTITIES}
        root = strongest(survey.sample.systematics, catalogue[layout.VAR_MB] + 0.01)
        models.append(Hierarchical(Population(survey.sample), catalogue, cuts, root))
    # Selection is calibrated where the data put the parameters, which takes a fit to find.
    for _ in range(_CALIBRATIONS * (ensemble.spec.level == "light-curve")):
        inputs = ensemble.inputs_at(_hierarchical(simulator, models).most_probable(rng, memory))
        for index, (survey, own) in enumerate(zip(ensemble.surveys, inputs, strict=True)):
            with blamed_on(f"{ensemble.origin}: {survey.label}"):
                probit = _probit(survey, own, ensemble.spec.abc.patience, rng, memory)
            models[index] = replace(models[index], calibrated=probit)
    return _hierarchical(simulator, models)


def _probit(
    survey: LoadedSurvey,
    parameters: Parameters,
    patience: float,
    rng: np.random.Generator,
    memory: Memory,
) -> Probit:
    simulator, job = survey.simulator, f"probit {survey.name}"
    assert isinstance(simulator, LightCurveSurvey)

    def calibrate(seed: Floats) -> Floats:
        own_rng = np.random.default_rng(int(seed[0]))
        found = calibrate_probit(simulator, parameters, patience, own_rng)
        return np.hstack([found.depth, found.offset, *found.slopes])

    check_simulator(simulator, parameters, memory, job)
    seed = rng.integers(2**52, size=1).astype(float)
    packed = memory(job_name(job, *parameters.values()), calibrate, seed)
    offset, *slopes = packed[1:].reshape(-1, len(survey.sample))
    return Probit(offset, tuple(slopes), float(packed[0]))


def latent_columns(likelihood: Likelihood, samples: Floats) -> dict[str, np.ndarray]:
    """Each supernova's true values, as a mean and width over these draws."""
    ensemble, parts = likelihood.simulator.ensemble, []
    expand = likelihood.values()
    for survey, model in zip(ensemble.surveys, likelihood.models, strict=True):
        assert survey.observations
        draws = (expand(theta[None], np) for theta in samples)
        each = [model.latents(ensemble.parameters.for_survey(survey.name, v)) for v in draws]
        columns = {"name": np.array(survey.observations.data.names)}
        columns["survey"] = np.full(len(survey.sample), survey.name)
        for name in ("z", *QUANTITIES, "outlier"):
            mean, square = np.mean([moments[name] for moments in each], axis=0)
            columns |= {name: mean, f"{name}_sd": np.sqrt(np.maximum(square - mean**2, 0))}
        del columns["outlier_sd"]
        parts.append(columns)
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _catalogues(simulator: StudySimulator) -> list[tuple[LoadedSurvey, Floats]]:
    surveys = simulator.ensemble.surveys
    parts = simulator.problem.data.split([len(survey.sample) for survey in surveys])
    columns = [part.measurements[0] for part in parts]
    return list(zip(surveys, columns, strict=True))


def _of_survey(
    ensemble: Ensemble, survey: LoadedSurvey, term: Term, hidden: Sequence[str] = ()
) -> Term:
    """`term`, reading the survey's own parameters but for those `hidden`."""

    def own(values: Values) -> Values:
        read = ensemble.parameters.for_survey(survey.name, values)
        return {name: value for name, value in read.items() if name not in hidden}

    chi2 = term.chi2
    return replace(
        term,
        log_likelihood=lambda values, backend: term.log_likelihood(own(values), backend),
        chi2=None if chi2 is None else lambda values: chi2(own(values)),
        label=survey.label,
    )


def _hierarchical(simulator: StudySimulator, models: Sequence[Hierarchical]) -> Likelihood:
    ensemble, terms = simulator.ensemble, []
    examples = ensemble.inputs_at(ensemble.parameters.truth({}))
    for survey, model, example in zip(ensemble.surveys, models, examples, strict=True):
        # Until it is calibrated, a limit in some band cannot be taken for one on mB.
        in_a_band = survey.simulator and survey.simulator.selection.probit_band
        hidden = ["m50"] if in_a_band and not model.calibrated else []
        terms.append(_of_survey(ensemble, survey, model.term(example), hidden))
    job = job_name("hierarchical", *(m.calibrated.offset for m in models if m.calibrated))
    return Likelihood(simulator, inferred_by("hierarchical", ensemble), terms, tuple(models), job)


def _corrected_diagram(
    simulator: StudySimulator, assumed: dict[str, float], rng: np.random.Generator, memory: Memory
) -> tuple[HubbleDiagram, Floats]:
    ensemble, parts = simulator.ensemble, []
    for (survey, catalogue), own in zip(
        _catalogues(simulator), ensemble.inputs_at(assumed), strict=True
    ):
        seed, job = [int(rng.integers(2**62))], f"bias {survey.name}"
        with blamed_on(f"{ensemble.origin}: {survey.label}"):
            bias = measure_bias(survey, own, BINS, DRAWS, seed, simulator.pool.map, memory, job)
        parts.append(corrected_distances(survey, own, bias, survey.sample, catalogue))
    samples = [survey.sample for survey in ensemble.surveys]
    root = block_diag(
        *(np.empty((len(s), 0)) if s.systematics is None else s.systematics for s in samples)
    )
    z, z_helio = np.hstack([[sample.z, sample.z_helio] for sample in samples])
    moduli, error = np.hstack([[part["mu"], part["mu_err"]] for part in parts])
    sample = Sample(z, z_helio, systematics=root if root.size else None, hidden=samples[0].hidden)
    return HubbleDiagram(sample, error, np.full(len(z), np.nan)), moduli
