"""Several methods' contours, beside their Hubble diagrams."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.lines import Line2D

from abcsn.build.definitions import SHARED
from abcsn.hubble import nearest_quarter
from abcsn.posterior import Posterior
from abcsn.results.corner import draw_contours, draw_marginal, label_axes, plot_range
from abcsn.study import Study
from abcsn_sim.model.cosmology import COSMOLOGY_PARAMETERS, Distances

_COLOURS = {
    "abc": "#0072B2",
    "synthetic": "#56B4E9",
    "hierarchical": "#009E73",
    "chi2": "#D55E00",
    "chi2-corrected": "#E69F00",
}
_LINES: dict[str, Any] = dict(
    zip(_COLOURS, ["solid", "dashed", "dashdot", "solid", "dashed"], strict=True)
)
_MOST_PARAMETERS, _DRAWS = 4, 500


def comparison_figure(
    study: Study, posteriors: Mapping[str, Posterior], truth: Mapping[str, float]
) -> Figure:
    has_supernovae = bool(study.ensemble.surveys)
    figure = Figure(figsize=(6 + 5.5 * has_supernovae, 5.6), layout="constrained")
    left, *right = figure.subfigures(1, 1 + has_supernovae, squeeze=False)[0]
    _contours(left, posteriors, truth)
    if has_supernovae:
        _hubble_diagram(right[0].add_subplot(), study, posteriors)
    labels = [m if p.verdict == "ok" else f"{m} ({p.verdict})" for m, p in posteriors.items()]
    handles = [Line2D([], [], color=_COLOURS[m], linestyle=_LINES[m]) for m in posteriors]
    figure.legend(handles, labels, loc="outside lower center", ncols=3, frameon=False)
    if study.blinded:
        figure.suptitle("Blinded")
    return figure


def _contours(
    figure: SubFigure, posteriors: Mapping[str, Posterior], truth: Mapping[str, float]
) -> None:
    """Of the cosmology, or if that is fixed, of the first other parameters."""
    columns = {m: dict(zip(p.names, p.samples.T, strict=True)) for m, p in posteriors.items()}
    inferred = list(dict.fromkeys(name for own in columns.values() for name in own))
    names = ([name for name in inferred if name in SHARED] or inferred)[:_MOST_PARAMETERS]
    ranges = {
        name: plot_range(
            np.hstack([own[name] for own in columns.values() if name in own]), truth.get(name)
        )
        for name in names
    }
    grid = figure.add_gridspec(len(names), len(names))
    for row, column in np.transpose(np.tril_indices(len(names))).tolist():
        axes, x, y = figure.add_subplot(grid[row, column]), names[column], names[row]
        for method, own in columns.items():
            if x == y and x in own:
                draw_marginal(axes, own[x], ranges[x], _COLOURS[method], _LINES[method])
            elif {x, y} <= own.keys():
                draw_contours(
                    axes,
                    np.array([own[x], own[y]]),
                    [ranges[x], ranges[y]],
                    _COLOURS[method],
                    _LINES[method],
                )
        if x in truth:
            axes.axvline(truth[x], color="0.4", linewidth=0.8, linestyle=":")
        if y in truth and x != y:
            axes.axhline(truth[y], color="0.4", linewidth=0.8, linestyle=":")
        axes.set_xlim(ranges[x])
        label_axes(axes, x if row == len(names) - 1 else None, y if column == 0 < row else None)


def _hubble_diagram(axes: Axes, study: Study, posteriors: Mapping[str, Posterior]) -> None:
    """Supernovae fix no offset, so the data and every curve agree on average.

    Where selection is still in the data, that average is over the nearest quarter.
    """
    hubble = study.hubble_diagram(next(iter(posteriors.values())))
    z, weights, nearest = hubble.z, hubble.error**-2, nearest_quarter(hubble.z)
    if study.ensemble.spec.level == "distance":
        nearest = np.arange(len(z))
    grid = np.linspace(z.min(), z.max(), 200)
    curves, held = {}, study.truth()
    for method, posterior in posteriors.items():
        values = held | dict(zip(posterior.names, posterior.samples[:_DRAWS].T, strict=True))
        cosmology = {name: values[name] for name in COSMOLOGY_PARAMETERS}
        curves[method] = np.atleast_2d(Distances.at(grid).modulus(**cosmology))
    first = next(iter(curves.values())).mean(axis=0)
    axes.errorbar(*hubble.binned(), fmt="o", color="0.25", markersize=3, linewidth=0.8)
    for method, curve in curves.items():
        excess = curve - first
        near = excess[:, np.searchsorted(grid, z[nearest]).clip(max=len(grid) - 1)]
        low, middle, high = np.quantile(
            excess - np.average(near, axis=1, weights=weights[nearest])[:, None],
            [0.16, 0.5, 0.84],
            axis=0,
        )
        axes.plot(grid, middle, color=_COLOURS[method], linestyle=_LINES[method])
        axes.fill_between(grid, low, high, color=_COLOURS[method], alpha=0.12, linewidth=0)
    axes.set(xlabel="redshift $z$", ylabel=f"μ − μ({next(iter(curves))}) (mag)")
    axes.set_title("The data as given, and each method's 68% band", fontsize=10)
