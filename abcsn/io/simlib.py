"""SNANA's SIMLIB cadence libraries."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from abcsn.errors import InputError
from abcsn.io.keyed import Item, read_items
from abcsn_sim import noise
from abcsn_sim.arrays import Floats
from abcsn_sim.cadence import Cadence, CadenceEntry

_FWHM_PER_SIGMA = 2.3548
_PSF_UNITS = ("PIXEL_SIGMA", "ARCSEC_FWHM", "NEA_PIXEL", "NEA_ARCSECSQ")
_SKY_UNITS = ("ADU_PER_SQPIXEL", "ADU_PER_SQARCSEC")
_UNAPPLIED = ("FLUXERR_COR", "FLUXERR_ADD", "NPE_PIXEL_SATURATE")


@dataclass
class _Block:
    """The header, or one LIBID. A LIBID inherits the header's keys."""

    keys: dict[str, Item]
    rows: list[Item] = field(default_factory=list)
    fields: list[str] = field(default_factory=list)

    def number(self, key: str) -> float | None:
        return self.keys[key].number() if key in self.keys else None

    def unit(self, key: str, known: tuple[str, ...]) -> str:
        unit = self.keys[key].word().upper() if key in self.keys else known[0]
        if unit not in known:
            raise self.keys[key].error(f"{key} '{unit}' is not one of {', '.join(known)}")
        return unit

    def pixel_size(self) -> float:
        size = self.number("PIXSIZE")
        if size is None or size <= 0:
            raise self.keys["LIBID"].error("units in arcseconds need a positive PIXSIZE")
        return size


def read_simlib(path: Path) -> tuple[Cadence, list[str]]:
    """The library, and the keys in it that ask for something that is not applied."""
    header, *blocks = _blocks(path)
    blocks = [block for block in blocks if _checked(block).rows]
    if not blocks:
        raise InputError(f"{path}: no LIBID with 'S:' rows; is it a SIMLIB?")
    bands = tuple(dict.fromkeys(row.word(2) for block in blocks for row in block.rows))
    unapplied = [key for key in _UNAPPLIED if key in header.keys]
    return Cadence(bands, tuple(_entry(block, bands) for block in blocks)), unapplied


def _blocks(path: Path) -> list[_Block]:
    blocks = [_Block({})]
    for item in read_items(path):
        block = blocks[-1]
        if item.key == "END_OF_SIMLIB":
            break
        if item.key == "LIBID":
            blocks.append(_Block(blocks[0].keys | {"LIBID": item}))
        elif item.key == "S":
            if "LIBID" not in block.keys or "END_LIBID" in block.keys:
                raise item.error("an 'S:' row outside any LIBID")
            block.rows.append(item)
            block.fields.append(
                " ".join(block.keys["FIELD"].words) if "FIELD" in block.keys else ""
            )
        else:
            block.keys[item.key] = item
    return blocks


def _checked(block: _Block) -> _Block:
    stated = block.number("NOBS")
    # SNANA counts spectra among the observations.
    if stated is not None and stated != len(block.rows) and "SPECTROGRAPH" not in block.keys:
        raise block.keys["NOBS"].error(
            f"NOBS is {stated:g}, but {len(block.rows)} 'S:' rows follow"
        )
    return block


def _entry(block: _Block, bands: tuple[str, ...]) -> CadenceEntry:
    psf_unit = block.unit("PSF_UNIT", _PSF_UNITS)
    psf_columns = 1 if psf_unit.startswith("NEA") else 3
    wanted = [0, *range(3, 8 + psf_columns)]
    columns = np.array([[row.number(i) for i in wanted] for row in block.rows]).T
    time, gain, read_noise, sky_noise, *psf, zero_point, zero_point_error = columns
    sound = (gain > 0) & (psf[0] > 0) & (columns[1:] >= 0).all(axis=0) & (zero_point < 50)
    sound &= (sky_noise + read_noise > 0) & (zero_point > 10) & (zero_point_error < 1)
    if not sound.all():
        raise block.rows[int(sound.argmin())].error(
            "gain, noise and PSF must be positive, the zero point between 10 and 50, and its "
            "error between 0 and 1"
        )
    area = _area(block, psf_unit, psf)
    sky_scale = block.pixel_size() if block.unit("SKYSIG_UNIT", _SKY_UNITS) != _SKY_UNITS[0] else 1
    template: Floats = np.zeros(len(time))
    if "TEMPLATE_ZPT" in block.keys:
        template_sky, template_read, template_zero_point = (
            _per_row(block, f"TEMPLATE_{key}") for key in ("SKYSIG", "CCDSIG", "ZPT")
        )
        template = noise.background_variance(
            area, gain, template_sky * sky_scale, template_read, template_zero_point
        )
    redshift, peak_time = block.number("REDSHIFT"), block.number("PEAKMJD")
    return CadenceEntry(
        time=time,
        band=np.array([bands.index(row.word(2)) for row in block.rows]),
        sky_variance=noise.background_variance(
            area, gain, sky_noise * sky_scale, read_noise, zero_point
        ),
        flux_per_electron=noise.flux_per_electron(gain, zero_point),
        zero_point_error=zero_point_error,
        template_error=np.sqrt(template),
        field=np.unique(block.fields, return_inverse=True)[1],
        mwebv=max(block.number("MWEBV") or 0.0, 0.0),
        redshift=redshift if redshift and redshift > 0 else None,
        peak_time=peak_time if peak_time and peak_time > 0 else None,
    )


def _area(block: _Block, unit: str, psf: list[Floats]) -> Floats:
    if unit.startswith("NEA"):
        return psf[0] / block.pixel_size() ** 2 if unit == "NEA_ARCSECSQ" else psf[0]
    per_pixel = _FWHM_PER_SIGMA * block.pixel_size() if unit == "ARCSEC_FWHM" else 1.0
    return noise.noise_equivalent_area(psf[0] / per_pixel, psf[1] / per_pixel, psf[2])


def _per_row(block: _Block, key: str) -> Floats:
    """Spread a list with one value for each of FILTERS over the rows."""
    if key not in block.keys:
        return np.zeros(len(block.rows))
    filters = block.keys["FILTERS"].word() if "FILTERS" in block.keys else ""
    for row in block.rows:
        if row.word(2) not in list(filters):
            raise row.error(f"band '{row.word(2)}' is not in FILTERS, which {key} follows")
    return np.array([block.keys[key].number(filters.index(row.word(2))) for row in block.rows])
