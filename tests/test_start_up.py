"""The slow libraries are imported only by the jobs that need them."""

import subprocess
import sys

import pytest

import abcsn

SLOW = {"sncosmo", "astropy", "speclite", "matplotlib", "getdist", "emcee", "sklearn", "numba"}
SLOW |= {f"scipy.{part}" for part in ("stats", "optimize", "interpolate", "integrate", "spatial")}
PRESET = """level = "light-curve"
model.source = "builtin"
[[survey]]
cadence = "low-z"
selection = "none"
"""
SNANA = """level = "light-curve"
scatter = "dust"
model.source = "{data}/des5yr/models/SALT3.DOVEKIE"
[[survey]]
cadence = "{data}/surveys/foundation/Foundation_DR1.SIMLIB"
bands = "{data}/des5yr/survey/calib_Dovekie_Foundation.fits"
selection = "none"
"""
MOCK = "supernovae = 30\nredshifts = [0.03, 0.04]"


def slow_imports(code, folder):
    script = f"import abcsn, sys\n{code}\nprint(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=folder, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return SLOW.intersection(done.stdout.split())


@pytest.mark.parametrize("text", [PRESET, SNANA], ids=["preset", "SNANA's files"])
def test_cached_tables_need_only_numba(text, write, tmp_path, request):
    if text is SNANA:
        text = text.format(data=request.getfixturevalue("data").as_posix())
    abcsn.Study.load(write("mock.toml", text + MOCK)).simulate().write(tmp_path / "mock.fitres")
    abcsn.Study.load(write("study.toml", text + 'data = "mock.fitres"'))
    assert slow_imports("abcsn.Study.load('study.toml').simulate()", tmp_path) == {"numba"}


def test_distances_are_read_and_simulated_with_none(write, tmp_path):
    text = 'level = "distance"\n[[survey]]\n'
    abcsn.Study.load(write("mock.toml", text + MOCK)).simulate().write(tmp_path / "mock.fitres")
    write("study.toml", text + 'data = "mock.fitres"')
    code = "import abcsn.cli.display; abcsn.inspect('mock.fitres')\n"
    code += "abcsn.Study.load('study.toml').simulate()"
    assert not slow_imports(code, tmp_path)
    after_a_run = slow_imports("abcsn.Study.load('study.toml').run(simulations=600)", tmp_path)
    assert after_a_run <= {name for name in SLOW if name.startswith("scipy.")}
