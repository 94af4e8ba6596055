"""A survey's efficiencies, as its files state them."""

from dataclasses import dataclass
from typing import Literal

from abcsn_sim.arrays import Floats

Quantity = Literal[
    "peak", "colour", "mB", "x1", "c", "z", "peak_date", "days_from_peak", "host_mass", "host_mag"
]


@dataclass(frozen=True)
class Axis:
    """`days_from_peak` is the date of the visit nearest the peak, less that of the peak."""

    quantity: Quantity
    grid: Floats  # rising, with two points or more
    bands: tuple[str, ...] = ()  # one for a peak or host_mag, two for a colour


@dataclass(frozen=True)
class EfficiencyMap:
    """Multilinear in true values. Beyond the grid it is zero, but a bright end always holds."""

    axes: tuple[Axis, ...]
    values: Floats  # one dimension for each axis
    holds_ends: bool = False
    required: bool = False  # otherwise any one of a file's maps may select
    fields: tuple[str, ...] = ()  # where it applies; everywhere if empty
    is_function: bool = False  # tabulated from a selection function, and not read from a file


@dataclass(frozen=True)
class DetectionCurve:
    """The chance of detecting one visit. Its end values hold beyond it."""

    against: Literal["snr", "abs_snr", "mag"]
    grid: Floats
    values: Floats


@dataclass(frozen=True)
class TriggerRule:
    """So many epochs must each have detections in every band of one combination."""

    epochs: int
    combinations: tuple[tuple[str, ...], ...]
