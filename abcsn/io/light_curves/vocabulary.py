"""From the header keys and columns of SNANA and sncosmo to a light-curve set."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from abcsn.errors import InputError
from abcsn.io.dates import as_mjd
from abcsn.io.light_curves.curves import (
    FLAG_BITS,
    OBJECT_TEXTS,
    ROW_TEXTS,
    LightCurveSet,
    Texts,
    light_curve_set,
)
from abcsn.io.supernovae import MISSING_CODES
from abcsn_sim.arrays import Floats
from abcsn_sim.sed.conventions import ZERO_POINT
from abcsn_sim.survey.noise import FWHM_PER_SIGMA

# The first key of each is the one that is written; the first with a value is the one that is read.
HEADER_KEYS = {
    "survey": ("SURVEY",),
    "name": ("SNID", "CID", "NAME", "SN", "ID"),
    "survey_id": ("IDSURVEY",),
    "ra": ("RA", "RA_DEG", "RADEG"),
    "dec": ("DEC", "DECL", "DEC_DEG", "DECDEG"),
    "mwebv": ("MWEBV", "MW_EBV", "EBV_MW", "EBVMW", "MWEBMV"),
    "z_helio": ("REDSHIFT_HELIO", "Z_HELIO", "ZHELIO", "ZHEL", "Z_HEL", "Z", "REDSHIFT"),
    "z_cmb": ("REDSHIFT_FINAL", "REDSHIFT_CMB", "Z_CMB", "ZCMB"),
    "z_error": ("REDSHIFT_FINAL_ERR", "REDSHIFT_CMB_ERR", "REDSHIFT_HELIO_ERR", "Z_ERR", "ZERR"),
    "vpec": ("VPEC", "V_PEC", "PECULIAR_VELOCITY"),
    "vpec_error": ("VPEC_ERR", "VPECERR", "V_PEC_ERR"),
    "host_log_mass": ("HOSTGAL_LOGMASS", "HOST_LOGMASS", "LOGMASS", "HOST_MASS", "HOSTMASS"),
    "peak_time": ("PEAKMJD", "SEARCH_PEAKMJD", "PKMJD", "T0"),
}
ALL_HEADER_KEYS = frozenset(key for keys in HEADER_KEYS.values() for key in keys)
SNANA_COLUMNS = {
    "time": ("MJD",),
    "band": ("BAND", "FLT"),
    "field": ("FIELD",),
    "flux": ("FLUXCAL",),
    "flux_error": ("FLUXCALERR",),
    "gain": ("GAIN",),
    "zero_point": ("ZEROPT", "ZPFLUX", "ZPT"),
}
SNCOSMO_COLUMNS = {
    "time": ("TIME", "MJD", "MJDOBS", "MJD_OBS", "DATE", "JD"),
    "band": ("BAND", "BANDPASS", "FILTER", "FLT"),
    "field": ("FIELD",),
    "flux": ("FLUX", "F"),
    "flux_error": ("FLUXERR", "FE", "FLUXERROR", "FLUX_ERROR", "FLUX_ERR"),
    "zp": ("ZP", "ZPT", "ZEROPOINT", "ZERO_POINT", "ZEROPT"),
    "zpsys": ("ZPSYS", "ZPMAGSYS", "MAGSYS"),
}
FLAG_COLUMNS = ("PHOTFLAG", "PHOT_FLAG", "FLAG", "FLAGS")
PSF_COLUMN, PIXEL_SIZE_KEY = "PSF_SIG1", "PIXSIZE"
_DEREDDENED_KEYS = ("MWEBV_APPLYFLAG", "APPLYFLAG_MWEBV")
_DETECTION_KEYS = ("PHOTFLAG_DETECT", "PHOTFLAG_TRIGGER")
# These hold for a whole FITS file.
FILE_KEYS = ("SURVEY", "ZP_FLUXCAL", "SNANA_VERSION", *_DEREDDENED_KEYS, *_DETECTION_KEYS)
OBJECT_COLUMNS = ("SNID", "CID", "SN_ID", "SN_NAME", "OBJECT", "OBJECT_ID", "OBJECTID")
_VPEC_SIGN_CHANGE = (11, 2)  # SNANA reverses the VPEC of files from before v11_02
MOST_EPOCHS = 50_000
_OPTIONAL = ("field", "gain", "zero_point")
_UNKNOWN = np.array([*MISSING_CODES, np.inf, -np.inf])
_NO_NUMBER = ("", "NULL", "NONE", "UNKNOWN", "--")
_LARGEST_ZERO_POINT = 100.0
_KNOWN_BETWEEN = {"gain": (1e-6, 1e12), "zero_point": (0.0, 50.0)}  # others are missing codes


@dataclass(frozen=True)
class RawCurves:
    """What one file or table holds, under its own names in upper case."""

    origin: str
    header: Mapping[str, ArrayLike]  # one value, or one for each object
    columns: Mapping[str, ArrayLike]
    counts: ArrayLike  # rows of each object
    lines: Sequence[int] = ()  # of each row, in a text file
    restated: Sequence[str] = ()  # header keys that a text file gives two values

    def row_place(self, row: int) -> str:
        return f"{self.origin}, " + (f"line {self.lines[row]}" if self.lines else f"row {row + 1}")


def interpret(raw: RawCurves, default_name: str | Texts) -> LightCurveSet:
    """Put a file's values under our names, at zero point 27.5. Missing codes become NaN."""
    if (epochs := np.max(np.asarray(raw.counts), initial=0)) > MOST_EPOCHS:
        raise InputError(f"{raw.origin}: {epochs:,} epochs; a light curve may have {MOST_EPOCHS:,}")
    raw = with_constant_columns(raw)
    values = {"name": default_name} | _header_values(raw) | _conventions(raw)
    notes = []
    if any((_header_numbers(raw, key) > 0).any() for key in _DEREDDENED_KEYS if key in raw.header):
        values["mwebv"] = 0.0
        notes.append(
            "Fluxes with MWEBV_APPLYFLAG are already corrected for Milky Way dust, so their MWEBV "
            "is taken as 0."
        )
    if not np.sum(np.asarray(raw.counts)):
        return light_curve_set(raw.counts, **values)
    has_sncosmo_flux = any(key in raw.columns for key in SNCOSMO_COLUMNS["flux"])
    is_snana = "FLUXCAL" in raw.columns or not has_sncosmo_flux
    rows, used = _row_values(raw, SNANA_COLUMNS if is_snana else SNCOSMO_COLUMNS)
    rows["band"], sncosmo_bands = _band_labels(rows["band"])
    rows["time"] = as_mjd(_missing_as_nan(rows["time"]) if is_snana else rows["time"])
    if is_snana:
        stated = raw.header.get("ZP_FLUXCAL", ZERO_POINT)
        zero_point = _numbers(stated, "ZP_FLUXCAL", lambda _: raw.origin)
    else:
        zero_point = rows.pop("zp") + _ab_offsets(
            raw, rows["band"], rows.pop("zpsys"), sncosmo_bands
        )
    zero_point = np.where(
        np.abs(_missing_as_nan(zero_point)) < _LARGEST_ZERO_POINT, zero_point, np.nan
    )
    scale = 10 ** (0.4 * (ZERO_POINT - zero_point))
    with np.errstate(over="ignore"):  # a row that overflows is dropped and counted later
        rows["flux"], rows["flux_error"] = (
            _missing_as_nan(rows["flux"]) * scale,
            rows["flux_error"] * scale,
        )
    for name in rows.keys() & _KNOWN_BETWEEN.keys():
        low, high = _KNOWN_BETWEEN[name]
        rows[name] = np.where((low < rows[name]) & (rows[name] < high), rows[name], np.nan)
    rows["seeing"] = _seeing(raw)
    for key in FLAG_COLUMNS:
        if "flag" not in rows and (flag := _flags(raw.columns.get(key))) is not None:
            rows["flag"] = flag
            used.append(key)
    curves = light_curve_set(raw.counts, **values, **rows)
    return replace(
        curves, sncosmo_bands=sncosmo_bands, notes=tuple(notes), columns_read=tuple(used)
    )


