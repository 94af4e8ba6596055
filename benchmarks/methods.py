"""The likelihood methods: against exact posteriors, with redshift errors, and their speed."""

import argparse
import tempfile
import time
from pathlib import Path

import emcee
import numpy as np
from astropy.cosmology import FlatLambdaCDM, FlatwCDM
from scipy import stats

import abcsn
from abcsn.likelihood.samplers.convergence import effective_size
from abcsn_sim.model.cosmology import Distances
from benchmarks.speed import microseconds_each, on_one_core
from tests.references import exact


def against_exact(folder, options):
    errors, offsets = {}, {}
    for seed in range(options.mocks or 5):
        rng = np.random.default_rng(seed)
        truth = exact.draw_truth(rng)
        exact.write_mock(folder / "mock.txt", truth, 1000, rng)
        study = abcsn.Study(exact.study_content("mock.txt"), folder)
        samples = exact.exact_samples(study, truth, seed)[0]
        out = options.out if seed == 0 else None
        result = abcsn.compare(study, seed=seed, workers=options.workers, out=out, truth=truth)
        # Ωm and w lie along a ridge, so a bias shows best in the distance to a far supernova.
        known = far_modulus(samples)
        for method, posterior in result.posteriors.items():
            found = far_modulus(posterior.samples)
            offsets.setdefault(method, []).append(
                [found.mean() - known.mean(), known.std(), found.std(), posterior.seconds]
            )
            if posterior.names == tuple(study.priors):
                errors.setdefault(method, []).append(exact.compare(posterior, samples))
            print(seed, method, np.round(offsets[method][-1], 4), *posterior.warnings, flush=True)
    for method, found in errors.items():
        print(f"{method}: {exact.verdict(found)}")
    for method, rows in offsets.items():
        offset, sigma, own, seconds = np.transpose(rows)
        print(
            f"{method}: μ(0.8) - μ(0.05) is off by {offset.mean():+.4f} ± {stats.sem(offset):.4f} "
            f"mag, {(offset / sigma).mean():+.2f}σ; σ {own.mean():.4f}; {seconds.mean():.0f} s"
        )


def far_modulus(samples):
    return np.diff(Distances.at(np.array([0.05, 0.8])).modulus(*samples[:20_000, :2].T))[:, 0]


def photometric(folder, options):
    """Coverage over mocks from the prior."""
    survey = {"selection": {"probit": {"m50": 23.5, "width": 0.25}}, "redshift_error": 0.03}
    parameters = {"Om": {"uniform": [0.1, 0.6]}, "M": {"normal": [-19.3, 0.05]}}
    parameters |= {"sigma_int": {"uniform": [0.05, 0.2]}, "beta": {"uniform": [2.5, 3.7]}}
    parameters |= {"alpha": 0.14, "x1_mean": 0, "x1_sigma": 1, "c_mean": 0, "c_sigma": 0.08}
    content = {
        "level": "catalogue",
        "parameters": parameters,
        "sampling": {"effective_samples": 500},
    }
    making = survey | {"supernovae": 200, "redshifts": [0.1, 1.0]}
    abcsn.Study(content | {"survey": making}).simulate().write(folder / "m.fitres")
    study = abcsn.Study(content | {"survey": survey | {"data": "m.fitres"}}, folder)
    result = abcsn.calibrate(
        study, options.mocks or 100, method="hierarchical", workers=options.workers
    )
    for name, row in result.statistics().items():
        print(
            name,
            *(
                f"{key} {row[key]:.3f}"
                for key in ("coverage_68", "coverage_95", "bias", "contraction")
            ),
        )
    print("faults:", result.faults(), result.notes())


def speed(folder, options):
    on_one_core()
    rng, count = np.random.default_rng(0), 1700
    z, root = np.sort(rng.uniform(0.1, 1.2, count) ** 2), rng.normal(0, 0.001, (count, count))
    covariance = (
        np.diag(rng.uniform(0.1, 0.25, count) ** 2) + root @ root.T + 0.02**2 * np.outer(z, z)
    )
    mu = rng.multivariate_normal(
        FlatLambdaCDM(70, 0.3).distmod(z).value, covariance, method="cholesky"
    )
    np.savetxt(folder / "d.txt", np.c_[z, mu], header="z mu")
    np.savetxt(folder / "c.txt", np.r_[count, covariance.ravel()], "%.8g")
    for name, parameters, steps in (("ΛCDM", {}, 300), ("wCDM", {"w": {"uniform": [-2, 0]}}, 400)):
        start = time.perf_counter()
        content = {"level": "distance", "survey": {"data": "d.txt", "covariance": "c.txt"}}
        ess = abcsn.Study(content | {"parameters": parameters}, folder).run("chi2", workers=1).ess
        ours = ess / (time.perf_counter() - start)
        theirs = usual_script(z, mu, covariance, len(parameters) + 1, steps, rng)
        print(
            f"{name}: script {theirs:.2f}/s, abcsn {ours:,.0f}/s, {ours / theirs:,.0f}×",
            flush=True,
        )
    truth = exact.draw_truth(rng)
    for size in (1000, 10_000, 100_000):
        exact.write_mock(folder / "mock.txt", truth, size, rng)
        study = abcsn.Study(exact.study_content("mock.txt"), folder)
        theta = np.tile([truth[name] for name in study.priors], (max(20_000 // size, 1), 1))
        each = microseconds_each(lambda s=study, t=theta: s.log_likelihood(t), len(theta), 30)
        print(
            f"hierarchical, {size:,} supernovae: {each:,.0f} µs, {1000 * each / size:.0f} ns each"
        )


def usual_script(z, mu, covariance, size, steps, rng):
    """Effective samples per second from astropy, a stored inverse and emcee, after its set-up."""
    inverse = np.linalg.inv(covariance)
    sums = inverse.sum(axis=0)

    def log_posterior(theta):
        if not (0 < theta[0] < 1 and (size == 1 or -2 < theta[1] < 0)):
            return -np.inf
        cosmology = (
            FlatLambdaCDM(70, theta[0]) if size == 1 else FlatwCDM(70, theta[0], w0=theta[1])
        )
        residual = mu - cosmology.distmod(z).value
        return -0.5 * (residual @ inverse @ residual - (sums @ residual) ** 2 / sums.sum())

    sampler, start = emcee.EnsembleSampler(8, size, log_posterior), time.perf_counter()
    sampler.run_mcmc(rng.normal([0.3, -1][:size], 0.01, (8, size)), steps)
    return effective_size(sampler.get_chain()) / (time.perf_counter() - start)


def main():
    checks = {"exact": against_exact, "photometric": photometric, "speed": speed}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=checks)
    parser.add_argument("--mocks", type=int)
    parser.add_argument("--workers", type=int)
    parser.add_argument("--out", type=Path, help="keep the first mock's comparison here")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        checks[options.check](Path(folder), options)


if __name__ == "__main__":
    main()
