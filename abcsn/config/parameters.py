"""How a study file states a parameter."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    FiniteFloat,
    model_validator,
)

from abcsn.config.fields import Pair, Range, Section

_LARGEST = 1e100  # of a parameter's numbers, whose products must be finite too


class ParameterSpec(Section):
    fixed: FiniteFloat | None = None
    uniform: Range | None = None
    normal: Pair | None = None
    free: Literal[True] | None = None  # inferred, with the default prior

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if len(self.model_dump(exclude_none=True)) != 1:
            raise ValueError("give a number, { uniform = [low, high] } or { normal = [mean, sd] }")
        if max(map(abs, self.uniform or self.normal or (self.fixed or 0,))) > _LARGEST:
            raise ValueError(f"its numbers must lie within ±{_LARGEST:g}")
        if self.normal and self.normal[1] <= 0:
            raise ValueError("a normal prior needs a positive standard deviation")
        return self


def _parameter(given: Any) -> Any:
    if given == "free":
        return {"free": True}
    return given if isinstance(given, dict) else {"fixed": given}


StatedParameter = Annotated[ParameterSpec, BeforeValidator(_parameter)]