def with_constant_columns(raw: RawCurves) -> RawCurves:
    """Move to the header any column, such as a redshift, that repeats one value on every row."""
    for key in [key for key in OBJECT_COLUMNS if key in raw.columns]:
        names = texts_of(raw.columns[key])
        if (names != names[:1]).any():
            raise InputError(
                f"{raw.row_place(int(np.argmax(names != names[0])))}: another {key} begins; give "
                "each light curve its own file or table"
            )
    constant = {}
    for key in sorted(ALL_HEADER_KEYS.intersection(raw.columns)):
        if len(cells := np.unique(texts_of(raw.columns[key]))) == 1:
            constant[key] = cells[0]
    return replace(raw, header={**constant, **raw.header}) if constant else raw


def _seeing(raw: RawCurves) -> Floats | float:
    """Each row's FWHM in arcseconds, from the PSF's σ in pixels."""
    sigma = numbers_or_none(raw.columns.get(PSF_COLUMN))
    pixel_size = numbers_or_none(raw.header.get(PIXEL_SIZE_KEY))
    if sigma is None or pixel_size is None:
        return np.nan
    counts = np.atleast_1d(np.asarray(raw.counts))
    pixel_size = np.repeat(np.broadcast_to(pixel_size, len(counts)), counts)
    return np.where((sigma > 0) & (pixel_size > 0), FWHM_PER_SIGMA * sigma * pixel_size, np.nan)


