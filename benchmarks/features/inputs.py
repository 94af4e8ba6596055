"""Made-up surveys that the code was not tuned on. Each writes its files and gives their stem."""

from functools import cache
from pathlib import Path

import numpy as np
from astropy.table import Table

import abcsn

# The epochs of one light curve at z = 0.3, and the bands.
CADENCES = {"sparse": (10, "gri"), "dense": (400, "ugrizy")}
DAYS = 78.0  # of the fitted phases, at that redshift
SEASON = 160.0
RARE = '{ probit = { m50 = 19.75, width = 0.2, band = "r" } }'  # keeps about 2%


@cache
def visits(name):
    rng, (epochs, bands) = np.random.default_rng(0), CADENCES[name]
    count = round(epochs * SEASON / DAYS)
    table = Table({"time": 60000 + SEASON * (np.arange(count) + rng.random(count)) / count})
    table["band"] = np.resize(list(bands), count)
    table.update({"skynoise": rng.uniform(3, 6, count), "zp": [27.5] * count, "gain": [30] * count})
    table["zpsys"] = "ab"
    table.write(f"{name}.csv")
    return table


@cache
def study(level, count, cadence=None, selection=None):
    """Writes STEM-mock.toml, its mock STEM.fitres, and STEM.toml, a study of that."""
    stem = f"{level}-{count}-{cadence}" + "-rare" * bool(selection)
    text = f'level = "{level}"\n' + 'model.source = "builtin"\n' * bool(cadence) + "[[survey]]\n"
    if cadence:
        if cadence in CADENCES:
            visits(cadence)
        text += f'cadence = "{cadence + ".csv" * (cadence in CADENCES)}"\nbands = "lsst"\n'
        text += f"selection = {selection or repr('none')}\n"
    elif level == "catalogue":
        text += "selection = { probit = { m50 = 23.5, width = 0.3 } }\n"
    ends = "[0.05, 0.4]" if cadence else "[0.02, 0.8]"
    Path(f"{stem}-mock.toml").write_text(f"{text}supernovae = {count}\nredshifts = {ends}")
    Path(f"{stem}.toml").write_text(f'{text}data = "{stem}.fitres"')
    abcsn.Study.load(f"{stem}-mock.toml").simulate().write(f"{stem}.fitres")
    return stem


@cache
def light_curves(count, cadence, form):
    stem = study("light-curve", count, cadence)
    abcsn.Study.load(f"{stem}-mock.toml").simulate().write_light_curves(f"{stem}-{form}", form)
    return f"{stem}-{form}"


def simlib(entries):
    rows = "".join(
        f"S: {60000 + i} {i} {'griz'[i % 4]} 1 4 90 1.9 0 0 31 0.01 99\n" for i in range(200)
    )
    blocks = (f"LIBID: {i}\nNOBS: 200\n{rows}END_LIBID: {i}\n" for i in range(entries))
    Path(name := f"{entries}.simlib").write_text("SURVEY: X\nBEGIN LIBGEN\n" + "".join(blocks))
    return name


def covariance(size):
    root = np.random.default_rng(0).normal(0, 0.002, (size, 30))
    np.savetxt(name := f"{size}.cov", np.r_[size, (root @ root.T).ravel()], "%.8g")
    return name
