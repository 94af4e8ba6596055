"""abcsn beside the package jax-snana on one core: simulating and fitting, and a fit from a file.

jax-snana needs Python 3.12, so it has an environment of its own:

    python3.12 -m venv peer && peer/bin/pip install jax-snana==0.1.0
    ./run python -m benchmarks.jax_snana DATA peer/bin/python

Times are of the CPU, and leave out compilation. Both sides use SALT3.DOVEKIE in DES's bands, on the
sixty epochs of `benchmarks.speed`.
"""

import argparse
import json
import os
import resource
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

import abcsn
from abcsn.io.bands import load_bands
from abcsn_sim.sed.sources import folder_model
from benchmarks.speed import BANDS, TIMES, on_one_core, time_abcsn
from tests.references.sncosmo_curves import typical_supernovae

MODEL, CALIBRATION = "des5yr/models/SALT3.DOVEKIE", "des5yr/survey/calib_Dovekie_DES.fits"
SIMULATED, FITTED = 2000, 200  # light curves; the peer fits only the first few
SIMLIB = """DOCUMENTATION:
  PURPOSE: timing
DOCUMENTATION_END:
SURVEY: DES FILTERS: griz
BEGIN LIBGEN
LIBID: 1
RA: 10 DECL: -43 NOBS: 60 MWEBV: 0.05 PIXSIZE: 0.27
{rows}
END_LIBID: 1
END_OF_SIMLIB:
"""
SIMULATION = """GENVERSION: peer
GENSOURCE: RANDOM
RANSEED: 1
FORMAT_MASK: 32
NGENTOT_LC: {count}
GENMODEL: {model}
KCOR_FILE: {calibration}
SIMLIB_FILE: visits.simlib
GENFILTERS: griz
DNDZ: FLAT
GENRANGE_REDSHIFT: 0.1 0.7
GENRANGE_PEAKMJD: 59999 60001
GENRANGE_TREST: -20 50
GENPEAK_SALT2x1: 0
GENSIGMA_SALT2x1: 1 1
GENRANGE_SALT2x1: -3 3
GENPEAK_SALT2c: 0
GENSIGMA_SALT2c: 0.07 0.07
GENRANGE_SALT2c: -0.3 0.3
GENPEAK_SALT2ALPHA: 0.14
GENPEAK_SALT2BETA: 3.1
OPT_MWEBV: 1
GENSIGMA_MWEBV_RATIO: 0
RV_MWCOLORLAW: 3.1
GENSIGMA_REDSHIFT: 0.00001
OPT_MWCOLORLAW: 99
SMEARFLAG_FLUX: 1
APPLY_SEARCHEFF_OPT: 0
SEARCHEFF_PIPELINE_EFF_FILE: NONE
SEARCHEFF_PIPELINE_LOGIC_FILE: NONE
"""


def run_peer(python, model, calibration, gibibytes, folder):
    """What `jax_snana_job` found."""
    # A sky noise of 6 and 0.013 per electron, at zero point 27.5, as in `benchmarks.speed`.
    rows = [
        f"S: {60000 + day:.3f} 1 {'griz'[band]} 1 0 65.1 2 0 0 32.215 0 99"
        for day, band in zip(TIMES, BANDS, strict=True)
    ]
    (folder / "visits.simlib").write_text(SIMLIB.format(rows="\n".join(rows)))
    text = SIMULATION.format(count=SIMULATED, model=model, calibration=calibration)
    (folder / "sim.input").write_text(text)
    (folder / "SURVEY.DEF").write_text("SURVEY: DES 10\n")
    (folder / "models/searcheff").mkdir(parents=True)
    job, cap = Path(__file__).with_name("jax_snana_job.py"), int(gibibytes * 2**30)
    subprocess.run(
        [python, "-I", job, model, calibration, str(FITTED)],
        cwd=folder,
        env=os.environ | {"SNDATA_ROOT": str(folder)},
        check=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (cap, cap)),
    )
    return json.loads((folder / "found.json").read_text())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data")
    parser.add_argument("python", type=Path, help="of an environment that has jax-snana")
    parser.add_argument("--memory", type=float, default=6.0, help="the peer's cap, in GiB")
    options = parser.parse_args()
    on_one_core()
    model, calibration = (options.data.resolve() / part for part in (MODEL, CALIBRATION))
    with tempfile.TemporaryDirectory() as name:
        peer = run_peer(options.python.absolute(), model, calibration, options.memory, Path(name))
        head = next(Path(name).rglob("*HEAD.FITS*"))
        for _ in range(2):
            start = time.process_time()
            fits = abcsn.fit(head, model, calibration, wave_range=(3500, 8000))
            from_file = (time.process_time() - start) / SIMULATED

    rng = np.random.default_rng(0)
    supernovae = typical_supernovae(rng.uniform(0.1, 0.7, 10_000), rng.uniform(-1, 1, 10_000), rng)
    bands = list(load_bands(calibration, "griz").values())
    _, ours = time_abcsn(folder_model(model), bands, supernovae, rng)
    simulating, fitting = peer["simulating"] / SIMULATED, peer["fitting"] / FITTED
    theirs = (simulating + fitting) * 1e6
    print(
        f"simulate and fit: jax-snana {theirs:,.0f} µs, abcsn {ours:.2f} µs, {theirs / ours:,.0f}×"
    )
    print(
        f"fit from a file: jax-snana {fitting * 1e3:.3g} ms, abcsn {from_file * 1e3:.3g} ms, "
        f"{fitting / from_file:,.0f}×"
    )
    if len(fits.columns["x1"]) == SIMULATED:  # so that the rows match
        pulls = (fits.columns["x1"][peer["rows"]] - peer["x1"]) / fits.columns["x1ERR"][
            peer["rows"]
        ]
        print(f"their fits of x1 differ by {np.median(np.abs(pulls)):.2f}σ (median)")
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20
    print(f"jax-snana's peak memory: {peak:.1f} GiB")


if __name__ == "__main__":
    main()