def _conventions(raw: RawCurves) -> dict[str, float]:
    """What the file says of how its VPEC and PHOTFLAG are meant."""
    detections = 0
    for key in _DETECTION_KEYS:
        if (bits := _flags(raw.header.get(key))) is not None:
            detections |= int(bits[0])
    sign = np.nan
    if version := re.match(r"v?(\d{1,3})[_.](\d{1,3})", str(raw.header.get("SNANA_VERSION"))):
        sign = -1.0 if (int(version[1]), int(version[2])) < _VPEC_SIGN_CHANGE else 1.0
    return {"detection_flags": detections, "vpec_sign": sign}


def _flags(cells: ArrayLike | None) -> Floats | None:
    """None unless the cells are bit masks. A missing value sets no bit."""
    if (values := numbers_or_none(cells)) is None:
        return None
    values = np.nan_to_num(_missing_as_nan(values))
    are_masks = (values >= 0) & (values < 2**FLAG_BITS) & (values == np.floor(values))
    return values if are_masks.all() else None


def numbers_or_none(cells: ArrayLike | None) -> Floats | None:
    """An optional key or column as numbers; None if it is absent or not numeric."""
    try:
        return None if cells is None else _numbers(cells, "", str)
    except InputError:
        return None


def _header_numbers(raw: RawCurves, key: str) -> Floats:
    return _missing_as_nan(_numbers(raw.header[key], key, lambda _: raw.origin))


def _header_values(raw: RawCurves) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for name, keys in HEADER_KEYS.items():
        for key in reversed([key for key in keys if key in raw.header]):
            if name in OBJECT_TEXTS:
                values[name] = texts_of(raw.header[key])
            elif name in ("ra", "dec") and ":" in str(raw.header[key]):
                values[name] = _sexagesimal(str(raw.header[key]), name, raw.origin)
            else:
                numbers = _header_numbers(raw, key)
                values[name] = np.where(np.isnan(numbers), values.get(name, np.nan), numbers)
    if "peak_time" in values:
        values["peak_time"] = as_mjd(values["peak_time"])
    return values


