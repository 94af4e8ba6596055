"""Without ln det C, χ² rewards larger errors. So models are compared on the same ones."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from abcsn.errors import InputError
from abcsn.methods.likelihoods import likelihood_of
from abcsn.methods.scatter import free_scatters, scatter_of, with_scatter_set
from abcsn.study import Study

_DECIMALS = 5  # so that another processor finds the same study, and can resume it


def with_same_errors(
    studies: Mapping[str, Study], workers: int | None = None
) -> tuple[dict[str, Study], dict[str, float]]:
    """The studies with any free sigma_int fixed, and its value by survey if there was one.

    It is that of the model which needs the least, so no other can hide its misfit in the scatter.
    """
    (first, study), *others = studies.items()
    ensemble = study.ensemble
    if ensemble.spec.level == "distance" or not ensemble.surveys:
        return dict(studies), {}
    for name, other in others:
        if _errors_of(other) != _errors_of(study):
            raise InputError(
                f"{name}: its errors or scatter are not those of {first}, and χ² alone favours "
                "the larger. Use --method hierarchical, or [chi2] log_determinant = true in each"
            )
    if ensemble.spec.chi2.log_determinant or not free_scatters(ensemble):
        return dict(studies), {}
    sizes = [len(survey.sample) for survey in ensemble.surveys]
    needed = [_scatters(own, workers) for own in studies.values()]
    least = min(needed, key=lambda scatters: np.square(scatters) @ sizes)
    fixed = {name: _with_scatters(own, least) for name, own in studies.items()}
    return fixed, dict(zip(ensemble.spec.survey_names, least, strict=True))


def _errors_of(study: Study) -> list[Any]:
    """All that sets the errors of χ², beside the data's columns and α and β."""
    ensemble = study.ensemble
    parts: list[Any] = [ensemble.spec.chi2.log_determinant]
    if ensemble.spec.chi2.log_determinant:
        return parts
    parts.append(ensemble.spec.chi2.errors)
    inputs = ensemble.inputs_at(study.truth())
    for survey, stated, own in zip(ensemble.surveys, study.identity["survey"], inputs, strict=True):
        scatter = scatter_of(ensemble, survey.name)
        parts += [len(survey.sample), stated.get("covariance"), survey.spec.redshift_error]
        parts += [own["sigma_v"].item(), own["sigma_lens"].item()]
        parts.append(ensemble.parameters.fixed.get(scatter, scatter))
    return parts


def _scatters(study: Study, workers: int | None) -> list[float]:
    """Each survey's sigma_int at this model's best fit."""
    with study.simulator(workers, features="moments") as simulator:
        likelihood = with_scatter_set(likelihood_of("chi2", simulator, np.random.default_rng(0)))
    inputs = study.ensemble.inputs_at(study.truth() | dict(likelihood.scatters))
    return [round(own["sigma_int"].item(), _DECIMALS) for own in inputs]


def _with_scatters(study: Study, scatters: list[float]) -> Study:
    shared, surveys = dict(study.content.get("parameters", {})), study.content["survey"]
    shared.pop("sigma_int", None)
    surveys = [
        survey | {"parameters": survey.get("parameters", {}) | {"sigma_int": scatter}}
        for survey, scatter in zip(
            [surveys] if isinstance(surveys, dict) else surveys, scatters, strict=True
        )
    ]
    content = study.content | {"parameters": shared, "survey": surveys}
    return Study(content, study.folder, study.ensemble.origin)
