"""A survey's `selection`."""

from typing import Annotated, Any

from pydantic import (
    BeforeValidator,
    Field,
    FiniteFloat,
)

from abcsn.config.fields import Positive, Section
from abcsn.config.parameters import ParameterSpec, StatedParameter

OF_SELECTION = {"m50", "width", "shift"}


class ProbitSpec(Section):
    m50: StatedParameter
    width: StatedParameter
    band: str | None = None


class TriggerSpec(Section):
    file: str
    survey: str


class SelectionSpec(Section):
    probit: ProbitSpec | None = None
    table: str | None = None
    shift: StatedParameter | None = None
    host: str | None = None
    detection: str | Positive | None = None
    trigger: str | TriggerSpec | None = None
    epoch_gap: FiniteFloat = Field(0.4, ge=0)
    measured: bool = False

    @property
    def selects(self) -> bool:
        return bool(self.model_fields_set)

    @property
    def parameters(self) -> dict[str, ParameterSpec]:
        probit = {"m50": self.probit.m50, "width": self.probit.width} if self.probit else {}
        return probit | ({"shift": self.shift} if self.shift else {})


def _selection(given: Any) -> Any:
    if given == "none":
        return {}
    if not isinstance(given, dict) or not given:
        raise ValueError(
            'give "none", { probit = { m50 = ..., width = ... } } or { table = "FILE" }'
        )
    return given


StatedSelection = Annotated[SelectionSpec, BeforeValidator(_selection)]
