"""The GPU beside one CPU core: the kernel's rate, a whole run, and whether they agree.

It needs no data files, and no other file of this folder.
"""

import argparse
import time

import numpy as np

import abcsn
from abcsn.engines.devices import load_device
from abcsn_sim.arrays import new_keys
from abcsn_sim.kernels import layout

STUDY = {
    "level": "light-curve",
    "model": {"source": "builtin"},
    "parameters": {"Om": {"uniform": [0.05, 0.6]}, "w": {"uniform": [-2.0, -0.3]}},
}
SURVEY = {"cadence": "des", "selection": {"probit": {"m50": 22.8, "width": 0.3, "band": "i"}}}


def make_study(count):
    mock = abcsn.Study(STUDY | {"survey": SURVEY | {"supernovae": count, "redshifts": [0.1, 0.7]}})
    mock = mock.simulate({"Om": 0.3, "w": -1.0})
    return abcsn.Study(STUDY | {"survey": SURVEY | {"data": mock.columns}}), mock.truth


def kernel_rate(study, truth, name):
    """Light curves simulated and fitted in a second, including the transfer of the inputs."""
    device = load_device(name, is_here=True)
    survey = device.survey(study.problem.surveys[0].simulator)
    batch = device.task_size(len(survey.sample))
    (inputs,) = study.problem.inputs({n: np.full(batch, value) for n, value in truth.items()})
    keys = new_keys(np.random.default_rng(0), batch)
    arguments = survey.populations(inputs, keys), survey.settings(inputs), keys
    patience, rates = survey.patience_for(inputs, keys), []
    for _ in range(6):
        start = time.perf_counter()
        fitted = survey.draw(*arguments, patience).tally[:, layout.FITTED].sum()
        rates.append(fitted / (time.perf_counter() - start))
    return np.median(rates[1:])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--supernovae", type=int, default=10_000)
    parser.add_argument("--simulations", type=int, default=10_000)
    parser.add_argument("--device", default="cuda", help="cpu checks this script without a GPU")
    options = parser.parse_args()
    load_device(options.device, is_here=True)
    study, truth = make_study(options.supernovae)
    posteriors = []
    for name, workers in [(options.device, None), ("cpu", 1)]:
        print(f"{name}: {kernel_rate(study, truth, name):.3g} light curves a second", flush=True)
        study.run(simulations=20, device=name)  # compiles the summaries
        posteriors.append(study.run(simulations=options.simulations, device=name, workers=workers))
        print(f"{name}: a whole run takes {posteriors[-1].seconds:.1f} s", flush=True)
    ours, theirs = posteriors
    error = np.sqrt(sum(p.samples.var(axis=0) / p.ess for p in posteriors))
    shift = np.abs(ours.samples.mean(axis=0) - theirs.samples.mean(axis=0)) / error
    widths = np.abs(ours.samples.std(axis=0) / theirs.samples.std(axis=0) - 1)
    print(
        f"{theirs.seconds / ours.seconds:.1f}× one core. At worst, means differ by "
        f"{shift.max():.1f} Monte Carlo errors and widths by {widths.max():.1%}."
    )


if __name__ == "__main__":
    try:
        main()
    except abcsn.InputError as error:
        raise SystemExit(f"error: {error}") from None
