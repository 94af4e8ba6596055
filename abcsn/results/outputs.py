"""The files that users read: samples.csv, summary.json and the plots."""

import csv
import io
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from abcsn.files import replacing, write_text
from abcsn.posterior import Posterior
from abcsn.results.corner import corner_figure, save_figure
from abcsn.results.predictive import predictive_figure
from abcsn.results.store import OUTPUTS

_RECORDED = (
    "method",
    "n_simulations",
    "n_failed",
    "ess",
    "seconds",
    "stop_reason",
    "converged",
    "warnings",
    "epsilons",
    "counts",
)


def write_outputs(
    folder: Path,
    posterior: Posterior,
    about_study: Mapping[str, Any],
    truth: Mapping[str, float] | None = None,
) -> None:
    samples, summary, corner, predictive, _ = (folder / name for name in OUTPUTS)
    with replacing(samples) as file:
        header = io.StringIO()
        csv.writer(header, lineterminator="").writerow(posterior.names)
        np.savetxt(
            file,
            posterior.samples,
            fmt="%.9g",
            delimiter=",",
            header=header.getvalue(),
            encoding="utf-8",
            comments="",
        )
    record = {"parameters": posterior.summary()} | {k: getattr(posterior, k) for k in _RECORDED}
    if posterior.sampler:
        record |= {key: getattr(posterior, key) for key in ("sampler", "best_fit", "unused")}
        record |= posterior.statistics
    if posterior.misfit_p is not None:
        record |= {"misfit_p": posterior.misfit_p, "pulls": posterior.pulls}
    write_text(summary, json.dumps(record | dict(about_study), indent=2) + "\n")
    if len(posterior.samples) > 1:
        save_figure(corner_figure(posterior, truth), corner)
    if len(posterior.observed):
        save_figure(predictive_figure(posterior), predictive)
