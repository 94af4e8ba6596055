"""SNANA's SEARCHEFF_SPEC tables of spectroscopic efficiency against one peak magnitude."""

from pathlib import Path

import numpy as np

from abcsn.errors import InputError
from abcsn.io.keyed import Item, read_items
from abcsn_sim.selection import EfficiencyTable

_EDGE = 1e-6  # magnitudes over which the efficiency drops to zero past the last row


def read_efficiency(path: Path) -> EfficiencyTable:
    """The bright end always holds its value. The faint end does so with `OPT_EXTRAP: 1`."""
    band, hold_faint_end = None, False
    rows: dict[float, float] = {}
    for item in read_items(path):
        if item.key == "VARNAMES":
            if band is not None:
                raise item.error("a second map; only one is supported")
            band = _band_of(item)
        elif item.key == "SPECEFF":
            magnitude, efficiency = item.number(0), item.number(1)
            if len(item.words) > 2 or not 0 <= efficiency <= 1:
                raise item.error("expected a magnitude and an efficiency between 0 and 1")
            if rows.setdefault(magnitude, efficiency) != efficiency:
                raise item.error(f"magnitude {magnitude:g} already has another efficiency")
        elif item.key == "OPT_EXTRAP":
            hold_faint_end = item.number() == 1
        elif item.key == "FIELD" and item.words == ["ALL"]:
            continue
        elif item.key not in ("NVAR", "REQUIRE", "ENDMAP"):
            raise item.error(f"'{item.key or item.word()}' is not supported in an efficiency table")
    if band is None or len(rows) < 2:
        raise InputError(f"{path}: expected 'VARNAMES: BAND SPECEFF' and at least two SPECEFF rows")
    if not hold_faint_end:
        rows[max(rows) + _EDGE] = 0.0
    magnitudes, efficiencies = np.array(sorted(rows.items())).T
    return EfficiencyTable(band, magnitudes, efficiencies)


def _band_of(item: Item) -> str:
    if len(item.words) != 2 or len(item.words[0]) != 1 or item.words[1].upper() != "SPECEFF":
        raise item.error(
            f"the map is over '{' '.join(item.words)}'; only the peak magnitude in one band is "
            "supported, as in 'VARNAMES: i SPECEFF'"
        )
    return item.words[0]
