"""Default ABC against χ², for public supernovae with BAO and the CMB in three cosmologies."""

import argparse
import itertools
import time
from pathlib import Path

import numpy as np

from tests.references.probes import COSMOLOGIES, SUPERNOVAE, differences, study


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data")
    parser.add_argument("--supernovae", nargs="+", default=list(SUPERNOVAE))
    parser.add_argument("--probes", nargs="+", default=["BAO+CMB", "BAO", "CMB"])
    parser.add_argument("--cosmologies", nargs="+", default=list(COSMOLOGIES))
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    worst = np.zeros(2)
    for case in itertools.product(options.supernovae, options.probes, options.cosmologies):
        own, started = study(options.data, *case), time.process_time()
        posterior = own.run(workers=options.workers)
        seconds = time.process_time() - started
        reference = own.run("chi2", workers=options.workers)
        shift, width = differences(posterior, reference)
        worst = np.maximum(worst, [shift, width])
        print(
            f"{', '.join(case):26} {shift:.2f}σ {width:5.1%} {seconds:4.1f} s  "
            f"ABC {posterior.verdict}, χ² {reference.verdict}",
            flush=True,
        )
    print(f"worst: {worst[0]:.2f}σ, and {worst[1]:.1%} in width")


if __name__ == "__main__":
    main()
