"""A survey so simple that the effect of each setting can be worked out by hand.

Its supernovae are all alike, and its visits nearly free of noise, until a test says otherwise.
abcsn and sncosmo read one SALT3 folder, so sncosmo gives the true fluxes.
"""

from typing import NamedTuple

import numpy as np
import sncosmo
from astropy.cosmology import FlatLambdaCDM
from astropy.io import fits
from astropy.table import Table

import abcsn

COSMOLOGY = FlatLambdaCDM(70, 0.3)
Z, PEAK, M = 0.1, 60000.0, -19.36
MB = COSMOLOGY.distmod(Z).value + M
BANDS = {"g": "bessellb", "r": "bessellv", "i": "bessellr"}
DATES = PEAK + np.arange(-12.0, 40, 6)
ALIKE = {"sigma_int": 0, "sigma_v": 0, "sigma_lens": 0, "x1_sigma": 0, "c_sigma": 0}
# A SIMLIB's GAIN RDNOISE SKYSIG PSF1 PSF2 RATIO ZPTAVG ZPTSIG.
DEEP = "1 0 1 2 0 0 42 0"


def write_model(folder, info=""):
    """A flat spectrum that rises and falls as a Gaussian, which x1 widens."""
    folder.mkdir(exist_ok=True)
    phases, waves = np.arange(-20.0, 51, 2), np.arange(2000.0, 11001, 500)
    m0 = np.outer(np.exp(-0.5 * (phases / 15) ** 2), 0.35 * (4400 / waves) ** 2)
    grids = {
        "template_0": m0,
        "template_1": 0.1 * (phases[:, None] / 15) ** 2 * m0,
        "lc_variance_0": (0.01 * m0) ** 2,
        "lc_variance_1": 0 * m0,
        "lc_covariance_01": 0 * m0,
    }
    for name, values in grids.items():
        sncosmo.write_griddata_ascii(phases, waves, values, str(folder / f"salt3_{name}.dat"))
    (folder / "salt3_color_correction.dat").write_text(
        "1\n-0.5\nSalt2ExtinctionLaw.version 1\n"
        "Salt2ExtinctionLaw.min_lambda 2800\nSalt2ExtinctionLaw.max_lambda 8000\n"
    )
    (folder / "salt3_color_dispersion.dat").write_text("1000 0.001\n20000 0.001\n")
    if info:
        (folder / "SALT3.INFO").write_text(info)
    return folder


def libid(keys=f"PEAKMJD: {PEAK}", dates=DATES, conditions=DEEP, exposures=1):
    """One entry of a SIMLIB, with every band on every date."""
    rows = [f"S: {date} 1*{exposures} {band} {conditions}\n" for date in dates for band in BANDS]
    return f"LIBID: 1\n{keys}\n{''.join(rows)}END_LIBID: 1\n"


def catalogue(z, **columns):
    """Data that serve only to give a mock its redshifts, errors and other known columns."""
    count = len(z)
    values = {"z": z, "mB": COSMOLOGY.distmod(z).value + M + np.linspace(-0.1, 0.1, count)}
    values |= {"x1": np.linspace(-1, 1, count), "c": np.linspace(-0.1, 0.1, count)}
    errors = {f"{name}_err": np.full(count, 1e-4) for name in ("mB", "x1", "c")}
    return values | errors | columns


class Epochs(NamedTuple):
    """The epochs of all light curves, end to end. Fluxes are at zero point 27.5."""

    supernova: np.ndarray  # the row of the mock
    time: np.ndarray
    band: np.ndarray
    flux: np.ndarray
    error: np.ndarray

    def at(self, time, band):
        chosen = (self.time == time) & (self.band == band)
        return Epochs(*(column[chosen] for column in self))


class Toy:
    def __init__(self, model_folder, folder):
        self.model_folder, self.folder = model_folder, folder
        self.source = sncosmo.SALT3Source(modeldir=str(model_folder))

    def study(self, simlib=None, parts=(), **survey):
        """`simlib` is the text of the cadence, `parts` has the study's keys but the survey."""
        (self.folder / "toy.simlib").write_text("FILTERS: gri\n" + (simlib or libid()))
        usual = {"name": "toy", "cadence": "toy.simlib", "bands": BANDS, "selection": "none"}
        if "data" not in survey:
            usual["redshifts"] = [Z, Z + 1e-7]
            if not survey.keys() & {"area", "years"}:
                usual["supernovae"] = 10
        content = {"level": "light-curve", "model": {"source": str(self.model_folder)}}
        content |= {"parameters": ALIKE, "survey": usual | survey} | dict(parts)
        return abcsn.Study(content, self.folder)

    def epochs(self, mock):
        """As astropy reads them from the mock's FITS pair."""
        mock.write_light_curves(self.folder / "curves", "fits")
        rows = np.array(fits.getdata(self.folder / "curves/curves_PHOT.FITS"))
        is_separator = rows["MJD"] == -777
        columns = np.cumsum(is_separator), rows["MJD"], np.strings.strip(rows["BAND"].astype(str))
        columns += rows["FLUXCAL"].astype(float), rows["FLUXCALERR"].astype(float)
        return Epochs(*(column[~is_separator] for column in columns))

    def table(self, dates=DATES, z=Z, **supernova):
        """One noise-free light curve by sncosmo, for `abcsn.fit`."""
        time, band = np.repeat(dates, len(BANDS)), np.tile([*BANDS], len(dates))
        flux = self.flux(time, band, z, **supernova)
        table = Table({"time": time, "band": band, "flux": flux}, meta={"z": z})
        table["fluxerr"], table["zp"], table["zpsys"] = flux.max() / 300, 27.5, "ab"
        return table

    def flux(self, time, band, z=Z, mB=MB, x1=0.0, c=0.0, mwebv=0.0):
        """By sncosmo, at zero point 27.5."""
        model = sncosmo.Model(self.source, [sncosmo.F99Dust()], ["mw"], ["obs"])
        model.set(z=z, t0=PEAK, x0=10 ** (-0.4 * (mB - 10.635)), x1=x1, c=c, mwebv=mwebv)
        time, band = np.broadcast_arrays(time, band)
        flux = np.empty(time.shape)
        for label in np.unique(band):
            dates, place = np.unique(time[band == label], return_inverse=True)
            flux[band == label] = model.bandflux(BANDS[label], dates, 27.5, "ab")[place]
        return flux

    def magnitude(self, band, **supernova):
        """At peak, by sncosmo."""
        return 27.5 - 2.5 * np.log10(self.flux(PEAK, band, **supernova))


def distances():
    """A small Hubble diagram of Ωm = 0.3."""
    z = np.linspace(0.05, 1, 40)
    mu = np.random.default_rng(0).normal(COSMOLOGY.distmod(z).value, 0.1)
    return {"z": z, "mu": mu, "mu_err": np.full(len(z), 0.1)}
