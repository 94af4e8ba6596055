"""A drift of M under strong selection: ABC against the exact posterior, and on light curves."""

import argparse
import tempfile
from pathlib import Path

import numpy as np

import abcsn
from tests.references import exact

DRIFT = {
    "M": "M0 + delta * z / (1 + z)",
    "M0": {"uniform": [-20, -18.5]},
    "delta": {"uniform": [-1, 1]},
}
M50 = 23.5  # half of the supernovae are lost at about z = 0.65, and the mocks reach 1.1
# Supernovae alone can hardly tell a drift from the cosmology, so something else measures that.
KNOWN_COSMOLOGY = {"Om": {"normal": [0.3, 0.01]}}


def against_exact(folder, seed, simulations=None, workers=None, supernovae=1000):
    """Shifts and width errors on a mock made without abcsn. Ωm, w and the drift are all free."""
    rng = np.random.default_rng(seed)
    truth = exact.draw_truth(rng) | {"delta": rng.uniform(-0.3, 0.3), "m50": M50}
    exact.write_mock(folder / "mock.txt", truth, supernovae, rng)
    content = exact.study_content("mock.txt")
    content["parameters"] |= DRIFT
    content["survey"][0]["selection"]["probit"]["m50"] = M50
    study = abcsn.Study(content, folder)
    samples, _ = exact.exact_samples(study, truth | {"M0": truth["M"]}, seed)
    posterior = study.run(seed=seed, simulations=simulations, workers=workers)
    return posterior, exact.compare(posterior, samples)


def light_curve_study(folder, delta, seed):
    """A study of a mock of light curves with this drift: 600 distant supernovae and 100 nearby."""
    probit = {"m50": 23.0, "width": 0.25, "band": "i"}
    surveys = [
        {"name": "deep", "cadence": "des", "selection": {"probit": probit}},
        {"name": "nearby", "cadence": "low-z", "selection": "none"},
    ]
    content = {"level": "light-curve", "model": {"source": "builtin"}}
    content["parameters"] = DRIFT | KNOWN_COSMOLOGY
    sized = [survey | {"supernovae": n} for survey, n in zip(surveys, (600, 100), strict=True)]
    mock = abcsn.Study(content | {"survey": sized}).simulate({"delta": delta, "M0": -19.3}, seed)
    mock.write(folder / "mock.fitres")
    read = [{"data": "mock.fitres", "where": {"SURVEY": s["name"]}} | s for s in surveys]
    return abcsn.Study(content | {"survey": read}, folder)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("level", choices=["catalogue", "light-curve"])
    parser.add_argument("--mocks", type=int, default=5)
    parser.add_argument("--simulations", type=int)
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    np.set_printoptions(precision=2, suppress=True, sign=" ", linewidth=120)
    with tempfile.TemporaryDirectory() as name:
        (catalogue if options.level == "catalogue" else light_curves)(Path(name), options)


def catalogue(folder, options):
    comparisons = []
    for seed in range(options.mocks):
        posterior, found = against_exact(folder, seed, options.simulations, options.workers)
        comparisons.append(found)
        print(
            f"mock {seed}: {posterior.verdict}\n  shift {found[0]}\n  width {found[1]}", flush=True
        )
    print("columns:", *posterior.names)
    print(exact.verdict(comparisons))


def light_curves(folder, options):
    for seed, delta in enumerate(np.linspace(-0.4, 0.4, options.mocks)):
        study = light_curve_study(folder, delta, seed)
        runs = {
            "abc": study.run(seed=seed, simulations=options.simulations, workers=options.workers),
            "chi2": study.run("chi2", seed=seed, workers=options.workers),
        }
        for method, posterior in runs.items():
            mean, sd = (posterior.summary()["delta"][key] for key in ("mean", "sd"))
            print(
                f"delta = {delta:+.2f}, {method}: {mean:+.3f} ± {sd:.3f} "
                f"({(mean - delta) / sd:+.1f}σ), {posterior.verdict}",
                flush=True,
            )


if __name__ == "__main__":
    main()
