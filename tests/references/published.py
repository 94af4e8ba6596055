"""Published Hubble diagrams and BAO as studies, and Pantheon's evidence by quadrature."""

import numpy as np
from astropy.cosmology import FlatwCDM
from scipy.integrate import simpson

import abcsn

SAMPLERS = ("ensemble", "metropolis", "gibbs", "nested", "hmc", "smc", "anneal")
DESI = "bao/desi_gaussian_bao_ALL_GCcomb_{}.txt"
FILES = {
    "JLA": ("hubble/jla/jla_mub.txt", "hubble/jla/jla_mub_covmatrix.dat"),
    "Pantheon": ("hubble/pantheon/lcparam_DS17f.txt", "hubble/pantheon/sys_DS17f.txt"),
    "Union3": ("hubble/union3/lcparam_full.txt", "hubble/union3/mag_covmat.txt"),
    "DESI": (DESI.format("mean"), DESI.format("cov")),
}
WCDM = {"Om": {"uniform": [0.0, 0.6]}, "w": {"uniform": [-2.0, -0.3]}}


def study_of(data, *names, **parts):
    content = {"level": "distance", "survey": [], "probe": []}
    for name in names:
        files = dict(zip(("data", "covariance"), FILES[name], strict=True))
        content["probe" if name == "DESI" else "survey"].append(
            files | {"kind": "bao"} if name == "DESI" else files
        )
    return abcsn.Study(content | parts, data)


def pantheon_quadrature(data, points=31):
    """ln evidence, and the mean and width of Ωm and w, from astropy and the release's files."""
    table, matrix = (data / name for name in FILES["Pantheon"])
    z, z_helio, mB, error = np.loadtxt(table, usecols=(1, 2, 4, 5)).T
    covariance = np.loadtxt(matrix)[1:].reshape(40, 40) + np.diag(error**2)
    weight = np.linalg.inv(covariance)
    constant = np.linalg.slogdet(2 * np.pi * covariance)[1] + np.log(weight.sum() / 2 / np.pi)
    axes = [np.linspace(*WCDM[name]["uniform"], points) for name in WCDM]
    grid, heights = np.meshgrid(*axes, indexing="ij"), []
    for Om, w in zip(*(values.ravel() for values in grid), strict=True):
        model = FlatwCDM(70, Om, w0=w).distmod(z).value + 5 * np.log10((1 + z_helio) / (1 + z))
        r = mB - model
        heights.append(-(r @ weight @ r - (weight @ r).sum() ** 2 / weight.sum() + constant) / 2)
    likelihood = np.exp(heights).reshape(points, points)

    def mean(values):
        return simpson(simpson(values * likelihood, x=axes[1]), x=axes[0]) / np.prod(
            np.ptp(axes, axis=1)
        )

    moments = np.array([[mean(values), mean(values**2)] for values in grid]) / mean(1)
    return np.log(mean(1)), moments[:, 0], np.sqrt(moments[:, 1] - moments[:, 0] ** 2)
