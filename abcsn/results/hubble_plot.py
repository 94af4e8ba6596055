"""The Hubble diagram."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from abcsn.hubble import Hubble
from abcsn.results.style import literal, series

_MOST_POINTS = 5000  # a larger sample is thinned
_MOST_WITH_BARS = 100  # more error bars would hide the points


def hubble_figure(hubble: Hubble, binned: Mapping[str, Hubble], reference: str) -> Figure:
    """The supernovae, and below them the residuals of each of `binned` from the `reference`."""
    figure = Figure(figsize=(8, 6.5), layout="constrained")
    above, below = figure.subplots(2, sharex=True, height_ratios=[3, 2])
    z, model, residual, error, survey = hubble
    for number, name in enumerate(dict.fromkeys(survey.tolist())):
        rows = np.flatnonzero(survey == name)[:: 1 + len(z) // _MOST_POINTS]
        bars = error[rows] if len(z) <= _MOST_WITH_BARS else None
        style = {"linestyle": "", "markersize": 2.5, "label": literal(name)} | series(number)
        above.errorbar(z[rows], (model + residual)[rows], bars, **style)
    order = np.argsort(z)
    above.plot(z[order], model[order], color="0.2", linewidth=0.8, label=f" {reference}", zorder=3)
    above.set(xscale="log", ylabel="distance modulus μ (mag)")
    above.xaxis.set(
        major_locator=LogLocator(subs=(1, 2, 5)), major_formatter="{x:g}", minor_formatter=""
    )
    for number, (label, points) in enumerate(binned.items()):
        below.errorbar(*points.binned(), linestyle="", markersize=4, label=label, **series(number))
    below.axhline(0, color="0.7", linewidth=0.8, zorder=0)
    below.set(xlabel="redshift $z$", ylabel="binned residual (mag)")
    above.legend(frameon=False, loc="upper left")
    below.legend(loc="lower left", fontsize="small")
    return figure
