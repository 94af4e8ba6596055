"""Real light curves refitted by abcsn and by sncosmo, with their published fits."""

import numpy as np
from astropy.table import Table
from scipy import stats

import abcsn
from abcsn.io.bands import load_bands
from abcsn.io.table import read_table
from abcsn_sim.sed.bands import offset_from_ab
from tests.references.sncosmo_curves import converged_fit

FITTED = ("mB", "x1", "c")
PANTHEON_PLUS, B22 = "hubble/pantheon_plus/Pantheon+SH0ES.dat", "models_snana/SALT2.B22"
# The folder, its bands, the model, the published fits and their IDSURVEY.
SAMPLES = {
    "Foundation": (
        "foundation_dr1/Foundation_DR1/*.txt",  # its LIST misspells one file
        "lightcurves/foundation_dr1/kcor_PS1_none.fits",
        "salt2@2.4",
        "lightcurves/foundation_dr1/Foundation_DR1.FITRES.TEXT",
        150,
    ),
    "DES": ("des_sn3yr", "surveys/des/kcor_DES_3yr_v6_1.fits", B22, PANTHEON_PLUS, 10),
    "SNLS": ("snls", "lightcurves/snls/kcor_SNLS_v6_1.fits", B22, PANTHEON_PLUS, 4),
    "SDSS": ("sdss", {f"SDSS-{b}": f"sdss{b}" for b in "ugriz"}, B22, PANTHEON_PLUS, 1),
}
OUTLIER = np.array([0.02, 0.15, 0.02])


def refit(data, name, fitter=None):
    """abcsn's fits, their bands, the rows with a published fit, and those [row, parameter]."""
    folder, bands, source, published, survey = SAMPLES[name]
    bands = data / bands if isinstance(bands, str) else bands
    source = data / source if source == B22 else source
    fits = abcsn.fit(
        data / "lightcurves" / folder,
        source,
        bands,
        mag_offset=0.27,
        wave_range=(2800, 7000),
        fitter=fitter,
    )
    table = read_table(data / published)
    table = table.subset(table.numbers("IDSURVEY") == survey)
    known = dict(
        zip(table.text("CID"), np.transpose([table.numbers(q) for q in FITTED]), strict=True)
    )
    names = [name.lstrip("0") if name not in known else name for name in fits.columns["CID"]]
    rows = [i for i, name in enumerate(names) if name in known]
    return (
        fits,
        load_bands(bands, fits.curves.bands),
        rows,
        np.array([known[names[i]] for i in rows]),
    )


def ours(fits, rows):
    return np.transpose([fits.columns[q][rows] for q in FITTED])


def by_sncosmo(fits, bands, i):
    curves, rows = fits.curves, fits.curves.rows_of(i)
    band = np.array([bands[label] for label in curves.band[rows]])
    to_ab = 10 ** (0.4 * np.array([offset_from_ab(b) for b in band]))
    columns = {"time": curves.time[rows], "band": band, "zp": np.full(len(band), 27.5)}
    columns |= {"flux": curves.flux[rows] * to_ab, "fluxerr": curves.flux_error[rows] * to_ab}
    table = Table(columns | {"zpsys": np.full(len(band), "ab")})
    rest = np.array([b.wave_eff for b in band]) / (1 + curves.z_helio[i])
    table = table[(rest > 2800) & (rest < 7000)]
    try:
        found = converged_fit(table, fits.model.source, curves.z_helio[i], curves.mwebv[i])
    except RuntimeError:
        found = None
    return np.full(3, np.nan) if found is None else found[0][:3] - [0.27, 0, 0]


def offset_and_scatter(differences):
    return np.median(differences, axis=0), stats.median_abs_deviation(differences, scale="normal")
