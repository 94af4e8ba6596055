"""One study under several methods, side by side."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from abcsn.errors import InputError
from abcsn.files import PathText
from abcsn.inference.driver import ProgressCallback
from abcsn.inference.options import one_of
from abcsn.methods.scope import METHODS, SIMULATING
from abcsn.posterior import Posterior, gravest
from abcsn.results.columns import write_csv
from abcsn.runs.folder import claimed
from abcsn.study import Study

OUTPUTS = ("compare.csv", "compare.png")

_FOR_DISTANCES = ("abc", "synthetic", "chi2")  # there the other two are χ² again


@dataclass(frozen=True)
class Comparison:
    posteriors: dict[str, Posterior]  # by method

    @property
    def verdict(self) -> str:
        """The gravest of the methods' verdicts."""
        return gravest(posterior.verdict for posterior in self.posteriors.values())

    def table(self) -> dict[str, np.ndarray]:
        """A row for each parameter and method. Shifts are from the first method that has it."""
        rows, summaries = [], {method: p.summary() for method, p in self.posteriors.items()}
        for name in dict.fromkeys(name for summary in summaries.values() for name in summary):
            found = {method: own[name] for method, own in summaries.items() if name in own}
            first = next(iter(found.values()))
            for method, row in found.items():
                posterior = self.posteriors[method]
                rows.append(
                    {"parameter": name, "method": method, "mean": row["mean"], "sd": row["sd"]}
                    | {"shift_in_sigma": (row["mean"] - first["mean"]) / first["sd"]}
                    | {"seconds": posterior.seconds, "simulations": posterior.n_simulations}
                    | {"evaluations": posterior.statistics.get("evaluations", 0)}
                    | {"converged": posterior.converged, "blinded": name in posterior.blinded}
                    | {"verdict": posterior.verdict, "limit": posterior.limit_text(name)}
                )
        return {key: np.array([row[key] for row in rows]) for key in rows[0]}


def compare(
    study: Study,
    methods: Sequence[str] | None = None,
    *,
    out: PathText | None = None,
    seed: int | None = None,
    simulations: int | None = None,
    workers: int | None = None,
    progress: ProgressCallback | None = None,
    truth: Mapping[str, float] | None = None,
) -> Comparison:
    """Run each method, by default all that differ at this level. Each has a subfolder of `out`."""
    usual = _FOR_DISTANCES if study.ensemble.spec.level == "distance" else METHODS
    able = [method for method in METHODS if study.describe(method)["priors"]]
    chosen = [m for m in usual if m in able] if methods is None else list(dict.fromkeys(methods))
    for method in chosen:
        one_of("methods", method, METHODS)
        if method not in able:
            raise InputError(f"methods: {method} has no parameter of this study to infer")
    if len(chosen) < 2:
        raise InputError("methods: name at least two")
    seed = study.seed_and_budget(seed, simulations)[0]
    with claimed(out, study.identity | {"job": "compare", "seed": seed}, OUTPUTS) as folder:
        posteriors = {
            method: study.run(
                method,
                out=folder.path / method if folder else None,
                seed=seed,
                simulations=simulations if method in SIMULATING else None,
                workers=workers,
                progress=progress,
                truth=truth,
            )
            for method in chosen
        }
        result = Comparison(posteriors)
        if folder and folder.admit(result.verdict != "unconverged"):
            from abcsn.analyses.comparison_plot import comparison_figure
            from abcsn.results.style import save_figure

            folder.commit()
            write_csv(folder.path / OUTPUTS[0], result.table())
            marked = {} if study.blinded else truth or {}
            save_figure(comparison_figure(study, posteriors, marked), folder.path / OUTPUTS[1])
    return result
