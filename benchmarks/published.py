"""Published Hubble diagrams and BAO under every sampler, and evidences against quadrature."""

import argparse
from pathlib import Path

from tests.references.published import FILES, SAMPLERS, WCDM, pantheon_quadrature, study_of


def show(label, posterior):
    found = (f"{n} {row['mean']:.4f} ± {row['sd']:.4f}" for n, row in posterior.summary().items())
    statistics = (
        f"{k} {v:.3f}"
        for k, v in posterior.statistics.items()
        if k in ("chi2", "log_evidence", "log_evidence_error")
    )
    print(
        label,
        *found,
        *statistics,
        f"ESS {posterior.ess:.0f}, {posterior.seconds:.1f} s",
        *posterior.warnings,
        sep=", ",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data")
    data = parser.parse_args().data
    for name in FILES:
        for sampler in SAMPLERS:
            show(f"{name} {sampler}", study_of(data, name).run("chi2", sampler=sampler))
    print("Pantheon, wCDM, by quadrature:", *pantheon_quadrature(data, 101))
    for sampler in SAMPLERS:
        show(sampler, study_of(data, "Pantheon", parameters=WCDM).run("chi2", sampler=sampler))


if __name__ == "__main__":
    main()
