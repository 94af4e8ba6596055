"""Fill numba's cache, so that the test processes do not each compile the same kernels."""

import gc
import tempfile

import numpy as np

import abcsn
from abcsn_sim.sed.bands import load_band
from abcsn_sim.sed.sources import named_model
from abcsn_sim.sed.tables import build_tables
from abcsn_sim.survey.fitting import fit_blindly, flux_features, sorted_epochs
from abcsn_sim.survey.photometry import observe_supernovae, peak_in_band
from abcsn_sim.survey.presets import PRESETS


def simulators(rng):
    survey = {"selection": "none", "supernovae": 50, "redshifts": [0.2, 0.4]}
    mock = abcsn.Study({"level": "catalogue", "survey": survey}).simulate()
    study = abcsn.Study(
        {"level": "catalogue", "survey": {"data": mock.columns, "selection": "none"}}
    )
    with study.simulator(1) as simulator:
        simulator(np.array([[mock.truth[name] for name in study.priors]]), rng)
    abcsn.Study(
        {"level": "catalogue", "survey": survey | {"selection": {"function": "z"}}}
    ).simulate()
    contaminant = {"template": "hsiao-subsampled", "magnitude": -18.0}
    for model in ({"source": "builtin"}, {"source": "builtin", "contaminant": [contaminant]}):
        content = {"level": "light-curve", "model": model, "survey": survey | {"cadence": "des"}}
        with tempfile.TemporaryDirectory() as folder:
            abcsn.Study(content).simulate().write_light_curves(folder)


def photometry_and_fits(rng):
    model, cadence = named_model("builtin"), PRESETS["des"].cadence()
    bands = [load_band(name) for name in PRESETS["des"].bands.values()]
    tables, entry = build_tables(model, bands, 0.3, 0.3), cadence.entries[0]
    values = {"z": 0.3, "t0": entry.time.mean(), "mB": 21.0, "x1": 0.0, "c": 0.0, "mwebv": 0.0}
    supernova = {name: np.array([value]) for name, value in values.items()}
    peak_in_band(tables, 0, supernova)
    observe_supernovae(tables, cadence.visits(), supernova, 0, rng)
    rows = len(entry.time)
    measured = entry.band, entry.time, np.ones(rows), np.ones(rows)
    epochs = sorted_epochs(np.zeros(rows, int), *measured, shape=(1, len(bands)))
    fit_blindly(model, bands, epochs, supernova["z"], supernova["mwebv"])
    flux_features(tables, epochs, supernova["z"], supernova["t0"])


if __name__ == "__main__":
    gc.disable()  # compiling makes millions of objects, and sweeping them is slow
    for compile_some in (simulators, photometry_and_fits):
        compile_some(np.random.default_rng(0))
