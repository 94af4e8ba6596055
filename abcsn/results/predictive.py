"""The posterior predictive plot."""

import numpy as np
from matplotlib.figure import Figure

from abcsn.posterior import Posterior
from abcsn.results.style import DARK, LIGHT, MARK, stamp

_MOST_ROWS = 60
_EDGE = 6.0


def predictive_figure(posterior: Posterior) -> Figure:
    """Each observed summary against the range that the posterior predicts for it."""
    shown = np.arange(len(posterior.observed) if len(posterior.predictive) else 0)
    figure = Figure(figsize=(8, 1.6 + 0.2 * min(len(shown), _MOST_ROWS)), layout="constrained")
    axes = figure.add_subplot(
        xlim=(-_EDGE, _EDGE), xlabel="distance from the predicted median, in σ"
    )
    if len(shown):
        median, sigma = (
            posterior.predictive[2],
            (posterior.predictive[3] - posterior.predictive[1]) / 2,
        )
        sigma = np.where(sigma > 0, sigma, 1e-12 * np.abs(median) + 1e-100)
        levels, observed = (
            (posterior.predictive - median) / sigma,
            (posterior.observed - median) / sigma,
        )
        shown = np.sort(np.argsort(-np.abs(observed))[:_MOST_ROWS])
        rows = np.arange(len(shown))
        axes.hlines(rows, levels[0, shown], levels[4, shown], color=LIGHT, linewidth=7, label="95%")
        axes.hlines(rows, levels[1, shown], levels[3, shown], color=DARK, linewidth=7, label="68%")
        axes.plot(
            observed[shown].clip(-_EDGE, _EDGE), rows, "o", color=MARK, label="data", clip_on=False
        )
        axes.set_yticks(
            rows, [posterior.summary_names[i] for i in shown], fontsize=8, parse_math=False
        )
        axes.set(ylim=(len(rows) - 0.3, -0.7), title=f"misfit_p = {posterior.misfit_p:.2g}")
        figure.legend(loc="outside lower center", ncols=3, frameon=False)
    stamp(figure, posterior)
    return figure
