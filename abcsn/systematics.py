"""Calibration errors, which each simulation draws afresh and so marginalises."""

from collections.abc import Mapping
from dataclasses import dataclass

from abcsn_sim.arrays import Floats, Keys
from abcsn_sim.model.sample import normal_rows

_STREAM = 2  # of a key's random numbers; 0 and 1 serve covariances and distance errors


@dataclass(frozen=True)
class Systematics:
    zero_points: Mapping[str, Floats]  # by survey, [band, source of error] in magnitudes
    mwebv_scale: float  # the relative error of the Milky Way's dust map

    @property
    def are_drawn(self) -> bool:
        return bool(self._sources or self.mwebv_scale)

    @property
    def _sources(self) -> int:
        return max((root.shape[1] for root in self.zero_points.values()), default=0)

    def draw(self, keys: Keys) -> dict[str, dict[str, Floats]]:
        """By survey, `mwebv_scale` [key] and `zero_points` [key, band]: one draw for each key."""
        if not self.are_drawn:
            return {}
        deviates = normal_rows(keys, 1 + self._sources, _STREAM)
        shared = {"mwebv_scale": 1 + self.mwebv_scale * deviates[:, 0]}
        return {
            survey: shared | {"zero_points": deviates[:, 1:] @ root.T}
            for survey, root in self.zero_points.items()
        }
