"""Which keys each level uses. A key that would do nothing is an error, never silence."""

from collections.abc import Iterator

from abcsn.errors import InputError
from abcsn.study.schema import StudySpec, SurveySpec
from abcsn_sim.kernels.layout import FIRST_PHASE, LAST_PHASE

_LIGHT_CURVES_ONLY = 'is used only with level = "light-curve"'
_MEASURED = {"mb", "x0", "x1", "c", "color", "mu", "m_b_corr", "mures"}
_FIT_QUALITY = {
    f"{name}{end}" for name in ("mb", "x1", "c", "t0", "pkmjd") for end in ("err", "_err")
}
_FIT_QUALITY |= {"fitprob", "fitchi2"}
Problems = Iterator[tuple[str, str]]


def survey_label(spec: StudySpec, index: int) -> str:
    name = spec.survey[index].name
    return f"survey '{name}'" if name else f"survey[{index + 1}]"


def check_keys(spec: StudySpec, origin: str) -> None:
    problems = [f"{key}: {cause}" for key, cause in _study_problems(spec)]
    for index, survey in enumerate(spec.survey):
        found = [*_data_problems(survey), *_level_problems(survey, spec.level)]
        problems += [f"{survey_label(spec, index)}: {key}: {cause}" for key, cause in found]
    if problems:
        raise InputError("\n".join(f"{origin}: {problem}" for problem in problems))


def _study_problems(spec: StudySpec) -> Problems:
    names = [survey.name for survey in spec.survey if survey.name]
    if len(set(names)) < len(names):
        yield "survey", "two surveys have the same name"
    if spec.level == "distance" and "patience" in spec.abc.model_fields_set:
        yield "abc.patience", "is not used at the distance level, which has no selection"
    if spec.model is None:
        if spec.level == "light-curve":
            yield "model.source", 'is required: an sncosmo name, a model folder or "builtin"'
    elif spec.level != "light-curve":
        yield "model", _LIGHT_CURVES_ONLY
    else:
        first, last = spec.model.phase_range or (0, 10)
        if not FIRST_PHASE + 1 <= first < 5 < last <= LAST_PHASE - 1:
            yield (
                "model.phase_range",
                f"must span +5, within {FIRST_PHASE + 1} to {LAST_PHASE - 1} days",
            )
        if spec.model.wave_range and spec.model.wave_range[0] < 1000:
            yield "model.wave_range", "must be in ångströms, above 1000"


def _data_problems(survey: SurveySpec) -> Problems:
    given = survey.model_fields_set
    if survey.data is None:
        for key in sorted(given & {"where", "covariance"}):
            yield key, "needs `data`"
        if survey.redshifts and not 0.001 <= survey.redshifts[0] < survey.redshifts[1] < 10:
            yield "redshifts", "must lie between 0.001 and 10"
    else:
        for key in sorted(given & {"supernovae", "redshifts"}):
            yield (
                key,
                "is for mocks without `data`; to limit the data, use cuts = { z = [low, high] }",
            )


def _level_problems(survey: SurveySpec, level: str) -> Problems:
    selection = survey.selection
    if level == "distance":
        if selection and (selection.probit or selection.table):
            yield (
                "selection",
                "cannot be applied at the distance level, whose data are bias-corrected",
            )
        for name in sorted(survey.cuts.limits.keys() - {"z"}):
            yield f"cuts.{name}", "cannot be simulated at the distance level; `where` picks rows"
    elif selection is None:
        yield "selection", 'must be stated: "none", a probit or a table'
    simulated = _MEASURED | (_FIT_QUALITY if level == "light-curve" else set())
    for column in survey.where:
        if level != "distance" and column.lower() in simulated:
            yield f"where.{column}", "would cut the data but not the simulations; use `cuts`"
    if level == "light-curve":
        if survey.cadence is None:
            yield "cadence", 'is required: a SIMLIB file, "des" or "low-z"'
        return
    for key in sorted(survey.model_fields_set & {"cadence", "bands"}):
        yield key, _LIGHT_CURVES_ONLY
    in_a_band = selection and (selection.table or (selection.probit and selection.probit.band))
    if level == "catalogue" and in_a_band:
        yield "selection", f"a peak magnitude in a band {_LIGHT_CURVES_ONLY}"
    if level == "catalogue" and survey.data is None:
        for name in sorted(survey.cuts.limits.keys() - {"z", "mB", "x1", "c"}):
            yield f"cuts.{name}", "needs `data` at the catalogue level, which makes no fits"
