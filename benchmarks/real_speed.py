"""abcsn beside sncosmo on one core: with scatter and calibration errors, and `abcsn fit`."""

import argparse
import subprocess
import sys
import tempfile
import time
import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np
import sncosmo
from astropy.table import Table

import abcsn
from abcsn.io.bands import load_bands
from abcsn_sim.sed.sources import named_model
from benchmarks.speed import BANDS, TIMES, microseconds_each, on_one_core, sncosmo_visits
from tests.references import sncosmo_curves

ZERO_POINT_ERROR = 0.01
DES = load_bands("des", "griz")


def time_sncosmo(source, scatter, rng, count=50):
    supernovae = sncosmo_curves.typical_supernovae(
        rng.uniform(0.1, 0.7, count), np.zeros(count), rng
    )
    visits, fitted = sncosmo_visits(list(DES.values())), sncosmo_curves.sncosmo_model(source)
    effect = (
        sncosmo.F99Dust() if scatter == "dust" else sncosmo_curves.scatter_effect(source, "G10", 0)
    )
    model = sncosmo_curves.sncosmo_model(source)
    model.add_effect(effect, "host", "rest")

    def job():
        for i in range(count):
            truth = sncosmo_curves.sncosmo_parameters(supernovae, i)
            model.effects[-1]._seed = i
            truth |= {"hostebv": rng.exponential(0.1)} if scatter == "dust" else {}
            (data,) = sncosmo.realize_lcs(visits, model, [truth])
            data["zp"] += rng.normal(0, ZERO_POINT_ERROR, 4)[BANDS]
            fitted.set(z=truth["z"], mwebv=truth["mwebv"], x1=0, c=0)
            with suppress(sncosmo.fitting.DataQualityError):  # too faint to start a fit
                sncosmo.fit_lc(data, fitted, sncosmo_curves.FITTED, modelcov=True, minsnr=3)

    return microseconds_each(job, count, 1)


def time_study(folder, source, scatter, rng):
    """For each supernova kept: populations, systematics, fluxes, noise, fit and summaries."""
    # The visits of benchmarks.speed: a sky noise of 6 and 0.013 per electron, at zero point 27.5.
    rows = [
        f"S: {60000 + t} 1 {'griz'[b]} 1 0 461.5 1 32.215 0"
        for t, b in zip(TIMES, BANDS, strict=True)
    ]
    header = ["PSF_UNIT: NEA_PIXEL", "LIBID: 1", "MWEBV: 0.05", "PEAKMJD: 60000"]
    (folder / "c.simlib").write_text("\n".join([*header, *rows]))
    survey = {"cadence": "c.simlib", "bands": "des", "selection": "none"}
    survey["zero_point_error"] = ZERO_POINT_ERROR
    content = {"level": "light-curve", "model": {"source": source}, "scatter": scatter}
    content["systematics"] = {"mwebv_scale": 0.05, "mwebv_scatter": 0.16}
    mock = abcsn.Study(content | {"survey": survey | {"redshifts": [0.1, 0.7]}}, folder).simulate()
    mock.write(folder / "mock.fitres")
    study = abcsn.Study(content | {"survey": survey | {"data": "mock.fitres"}}, folder)
    theta = np.tile([mock.truth[name] for name in study.priors], (300, 1))
    with study.simulator(workers=1) as simulate:
        return microseconds_each(lambda: simulate(theta, rng), len(theta) * len(mock), 3)


def time_fits(folder, source, count=10_000, looped=100):
    """Seconds for `abcsn fit`, from start to exit, and for a sncosmo loop, from a part of it."""
    survey = {"cadence": "des", "selection": "none", "supernovae": count, "redshifts": [0.1, 0.7]}
    study = abcsn.Study({"level": "light-curve", "model": {"source": source}, "survey": survey})
    study.simulate().write_light_curves(folder / "sn", "fits")
    command = [sys.executable, "-m", "abcsn", "fit", "sn", "--source", source, "--bands", "des"]

    def fit():
        subprocess.run([*command, "--out", "f.fitres"], cwd=folder, check=True, capture_output=True)

    ours, start = microseconds_each(fit, 1e6, 2), time.perf_counter()
    curves = sncosmo.read_snana_fits(*(str(folder / f"sn/sn_{n}.FITS") for n in ("HEAD", "PHOT")))
    reading, model = (
        time.perf_counter() - start,
        sncosmo_curves.sncosmo_model(named_model(source).source),
    )
    start = time.perf_counter()
    for curve in curves[:: count // looped]:
        data = Table({"time": curve["MJD"], "band": [DES[band.strip()] for band in curve["BAND"]]})
        data.update({"flux": curve["FLUXCAL"], "fluxerr": curve["FLUXCALERR"]})
        data["zp"], data["zpsys"] = 27.5, "ab"
        model.set(z=curve.meta["REDSHIFT_HELIO"], mwebv=curve.meta["MWEBV"], x1=0, c=0)
        sncosmo.fit_lc(data, model, sncosmo_curves.FITTED, modelcov=True, phase_range=(-15, 45))
    return reading + (time.perf_counter() - start) * count / looped, ours


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--source", default="salt3", help='"builtin" needs no download')
    source, rng = parser.parse_args().source, np.random.default_rng(0)
    on_one_core()
    warnings.simplefilter("ignore", RuntimeWarning)  # from the points that sncosmo's fits try
    with tempfile.TemporaryDirectory() as name:
        for scatter in ("G10", "dust"):
            theirs = time_sncosmo(named_model(source).source, scatter, rng)
            ours = time_study(Path(name), source, scatter, rng)
            print(
                f"{scatter}: sncosmo {theirs:,.0f} µs, abcsn {ours:.2f} µs, {theirs / ours:,.0f}×"
            )
        theirs, ours = time_fits(Path(name), source)
        print(f"10,000 fits: sncosmo {theirs:,.0f} s, abcsn {ours:.2f} s, {theirs / ours:,.0f}×")


if __name__ == "__main__":
    main()
