"""The seconds that other tools take. Slow loops are scaled up from a part."""

import time
import warnings
from contextlib import suppress
from importlib.util import find_spec

import numpy as np
import sncosmo

import abcsn
from abcsn.io.bands import load_bands
from abcsn_sim.sed.sources import named_model
from benchmarks.features import inputs
from benchmarks.methods import usual_script
from tests.references import sncosmo_curves


def _survey(cadence):
    visits = inputs.visits(cadence).copy()
    for label, band in load_bands("lsst", set(visits["band"])).items():
        sncosmo.register(band, f"peer{label}", force=True)
    visits["band"] = [f"peer{label}" for label in visits["band"]]
    return visits, sncosmo_curves.sncosmo_model(named_model("builtin").source)


def sncosmo_fits(cadence, count, part=8):
    (visits, model), rng = _survey(cadence), np.random.default_rng(0)
    drawn = sncosmo_curves.typical_supernovae(
        rng.uniform(0.2, 0.4, part), np.full(part, 60050), rng
    )
    truths = [sncosmo_curves.sncosmo_parameters(drawn, i) for i in range(part)]
    curves, start = sncosmo.realize_lcs(visits, model, truths), time.perf_counter()
    for data in curves:
        model.set(z=data.meta["z"], mwebv=data.meta["mwebv"], x1=0, c=0)
        with warnings.catch_warnings(action="ignore"), suppress(RuntimeError):
            sncosmo.fit_lc(data, model, sncosmo_curves.FITTED, modelcov=True, phase_range=(-15, 45))
    return (time.perf_counter() - start) * count / part


def skysurvey_mock(cadence, count, part=500):
    """Light curves alone: it does not fit them."""
    if not find_spec("skysurvey"):
        return None
    import geopandas
    import shapely
    import skysurvey

    visits, model = _survey(cadence)
    visits.rename_column("time", "mjd")
    whole_sky = geopandas.GeoDataFrame({"fieldid": [0]}, geometry=[shapely.box(0, -90, 360, 90)])
    survey = skysurvey.GridSurvey(
        visits.to_pandas().assign(fieldid=0), whole_sky.set_index("fieldid")
    )
    part, start = min(part, count), time.perf_counter()
    with warnings.catch_warnings(action="ignore"):
        targets = skysurvey.SNeIa.from_draw(
            part, template=model.source, zmin=0.05, zmax=0.4, tstart=60015, tstop=60130
        )
        assert len(skysurvey.DataSet.from_targets_and_survey(targets, survey).data) > part
    return (time.perf_counter() - start) * count / part


def pyabc_run(stem, simulations, part=1500):
    """On abcsn's own simulator. Its posterior at this budget is far wider."""
    study = abcsn.Study.load(f"{stem}.toml")
    return study.run(engine="pyabc", simulations=part).seconds * simulations / part


def emcee_run(stem, covariance):
    """astropy and emcee, to the 4,000 effective samples that abcsn stops at."""
    data = abcsn.Study.load(f"{stem}.toml").problem.surveys[0].observations.data
    matrix = np.loadtxt(covariance)[1:].reshape(len(data), -1) + np.diag(data["mu_err"] ** 2)
    return 4000 / usual_script(data["z"], data["mu"], matrix, 1, 150, np.random.default_rng(0))
