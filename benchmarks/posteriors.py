"""Default ABC against the exact posterior, on catalogue-level mocks with ten free parameters."""

import argparse
import tempfile
from pathlib import Path

import numpy as np

import abcsn
from tests.references import exact

# pyabc's adaptive distance on learned summaries, at a small and a large population.
PYABC = [{"engine": "pyabc", "summaries": "compressed", "population": size} for size in (300, 1000)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mocks", type=int, default=5)
    parser.add_argument("--supernovae", type=int, default=1000)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--simulations", type=int, nargs="+", default=[2000, 10_000])
    parser.add_argument("--pyabc", type=int, metavar="N", help="also run pyabc, with this budget")
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    np.set_printoptions(precision=2, suppress=True, sign=" ", linewidth=120)
    runs = [{"simulations": budget} for budget in options.simulations]
    runs += [settings | {"simulations": options.pyabc} for settings in PYABC if options.pyabc]
    errors = [[] for _ in runs]
    for seed in range(options.first_seed, options.first_seed + options.mocks):
        rng = np.random.default_rng(seed)
        truth = exact.draw_truth(rng)
        with tempfile.TemporaryDirectory() as folder:
            exact.write_mock(Path(folder, "mock.txt"), truth, options.supernovae, rng)
            study = abcsn.Study(exact.study_content("mock.txt"), folder)
        sampler = exact.exact_samples if options.supernovae < 30_000 else exact.narrow_exact_samples
        samples, independent = sampler(study, truth, seed=seed)
        for settings, found in zip(runs, errors, strict=True):
            posterior = study.run(seed=seed, workers=options.workers, **settings)
            found.append(exact.compare(posterior, samples))
            print(
                f"mock {seed}, {settings}: {posterior.seconds:.1f} s, "
                f"ESS {posterior.ess:.0f} (exact {independent:.0f})\n"
                f"  shift {found[-1][0]}\n  width {found[-1][1]}",
                flush=True,
            )
    print("columns:", *study.priors)
    for settings, found in zip(runs, errors, strict=True):
        print(f"{settings}: {exact.verdict(found)}")


if __name__ == "__main__":
    main()
