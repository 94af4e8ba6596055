"""The bands behind a survey's labels: from a kcor file, a preset, sncosmo or text curves."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import sncosmo

from abcsn.errors import InputError
from abcsn.files import PathText, read_lines, user_path
from abcsn.io.fits import is_fits, open_fits
from abcsn_sim.arrays import Floats
from abcsn_sim.errors import ModelError
from abcsn_sim.sed.bands import calibrated_band, curve_band, load_band
from abcsn_sim.survey.cadence import matching
from abcsn_sim.survey.presets import PRESETS

BandSpec = PathText | Mapping[str, Any] | None
_Loaders = dict[str, Callable[[], Any]]

_HOW_TO_NAME = "Give a kcor file, a preset, or a map such as g=desg,r=desr,u=none"
# A curve's unit, from where it peaks: (below this number, ångströms per unit).
_UNITS = ((15.0, 1e4), (1500.0, 10.0), (np.inf, 1.0))
_IN_DOUBT = (1500.0, 2800.0)  # ultraviolet in ångströms, or infrared if the file says nm
_NANOMETRES = re.compile(r"(?<![a-z])(nm(?![a-z])|nanomet)", re.IGNORECASE)


class _Layer(NamedTuple):
    loaders: _Loaders
    is_preset: bool = False

    def name_for(self, label: str) -> str | None:
        # In CSP-V/g the filter is V, and g only numbers it. A preset's letters are filters.
        before, slash, letter = label.rpartition("/")
        if self.is_preset and slash and not before.endswith(letter):
            return None
        alike = matching(label, self.loaders)
        if len(alike) > 1:
            raise InputError(f"bands: the label '{label}' could mean {' or '.join(alike)}")
        return alike[0] if alike else None


def load_bands(spec: BandSpec, labels: Iterable[str], folder: Path = Path()) -> dict[str, Any]:
    """The sncosmo band of each label, but for those mapped to "none".

    A label that `spec` does not cover must itself be a band's name.
    """
    bands: dict[str, Any] = {}
    taken: dict[str, str] = {}
    layers, unmatched = _layers(spec, folder), []
    for label in labels:
        matches = ((layer.loaders, name) for layer in layers if (name := layer.name_for(label)))
        loaders, name = next(matches, ({}, ""))
        try:
            band = loaders[name]() if name else load_band(label)
        except ModelError as error:
            if name or not layers:
                raise InputError(f"bands: {error}" + f". {_HOW_TO_NAME}" * (not name)) from None
            band = None
            unmatched.append(label)
        if band is not None:
            if name and taken.setdefault(name, label) != label:
                raise InputError(
                    f"bands: the labels '{taken[name]}' and '{label}' both match '{name}'; map "
                    "each by its full name"
                )
            bands[label] = band
    if unmatched:
        known = ", ".join(name for layer in layers for name in layer.loaders)
        raise InputError(
            f"bands: '{' '.join(unmatched)}' matches none of {known}. Name each one's band by "
            f"adding {unmatched[0]}=BAND, or leave it out with {unmatched[0]}=none"
        )
    if not bands:
        raise InputError('bands: every band is "none"')
    return bands


def _layers(spec: BandSpec, folder: Path) -> list[_Layer]:
    """Where to look for a label, in turn: a map comes before the kcor file or preset it amends."""
    if spec is None:
        return []
    if isinstance(spec, Mapping):
        return [_Layer(_mapped(spec, folder))]
    text = os.fspath(spec)
    if user_path(text, folder).is_file():
        return [_family(text, folder)]
    parts = [part.strip() for part in text.split(",") if part.strip()]
    pairs = [part.partition("=") for part in parts if "=" in part]
    named = {label.strip(): band.strip() for label, _, band in pairs}
    if len(named) < len(pairs):
        raise InputError(f"bands: '{text}' maps a label twice")
    families = [_family(part, folder) for part in parts if "=" not in part]
    # The map may name a band of the kcor file or preset.
    theirs = {name: load for family in families for name, load in family.loaders.items()}
    borrowed = {label: theirs[band] for label, band in named.items() if band in theirs}
    return [_Layer(_mapped(named, folder) | borrowed), *families]


def _mapped(bands: Mapping[str, Any], folder: Path) -> _Loaders:
    return {str(label): partial(_one_band, band, folder) for label, band in bands.items()}


def _family(name: str, folder: Path) -> _Layer:
    if name in PRESETS:
        return _Layer(_mapped(PRESETS[name].bands, folder), is_preset=True)
    path = user_path(name, folder)
    if not (path.is_file() or is_fits(path)):
        raise InputError(
            f"bands: '{name}' is neither a file nor a preset ({', '.join(PRESETS)}). {_HOW_TO_NAME}"
        )
    return _Layer(kcor_bands(path))


def _one_band(band: Any, folder: Path) -> Any:
    if isinstance(band, sncosmo.Bandpass):
        return band
    name = str(band)
    if name.lower() == "none":
        return None
    path = user_path(name, folder)
    looks_like_path = re.search(r"/|\.(dat|txt|csv|gz)$", name) and "::" not in name
    return _text_band(path) if path.is_file() or looks_like_path else load_band(name)


def _text_band(path: Path) -> Any:
    points: list[tuple[float, float]] = []
    lines = read_lines(path)
    for number, line in enumerate(lines, 1):
        words = re.findall(r"[^\s,;]+", line.partition("#")[0])
        try:
            wave, transmission = map(float, words)
            points.append((wave, transmission))
        except ValueError:
            # A heading may come before the numbers.
            if words and (points or re.match(r"[\d.]", words[0])):
                raise InputError(
                    f"{path}, line {number}: expected two numbers, wavelength and transmission"
                ) from None
    if not points:
        raise InputError(f"{path}: no lines of wavelength and transmission")
    waves, curve = np.array(sorted(set(points))).T
    peak = waves[curve.argmax()]
    unit = next((unit for limit, unit in _UNITS if peak < limit), 1.0)
    if _IN_DOUBT[0] <= peak < _IN_DOUBT[1] and any(map(_NANOMETRES.search, lines)):
        unit = 10.0
    with np.errstate(over="ignore"):  # such a wavelength is then refused
        return curve_band(waves * unit, curve, path.name)


def band_if_curve(path: Path) -> Any:
    """The file as a band, if it has two columns and rises and falls as a transmission does."""
    try:
        band = _text_band(path)
    except (InputError, ModelError):
        return None
    return band if band.trans[[0, -1]].max() < band.trans.max() / 2 else None


def kcor_bands(path: Path) -> _Loaders:
    loaders: _Loaders = {}
    with open_fits(path, "an SNANA kcor file") as file:
        curves, stars = file["FilterTrans"].data, file["PrimarySED"].data
        for column, row in enumerate(file["ZPoff"].data, 1):
            name = row["Filter Name"].strip()
            # SNANA adds ZPoff(SNpot) to the measured magnitudes, so the files' lack it.
            magnitude = float(row["Primary Mag"]) - float(row["ZPoff(SNpot)"])
            star = stars.field(0), stars[row["Primary Name"].strip()]
            arrays = [np.array(a, float) for a in (curves.field(0), curves.field(column), *star)]
            if name in loaders:
                raise InputError(f"{path}: two bands are named '{name}'")
            if not name.startswith("*"):  # those are shifted copies, for systematics
                loaders[name] = partial(_kcor_band, name, magnitude, *arrays)
    return loaders


def _kcor_band(
    name: str, magnitude: float, wave: Floats, transmission: Floats, star_wave: Floats, star: Floats
) -> Any:
    return calibrated_band(curve_band(wave, transmission, name), star_wave, star, magnitude)
