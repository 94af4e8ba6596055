"""jax-snana's side of `benchmarks.jax_snana`, which runs it with that package's own Python.

In the working folder it reads sim.input, and writes light curves and found.json.
"""

import json
import sys
import time
from pathlib import Path

import jax
import numpy as np
import pandas as pd
from astropy.io import fits
from jax_snlc_fit import LightCurveFitter
from jax_snlc_sim import prepare
from jax_snlc_sim.run import run_simulation, save_snana_outputs

COMPILING = []  # the seconds of each compilation


def note_compilation(event, seconds, **_):
    if event.endswith("backend_compile_duration"):
        COMPILING.append(seconds)


def second_time(job):
    """The CPU seconds and result of a job, once an earlier run has compiled it."""
    jax.block_until_ready(job())
    COMPILING.clear()
    start = time.process_time()
    result = jax.block_until_ready(job())
    seconds = time.process_time() - start
    if COMPILING:
        print(f"jax-snana's {seconds:.1f} s include {sum(COMPILING):.1f} s of compiling again")
    return seconds, result


def fit_file(fitter, count):
    head, rows = (fits.getdata(next(Path().rglob(f"*{end}.FITS*"))) for end in ("HEAD", "PHOT"))
    head = head[:count]
    rows = rows[np.concatenate([np.arange(h["PTROBS_MIN"] - 1, h["PTROBS_MAX"]) for h in head])]
    photometry = {"snid": np.repeat(np.arange(count), head["NOBS"]), "band": list(rows["BAND"])}
    for name, column in {"mjd": "MJD", "flux": "FLUXCAL", "flux_err": "FLUXCALERR"}.items():
        photometry[name] = rows[column].astype(float)
    objects = {"snid": np.arange(count)}
    for name, column in {"redshift": "REDSHIFT_HELIO", "mwebv": "MWEBV"}.items():
        objects[name] = head[column].astype(float)
    objects["peakmjd"] = head["PEAKMJD"].astype(float)
    return fitter.fit(pd.DataFrame(photometry), objects=pd.DataFrame(objects), progress=False)


def main(model, calibration, count):
    jax.monitoring.register_event_duration_secs_listener(note_compilation)
    simulator = prepare("sim.input")
    simulating, (results, selection, _) = second_time(lambda: run_simulation(simulator))
    save_snana_outputs(simulator, results, "peer", selection, output_dir="curves")
    ranges = {"fitwin_trest": (-15.0, 45.0), "restlambda_fitrange": (3500.0, 8000.0)}
    fitter = LightCurveFitter(model, calibration=calibration, batch_size=count, **ranges)
    fitting, result = second_time(lambda: fit_file(fitter, count))
    found = {"simulating": simulating, "fitting": fitting, "rows": list(map(int, result.snids))}
    found["x1"] = np.asarray(result.params["x1"]).tolist()
    Path("found.json").write_text(json.dumps(found))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]))
