import csv

import numpy as np
import pytest
from astropy.cosmology import FlatwCDM

import abcsn


def diagram_study(tmp_path, rng):
    """Its noise has no smooth part, so that no seed makes it favour a needless parameter."""
    z, noise = np.linspace(0.03, 1.5, 60), rng.normal(0, 0.01, 60)
    noise -= np.polynomial.Polynomial.fit(z, noise, 5)(z)
    mu = FlatwCDM(70, 0.3, w0=-0.6).distmod(z).value + noise
    np.savetxt(tmp_path / "d.txt", np.c_[z, mu, 0.01 + 0 * z], header="z mu mu_err")
    return abcsn.Study({"level": "distance", "survey": {"data": "d.txt"}}, tmp_path)


@pytest.fixture
def diagram(tmp_path, rng, monkeypatch):
    monkeypatch.setattr("abcsn.results.outputs.write_outputs", lambda *_: None)
    content = diagram_study(tmp_path, rng).content
    return abcsn.Study(content | {"sampling": {"effective_samples": 500}}, tmp_path)


def test_two_methods_side_by_side(diagram, tmp_path):
    abcsn.compare(diagram, ["chi2", "abc"], out=tmp_path / "out", simulations=2000)
    first, second = csv.DictReader((tmp_path / "out/compare.csv").read_text().splitlines())
    assert (first["method"], second["method"]) == ("chi2", "abc")
    shift = (float(second["mean"]) - float(first["mean"])) / float(first["sd"])
    assert float(second["shift_in_sigma"]) == pytest.approx(shift, abs=0.01)
    assert (tmp_path / "out/compare.png").stat().st_size > 10_000
    assert abcsn.load(tmp_path / "out/chi2").method == "chi2"


def test_a_method_that_refuses_the_study_does_so_before_any_runs(diagram, monkeypatch):
    def refuse(method, problem):
        raise abcsn.InputError("it cannot express this")

    monkeypatch.setattr("abcsn.methods.synthetic.Synthetic.prepare", refuse)
    monkeypatch.setattr(abcsn.Study, "run", lambda *_, **__: pytest.fail("it ran"))
    with pytest.raises(abcsn.InputError, match="cannot express"):
        abcsn.compare(diagram, ["abc", "synthetic"])
    monkeypatch.setattr(abcsn.Study, "run", lambda *_, **__: None)
    result = abcsn.compare(diagram)
    assert list(result.posteriors) == ["abc", "chi2"]
    assert result.left_out == {"synthetic": "it cannot express this"}
    with pytest.raises(abcsn.InputError, match="data: is required"):
        abcsn.compare(abcsn.Study({"level": "distance", "survey": {}}))


def test_models_must_have_the_same_data(diagram, tmp_path):
    other = abcsn.Study(
        diagram.content | {"survey": {"data": "d.txt", "cuts": {"z": [0, 1]}}}, tmp_path
    )
    with pytest.raises(abcsn.InputError, match="the same data"):
        abcsn.weigh_models({"all": diagram, "near": other})
