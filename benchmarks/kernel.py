"""CPU time for each supernova that the simulators keep, on one core.

It counts the packing of the population and the kernel, but no summaries. It reads no other file of
this folder, and also runs under abcsn 0.3.0.
"""

import argparse
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np

import abcsn
from abcsn_sim.arrays import new_keys

DES_STUDY = "des5yr/mocks/study.toml"
# The means of that study's posterior under abcsn 0.3.0.
NEAR_POSTERIOR = {
    "Om": 0.323, "M": -19.494, "alpha": 0.148, "beta": 1.74, "beta_sigma": 0.34, "gamma": 0.005,
    "sigma_int": 0.028, "c_mean": -0.082, "c_sigma": 0.054,
    "rv_mean": 2.58, "rv_mean_massive": 1.15, "rv_sigma": 1.35,
    "ebv_tau": 0.124, "ebv_tau_massive": 0.143,
    "Foundation.ebv_tau": 0.171, "Foundation.ebv_tau_massive": 0.173,
    "x1_peak": 0.74, "x1_sigma_low": 1.21, "x1_sigma_high": 0.4,
    "x1_step": 0.33, "x1_widening": 0.41,
    "Foundation.x1_peak": 0.56, "Foundation.x1_sigma_low": 1.25, "Foundation.x1_sigma_high": 0.43,
}  # fmt: skip
LIGHT_CURVES = {"level": "light-curve", "model": {"source": "builtin"}}
DUSTY_CATALOGUE = {"level": "catalogue", "scatter": "dust", "population": {"x1": "asymmetric"}}
SUPERNOVAE = 1000  # in each made-up survey


def problem_of(study):
    return study.problem if hasattr(study, "problem") else study.ensemble  # its name in 0.3.0


def measure(study, theta, repeats):
    """Print the least of `repeats` times for the simulations of theta[simulation, parameter]."""
    problem = problem_of(study)
    values = problem.parameters.expand(theta)
    keys = new_keys(np.random.default_rng(0), len(theta))
    seconds, kept = Counter(), 0
    for survey, inputs in zip(problem.surveys, problem.inputs(values, keys), strict=True):
        simulator, times = survey.simulator, []
        patience = simulator.patience_for(inputs, keys)
        for _ in range(repeats):
            start = time.process_time()
            result = simulator.simulate(inputs, keys, patience)
            times.append(time.process_time() - start)
        seconds[survey.name] = min(times)
        count = len(theta) * len(simulator.sample)
        kept += count
        stages = simulator.describe(result.tally)
        listed = ", ".join(f"{number / count:.2f} {stage}" for stage, number in stages.items())
        print(f"  {survey.name}: {min(times) / count * 1e6:.3g} µs; {listed}")
    return seconds.total() / kept * 1e6


def des_study(data, near_posterior):
    study = abcsn.Study.load(data / DES_STUDY)
    if near_posterior:
        return measure(study, np.tile([NEAR_POSTERIOR[name] for name in study.priors], (12, 1)), 3)
    rng = np.random.default_rng(0)
    draws = {name: study.priors[name].rvs(48, random_state=rng) for name in sorted(study.priors)}
    return measure(study, np.column_stack([draws[name] for name in study.priors]), 1)


def made_up(content, survey, redshifts, folder=".", simulations=12):
    """A survey at the usual parameters, with a mock as its data."""
    size = {"supernovae": SUPERNOVAE, "redshifts": redshifts}
    mock = abcsn.Study(content | {"survey": survey | size}, folder).simulate(seed=0)
    study = abcsn.Study(content | {"survey": survey | {"data": mock.columns}}, folder)
    return measure(study, np.tile([mock.truth[name] for name in study.priors], (simulations, 1)), 3)


def with_epochs(count):
    """A survey that keeps nearly all, with `count` visits in griz from 14 days before the peak."""
    rows = [
        f"S: {60000 + day} 1 {'griz'[visit % 4]} 1 0 461.5 1 32.215 0"
        for visit, day in enumerate(np.linspace(-14, 47, count))
    ]
    header = ["PSF_UNIT: NEA_PIXEL", "LIBID: 1", "MWEBV: 0.05", "PEAKMJD: 60000"]
    survey = {"cadence": "visits.simlib", "bands": "des", "selection": "none"}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "visits.simlib").write_text("\n".join([*header, *rows]))
        return made_up(LIGHT_CURVES, survey, [0.1, 0.5], folder)


def inefficient():
    """About one try in fifty passes its probit and is in season."""
    selection = {"probit": {"m50": 22.0, "width": 0.3, "band": "i"}}
    return made_up(LIGHT_CURVES, {"cadence": "des", "selection": selection}, [0.55, 0.6])


def catalogue(content):
    selection = {"probit": {"m50": 23.0, "width": 0.3}}
    return made_up(content, {"selection": selection}, [0.1, 0.7], simulations=100)


def main():
    cases = {
        "posterior": lambda: des_study(options.data, near_posterior=True),
        "prior": lambda: des_study(options.data, near_posterior=False),
        "sparse": lambda: with_epochs(10),
        "dense": lambda: with_epochs(400),
        "inefficient": inefficient,
        "catalogue": lambda: catalogue({"level": "catalogue"}),
        "dusty-catalogue": lambda: catalogue(DUSTY_CATALOGUE),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data")
    parser.add_argument("--cases", nargs="+", choices=list(cases), default=list(cases))
    options = parser.parse_args()
    for name in options.cases:
        print(f"{name}: {cases[name]():.3g} µs for each kept supernova", flush=True)


if __name__ == "__main__":
    main()
