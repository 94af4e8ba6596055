import os
import subprocess
import sys

SCRIPT = """
from abcsn_sim.kernels.jit import kernel

@kernel
def double(x):
    return 2 * x

print(double(21), sum(double.compiled.stats.cache_hits.values()))
"""


def test_a_damaged_or_unwritable_cache_only_costs_a_compilation(write, tmp_path):
    script, blocked = write("script.py", SCRIPT), write("file", "") / "folder"

    def run(cache):
        variables = dict.fromkeys(("NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "HOME"), str(cache))
        done = subprocess.run(
            [sys.executable, script], env=os.environ | variables, capture_output=True, text=True
        )
        assert not done.stderr
        return done.stdout.split()

    assert run(tmp_path / "cache") == ["42", "0"]
    for ending in ("nbc", "nbi"):
        (path,) = tmp_path.glob(f"cache/*/*.{ending}")
        path.write_bytes(path.read_bytes()[:40])
        assert run(tmp_path / "cache") == ["42", "0"]
    assert run(tmp_path / "cache") == ["42", "1"]
    write("__pycache__", "")
    assert run(blocked) == ["42", "0"]
