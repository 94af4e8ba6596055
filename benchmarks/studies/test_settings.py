"""The effects of the settings that take too long for tests/settings/."""

import json
import subprocess
import sys

import numpy as np
import pytest
from astropy.table import Table
from scipy import stats

import abcsn
from tests.settings.toy import Toy, catalogue, write_model

HELD = {"alpha": 0.14, "beta": 3.1, "sigma_int": 0.1}
HELD |= {"x1_mean": 0, "x1_sigma": 1, "c_mean": 0, "c_sigma": 0.08}


def test_weigh_models_by_smc_finds_the_exact_bayes_factor():
    probe = {"kind": "gaussian", "quantities": ["Om"], "mean": [0.3], "sd": [0.03]}
    content, centres = {"level": "distance", "probe": probe}, {"near": 0.3, "far": 0.4}
    models = {
        name: abcsn.Study(content | {"parameters": {"Om": {"normal": [centre, 0.04]}}})
        for name, centre in centres.items()
    }
    result = abcsn.weigh_models(models, sampler="smc", workers=1)
    assert {posterior.sampler for posterior in result.posteriors.values()} == {"smc"}
    exact = stats.norm([*centres.values()], np.hypot(0.04, 0.03)).logpdf(0.3)
    error = np.hypot(*result.columns["log_evidence_error"])
    assert error < 0.1
    np.testing.assert_allclose(result.columns["log_bayes_factor"], exact - exact[0], atol=4 * error)


def test_choose_by_the_hierarchical_model_weighs_the_populations(write, tmp_path):
    """The models differ only in the width of x1, which χ² does not see."""
    data = catalogue(np.linspace(0.05, 0.5, 12))
    Table(data).write(tmp_path / "sn.csv")
    widths = {"wide": 1, "narrow": 0.5}
    for name, width in widths.items():
        held = HELD | {"M": -19.36, "x1_sigma": width}
        lines = ['level = "catalogue"', *(f"parameters.{key} = {held[key]}" for key in held)]
        lines += ["[[survey]]", 'data = "sn.csv"', 'selection = "none"']
        write(f"{name}.toml", "\n".join(lines))
    line = "choose wide.toml narrow.toml --out out --method hierarchical --workers 1"
    subprocess.run([sys.executable, "-m", "abcsn", *line.split()], cwd=tmp_path, check=False)
    models = json.loads((tmp_path / "out/choice.json").read_text())["models"]
    # The errors are so small that the true values are the measured ones.
    wide, narrow = (stats.norm(0, width).logpdf(data["x1"]).sum() for width in widths.values())
    found = models["narrow"]["log_evidence"] - models["wide"]["log_evidence"]
    assert found == pytest.approx(narrow - wide, abs=0.1)


def test_latents_with_a_runs_seed_repeat_its_simulations_of_selection(tmp_path):
    toy, out = Toy(write_model(tmp_path / "model"), tmp_path), tmp_path / "out"
    study = toy.study(
        parts={"parameters": HELD | {"Om": 0.3}},
        data=catalogue(np.linspace(0.09, 0.11, 10), mB_err=np.full(10, 0.1)),
        selection={"probit": {"m50": 19.2, "width": 0.2, "band": "r"}},
        redshift_error=0.003,
    )
    posterior = study.run("hierarchical", sampler="anneal", seed=5, out=out, latents=True)
    written = Table.read(out / "latents.csv")["z"]
    same, other = (study.latents(posterior, seed=seed)["z"] for seed in (5, 6))
    np.testing.assert_allclose(same, written, rtol=1e-6)  # the file has seven digits
    assert not np.allclose(other, written, rtol=1e-5, atol=0)
