"""How a parameter's values are rounded in tables."""

import math
from collections.abc import Mapping


def decimals(row: Mapping[str, float]) -> int:
    """The places that show two digits of a parameter's width."""
    return max(1 - math.floor(math.log10(row["sd"])), 0) if row["sd"] > 0 else 4


def rounded(row: Mapping[str, float]) -> list[str]:
    """The mean, the width and the ends of the 68% interval."""
    return [f"{row[key]:.{decimals(row)}f}" for key in ("mean", "sd", "q16", "q84")]
