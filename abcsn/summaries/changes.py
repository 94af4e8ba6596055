"""How each new parameter moves the model from one supernova to another."""

from collections.abc import Iterator

import numpy as np

from abcsn.inference.prior import Prior
from abcsn.summaries.inputs import SummaryInputs, SurveyInputs
from abcsn.summaries.patterns import Change
from abcsn_sim.arrays import Floats
from abcsn_sim.model.cosmology import USUAL_COSMOLOGY
from abcsn_sim.model.model import averaged_over_hosts
from abcsn_sim.model.parameters import MASSIVE, PARAMETERS, base_name
from abcsn_sim.model.sample import Parameters

_POINTS, _SEED = 12, 0  # in the prior; they are the same in every run of a study
_ROUNDING = 1e-9  # of a quantity's size: a change that varies by less is the same for all

# Every summary has features for the plain quantities of the model, and for these effects.
_EFFECTS_WITH_FEATURES = (
    *("gamma", "x1_drift", "c_drift", "x1_step", "c_step", "x1_widening", "c_widening"),
    *("ebv_tau_massive", "rv_mean_massive", "rv_sigma_massive"),
)
_QUANTITIES_WITHOUT_FEATURES = ("offset", "massive_share")


def model_changes(inputs: SummaryInputs) -> list[Change]:
    """Those of each model that the summary must follow. Most studies have none."""
    return [change for model in inputs.compared or [inputs] for change in _changes(model)]


def _changes(inputs: SummaryInputs) -> list[Change]:
    """Vary each new parameter alone, at a few points in the prior."""
    names = list(inputs.parameters.priors)
    new = [name for name in names if _is_new(base_name(name), inputs)]
    if not new:
        return []
    prior, rng = Prior(inputs.parameters.priors), np.random.default_rng(_SEED)
    points, others = prior.draw(_POINTS, rng), prior.draw(_POINTS, rng)
    before = _quantities(inputs, points)
    changes = []
    for name in new:
        moved = np.where(np.array(names) == name, others, points)
        for quantity, after in _quantities(inputs, moved).items():
            if len(shapes := _shapes(before[quantity], after)):
                changes.append(Change(name, quantity, shapes))
    return changes


def _is_new(name: str, inputs: SummaryInputs) -> bool:
    """Whether it may move the model in a way that the usual features miss."""
    if name not in PARAMETERS:
        return True
    parameter = PARAMETERS[name]
    models = [survey.simulator.model for survey in inputs.surveys if survey.simulator]
    cosmology = inputs.diagram.cosmology if inputs.diagram else models[0].cosmology
    if name in cosmology.names and cosmology != USUAL_COSMOLOGY:
        return True
    for model in models:
        if name in model.names_read or (parameter.is_by_host and "massive_share" in model.formulas):
            return True
    if parameter.shorthand or name.endswith(MASSIVE):
        return name not in _EFFECTS_WITH_FEATURES
    return name in _QUANTITIES_WITHOUT_FEATURES


def _quantities(inputs: SummaryInputs, theta: Floats) -> dict[str, Floats]:
    """Each as [point, supernova], over all surveys. It is zero in a survey that lacks it."""
    values = inputs.parameters.expand(theta)
    if inputs.diagram:
        return {"mu": inputs.diagram.expected(values)}
    shapes = [(len(theta), len(survey.sample)) for survey in inputs.surveys]
    by_survey = [
        dict(_of_survey(survey, inputs.parameters.for_survey(survey.name, values)))
        for survey in inputs.surveys
    ]
    return {
        name: np.hstack(
            [
                np.broadcast_to(quantities.get(name, 0.0), shape)
                for quantities, shape in zip(by_survey, shapes, strict=True)
            ]
        )
        for name in dict.fromkeys(name for quantities in by_survey for name in quantities)
    }


def _of_survey(survey: SurveyInputs, values: Parameters) -> Iterator[tuple[str, Floats]]:
    """Widths are given as variances, which is what second moments measure."""
    assert survey.simulator
    model, sample = survey.simulator.model, survey.sample
    yield "mu", model.modulus(sample, values)
    population = averaged_over_hosts(model.population(sample, values))
    population.pop("massive_share", None)  # it acts through the averages
    yield "sigma_v", sample.line_of_sight_variance(population.pop("sigma_v"), 0.0)
    yield "sigma_lens", sample.line_of_sight_variance(0.0, population.pop("sigma_lens"))
    for name, value in population.items():
        yield name, value**2 if "sigma" in name else value


def _shapes(before: Floats, after: Floats) -> Floats:
    """The changes [point, supernova] that differ between supernovae, centred and scaled."""
    defined = np.isfinite(before).all(axis=1) & np.isfinite(after).all(axis=1)
    change = after[defined] - before[defined]
    change -= change.mean(axis=1, keepdims=True)
    sizes = change.std(axis=1)
    varies = sizes > _ROUNDING * np.abs([before, after])[:, defined].max(axis=(0, 2))
    return np.asarray(change[varies] / sizes[varies, None])
