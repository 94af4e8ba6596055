"""Fluxes, their errors and fits against SNANA's, object by object."""

import argparse
from pathlib import Path

import numpy as np
from scipy import stats

from tests.references import snana_objects as snana


def report_fits(label, found):
    print(
        f"  {label}: {len(found.offsets)} compared, {found.missing} missing; the same number of "
        f"epochs in {found.same_epochs.mean():.0%}; median ratio of χ² "
        f"{np.median(found.chi2_ratios):.3f}"
    )
    for k, name in enumerate(snana.FITTED):
        offsets, sigmas = found.offsets[:, k], abs(found.sigmas[:, k])
        low, ratio, high = np.quantile(found.error_ratios[:, k], [0.05, 0.5, 0.95])
        print(
            f"    {name:5} mean {offsets.mean():+.4f} ± {stats.sem(offsets):.4f}, median "
            f"{np.median(offsets):+.4f}; |difference| {np.median(sigmas):.3f}σ (median), "
            f"{np.quantile(sigmas, 0.95):.2f}σ (95%); errors × {ratio:.3f} "
            f"({low:.3f} to {high:.3f})"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data")
    data = parser.parse_args().data
    for survey in snana.SIMLIBS:
        mock = snana.read_mock(data, survey)
        print(f"{survey}, in the mock")
        difference, z, av = snana.magnitude_differences(data, mock)
        median, tail = 1000 * np.quantile(abs(difference), [0.5, 0.95])
        by_z, by_av = (
            [1000 * np.median(difference[part]) for part in np.array_split(np.argsort(x), 4)]
            for x in (z, av)
        )
        print(f"  {len(z):,} magnitudes: {median:.2f} mmag (median), {tail:.2f} (95%)")
        print(f"    median by quartile of z {np.round(by_z, 2)}, of A_V {np.round(by_av, 2)}")
        ratios = np.quantile(snana.error_ratios(data, survey, mock), [0.005, 0.5, 0.995])
        print(f"  flux errors over SNANA's (0.5%, median, 99.5%): {ratios.round(4)}")
        report_fits("fits", snana.mock_fits(data, survey))
    print("Real light curves")
    for survey in ("Foundation", "LOWZ"):
        report_fits(survey, snana.real_fits(data, survey))


if __name__ == "__main__":
    main()
