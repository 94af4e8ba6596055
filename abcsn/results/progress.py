"""The progress bar."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich import progress as bars
from rich.console import Console

from abcsn.inference.driver import Progress


@contextmanager
def progress_bar() -> Iterator[Callable[[Progress], None]]:
    """A `progress` callback that shows ε, the effective sample size and the time left.

    Outside a terminal it writes one line for each generation.
    """
    console = Console(stderr=True, highlight=False)
    live = console.is_terminal or console.is_jupyter
    bar = bars.Progress(
        bars.BarColumn(bar_width=24),
        bars.MofNCompleteColumn(),
        bars.TextColumn("{task.description}"),
        bars.TimeRemainingColumn(elapsed_when_finished=True),
        console=console,
        speed_estimate_period=120,
        disable=not live,
    )
    task = bar.add_task("", total=None)
    logged = 0

    def show(state: Progress) -> None:
        nonlocal logged
        status = "sampling the prior"
        if math.isfinite(state.epsilon):
            status = f"ε {state.epsilon:.3g}  ESS {state.ess:,.0f}"
        bar.update(task, completed=state.simulations, total=state.budget, description=status)
        if not live and state.generation > logged:
            logged = state.generation
            left = bar.tasks[0].time_remaining or 0
            console.print(f"{state.simulations:,}/{state.budget:,}  {status}  {left:.0f} s left")

    with bar:
        yield show