def _sexagesimal(text: str, name: str, origin: str) -> float:
    from astropy.coordinates import Angle

    try:
        return float(Angle(text, "hourangle" if name == "ra" else "deg").degree)
    except (ValueError, OverflowError):
        raise InputError(f"{origin}: {name.upper()} = '{text}' is not an angle") from None


def _row_values(
    raw: RawCurves, vocabulary: Mapping[str, tuple[str, ...]]
) -> tuple[dict[str, Any], list[str]]:
    """The values by our names, and the columns that they came from."""
    values: dict[str, Any] = {}
    used = []
    for name, keys in vocabulary.items():
        key = next((key for key in keys if key in raw.columns), None)
        if key is None and name not in _OPTIONAL:
            raise InputError(
                f"{raw.origin}: no column {' or '.join(keys)}; its columns are "
                + ", ".join(raw.columns)
            )
        if key is not None:
            column = raw.columns[key]
            used.append(key)
            if name == "band":
                values[name] = column
            elif name in (*ROW_TEXTS, "zpsys"):
                values[name] = texts_of(column)
            else:
                values[name] = _numbers(column, key, raw.row_place)
    return values, used


def texts_of(cells: ArrayLike) -> Texts:
    """One value or a column, as stripped strings [row]."""
    texts = np.atleast_1d(cells)
    texts = np.strings.strip(texts if texts.dtype.kind == "S" else texts.astype(str))
    # FITS pads its strings, and a million wide ones are slow.
    return texts.astype(f"U{np.strings.str_len(texts).max(initial=1)}")


def _band_labels(cells: ArrayLike) -> tuple[Texts, dict[str, Any]]:
    """Each row's band label; and by label, any sncosmo bands that a table in memory holds."""
    column = np.asarray(cells)
    if column.dtype != object:
        return texts_of(column), {}
    names = {
        band: band.name or f"{band.wave_eff:.1f}A"
        for band in set(column)
        if hasattr(band, "wave_eff")
    }
    labels = texts_of([str(names.get(cell, cell)) for cell in column])
    return labels, {label: band for band, label in names.items()}


def _numbers(cells: ArrayLike, key: str, place: Callable[[int], str]) -> Floats:
    try:
        return np.atleast_1d(np.asarray(cells, dtype=float))
    except (ValueError, TypeError):
        texts = texts_of(cells).tolist()
    values = np.empty(len(texts))
    for row, text in enumerate(texts):
        try:
            values[row] = np.nan if text.upper() in _NO_NUMBER else float(text.replace("−", "-"))
        except ValueError:
            raise InputError(f"{place(row)}: {key} = '{text}' is not a number") from None
    return values


def _missing_as_nan(values: Floats) -> Floats:
    # np.isin takes several times longer on a header's single values.
    return np.where((values[..., None] == _UNKNOWN).any(axis=-1), np.nan, values)


def _ab_offsets(
    raw: RawCurves, labels: Texts, systems: Texts, sncosmo_bands: Mapping[str, Any]
) -> Floats:
    """What to add to each row's zero point to put it in the AB system."""
    shifts = np.zeros(len(labels))
    for label, system in set(zip(labels.tolist(), systems.tolist(), strict=True)):
        if system.lower() != "ab":
            import sncosmo  # slow to import, and most files do without it

            rows = (labels == label) & (systems == system)
            try:
                band = sncosmo.get_bandpass(sncosmo_bands.get(label, label))
                stated, ab = (sncosmo.get_magsystem(n).zpbandflux(band) for n in (system, "ab"))
            except Exception as error:  # sncosmo raises bare Exception for unknown names
                cause = str(error).partition(" Registered names")[0]
                raise InputError(
                    f"{raw.row_place(int(rows.argmax()))}: to bring zpsys '{system}' to AB, "
                    f"sncosmo must know both it and the band '{label}' ({cause})"
                ) from None
            shifts[rows] = 2.5 * np.log10(ab / stated)
    return shifts
