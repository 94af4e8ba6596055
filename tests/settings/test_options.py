"""Each option of the command line reaches the work that it names."""

import json
import runpy
import shlex
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import sncosmo
from astropy.table import Table
from matplotlib.figure import Figure

import abcsn
from tests.settings.toy import BANDS, DATES, MB, PEAK, Z, catalogue, distances

HELD = "alpha = 0.14, beta = 3.1, x1_mean = 0, x1_sigma = 1, c_mean = 0, c_sigma = 0.08"


@pytest.fixture
def command(tmp_path, monkeypatch, no_plots):
    """Runs a line in this process. Figures are left blank, as drawing them is slow."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Figure, "savefig", lambda *_, **__: None)

    def run(line, codes=(0, 3)):  # runs this small need not converge
        monkeypatch.setattr(sys, "argv", ["abcsn", *shlex.split(line)])
        with pytest.raises(SystemExit) as stop:
            runpy.run_module("abcsn", run_name="__main__")
        assert stop.value.code in codes

    return run


@pytest.fixture
def diagram(tmp_path, write):
    Table(distances()).write(tmp_path / "mu.csv")
    text = 'level = "distance"\nsampling.evaluations = 1000\n[[survey]]\ndata = "mu.csv"'
    return abcsn.Study.load(write("study.toml", text))


def read_fitres(path):
    return sncosmo.read_snana_ascii(path, default_tablename="SN")[1]["SN"]


def test_a_mocks_truth_is_the_set_or_fixed_value_or_the_priors_median(command, write):
    write(
        "mock.toml",
        'level = "catalogue"\nseed = 5\n[[survey]]\nselection = "none"\nredshifts = [0.02, 0.03]\n'
        "[parameters]\nx1_mean = -1\nx1_sigma = 0.5\nc_mean = { uniform = [0.1, 0.2] }",
    )
    for name, seed in {"own": "", "same": "--seed 5", "other": "--seed 6"}.items():
        command(f"simulate mock.toml --out {name} --set x1_mean=1 --set c_sigma=0.02 {seed}")
    own, same, other = map(read_fitres, ("own", "same", "other"))
    assert (own["x1"] == same["x1"]).all() and (own["x1"] != other["x1"]).all()
    for name, mean, sigma in [("x1", 1, 0.5), ("c", 0.15, 0.02)]:
        spread = np.hypot(sigma, own[f"{name}ERR"])
        pulls = (own[name] - mean) / spread
        assert (pulls.mean(), pulls.std()) == pytest.approx((0, 1), abs=0.12)


def test_simulate_writes_light_curves_as_text_or_as_fits(command, write, model_folder):
    write(
        "mock.toml",
        f'level = "light-curve"\nmodel.source = "{model_folder.as_posix()}"\n'
        '[[survey]]\nselection = "none"\ncadence = "low-z"\nsupernovae = 10',
    )
    command("simulate mock.toml --out m.fitres --light-curves text")
    command("simulate mock.toml --out m.fitres --light-curves pair --fits")
    pair = sncosmo.read_snana_fits("pair/pair_HEAD.FITS", "pair/pair_PHOT.FITS")
    files = sorted(Path("text").glob("*.dat"))
    assert len(files) == len(pair) == 10
    text = sncosmo.read_snana_ascii(str(files[3]), default_tablename="OBS")[1]["OBS"]
    np.testing.assert_allclose(text["FLUXCAL"], pair[3]["FLUXCAL"], rtol=1e-6)


def test_fit_takes_the_offset_and_the_ranges(command, toy):
    toy.table().write("sn.ecsv")
    bands = ",".join(f"{label}={name}" for label, name in BANDS.items())
    options = "--mag-offset 0.27 --phase-range -8 20 --wave-range 4200 8000"
    command(f"fit sn.ecsv --source '{toy.model_folder}' --bands {bands} --out f.fitres {options}")
    (found,) = read_fitres("f.fitres")
    phases = (DATES - PEAK) / (1 + Z)
    assert found["mB"] == pytest.approx(MB - 0.27, abs=1e-3)
    assert found["NDOF"] == 2 * ((phases > -8) & (phases < 20)).sum() - 4  # g is too blue


def test_init_writes_the_level_that_it_is_given(command):
    command("init")
    command("init --level distance --out other.toml")
    usual, other = (tomllib.loads(Path(n).read_text()) for n in ("study.toml", "other.toml"))
    assert usual["level"] != other["level"] == "distance"


def test_selection_takes_its_bins_draws_values_and_one_surveys_sweep(command, write):
    survey = '[[survey]]\nname = "{}"\nselection = "none"\nredshifts = [0.02, 0.05]\n'
    survey += "supernovae = 20\ncuts.c.max = 0\n"
    write("mock.toml", 'level = "catalogue"\n' + survey.format("a") + survey.format("b"))
    options = "--bins 3 --draws 2500 --set x1_sigma=2 --sweep b.cuts.c.max=1"
    command(f"selection mock.toml --out out --seed 3 {options}")
    table = Table.read("out/selection.csv")
    # Each survey's bins as stated, and then as swept. Half of all colours are negative.
    np.testing.assert_allclose(table["efficiency"], np.repeat([0.5, 0.5, 0.5, 1], 3), atol=0.04)
    np.testing.assert_allclose(table["x1_bias_error"], 2 / np.sqrt(2500), rtol=0.1)
    study = abcsn.Study.load("mock.toml")
    for seed in (3, 4):
        again = abcsn.selection_study(study, {"x1_sigma": 2}, bins=3, draws=2500, seed=seed)
        assert np.allclose(again.table()["x1_bias"], table["x1_bias"][:6], atol=1e-4) == (seed == 3)


def test_run_takes_its_seed_and_budget_and_export_writes_its_samples(command, diagram):
    import arviz

    command("run study.toml --out out --seed 7 --simulations 200 --workers 1")
    stored = abcsn.load("out")
    assert stored.n_simulations == 200
    np.testing.assert_array_equal(stored.samples, diagram.run(seed=7, simulations=200).samples)
    command("export out --getdist chain --arviz run.nc --allow-unconverged")
    np.testing.assert_allclose(np.loadtxt("chain.txt")[:, 2:], stored.samples, rtol=1e-7)
    np.testing.assert_array_equal(arviz.from_netcdf("run.nc").posterior["Om"], stored.samples.T)


def test_run_writes_latents_on_request(command, write):
    data = catalogue(np.linspace(0.05, 0.5, 20))
    Table(data).write("sn.csv")
    write(
        "study.toml",
        f'level = "catalogue"\nparameters = {{ {HELD}, M = -19.36, sigma_int = 0.3 }}\n'
        '[[survey]]\ndata = "sn.csv"\nselection = "none"',
    )
    command("run study.toml --out out --method hierarchical --sampler anneal --latents")
    # The errors are so small that the true values are the measured ones.
    np.testing.assert_allclose(Table.read("out/latents.csv")["x1"], data["x1"], atol=1e-3)


@pytest.mark.parametrize(
    "options", [{"simulations": 100}, {"method": "chi2", "sampler": "gibbs"}], ids=["abc", "chi2"]
)
def test_calibrate_passes_on_its_options(command, diagram, options):
    words = " ".join(f"--{key} {value}" for key, value in options.items())
    command(f"calibrate study.toml --out out --mocks 2 --seed 3 --workers 1 {words}")
    ranks = json.loads(Path("out/calibration.json").read_text())["ranks"]["Om"]
    assert ranks == abcsn.calibrate(diagram, 2, seed=3, workers=1, **options).rank[:, 0].tolist()


def test_compare_and_choose_pass_on_their_seed_and_budget(command, diagram):
    options = "--seed 3 --simulations 150 --workers 1"
    command(f"compare study.toml --out out --methods abc,chi2 {options}")
    expected = diagram.run(seed=3, simulations=150, workers=1)
    np.testing.assert_array_equal(abcsn.load("out/abc").samples, expected.samples)
    Path("open.toml").write_text('parameters.Ok = "free"\n' + Path("study.toml").read_text())
    command(f"choose study.toml open.toml --out choice --mocks 0 {options}")
    models = {"study": diagram, "open": abcsn.Study.load("open.toml")}
    expected = abcsn.choose_model(models, simulations=150, seed=3, mocks=0, workers=1)
    found = json.loads(Path("choice/choice.json").read_text())["probabilities"]
    assert found == pytest.approx(expected.probabilities, rel=1e-9)


@pytest.mark.parametrize("job", ["run", "calibrate --mocks 2"])
def test_the_scheduler_does_the_simulating(command, diagram, job):
    import distributed

    local = {"processes": False, "n_workers": 1, "host": "127.0.0.1", "protocol": "tcp://"}
    with distributed.LocalCluster(dashboard_address="127.0.0.1:0", **local) as cluster:
        command(
            f"{job} study.toml --out out --simulations 40 --scheduler {cluster.scheduler_address}"
        )
        assert cluster.workers[0].state.executed_count > 0


@pytest.mark.parametrize(
    "line",
    [
        "run study.toml --simulations 40",
        "calibrate study.toml --mocks 2 --simulations 40",
        "compare study.toml --methods abc,chi2 --simulations 40",
        "choose study.toml --mocks 0 --simulations 150",
        "selection mock.toml --bins 2 --draws 100",
    ],
    ids=lambda line: line.split()[0],
)
def test_workers_is_the_size_of_every_pool_of_threads(command, diagram, write, monkeypatch, line):
    write("mock.toml", 'level = "catalogue"\n[[survey]]\nselection = "none"\nsupernovae = 20')
    sizes, start = set(), ThreadPoolExecutor.__init__

    def recording(pool, max_workers=None, **keywords):
        sizes.add(max_workers)
        start(pool, max_workers, **keywords)

    monkeypatch.setattr(ThreadPoolExecutor, "__init__", recording)
    command(f"{line} --out out --workers 7")
    assert sizes == {7}


@pytest.mark.parametrize("job", ["run", "calibrate --mocks 2"])
def test_device_cuda_asks_for_a_gpu(command, toy, write, monkeypatch, capsys, job):
    """What a GPU then computes is tested in tests/engines/."""
    pytest.importorskip("numba_cuda", reason="numba-cuda is not made for this system")
    monkeypatch.setattr("numba.cuda.is_available", lambda: False)
    Table(catalogue(np.linspace(0.03, 0.06, 10))).write("sn.csv")
    write(
        "study.toml",
        f'level = "light-curve"\nmodel.source = "{toy.model_folder.as_posix()}"\n'
        '[[survey]]\ndata = "sn.csv"\nselection = "none"\ncadence = "low-z"',
    )
    command(f"{job} study.toml --out out --simulations 40 --device cuda", codes=[2])
    assert "no NVIDIA GPU" in capsys.readouterr().err
