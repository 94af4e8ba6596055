"""Coverage over mocks from the prior, the misfit test, and model choice against quadrature."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from astropy.cosmology import FlatwCDM
from scipy import stats

import abcsn
from tests.references import exact, flawed
from tests.references.wrong_error_bars import overconfident, returning_the_prior


def mock_study(folder, count, rng, **selection):
    exact.write_mock(folder / "mock.txt", exact.draw_truth(rng), count, rng)
    content = exact.study_content("mock.txt")
    content["survey"][0]["selection"] = {"probit": exact.SELECTION | selection}
    return abcsn.Study(content, folder)


def coverage(folder, options):
    study = mock_study(folder, 300, np.random.default_rng(0))
    result = abcsn.calibrate(
        study, options.mocks or 300, simulations=10_000, out=options.out, workers=options.workers
    )
    for name, row in result.statistics().items():
        print(
            f"{name:<10}",
            *(
                f"{key} {row[key]:.3f}"
                for key in ("coverage_68", "coverage_95", "bias", "contraction", "rank_p")
            ),
        )
    print("faults:", result.faults(), result.notes())
    print("0.7 times as wide:", len(overconfident(result).faults()), "faults")
    print("the prior:", returning_the_prior(result, study.priors).faults())
    print(describe_misfit(result.misfit_p))


def describe_misfit(p):
    p = p[np.isfinite(p)]
    return (
        f"misfit_p below 0.01 in {(p < 0.01).sum()} of {len(p)}, below 0.1 in {(p < 0.1).sum()}; "
        f"uniform with KS p = {stats.kstest(p, 'uniform').pvalue:.2g}"
    )


def misfit(folder, options):
    """How often each flaw is flagged, in mocks that are made without abcsn."""
    for name, case in flawed.CASES.items():
        if options.only and options.only not in name:
            continue
        p = np.array(
            [
                flawed.run(case, folder, seed, options.simulations, options.workers).misfit_p
                for seed in range(options.mocks or case.mocks)
            ]
        )
        print(f"{name}: {describe_misfit(p)}", flush=True)


def choice_case(folder, rng):
    """A Hubble diagram, its ΛCDM and wCDM studies, and the exact probability of ΛCDM."""
    z = np.geomspace(0.02, 1.5, 60)
    mu = rng.normal(FlatwCDM(70, 0.3, w0=rng.uniform(-1.4, -0.6)).distmod(z).value, 0.04)
    np.savetxt(folder / "mu.txt", np.c_[z, mu, np.full(60, 0.04)], header="z mu mu_err")
    fine = np.linspace(0, 1.5, 1501)
    Om = 0.05 + 0.55 * (np.arange(300)[:, None] + 0.5) / 300

    def evidence(w):  # averaged over Om, with the offset marginalised
        inverse = (Om * (1 + fine) ** 3 + (1 - Om) * (1 + fine) ** (3 + 3 * w)) ** -0.5
        comoving = np.cumsum(inverse, axis=1) - (inverse + inverse[:, :1]) / 2
        residual = mu - 5 * np.log10(
            (1 + z) * np.array([np.interp(z, fine, row) for row in comoving])
        )
        return np.exp(-0.5 * 60 * residual.var(axis=1) / 0.04**2).mean()

    free = np.mean([evidence(w) for w in -2 + 1.7 * (np.arange(170) + 0.5) / 170])
    studies = {
        name: abcsn.Study(
            {"level": "distance", "parameters": exact.PRIORS | held, "survey": {"data": "mu.txt"}},
            folder,
        )
        for name, held in {"LCDM": {"w": -1}, "wCDM": {}}.items()
    }
    return studies, evidence(-1) / (evidence(-1) + free)


def choice(folder, options):
    shown = 0
    for seed in range(100):
        studies, expected = choice_case(folder, np.random.default_rng(seed))
        if 0.2 < expected < 0.8:
            result = abcsn.choose_model(
                studies, mocks=0 if shown else options.mocks or 20, workers=options.workers
            )
            print(
                f"P(ΛCDM): {result.probabilities['LCDM']:.3f}, quadrature {expected:.3f}",
                "" if shown else result.confusion,
            )
            if (shown := shown + 1) == 5:
                return


def main():
    checks = {check.__name__: check for check in (coverage, misfit, choice)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=checks)
    parser.add_argument("--mocks", type=int)
    parser.add_argument("--workers", type=int)
    parser.add_argument("--out", help="keeps the coverage runs, so that they resume")
    parser.add_argument("--only", help="the cases of misfit whose names hold this text")
    parser.add_argument("--simulations", type=int, default=5000, help="the budget in misfit")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        checks[options.check](Path(folder), options)


if __name__ == "__main__":
    main()
