"""The tables and plots of a selection study."""

import json
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from abcsn.analyses.selection import OUTPUTS, Effects, SelectionStudy
from abcsn.files import write_text
from abcsn.results.columns import write_csv
from abcsn.results.corner import literal, save_figure
from abcsn.study.bias import SurveyBias
from abcsn_sim.cosmology import COSMOLOGY_PARAMETERS, Distances

_PANELS = {
    "efficiency": "efficiency",
    "mu_bias": "bias in μ (mag)",
    "x1_bias": "bias in x1",
    "c_bias": "bias in c",
}
_SHIFTS = {"Om": r"shift in $\Omega_\mathrm{m}$", "w": "shift in $w$"}
_MOST_POINTS = 20_000


def write_selection(folder: Path, result: SelectionStudy) -> None:
    table, record, plot, diagram, diagram_plot, sweep_plot = (folder / name for name in OUTPUTS)
    write_csv(table, result.table())
    write_csv(diagram, result.hubble)
    content: dict[str, Any] = {"truth": result.truth} | _record(result.effects)
    figures = {plot: _bias_figure(result.effects), diagram_plot: _hubble_figure(result)}
    if result.setting:
        content["sweep"] = [{result.setting: v} | _record(effects) for v, effects in result.sweep]
        figures[sweep_plot] = _sweep_figure(result)
    write_text(record, json.dumps(content, indent=2, default=str) + "\n")
    for path, figure in figures.items():
        save_figure(figure, path)


def _record(effects: Effects) -> dict[str, Any]:
    surveys = {
        name: {"supernovae": effects.supernovae[name], "counts": bias.counts}
        | {"standardisation": vars(bias.tripp) | {"scatter": bias.scatter}}
        for name, bias in effects.surveys.items()
    }
    shifts = {name: value if np.isfinite(value) else None for name, value in effects.shifts.items()}
    return {"shifts": shifts, "surveys": surveys}


def _plot(axes: Axes, bias: SurveyBias, column: str, **style: Any) -> None:
    z = (bias.columns["z_low"] + bias.columns["z_high"]) / 2
    axes.errorbar(z, bias.columns[column], bias.columns.get(f"{column}_error"), marker=".", **style)
    axes.set(xlabel="redshift", ylabel=_PANELS[column])
    axes.axhline(0, color="0.7", linewidth=0.8, zorder=0)


def _bias_figure(effects: Effects) -> Figure:
    figure = Figure(figsize=(9, 6.5), layout="constrained")
    for axes, column in zip(figure.subplots(2, 2).flat, _PANELS, strict=True):
        for name, bias in effects.surveys.items():
            _plot(axes, bias, column, label=literal(name))
    figure.axes[0].legend(frameon=False)
    figure.suptitle(
        "If selection is ignored: "
        + ", ".join(f"{label} = {effects.shifts[name]:+.3f}" for name, label in _SHIFTS.items())
    )
    return figure


def _sweep_figure(result: SelectionStudy) -> Figure:
    figure = Figure(figsize=(9, 6.5), layout="constrained")
    by_redshift, by_value = figure.subplots(2, 2)
    values, effects = zip(*result.sweep, strict=True)
    colours = colormaps["viridis"](np.linspace(0, 0.9, len(values)))
    for axes, column in zip(by_redshift, _PANELS, strict=False):
        for value, own, colour in zip(values, effects, colours, strict=True):
            for i, bias in enumerate(own.surveys.values()):
                _plot(axes, bias, column, color=colour, label=None if i else literal(value))
    by_redshift[0].legend(frameon=False, title=literal(result.setting))
    places = values if all(isinstance(v, Real) for v in values) else [*map(literal, values)]
    for axes, (name, label) in zip(by_value, _SHIFTS.items(), strict=True):
        shifts, errors = ([e.shifts[key] for e in effects] for key in (name, f"{name}_error"))
        axes.errorbar(places, shifts, errors, fmt="o")
        axes.axhline(0, color="0.7", linewidth=0.8, zorder=0)
        axes.set(xlabel=literal(result.setting), ylabel=f"{label} if selection is ignored")
    return figure


def _hubble_figure(result: SelectionStudy) -> Figure:
    figure, hubble = Figure(figsize=(8, 7), layout="constrained"), result.hubble
    above, below = figure.subplots(2, sharex=True)
    cosmology = {name: result.truth[name] for name in COSMOLOGY_PARAMETERS}
    model, z = Distances.at(hubble["z"], hubble["z_helio"]).modulus(**cosmology), hubble["z"]
    for name in result.effects.surveys:
        rows = np.flatnonzero(hubble["survey"] == name)[:: 1 + len(z) // _MOST_POINTS]
        label = literal(name) + " (mock)" * int(hubble["simulated"][rows[0]])
        above.plot(z[rows], hubble["mu"][rows], ".", markersize=3, label=label)
    above.plot(np.sort(z), model[np.argsort(z)], color="0.3", linewidth=0.8)
    above.set(xscale="log", ylabel="bias-corrected μ")
    above.xaxis.set(
        major_locator=LogLocator(subs=(1, 2, 5)), major_formatter="{x:g}", minor_formatter=""
    )
    above.legend(frameon=False)
    groups = np.array_split(np.argsort(z), int(np.clip(len(z) // 30, 1, 15)))
    weights = np.array([np.bincount(rows, hubble["mu_err"][rows] ** -2, len(z)) for rows in groups])
    total = weights.sum(axis=1)
    for column, style in {"mu_uncorrected": "uncorrected", "mu": "corrected"}.items():
        means = weights @ (hubble[column] - model) / total
        below.errorbar(weights @ z / total, means, total**-0.5, fmt="o", markersize=4, label=style)
    below.axhline(0, color="0.7", linewidth=0.8, zorder=0)
    below.set(xlabel="redshift", ylabel="binned μ − μ of the assumed cosmology")
    below.legend(frameon=False)
    return figure
