"""`abcsn init`: a commented study file that fits the user's data."""

import json
import os
import re
from importlib.resources import files
from pathlib import Path
from typing import Any, get_args

import jinja2
import numpy as np

from abcsn.errors import InputError
from abcsn.files import PathText, require_new, user_path, write_text
from abcsn.inference.options import one_of
from abcsn.io import supernovae as formats
from abcsn.io.covariance import is_whole_error, read_covariance
from abcsn.io.given import supernova_table
from abcsn.io.kinds import kind_of
from abcsn.io.light_curves import read_light_curves
from abcsn.io.sifting import repeats
from abcsn.study.fields import OPEN_CHOICE
from abcsn.study.schema import Level
from abcsn.study.usability import Reading, readings

_LEVELS: tuple[Level, ...] = get_args(Level)
_LEAST_Z = 0.01  # nearer, peculiar velocities are neither small nor independent
_USUAL_CUTS = {"x1": 3, "c": 0.3}
_MATRIX_NAME = re.compile(r"cov|sys", re.IGNORECASE)


def init(
    data: PathText | None = None, out: PathText = "study.toml", level: str | None = None
) -> list[str]:
    """Write a study of `data`, or without any, of a mock survey. No file is replaced.

    Returns the keys whose value only you can choose; they are marked CHOOSE.
    """
    target = user_path(out)
    require_new(target)
    if level is not None:
        one_of("level", level, _LEVELS)
    facts: dict[str, Any] = {"level": level or "catalogue"}
    if data is not None:
        path = user_path(data)
        facts = _facts(path, level, target.parent) | {"data": _named(path, target.parent)}
    template = files("abcsn.analyses").joinpath("starter.toml.jinja").read_text(encoding="utf-8")
    text = jinja2.Template(template, trim_blocks=True).render(facts, choose=f'"{OPEN_CHOICE}"')
    write_text(target, text + "\n")
    return re.findall(rf'^(\w+) = "{OPEN_CHOICE}"', text, re.MULTILINE)


def _named(path: Path, folder: Path) -> str:
    """A TOML string, relative to the study unless the user gave it in full."""
    name = path if path.is_absolute() else Path(os.path.relpath(path, folder.resolve()))
    return json.dumps(name.as_posix(), ensure_ascii=False)


def _facts(path: Path, level: str | None, folder: Path) -> dict[str, Any]:
    kind = kind_of(path)
    if kind == "light curves":
        return _of_light_curves(path, level, folder)
    if kind not in ("supernovae", "numbers"):
        raise InputError(
            f"{path}: it holds {kind}; init needs a table of supernovae or light curves"
        )
    table = supernova_table(path)
    found = readings(table, tuple(own for own in _LEVELS if own == level) or _LEVELS[:2])
    usable = {name: own for name, own in found.items() if isinstance(own, Reading)}
    chosen, reading = next(iter(usable.items()))
    data = reading.data
    facts = {
        "level": chosen,
        "also_catalogue": len(usable) > 1,
        "format": data.format.name,
        "count": len(data),
        "z": (data["z"].min(), data["z"].max()),
        "invalid": len(reading.faults),
        "repeats": len(repeats(data)),
        "needs_covariance": reading.needs_covariance,
        "corrected": formats.is_raw_lcparam(data),
        "surveys": sorted(set(table.text("IDSURVEY")))[:30] if "IDSURVEY" in table else [],
    }
    if chosen == "distance":
        diagonals = _matrices_beside(path, len(table))
        facts["matrices"] = [_named(other, folder) for other in diagonals]
        # A matrix that is large enough to hold the table's errors may well do so.
        facts["may_hold_errors"] = not reading.needs_covariance and any(
            (own[data.table.rows] > 0.9 * data["mu_err"] ** 2).all() and not is_whole_error(other)
            for other, own in diagonals.items()
        )
    cuts = [f"z = {{ min = {_LEAST_Z} }}"] * bool(data["z"].min() < _LEAST_Z)
    for name, limit in _USUAL_CUTS.items() if chosen != "distance" else ():
        # Cuts that the table's makers applied shape the sample, so simulations need them too.
        cuts += [f"{name} = [-{limit}, {limit}]"] * bool(np.abs(data[name]).max() <= limit)
    return facts | {"cuts": cuts}


def _matrices_beside(path: Path, size: int) -> dict[Path, np.ndarray]:
    """The diagonal of each."""
    found = {}
    for other in sorted(path.parent.iterdir()):
        try:
            if _MATRIX_NAME.search(other.name):
                found[other] = np.diag(read_covariance(other, size))
        except InputError:
            continue  # not a matrix of this size
    return found


def _of_light_curves(path: Path, level: str | None, folder: Path) -> dict[str, Any]:
    if level not in (None, "light-curve"):
        raise InputError(f'{path}: light curves need the level "light-curve"; or run `abcsn fit`')
    curves = read_light_curves(path)
    near = {curves.files[0].parent, curves.files[0].parent.parent}
    kcor = sorted(file for place in near for file in place.glob("kcor*.fits*"))
    return {
        "level": "light-curve",
        "format": "light curves",
        "light_curves": True,
        "count": len(curves),
        "z": (curves.z_helio.min(), curves.z_helio.max()),
        "bands": curves.bands,
        "kcor": [_named(file, folder) for file in kcor],
    }
