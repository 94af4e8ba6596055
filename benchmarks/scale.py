"""How a run scales with threads, Dask workers and supernovae, and how long it takes to start."""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import abcsn
from benchmarks.speed import STUDY, microseconds_each


def light_curve_study(folder, count):
    text = STUDY.format(source="builtin")
    (folder / "mock.toml").write_text(text + f"redshifts = [0.1, 0.7]\nsupernovae = {count}")
    (folder / "study.toml").write_text(text + 'data = "mock.fitres"')
    mock = abcsn.Study.load(folder / "mock.toml").simulate({"Om": 0.3, "w": -1})
    mock.write(folder / "mock.fitres")
    return abcsn.Study.load(folder / "study.toml"), mock.truth


def cores(folder):
    from distributed import Client, LocalCluster

    study = light_curve_study(folder, 1000)[0]

    def seconds(**where):
        study.run(simulations=200, **where)
        return study.run(simulations=8000, **where).seconds

    one = seconds(workers=1)
    print(f"one thread {one:.1f} s; two threads {one / seconds(workers=2):.2f}×", flush=True)
    quiet = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **quiet) as cluster, Client(cluster) as client:
        print(f"two Dask workers {one / seconds(scheduler=client):.2f}×")


def size(folder):
    for count in (10_000, 100_000):
        study, truth = light_curve_study(folder, count)
        theta, rng = (
            np.tile([truth[name] for name in study.priors], (24, 1)),
            np.random.default_rng(0),
        )
        with study.simulator(workers=1) as simulate:
            each = microseconds_each(lambda t=theta, r=rng: simulate(t, r), len(theta), 1)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
            2**20 if sys.platform == "darwin" else 2**10
        )
        print(
            f"{count:,} supernovae: {each / 1000:.0f} ms for each simulation; {peak:.0f} MiB",
            flush=True,
        )


def start(folder):
    light_curve_study(folder, 1000)
    first = "import abcsn; s = abcsn.Study.load('study.toml'); s.run(simulations=1)"
    for label, arguments in {
        "import numpy": ["-c", "import numpy"],
        "abcsn --help": ["-m", "abcsn", "--help"],
        "import sncosmo": ["-c", "import sncosmo"],
        "set-up and one simulation": ["-c", first],
    }.items():
        times = []
        for _ in range(5):
            began = time.perf_counter()
            subprocess.run(
                [sys.executable, *arguments], cwd=folder, check=True, capture_output=True
            )
            times.append(time.perf_counter() - began)
        print(f"{label}: {np.median(times):.2f} s", flush=True)


def main():
    checks = {"cores": cores, "size": size, "start": start}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", nargs="+", choices=checks)
    for name in parser.parse_args().checks:
        with tempfile.TemporaryDirectory() as folder:
            checks[name](Path(folder))


if __name__ == "__main__":
    main()
