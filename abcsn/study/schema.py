"""The shape of a study file."""

import math
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    FiniteFloat,
    ValidationError,
    model_validator,
)

from abcsn.errors import InputError, suggestion
from abcsn.files import read_text
from abcsn.inference.options import MOST_SIMULATIONS
from abcsn.io.table import MOST_ROWS

Level = Literal["distance", "catalogue", "light-curve"]

FEWEST_SUPERNOVAE = 10


class _Section(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            raise ValueError(f"expected a table with keys among {', '.join(cls.model_fields)}")
        for key in given.keys() - cls.model_fields.keys():
            raise ValueError(f"unknown key '{key}'; {suggestion(str(key), cls.model_fields)}")
        return given


def _pair(given: Any) -> Any:
    if not isinstance(given, list | tuple) or len(given) != 2:
        raise ValueError("expected two numbers in brackets")
    return tuple(given)


def _open_ended_pair(given: Any) -> Any:
    if isinstance(given, dict) and given and given.keys() <= {"min", "max"}:
        return given.get("min", -math.inf), given.get("max", math.inf)
    if not isinstance(given, list | tuple):
        raise ValueError("expected [low, high], or a table with min, max or both")
    return _pair(given)


def _rising(pair: tuple[float, float]) -> tuple[float, float]:
    if not pair[0] < pair[1]:
        raise ValueError(f"the low end, {pair[0]:g}, must be below the high end, {pair[1]:g}")
    return pair


def _whole(given: Any) -> Any:
    return int(given) if isinstance(given, float) and given.is_integer() else given


Pair = Annotated[tuple[FiniteFloat, FiniteFloat], BeforeValidator(_pair)]
Range = Annotated[Pair, AfterValidator(_rising)]
Limits = Annotated[tuple[float, float], BeforeValidator(_open_ended_pair), AfterValidator(_rising)]
Count = Annotated[int, BeforeValidator(_whole)]


class ParameterSpec(_Section):
    fixed: FiniteFloat | None = None
    uniform: Range | None = None
    normal: Pair | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if len(self.model_dump(exclude_none=True)) != 1:
            raise ValueError("give a number, { uniform = [low, high] } or { normal = [mean, sd] }")
        if self.normal and self.normal[1] <= 0:
            raise ValueError("a normal prior needs a positive standard deviation")
        return self


class ProbitSpec(_Section):
    m50: FiniteFloat
    width: FiniteFloat = Field(gt=0)
    band: str | None = None


class SelectionSpec(_Section):
    probit: ProbitSpec | None = None
    table: str | None = None


def _selection(given: Any) -> Any:
    if given == "none":
        return {}
    if not isinstance(given, dict) or len(given) != 1:
        raise ValueError(
            'give "none", { probit = { m50 = ..., width = ... } } or { table = "FILE" }'
        )
    return given


class Condition(_Section):
    """A column must hold one of some values, or lie in a range."""

    values: list[float | str] | None = None
    min: float = -math.inf
    max: float = math.inf

    @model_validator(mode="after")
    def _not_empty(self) -> Self:
        if not self.model_fields_set:
            raise ValueError("give a value, a list of values, or min and max")
        return self


def _condition(given: Any) -> Any:
    return (
        given
        if isinstance(given, dict)
        else {"values": given if isinstance(given, list) else [given]}
    )


class CutsSpec(_Section):
    z: Limits | None = None
    mB: Limits | None = None
    x1: Limits | None = None
    c: Limits | None = None
    mB_err: Limits | None = None
    x1_err: Limits | None = None
    c_err: Limits | None = None
    t0_err: Limits | None = None
    fitprob: Limits | None = None

    @property
    def limits(self) -> dict[str, tuple[float, float]]:
        return self.model_dump(exclude_none=True)


class SurveySpec(_Section):
    name: str | None = None
    data: str | None = None
    where: dict[str, Annotated[Condition, BeforeValidator(_condition)]] = {}
    covariance: str | None = None
    selection: Annotated[SelectionSpec, BeforeValidator(_selection)] | None = None
    cuts: CutsSpec = CutsSpec()
    cadence: str | None = None
    bands: dict[str, str] = {}
    supernovae: Count = Field(1000, ge=FEWEST_SUPERNOVAE, le=MOST_ROWS)
    redshifts: Range | None = None


class ModelSpec(_Section):
    source: str
    mag_offset: FiniteFloat | None = Field(None, ge=-2, le=2)
    phase_range: Range | None = None
    wave_range: Range | None = None


class AbcSpec(_Section):
    simulations: Count = Field(default=30_000, ge=1, le=MOST_SIMULATIONS)
    patience: FiniteFloat = Field(default=1.0, ge=1, le=10_000)
    algorithm: str | None = None
    summaries: str | None = None
    distance: str | None = None
    population: Count | None = None
    quantile: FiniteFloat | None = None
    epsilons: list[FiniteFloat] | None = None

    @property
    def options(self) -> dict[str, Any]:
        return self.model_dump(exclude={"simulations", "patience"}, exclude_none=True)


def _parameter(given: Any) -> Any:
    return given if isinstance(given, dict) else {"fixed": given}


def _surveys(given: Any) -> Any:
    return [given] if isinstance(given, dict) else given


class StudySpec(_Section):
    level: Level
    seed: Count = Field(0, ge=0)
    parameters: dict[str, Annotated[ParameterSpec, BeforeValidator(_parameter)]] = {}
    model: ModelSpec | None = None
    survey: Annotated[list[SurveySpec], BeforeValidator(_surveys)] = Field(min_length=1)
    abc: AbcSpec = AbcSpec()


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: not valid TOML: {error}") from None


def parse_study(content: Any, origin: str) -> StudySpec:
    try:
        return StudySpec.model_validate(_plain(content))
    except ValidationError as error:
        raise InputError(
            "\n".join(f"{origin}: {_explain(e)}" for e in error.errors()[:5])
        ) from None


def _plain(given: Any) -> Any:
    """A dict from Python, with the types that TOML would have given."""
    if isinstance(given, Mapping):
        return {key: _plain(value) for key, value in given.items()}
    if isinstance(given, np.ndarray | np.generic):
        return given.tolist()
    if isinstance(given, list | tuple):
        return [_plain(value) for value in given]
    return str(given) if isinstance(given, Path) else given


def _explain(error: Any) -> str:
    keys = [key + 1 if isinstance(key, int) else key for key in error["loc"] if key != "fixed"]
    place = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys).lstrip(".")
    if error["type"] == "value_error":
        cause = str(error["ctx"]["error"])
    elif error["type"] == "missing":
        cause = "is required"
        cause += ': "distance", "catalogue" or "light-curve"' if place == "level" else ""
    else:
        cause = f"{error['msg'].replace('Input should', 'must')}, not {error['input']!r}"
    return f"{place}: {cause}" if place else cause
