"""Print a study, its progress and its result."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from rich.console import Console

from abcsn.analyses import calibration, choice
from abcsn.results.progress import data_set_bar, progress_bar
from abcsn.results.store import OUTPUTS
from abcsn.results.table import (
    calibration_table,
    choice_table,
    counts_by_survey,
    result_table,
    run_facts,
)
from abcsn.study.mocks import Mock
from abcsn.study.study import Study
from abcsn_sim.levels.survey import list_counts

# Names and paths are the user's text, not markup.
console = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)


def show_warnings(warnings: Sequence[str]) -> None:
    for warning in warnings:
        console.print(f"Warning: {warning}", style="bold yellow")


def show_study(study: Study) -> None:
    about = study.describe()
    for note in about["notes"]:
        console.print(note)
    console.print("Priors:")
    width = max(10, *map(len, about["priors"]), 0)
    for name, prior in about["priors"].items():
        console.print(f"  {name:<{width}} {prior}")
    console.print("Fixed: " + ", ".join(f"{name} = {v:g}" for name, v in about["fixed"].items()))


def show_mock(mock: Mock, paths: Sequence[Path]) -> None:
    console.print(", ".join(f"{name} = {value:g}" for name, value in mock.truth.items()))
    for survey, counts in counts_by_survey(mock.counts).items():
        console.print(f"Of the {survey}supernovae: {list_counts(counts)}.")
    console.print(f"Wrote {len(mock):,} supernovae to {', '.join(map(str, paths))}.")


def run_and_show(
    study: Study, out: Path, truth: Mapping[str, float] | None, **options: Any
) -> None:
    show_study(study)
    with progress_bar() as progress:
        posterior = study.run(out=out, progress=progress, truth=truth, **options)
    show_warnings(posterior.warnings)
    console.print(result_table(posterior, truth))
    for line in run_facts(posterior):
        console.print(line)
    console.print(f"Wrote {', '.join(OUTPUTS)} to {out}.")


def calibrate_and_show(study: Study, out: Path, **options: Any) -> None:
    show_study(study)
    with data_set_bar() as progress:
        result = calibration.calibrate(study, out=out, progress=progress, **options)
    faults = result.faults()
    console.print(
        "Not calibrated:" if faults else f"No fault found in {len(result.rank)} mocks.",
        style="bold",
    )
    for line in (*faults, *result.notes()):
        console.print(f"  {line}")
    console.print(calibration_table(result.statistics()))
    console.print(f"Wrote {', '.join(calibration.OUTPUTS)} to {out}.")


def choose_and_show(studies: Mapping[str, Study], out: Path, **options: Any) -> None:
    with data_set_bar() as progress:
        result = choice.choose_model(studies, out=out, progress=progress, **options)
    show_warnings(result.warnings)
    console.print(choice_table(result.probabilities, result.confusion))
    console.print(f"Wrote {choice.OUTPUT} to {out}.")
