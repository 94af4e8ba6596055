"""Fluxes and fits against sncosmo, and distances against astropy."""

import argparse

import numpy as np
from astropy.cosmology import w0waCDM

from abcsn_sim.model.cosmology import Distances
from abcsn_sim.sed.bands import load_band
from abcsn_sim.sed.sources import named_model
from tests.references import sncosmo_curves


def worst_distance_error(rng, count=300):
    worst, z = 0.0, np.geomspace(0.001, 3, 50)
    for _ in range(count):
        Om, w, wa, Ok, H0 = rng.uniform([0.05, -2, -2, -0.2, 50], [0.7, -0.3, 1, 0.2, 90])
        expected = w0waCDM(H0, Om, 1 - Om - Ok, w0=w, wa=wa).distmod(z).value
        worst = np.max([worst, np.abs(Distances.at(z).modulus(Om, w, wa, Ok, H0) - expected).max()])
    return worst


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sources", nargs="+", default=["salt2@2.4", "salt3"])
    parser.add_argument("--fluxes", type=int, default=4000)
    parser.add_argument("--fits", type=int, default=1200)
    options = parser.parse_args()
    np.set_printoptions(precision=3, suppress=True)
    print(f"distances: worst {worst_distance_error(np.random.default_rng(0)):.1e} mag")
    bands = [load_band(f"des{band}") for band in "griz"]
    for name in options.sources:
        model, rng = named_model(name), np.random.default_rng(0)
        errors = sncosmo_curves.flux_errors(model, bands, options.fluxes, rng)
        print(f"{name} fluxes: worst {errors.max():.3%} of peak, median {np.median(errors):.4%}")
        binned = sncosmo_curves.magnitude_errors(model, bands, np.linspace(0.01, 1.2, 25), 40, rng)
        print(
            f"{name} means by redshift and band: worst {1000 * np.nanmax(np.abs(binned)):.3f} mmag"
        )
        if not options.fits:
            continue
        signal, shifts, widths, unsettled = sncosmo_curves.fit_differences(
            model, bands, options.fits, rng
        )
        worst, bright = shifts.max(axis=1), signal > 30
        print(
            f"{name} fits: {len(signal)} compared; sncosmo did not settle on {unsettled}\n"
            f"  worst of four parameters: median {np.median(worst):.3f}σ, "
            f"99% {np.quantile(worst, 0.99, method='higher'):.2f}σ\n"
            f"  errors of mB, x1, c, t0 above S/N 30 ({bright.sum()}): "
            f"median {np.median(widths[bright], axis=0)}, worst {widths[bright].max(axis=0)}, "
            f"{(widths[bright].max(axis=1) > 0.03).sum()} beyond 3%\n"
            f"  errors below S/N 30: median {np.median(widths[~bright], axis=0)}",
            flush=True,
        )


if __name__ == "__main__":
    main()
