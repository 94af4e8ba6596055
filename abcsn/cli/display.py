"""Print a study, its progress and its result."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rich.console import Console

from abcsn.results.progress import progress_bar
from abcsn.results.store import OUTPUTS
from abcsn.results.table import result_table, run_facts
from abcsn.study.study import Study


def run_and_show(
    study: Study, out: Path, truth: Mapping[str, float] | None, **options: Any
) -> None:
    # Names and paths are the user's text, not markup.
    console = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
    about = study.describe()
    for note in about["notes"]:
        console.print(note)
    console.print("Priors:")
    for name, prior in about["priors"].items():
        console.print(f"  {name:<10} {prior}")
    console.print("Fixed: " + ", ".join(f"{name} = {v:g}" for name, v in about["fixed"].items()))
    with progress_bar() as progress:
        posterior = study.run(out=out, progress=progress, truth=truth, **options)
    for warning in posterior.warnings:
        console.print(f"Warning: {warning}", style="bold yellow")
    console.print(result_table(posterior, truth))
    for line in run_facts(posterior):
        console.print(line)
    console.print(f"Wrote {', '.join(OUTPUTS)} to {out}.")
