import shutil
import subprocess

import numpy as np
import pytest

from abcsn import InputError, Posterior, to_arviz, to_getdist, to_latex

NAMES = ("Om", "PS1_deep 5%.x1_mean", r"[a/b] #1 & \input{x}")


@pytest.fixture
def posterior():
    samples = np.random.default_rng(0).normal([0.3, -1, 500], [0.02, 0.1, 30], (20_000, 3))
    ranges = {"Om": [0.0, np.inf]}
    return Posterior(NAMES, samples, 1.0, "done", True, (), ranges=ranges, weights=np.ones(900))


def test_arviz_reads_it_back(posterior, tmp_path):
    import arviz

    to_arviz(posterior, tmp_path / "run.nc")
    data = arviz.from_netcdf(str(tmp_path / "run.nc"))
    np.testing.assert_array_equal(data.posterior["Om"].values, posterior.samples[None, :, 0])
    means = arviz.summary(data, kind="stats", round_to=4)["mean"].astype(float)
    np.testing.assert_allclose(means, posterior.samples.mean(axis=0), rtol=1e-3)
    assert data.posterior.attrs["ess"] == 900


def test_getdist_reads_it_back(posterior, tmp_path):
    import getdist

    to_getdist(posterior, tmp_path / "chains/run")
    settings = {"ignore_rows": 0.3}  # a habit from MCMC, which must not cost samples here
    samples = getdist.loadMCSamples(str(tmp_path / "chains/run"), no_cache=True, settings=settings)
    np.testing.assert_allclose(samples.samples, posterior.samples, rtol=1e-8)
    assert (samples.getLower("Om"), samples.getUpper("Om")) == (0, None)
    assert samples.getInlineLatex("Om") == r"\Omega_\mathrm{m} = 0.300\pm 0.020"


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_latex_typesets_it(posterior, tmp_path):
    text = to_latex(posterior, tmp_path / "table.tex")
    assert r"$\Omega_\mathrm{m}$ & $0.300 \pm 0.020$ & $0.300^{+0.020}_{-0.020}$" in text
    document = r"\documentclass{article}\begin{document}\input{table}\end{document}"
    (tmp_path / "paper.tex").write_text(document)
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("export", [to_arviz, to_getdist, to_latex])
def test_no_file_is_replaced(posterior, export, tmp_path):
    (tmp_path / "mine.txt").write_text("mine")
    with pytest.raises(InputError, match="exists; it was left as it is"):
        export(posterior, tmp_path / "mine.txt")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
