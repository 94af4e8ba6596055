"""What the kernels know about the place of each supernova."""

import numpy as np

from abcsn_sim.arrays import Floats
from abcsn_sim.errors import ModelError
from abcsn_sim.kernels.layout import ZERO_POINT, Sites
from abcsn_sim.model.sample import Sample
from abcsn_sim.survey.cadence import Cadence, matching
from abcsn_sim.survey.efficiency import ANY_VALUE, Axis, Span
from abcsn_sim.survey.selection import Selection


def sites_of(sample: Sample, selection: Selection, cadence: Cadence | None = None) -> Sites:
    """The catalogue level has no cadence."""
    z = np.array(sample.z_helio, dtype=float)
    known = np.empty((len(z), len(selection.host_axes)))
    for column, axis in enumerate(selection.host_axes):
        known[:, column] = host_values(sample, axis)
    cadence = cadence or Cadence((), ())
    brightness = _surface_brightness(sample, cadence)
    return Sites(
        z=z,
        mwebv=np.full(len(z), np.nan if sample.mwebv is None else sample.mwebv),
        known=known,
        host_flux=np.nan_to_num(10 ** (0.4 * (ZERO_POINT - brightness))).astype(np.float32),
        error_scale=cadence.flux_errors.scales(brightness, cadence.bands),
        entries=cadence.entry_ranges(z, sample.fields),
        order=np.argsort(-z, kind="stable"),
    )


def _surface_brightness(sample: Sample, cadence: Cadence) -> Floats:
    """[supernova, band] in mag/arcsec². A missing value takes its band's median, or else is NaN."""
    brightness = np.full((len(sample), len(cadence.bands)), np.nan)
    for index, band in enumerate(cadence.bands):
        for name in matching(band, sample.surface_brightness)[:1]:
            values = sample.surface_brightness[name]
            if np.isfinite(values).any():
                brightness[:, index] = np.where(np.isnan(values), np.nanmedian(values), values)
    return brightness


def host_values(sample: Sample, axis: Axis) -> Floats:
    """[supernova]. A host whose value is missing takes the sample's median."""
    if axis.quantity == "host_mass":
        values, column = sample.host_log_mass, "HOST_LOGMASS"
    else:
        values, column = sample.host_magnitudes.get(axis.bands[0]), f"HOST_MAG_{axis.bands[0]}"
    if values is None or np.isnan(values).all():
        raise ModelError(f"selection: its map or function needs data with the column {column}")
    return np.where(np.isnan(values), np.nanmedian(values), values)


def known_span(sample: Sample, axis: Axis) -> Span:
    """Each supernova's own value, if simulations are conditioned on it; otherwise any value."""
    if axis.quantity in ("host_mass", "host_mag"):
        values = host_values(sample, axis)
        return values, values
    if axis.quantity == "z" and not np.any(sample.redshift_error):
        return sample.z_helio, sample.z_helio
    return ANY_VALUE
