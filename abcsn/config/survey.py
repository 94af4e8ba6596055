"""The study file's `[[survey]]`."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    FiniteFloat,
    PlainValidator,
    model_validator,
)

from abcsn.config.fields import (
    Count,
    Limits,
    Magnitudes,
    Positive,
    Range,
    Section,
    Source,
    check_source,
)
from abcsn.config.parameters import StatedParameter
from abcsn.config.selection import StatedSelection
from abcsn.io.table import MOST_ROWS

Shape = Literal["gaussian", "asymmetric", "two-component", "asymmetric two-component"]
Holds = Literal["systematics", "total", "inverse"]  # the last is the total's inverse
FEWEST_SUPERNOVAE = 10
MOST_REDSHIFT_ERROR = 0.15
_WHOLE_SKY = 41_253  # square degrees


class Condition(Section):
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


class CutsSpec(Section):
    z: Limits | None = None
    mB: Limits | None = None
    x1: Limits | None = None
    c: Limits | None = None
    mB_err: Limits | None = None
    x1_err: Limits | None = None
    c_err: Limits | None = None
    t0_err: Limits | None = None
    fitprob: Limits | None = None
    ndof: Limits | None = None
    snr1: Limits | None = None
    snr2: Limits | None = None
    snr3: Limits | None = None
    first_phase: Limits | None = None
    last_phase: Limits | None = None
    mwebv: Limits | None = None

    @property
    def limits(self) -> dict[str, tuple[float, float]]:
        return self.model_dump(exclude_none=True)


class PopulationSpec(Section):
    x1: Shape | None = None
    c: Shape | None = None
    x1_range: Limits | None = None
    c_range: Limits | None = None


class CadenceSpec(Section):
    light_curves: Source
    targeted: bool


def _cadence(given: Any) -> Any:
    return CadenceSpec.model_validate(given) if isinstance(given, dict) else check_source(given)


class TrippCovarianceSpec(Section):
    """JLA's six matrices, in the order of a catalogue's errors."""

    mag: str
    stretch: str
    colour: str
    mag_stretch: str
    mag_colour: str
    stretch_colour: str


class SurveySpec(Section):
    name: str | None = None
    data: Source | None = None
    drop_invalid: bool = False
    where: dict[str, Annotated[Condition, BeforeValidator(_condition)]] = {}
    covariance: str | TrippCovarianceSpec | None = None
    covariance_holds: Holds | None = None
    calibrators: bool = False
    selection: StatedSelection | None = None
    cuts: CutsSpec = CutsSpec()
    cadence: Annotated[Any, PlainValidator(_cadence)] = None  # a CadenceSpec or a Source
    bands: str | dict[str, str] = {}
    photflag_mask: Count | None = Field(None, ge=0, lt=2**53)
    vpec_sign: Literal[1, -1] | None = None
    noise_scale: FiniteFloat = Field(1.0, ge=0.01, le=100)
    error_floor: Magnitudes = 0.0
    zero_point_error: Magnitudes | dict[str, Magnitudes] = 0.0
    redshift_error: Annotated[float, Field(ge=0, le=MOST_REDSHIFT_ERROR)] | Literal["data"] = 0.0
    population: PopulationSpec = PopulationSpec()
    parameters: dict[str, StatedParameter] = {}
    supernovae: Count = Field(1000, ge=FEWEST_SUPERNOVAE, le=MOST_ROWS)
    redshifts: Range | None = None
    area: FiniteFloat | None = Field(None, gt=0, le=_WHOLE_SKY)
    years: Positive | None = None

    @property
    def is_forecast(self) -> bool:
        return self.area is not None or self.years is not None
