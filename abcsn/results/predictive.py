"""The posterior predictive plot."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from abcsn.posterior import Posterior
from abcsn.results.style import DARK, LIGHT, MARK, stamp

_MOST_ROWS = 60  # of more summaries, those that fit worst are shown
_AXIS_END = 6.0  # in σ; data beyond it are drawn at the end


def predictive_figure(posterior: Posterior) -> Figure:
    """Each observed summary against the range that the posterior predicts for it."""
    rows = min(len(posterior.observed), _MOST_ROWS) if len(posterior.predictive) else 0
    figure = Figure(figsize=(8, 1.6 + 0.2 * rows), layout="constrained")
    axes = figure.add_subplot(
        xlim=(-_AXIS_END, _AXIS_END), xlabel="distance from the predicted median, in σ"
    )
    if rows:
        _draw_summaries(axes, posterior)
        figure.legend(loc="outside lower center", ncols=3, frameon=False)
    stamp(figure, posterior)
    return figure


def _draw_summaries(axes: Axes, posterior: Posterior) -> None:
    _, q16, median, q84, _ = posterior.predictive
    sigma = (q84 - q16) / 2
    # A summary that never varies is given a width at the level of rounding.
    sigma = np.where(sigma > 0, sigma, 1e-12 * np.abs(median) + 1e-100)
    pulls = (posterior.observed - median) / sigma
    shown = np.sort(np.argsort(-np.abs(pulls))[:_MOST_ROWS])
    low_95, low_68, _, high_68, high_95 = ((posterior.predictive - median) / sigma)[:, shown]
    rows = np.arange(len(shown))
    axes.hlines(rows, low_95, high_95, color=LIGHT, linewidth=7, label="95%")
    axes.hlines(rows, low_68, high_68, color=DARK, linewidth=7, label="68%")
    points = pulls[shown].clip(-_AXIS_END, _AXIS_END)
    axes.plot(points, rows, "o", color=MARK, label="data", clip_on=False)
    axes.set_yticks(rows, [posterior.summary_names[i] for i in shown], fontsize=8, parse_math=False)
    axes.set(ylim=(len(rows) - 0.3, -0.7), title=f"misfit_p = {posterior.misfit_p:.2g}")
