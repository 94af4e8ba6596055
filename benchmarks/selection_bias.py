"""Light-curve mocks with strong selection: bias and coverage in w, and injected effects."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from scipy import stats

import abcsn

TRUTH = {"Om": 0.25, "w": -0.8}  # the summaries' fiducial cosmology is Ωm = 0.3, w = -1
PRIOR_WIDTH = 0.02
SURVEYS = {
    "near": {"cadence": "low-z", "selection": {"probit": {"m50": 17.5, "width": 0.3, "band": "r"}}},
    "far": {"cadence": "des", "selection": {"probit": {"m50": 22.5, "width": 0.15, "band": "i"}}},
}
CUTS = {"x1": [-3, 3], "c": [-0.3, 0.3]}


def study_of(folder, parameters, sizes=None, **changes):
    """With `sizes`, the study that makes mock.fitres; without, the one that reads it."""
    surveys = []
    for name, survey in SURVEYS.items():
        rows = {"data": "mock.fitres", "where": {"SURVEY": name}}
        rows = {"supernovae": sizes[name]} if sizes else rows
        surveys.append({"name": name, "cuts": CUTS} | survey | rows | changes.get(name, {}))
    content = {"level": "light-curve", "model": {"source": "builtin"}, "parameters": parameters}
    return abcsn.Study(content | {"survey": surveys}, folder)


def coverage(folder, options):
    maker = study_of(folder, {}, {"near": 40, "far": 160})
    unselected = {name: {"selection": "none"} for name in SURVEYS}
    results = {"selection simulated": [], "selection ignored": []}
    for seed in range(options.mocks):
        maker.simulate(TRUTH, seed).write(folder / "mock.fitres")
        # The prior stands for another experiment, so its centre scatters about the truth.
        centre = np.random.default_rng(seed).normal(TRUTH["Om"], PRIOR_WIDTH)
        priors = {"Om": {"normal": [centre, PRIOR_WIDTH]}, "w": {"uniform": [-2.5, 0]}}
        for rows, changes in zip(results.values(), ({}, unselected), strict=True):
            study = study_of(folder, priors, **changes)
            posterior = study.run(simulations=10_000, seed=seed, workers=options.workers)
            w = posterior.samples[:, posterior.names.index("w")]
            rows.append(
                [w.mean() - TRUTH["w"], w.std(), (w < TRUTH["w"]).mean(), posterior.converged]
            )
            print(seed, *(f"{value:.4f}" for value in rows[-1]), flush=True)
    for name, rows in results.items():
        error, width, rank, converged = np.transpose(rows)
        covered = [(abs(rank - 0.5) < level / 2).mean() for level in (0.68, 0.95)]
        print(
            f"{name}: bias in w {error.mean():+.4f} ± {stats.sem(error):.4f}, scatter "
            f"{error.std(ddof=1):.3f}, mean σ {width.mean():.3f}, 68% covers {covered[0]:.2f}, "
            f"95% covers {covered[1]:.2f}, {converged.sum():.0f} converged"
        )


def recovery(folder, options):
    sizes, probit = {"near": 150, "far": 450}, SURVEYS["far"]["selection"]["probit"]
    free_m50 = {"far": {"selection": {"probit": probit | {"m50": {"uniform": [21.5, 23.5]}}}}}
    exact, uncertain = ({name: {"zero_point_error": e} for name in SURVEYS} for e in (0.0, 0.02))
    cases = [
        ({"gamma": 0.08}, "gamma", {}, {}),
        ({"contamination": 0.1}, "contamination", {"contamination": "free"}, {}),
        ({"far.m50": 22.3}, "far.m50", {}, free_m50),
        ({"Om": 0.3}, "Om", {}, exact),
        ({"Om": 0.3}, "Om", {}, uncertain),
    ]
    for truth, name, parameters, changes in cases:
        study_of(folder, {}, sizes).simulate(truth, seed=1).write(folder / "mock.fitres")
        study = study_of(folder, parameters, **changes)
        posterior = study.run(simulations=15_000, workers=options.workers)
        found = posterior.summary()[name]
        print(
            f"{name} = {truth[name]}: {found['mean']:.3f} ± {found['sd']:.3f}, misfit_p "
            f"{posterior.misfit_p:.2g}{' with zero-point errors' * (changes is uncertain)}",
            *posterior.warnings,
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=["coverage", "recovery"])
    parser.add_argument("--mocks", type=int, default=100)
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        {"coverage": coverage, "recovery": recovery}[options.check](Path(folder), options)


if __name__ == "__main__":
    main()
