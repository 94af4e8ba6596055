"""The study file's `[model]`."""

from typing import Self

from pydantic import (
    Field,
    FiniteFloat,
    model_validator,
)

from abcsn.config.fields import Range, Section
from abcsn_sim.sed.conventions import FIRST_PHASE, LAST_PHASE


class ModelSpec(Section):
    source: str
    mag_offset: FiniteFloat | None = Field(None, ge=-2, le=2)
    phase_range: Range | None = None
    wave_range: Range | None = None
    shape: str | None = None
    parameters: dict[str, FiniteFloat] = {}

    @model_validator(mode="after")
    def _within_the_tables(self) -> Self:
        first, last = self.phase_range or (0, 10)
        if not FIRST_PHASE + 1 <= first < 5 < last <= LAST_PHASE - 1:
            raise ValueError(
                f"phase_range: must span +5, within {FIRST_PHASE + 1} to {LAST_PHASE - 1} days"
            )
        if self.wave_range and self.wave_range[0] < 1000:
            raise ValueError("wave_range: must be in ångströms, above 1000")
        return self
