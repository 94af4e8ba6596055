"""Default ABC on problems with exact posteriors. Each seed has data of its own."""

import argparse
import time
import warnings

import abcsn
from tests.references.known import development, later

SETS = {"development": development.PROBLEMS, "later": later.PROBLEMS}
MOST_SHIFT, MOST_WIDTH_ERROR = 0.5, 0.35


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the problems with one in their name")
    parser.add_argument("--sets", nargs="+", default=list(SETS), choices=list(SETS))
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--simulations", type=int, default=20_000)
    options = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    problems = {name: problem for own in options.sets for name, problem in SETS[own].items()}
    runs = converged = wrong = 0
    for name, problem in problems.items():
        if options.words and not any(word in name for word in options.words):
            continue
        for seed in options.seeds:
            observed, started = problem.observe(seed), time.process_time()
            posterior = abcsn.smc(
                problem.simulate, problem.prior, observed, options.simulations, seed
            )
            seconds = time.process_time() - started
            shift, width = problem.errors(posterior, observed)
            is_off = shift >= MOST_SHIFT or width >= MOST_WIDTH_ERROR
            state = "unconverged"
            if posterior.converged:
                state = "WRONG" if is_off else "converged"
            runs, converged = runs + 1, converged + posterior.converged
            wrong += state == "WRONG"
            print(
                f"{name:36} seed {seed}: {shift:5.2f}σ {width:5.0%} {seconds:5.1f} s  "
                f"{state}; {posterior.stop_reason}",
                flush=True,
            )
    print(f"{converged} of {runs} runs converged, and {wrong} of those are wrong")


if __name__ == "__main__":
    main()
