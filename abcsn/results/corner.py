"""The corner plot."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from scipy.ndimage import gaussian_filter

from abcsn.posterior import Floats, Posterior
from abcsn.results.style import DARK, LIGHT, MARK, parameter_label, stamp

_BINS = 48
_PANEL, _MARGIN = 1.45, 0.9  # inches


def corner_figure(posterior: Posterior, truth: Mapping[str, float] | None = None) -> Figure:
    """Marginal densities, and the 68% and 95% regions of each pair of parameters."""
    names, truth = posterior.names, truth or {}
    side = max(_PANEL * len(names), 3.2) + _MARGIN
    figure = Figure(figsize=(side, side))
    edge = _MARGIN / side
    grid = figure.add_gridspec(
        len(names),
        len(names),
        left=edge,
        bottom=edge,
        right=0.98,
        top=0.98,
        wspace=0.06,
        hspace=0.06,
    )
    samples = posterior.samples.T
    ranges = [
        plot_range(values, truth.get(name)) for name, values in zip(names, samples, strict=True)
    ]
    for row, column in np.transpose(np.tril_indices(len(names))).tolist():
        axes = figure.add_subplot(grid[row, column])
        if row == column:
            draw_marginal(axes, samples[row], ranges[row])
        else:
            draw_contours(axes, samples[[column, row]], [ranges[column], ranges[row]])
            if names[row] in truth:
                axes.axhline(truth[names[row]], color=MARK, linewidth=0.8)
        if names[column] in truth:
            axes.axvline(truth[names[column]], color=MARK, linewidth=0.8)
        axes.set_xlim(ranges[column])
        x_name = names[column] if row == len(names) - 1 else None
        label_axes(axes, x_name, names[row] if column == 0 < row else None)
    stamp(figure, posterior)
    return figure


def plot_range(values: Floats, truth: float | None) -> tuple[float, float]:
    low, high = np.quantile(values, [0.0005, 0.9995])
    if truth is not None:
        low, high = min(low, truth - (high - low) / 20), max(high, truth + (high - low) / 20)
    return (low, high) if low < high else (low - 0.5, high + 0.5)


def _centres(edges: Floats) -> Floats:
    return (edges[1:] + edges[:-1]) / 2


def draw_marginal(
    axes: Axes, values: Floats, limits: tuple[float, float], colour: str = DARK, line: Any = "-"
) -> None:
    counts, edges = np.histogram(values, _BINS, limits)
    density = gaussian_filter(counts.astype(float), 1.5)
    axes.plot(_centres(edges), density, color=colour, linestyle=line)
    axes.set_ylim(0, 1.1 * max(np.max(drawn.get_ydata()) for drawn in axes.lines))


def draw_contours(
    axes: Axes,
    pair: Floats,
    limits: list[tuple[float, float]],
    colour: str | None = None,
    line: Any = "-",
) -> None:
    """Filled, or as lines in `colour`."""
    counts, x_edges, y_edges = np.histogram2d(pair[0], pair[1], _BINS, limits)
    # Smoothing must stay within the width of a thin ridge.
    with np.errstate(invalid="ignore", divide="ignore"):
        thickness = np.sqrt(1 - np.nan_to_num(np.asarray(np.corrcoef(pair))[0, 1]) ** 2)
    density = gaussian_filter(counts.T, max(1.6 * thickness, 0.6))
    ranked = np.sort(density, axis=None)[::-1]
    enclosed = np.searchsorted(np.cumsum(ranked), np.array([0.95, 0.68]) * ranked.sum())
    levels = np.append(ranked[enclosed], ranked[0]) * [1 - 1e-9, 1, 1 + 1e-9]
    grid = _centres(x_edges), _centres(y_edges), density
    if colour:
        axes.contour(*grid, levels[:2], colors=colour, linewidths=[0.8, 1.6], linestyles=[line])
    else:
        axes.contourf(*grid, levels, colors=[LIGHT, DARK])
    axes.set_ylim(limits[1])


def label_axes(axes: Axes, x_name: str | None, y_name: str | None) -> None:
    for axis, name in ((axes.xaxis, x_name), (axes.yaxis, y_name)):
        if name is None:
            axis.set_visible(False)  # ticks are most of the cost of drawing
        else:
            axis.set_major_locator(MaxNLocator(4, prune="both"))
            axis.set_major_formatter("{x:g}")
            axis.set_label_text(parameter_label(name), fontsize=13)
            axis.set_tick_params(labelsize=8, labelrotation=45 * (axis is axes.xaxis))
