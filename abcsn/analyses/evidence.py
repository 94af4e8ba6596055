"""Model selection by a likelihood: evidences, Bayes factors, AIC and BIC."""

import json
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from abcsn.analyses.choice import OUTPUT
from abcsn.errors import InputError
from abcsn.files import PathText, user_path, write_text
from abcsn.inference.options import one_of
from abcsn.posterior import Posterior
from abcsn.results.folder import claimed
from abcsn.study.study import Study

_WITH_EVIDENCE = ("chi2", "hierarchical")
_COSMOLOGIES = {"LCDM": (), "wCDM": ("w",), "w0wa": ("w", "wa")}


@dataclass(frozen=True)
class Evidences:
    """Differences are from the best model by that measure."""

    columns: dict[str, np.ndarray]  # one row for each model
    posteriors: dict[str, Posterior]
    warnings: tuple[str, ...]


def cosmologies(study: Study) -> dict[str, Study]:
    """The study as ΛCDM, wCDM and w0-wa. Priors that it states for w and wa are kept."""
    stated, models = study.content.get("parameters", {}), {}
    for model, free in _COSMOLOGIES.items():
        priors = {n: stated.get(n, "free") if n in study.priors else "free" for n in free}
        content = study.content | {"parameters": stated | {"w": -1.0, "wa": 0.0} | priors}
        models[model] = Study(content, study.folder, f"{study.ensemble.origin} as {model}")
    return models


def weigh_models(
    models: Study | Mapping[str, Study],
    method: str = "chi2",
    *,
    sampler: str = "nested",
    out: PathText | None = None,
    seed: int | None = None,
    workers: int | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Evidences:
    """Compare studies of the same data by name, or one study's three `cosmologies`."""
    if method not in _WITH_EVIDENCE:
        raise InputError(f"method: '{method}' gives no evidence; use abc, chi2 or hierarchical")
    one_of("sampler", sampler, ("nested", "smc"))
    studies = cosmologies(models) if isinstance(models, Study) else dict(models)
    if len(studies) < 2:
        raise InputError("model choice needs at least two models")
    _check_same_data(studies)
    identity = {"job": "choose", "method": method, "sampler": sampler, "seed": seed}
    with ExitStack() as stack:
        whole = identity | {"studies": {name: study.identity for name, study in studies.items()}}
        folder = (
            None if out is None else stack.enter_context(claimed(user_path(out), whole, [OUTPUT]))
        )
        posteriors: dict[str, Posterior] = {}
        report = progress or (lambda *_: None)
        for name, study in studies.items():
            report(len(posteriors), len(studies))
            posteriors[name] = study.run(method, sampler=sampler, seed=seed, workers=workers)
        report(len(studies), len(studies))
        warnings = tuple(f"{name}: {text}" for name, p in posteriors.items() for text in p.warnings)
        result = Evidences(_columns(posteriors), posteriors, warnings)
        if folder:
            folder.commit()
            record = {
                name: {
                    key: column[i].item()
                    for key, column in result.columns.items()
                    if key != "model"
                }
                | {"parameters": posterior.summary()}
                for i, (name, posterior) in enumerate(posteriors.items())
            }
            content = {"method": method, "models": record, "warnings": warnings}
            write_text(folder.path / OUTPUT, json.dumps(content, indent=2) + "\n")
    return result


def _columns(posteriors: Mapping[str, Posterior]) -> dict[str, np.ndarray]:
    keys = ("log_evidence", "log_evidence_error", "aic", "bic")
    evidence, error, aic, bic = np.array(
        [[p.statistics[k] for p in posteriors.values()] for k in keys]
    )
    return {
        "model": np.array(list(posteriors)),
        "log_evidence": evidence,
        "log_evidence_error": error,
        "log_bayes_factor": evidence - evidence.max(),
        "probability": softmax(evidence),
        "delta_aic": aic - aic.min(),
        "delta_bic": bic - bic.min(),
    }


def _check_same_data(studies: Mapping[str, Study]) -> None:
    first = None
    for name, study in studies.items():
        with study.simulator(1, None, "tripp", unweighted=True) as simulator:
            probes = [probe.observed for probe in study.ensemble.probes]
            data = np.hstack([simulator.problem.data.ravel(), *probes])
        first = data if first is None else first
        if not np.array_equal(first, data):
            raise InputError(
                f"{name}: to be compared, studies must have the same data after their cuts"
            )
