"""What formulas add to the time of a light-curve simulation, on one core."""

import time

import numpy as np
from astropy.table import Table

import abcsn
from benchmarks.speed import on_one_core

SUPERNOVAE, SIMULATIONS, ROUNDS = 1000, 48, 15
# Every new parameter is tiny, so that all the studies simulate much the same supernovae, and the
# difference in time is that of the formulas alone.
TINY = {"uniform": [-1e-9, 1e-9]}
DRIFT = {"M": "M0 + delta * z / (1 + z)", "M0": -19.36, "delta": TINY}
MANY = DRIFT | {
    "beta": "3.1 + delta * (HOST_LOGMASS - 10)",
    "sigma_int": "0.1 * exp(delta * z)",
    "x1_mean": "delta * tanh(HOST_LOGMASS - 10)",
    "c_sigma": "0.08 * (1 + z)**delta",
    "massive_share": "ramp(HOST_LOGMASS, 9.5, 10.5)",
    "M_massive": "M + delta",
}
CASES = {
    "no formula": {},
    "a drift of M": DRIFT,
    "the same as a function": DRIFT | {"M": lambda M0, delta, z: M0 + delta * z / (1 + z)},
    "seven formulas, two kinds of host": MANY,
}


def study(parameters, survey):
    selection = {"probit": {"m50": 22.8, "width": 0.3, "band": "i"}}
    survey = survey | {"cadence": "des", "selection": selection}
    content = {"level": "light-curve", "model": {"source": "builtin"}, "survey": survey}
    return abcsn.Study(content | {"parameters": parameters})


def microseconds(data, redshift_error):
    """By case, for each supernova kept: the least of several rounds, taken in turn."""
    survey = {"data": data, "redshift_error": redshift_error}
    studies = {name: study({"gamma": 0} | case, survey) for name, case in CASES.items()}
    least = dict.fromkeys(studies, np.inf)
    for _ in range(ROUNDS):
        for name, one in studies.items():
            theta = np.tile([one.truth()[parameter] for parameter in one.priors], (SIMULATIONS, 1))
            with one.simulator(workers=1, features="moments") as simulate:
                simulate(theta[:1], np.random.default_rng(0))  # builds the summary
                start = time.process_time()
                simulate(theta, np.random.default_rng(0))
                least[name] = min(least[name], time.process_time() - start)
    return {name: 1e6 * seconds / SUPERNOVAE / SIMULATIONS for name, seconds in least.items()}


def main():
    on_one_core()
    data = Table(study({"gamma": 1e-9}, {"supernovae": SUPERNOVAE}).simulate().columns)
    for redshift_error in (0.0, 0.01):
        found = microseconds(data, redshift_error)
        for name, value in found.items():
            added = value / found["no formula"] - 1
            print(f"redshift error {redshift_error}, {name}: {value:.2f} µs ({added:+.1%})")


if __name__ == "__main__":
    main()
