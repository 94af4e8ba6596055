"""abcsn's simulations beside SNANA's mocks of PS1 and Foundation, and ABC on the dust mock.

The mocks do not state their parent populations, so those are inferred first, with every known
value held. The trends with redshift, the distance bias and the errors are then predictions.
"""

import argparse
from pathlib import Path

import numpy as np
from astropy.cosmology import FlatLambdaCDM

import abcsn

BANDS = {band: f"ps1::{band}" for band in "griz"}
CUTS = {"x1": [-3, 3], "c": [-0.3, 0.3], "x1_err": {"max": 1.5}, "t0_err": {"max": 2}}
# No S/N in the mocks exceeds 67, which is a floor of 0.015 mag.
SHARED = {"bands": BANDS, "cuts": CUTS, "error_floor": 0.015}
PS1 = {
    "where": {"IDSURVEY": 15},
    "cadence": "surveys/ps1/PS1MD.simlib",
    "selection": {
        "table": "surveys/ps1/spec_dave_r_e6.txt",
        "detection": "surveys/ps1/SEARCHEFF_PIPELINE_PS1.DAT",
        "trigger": {"file": "surveys/SEARCHEFF_PIPELINE_LOGIC.DAT", "survey": "PS1MD"},
    },
}
FOUNDATION = {
    "where": {"IDSURVEY": 150},
    "cadence": "surveys/foundation/Foundation_DR1.SIMLIB",
    "selection": {"table": "surveys/foundation/SEARCHEFF_Found.DAT"},
    "population": {"x1": "asymmetric"},
    "parameters": {"x1_step": "free", "x1_widening": "free"},
}
QUIET = {"sigma_v": 0, "sigma_lens": 0}  # the mocks have neither velocities nor lensing
DUST_MOCK = "mocks/pantheon_plus/SIM_0001.FITRES.gz"
G10 = {
    "scatter": "G10",
    "model": {"source": "salt2@2.4", "mag_offset": 0.27},
    "population": {"x1": "asymmetric", "c": "asymmetric"},
    "survey": {f"PS1-{n}": PS1 | {"data": f"mocks/pantheon/sim_combG10{n}.FITRES"} for n in (0, 1)},
    "parameters": QUIET,
}
G10_TRUTH = {"Om": 0.3, "M": -19.365, "alpha": 0.154, "beta": 3.1, "gamma": 0}
DUST = {
    "scatter": "dust",
    "model": {"source": "models_snana/SALT2.B22"},
    "population": {"x1": "asymmetric"},
    "survey": {"PS1": PS1 | {"data": DUST_MOCK}, "Foundation": FOUNDATION | {"data": DUST_MOCK}},
    "parameters": QUIET
    | dict.fromkeys(
        ["x1_step", "x1_widening", "ebv_tau_massive", "rv_mean_massive", "rv_sigma_massive"], "free"
    ),
}
# Its SIM_mB implies M = -19.365, but its fitted mB are 0.12 brighter in every survey.
DUST_TRUTH = {"Om": 0.3, "M": -19.485, "alpha": 0.145, "sigma_int": 0, "gamma": 0}
DUST_TRUTH |= {"beta": 2.0, "beta_sigma": 0.35}  # from its SIM_beta column
QUANTITIES = ("mu", "x1", "c", "mB_err", "x1_err", "c_err")


def study_of(case, data, known):
    surveys = [{"name": name} | SHARED | own for name, own in case["survey"].items()]
    parts = {"level": "light-curve", "survey": surveys, "parameters": case["parameters"] | known}
    return abcsn.Study(case | parts, data)


def compare(study, truth, groups, options):
    posterior = study.run(simulations=options.simulations, workers=options.workers)
    show(posterior)
    surveys = study.problem.surveys
    z = np.concatenate([survey.sample.z for survey in surveys])
    names = np.concatenate([np.full(len(s.sample), s.name.split("-")[0]) for s in surveys])
    modulus = FlatLambdaCDM(70, truth["Om"]).distmod(z).value + truth["M"]
    bins = [
        (name, rows)
        for name, count in groups.items()
        for rows in np.array_split(np.flatnonzero(names == name)[z[names == name].argsort()], count)
    ]

    def binned(data):
        data["mu"] = data["mB"] + truth["alpha"] * data["x1"] - 3.1 * data["c"] - modulus
        average = {q: np.median if q.endswith("err") else np.mean for q in QUANTITIES}
        return np.transpose(
            [average[q](data[q][:, r], axis=1) for _, r in bins for q in QUANTITIES]
        )

    with study.simulator(options.workers, binned) as simulate:
        theirs, draws = (
            simulate.observed,
            simulate(posterior.samples[:500], np.random.default_rng(0)),
        )
    cells = np.reshape([theirs, np.nanmean(draws, 0), np.nanstd(draws, 0)], (3, len(bins), -1)).T
    print("SNANA / abcsn (pull):", *QUANTITIES, sep=" | ")
    for i, (name, rows) in enumerate(bins):
        row = [f"{a:.3f} / {b:.3f} ({(a - b) / sd:+.1f})" for a, b, sd in cells[:, i]]
        print(f"{name} z = {z[rows].mean():.3f}", *row, sep=" | ", flush=True)


def show(posterior):
    print(
        *(f"{n} {r['mean']:.3f} ± {r['sd']:.3f}" for n, r in posterior.summary().items()), sep=", "
    )
    print(f"misfit_p = {posterior.misfit_p:.2g}, {posterior.seconds:.0f} s", *posterior.warnings)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data")
    parser.add_argument("checks", nargs="+", choices=["g10", "dust", "abc"])
    parser.add_argument("--simulations", type=int, default=15_000)
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    if "g10" in options.checks:
        compare(study_of(G10, options.data, G10_TRUTH), G10_TRUTH, {"PS1": 4}, options)
    if "dust" in options.checks:
        groups = {"Foundation": 3, "PS1": 4}
        compare(study_of(DUST, options.data, DUST_TRUTH), DUST_TRUTH, groups, options)
    if "abc" in options.checks:
        study = study_of(DUST, options.data, {})
        posterior = study.run(simulations=2 * options.simulations, workers=options.workers)
        show(posterior)
        found = posterior.summary()["Om"]
        print(f"pull on Om: {(found['mean'] - DUST_TRUTH['Om']) / found['sd']:+.2f}σ")


if __name__ == "__main__":
    main()
