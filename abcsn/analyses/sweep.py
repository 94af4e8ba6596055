"""A study with one survey setting changed."""

import tomllib
from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any

from abcsn.config.survey import SurveySpec
from abcsn.errors import InputError, suggestion
from abcsn.study import Study
from abcsn_sim.model.parameters import base_name

_SHORT_NAMES = {name: ["selection", "probit", name] for name in ("m50", "width")}
_SHORT_NAMES |= {"shift": ["selection", "shift"]}


def check_sweep(
    study: Study, setting: str, tried: Sequence[Any], values: Mapping[str, float]
) -> None:
    if not len(tried):
        raise InputError(f"sweep: give values for {setting}")
    if "zero_point_error" in setting:
        raise InputError(f"cannot sweep '{setting}': a selection study draws no systematics")
    owner = _owner(study, setting)
    for name in values:
        same_survey = owner is None or _owner(study, name) in (None, owner)
        if same_survey and base_name(name) == base_name(setting):
            raise InputError(f"{name} is both set and swept")


def _owner(study: Study, key: str) -> str | None:
    """The survey whose name leads this key, if any."""
    return next((s.name for s in study.problem.surveys if key.startswith(f"{s.name}.")), None)


def swept(study: Study, setting: str, value: Any) -> Study:
    """`setting` is a dotted key of `[[survey]]`. Led by a survey's name, it changes only that."""
    content, names = deepcopy(study.content), [survey.name for survey in study.problem.surveys]
    surveys = [content["survey"]] if isinstance(content["survey"], dict) else content["survey"]
    owner = _owner(study, setting)
    key = setting.removeprefix(f"{owner}.") if owner else setting
    *tables, last = _SHORT_NAMES.get(key, key.split("."))
    if (first := [*tables, last][0]) not in SurveySpec.model_fields:
        known = [*names, *SurveySpec.model_fields, *_SHORT_NAMES]
        raise InputError(f"cannot sweep '{setting}'; {suggestion(first, known)}")
    for name, section in zip(names, surveys, strict=True):
        if owner in (None, name):
            for table in tables:
                section[table] = _as_table(section.get(table))
                section = section[table]
            section[last] = value
    origin = f"{study.problem.origin} with {setting} = {value}"
    return Study(content, study.folder, origin, check_data=False)


def _as_table(given: Any) -> dict[str, Any]:
    if isinstance(given, list) and len(given) == 2:  # a cut's two ends
        return dict(zip(("min", "max"), given, strict=True))
    return given if isinstance(given, dict) else {}


def parse_sweep(text: str) -> tuple[str, list[Any]]:
    """KEY=VALUE,VALUE,... where each value is TOML, or else a bare word."""
    setting, _, listed = text.partition("=")
    try:
        values = tomllib.loads(f"values = [{listed}]")["values"]
    except tomllib.TOMLDecodeError:
        values = [_number_or_word(word.strip()) for word in listed.split(",") if word.strip()]
    if not (setting.strip() and values):
        raise InputError(f"--sweep {text}: expected KEY=VALUE,VALUE,..., such as m50=22,22.5,23")
    return setting.strip(), values


def _number_or_word(word: str) -> float | str:
    try:
        return float(word)
    except ValueError:
        return word
