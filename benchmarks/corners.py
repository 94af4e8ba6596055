"""The likelihood methods' hardest ordinary jobs, as commands, in CPU-seconds from start to exit.

It imports nothing of abcsn, so it times whichever version `python -m abcsn` finds.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

UNION3_WITH_PROBES = """
level = "distance"
[[survey]]
data = "{data}/hubble/union3/lcparam_full.txt"
covariance = "{data}/hubble/union3/mag_covmat.txt"
[[probe]]
kind = "bao"
data = "{data}/bao/desi_gaussian_bao_ALL_GCcomb_mean.txt"
covariance = "{data}/bao/desi_gaussian_bao_ALL_GCcomb_cov.txt"
[[probe]]
kind = "cmb"
quantities = ["R", "lA", "Obh2"]
mean = [1.7502, 301.471, 0.02236]
sd = [0.0046, 0.090, 0.00015]
correlation = [[1, 0.46, -0.66], [0.46, 1, -0.33], [-0.66, -0.33, 1]]
"""
PANTHEON_IN_W0_WA = """
level = "distance"
[parameters]
w = "free"
wa = "free"
[[survey]]
data = "{data}/hubble/pantheon/lcparam_DS17f.txt"
covariance = "{data}/hubble/pantheon/sys_DS17f.txt"
"""
DES_FITS = """
level = "catalogue"
scatter = "dust"
[population]
x1 = "asymmetric"
[[survey]]
data = "{data}/des5yr/real/DES-Dovekie_Metadata.csv.gz"
where = {{ IDSURVEY = 10 }}
selection = {{ probit = {{ m50 = {{ uniform = [22, 26] }}, width = "free" }} }}
"""
# In 0.3.0, a chain could stick on this posterior's ridge. With these priors and seed 1, one does.
WIDER_PRIORS = PANTHEON_IN_W0_WA.replace('w = "free"', "w = {{ uniform = [-3, 1] }}").replace(
    'wa = "free"', "wa = {{ uniform = [-5, 5] }}"
)
DES_DISTANCES = """
level = "distance"
[parameters]
w = "free"
[[survey]]
data = "{data}/des5yr/real/DES-Dovekie_HD.csv"
covariance = "{data}/des5yr/real/STATONLY.npz"
"""
JLA_FITS = """
level = "catalogue"
[[survey]]
data = "{data}/hubble/jla/jla_lcparams.txt"
selection = "none"
"""
ANNEAL = "--method hierarchical --sampler anneal"
# Each job's command, and its study: the text, or a file among the data.
JOBS = {
    "choose": ("choose --method chi2", UNION3_WITH_PROBES),
    "bins": ("run --method chi2", PANTHEON_IN_W0_WA),
    "bins-wider": ("run --method chi2", WIDER_PRIORS),
    "anneal": (f"run {ANNEAL}", DES_FITS),
    "anneal-light-curves": (f"run {ANNEAL}", Path("des5yr/mocks/study.toml")),
    "bins-metropolis": ("run --method chi2 --sampler metropolis", WIDER_PRIORS),
    "des-distances": ("run --method chi2", DES_DISTANCES),
    "jla-chi2": ("run --method chi2", JLA_FITS),
    "jla-corrected": ("run --method chi2-corrected", JLA_FITS),
    "jla-hierarchical": ("run --method hierarchical", JLA_FITS),
}


def children_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(name, options, folder):
    command, study = JOBS[name]
    if isinstance(study, Path):
        file = options.data / study
    else:
        file = folder / "study.toml"
        file.write_text(study.format(data=options.data))
    arguments = [*command.split(), file, "--out", "out", "--seed", str(options.seed)]
    started = children_seconds()
    finished = subprocess.run(
        [sys.executable, "-m", "abcsn", *arguments, "--workers", "1"],
        cwd=folder,
        capture_output=True,
        text=True,
        preexec_fn=partial(resource.setrlimit, resource.RLIMIT_CPU, (options.cap, options.cap)),
    )
    seconds = children_seconds() - started
    if finished.returncode < 0:
        print(f"{name}: unfinished after {seconds:.0f} CPU-seconds", flush=True)
        return
    print(f"{name}: {seconds:.1f} CPU-seconds, exit status {finished.returncode}")
    print(finished.stdout, finished.stderr, flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=lambda text: Path(text).resolve(), help="the public data")
    parser.add_argument("--only", nargs="+", choices=JOBS, default=JOBS)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--cap", type=int, default=300, help="stop a job after these CPU-seconds")
    options = parser.parse_args()
    for name in options.only:
        with tempfile.TemporaryDirectory() as folder:
            measure(name, options, Path(folder))


if __name__ == "__main__":
    main()
