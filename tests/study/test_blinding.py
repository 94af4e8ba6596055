import json

import numpy as np
import pytest
from astropy.cosmology import FlatLambdaCDM

import abcsn

Z = np.linspace(0.05, 1, 40)
DATA = {"z": Z, "mu": FlatLambdaCDM(70, 0.3).distmod(Z).value, "mu_err": np.full(40, 0.02)}
OPEN = {"level": "distance", "survey": {"data": DATA}, "abc": {"simulations": 1500}}
BLIND = OPEN | {"blind": "a secret"}


def test_every_output_has_one_shift_until_the_line_is_removed(tmp_path):
    out, true = tmp_path / "run", abcsn.Study(OPEN).run()
    blind = abcsn.Study(BLIND).run(out=out, truth={"Om": 0.3})
    offset = (blind.samples - true.samples).mean()
    assert 0 < abs(offset) < 0.1
    stored, summary = abcsn.load(out), json.loads((out / "summary.json").read_text())
    for hidden, plain in [
        (stored.samples, true.samples),
        (stored.particles, true.particles),
        (stored.populations[-1].particles, true.populations[-1].particles),
        (np.loadtxt(out / "samples.csv", skiprows=1), true.samples[:, 0]),
        (summary["parameters"]["Om"]["q84"], true.summary()["Om"]["q84"]),
    ]:
        np.testing.assert_allclose(hidden - plain, offset, atol=1e-8)
    page = abcsn.report(out).read_text()
    assert summary["blinded"] == ["Om"] and "truth" not in page and not stored.ranges
    assert all("linded" in text for text in (page, str(stored), abcsn.to_latex(stored)))
    assert not any(b"a secret" in path.read_bytes() for path in out.rglob("*") if path.is_file())
    np.testing.assert_array_equal(abcsn.Study(OPEN).run(out=out).samples, true.samples)
    assert "linded" not in (out / "report.html").read_text()


def best(content, **more):
    return abcsn.Study(content | more).run("chi2", sampler="anneal")


def test_the_shift_follows_the_secret_alone():
    shifted = best(BLIND).best_fit["Om"]
    other_analysis = best(BLIND, seed=5, survey={"data": DATA, "cuts": {"z": [0.1, 0.9]}})
    assert other_analysis.best_fit["Om"] == pytest.approx(shifted, abs=1e-4)
    values = [best(OPEN, blind=blind).best_fit["Om"] for blind in ("another", True, False)]
    assert values[-1] == pytest.approx(0.3, abs=1e-4)
    assert np.diff(np.sort([shifted, *values])).min() > 1e-3
    # The Hubble diagram must not let the shift be read off as a trend.
    hubble = abcsn.Study(BLIND).hubble_diagram(best(BLIND))
    np.testing.assert_allclose(hubble.residual, 0, atol=1e-4)
    np.testing.assert_allclose(hubble.model, FlatLambdaCDM(70, shifted).distmod(Z).value, atol=1e-6)


def test_what_would_give_it_away_is_hidden_or_refused(catalogue):
    with pytest.raises(abcsn.InputError, match="would show what blinding hides"):
        abcsn.weigh_models(abcsn.Study(BLIND))
    with pytest.raises(abcsn.InputError, match="would show what blinding hides"):
        abcsn.choose_model(abcsn.cosmologies(abcsn.Study(BLIND)))
    with pytest.raises(abcsn.InputError, match="blind: give true, false without quotes"):
        abcsn.Study(OPEN | {"blind": "false"})
    study = abcsn.Study(catalogue | {"blind": True})
    assert study.blinded == ("Om", "w") and not abcsn.selection_study(study, draws=100).hubble
    with_H0 = abcsn.Study(catalogue | {"blind": True, "parameters": {"H0": "free"}})
    assert set(with_H0.blinded) == {"Om", "H0", "M"}


def test_an_answer_known_beforehand_does_not_show_the_real_offset(tmp_path):
    def offset(**more):
        return best(BLIND, **more).best_fit["Om"] - best(OPEN, **more).best_fit["Om"]

    abcsn.Study(OPEN).simulate().write(tmp_path / "mock.fitres")
    probe = {"kind": "gaussian", "quantities": ["Om"], "mean": [0.31], "sd": [0.01]}
    real = offset()
    for change in (
        {"survey": {"data": tmp_path / "mock.fitres"}},
        {"parameters": {"Om": {"normal": [0.31, 0.01]}}},
        {"probe": probe},
    ):
        assert abs(offset(**change) - real) > 1e-4
    shown = abcsn.Study(BLIND | {"probe": probe}).run(simulations=500)
    assert "measured Om" not in shown.pulls and shown.predictive.shape[1] == len(shown.pulls) == 8
