"""The `abcsn` command. Heavy libraries are imported inside the commands."""

import io
import sys
from pathlib import Path
from typing import Annotated

import typer

import abcsn
from abcsn.errors import InputError

app = typer.Typer(
    help="Likelihood-free Type Ia supernova cosmology.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

StudyFile = Annotated[Path, typer.Argument(metavar="STUDY", help="The study file (TOML).")]
Folder = Annotated[
    Path, typer.Option("--out", metavar="DIR", help="Results go here; reuse it to resume.")
]
Seed = Annotated[int | None, typer.Option(metavar="N", help="Replaces the study's seed.")]
Workers = Annotated[int | None, typer.Option(metavar="N", help="Threads. Default: every core.")]
Budget = Annotated[int | None, typer.Option(metavar="N", help="Replaces the study's budget.")]


@app.command()
def demo(
    out: Folder = Path("abcsn-demo"), simulations: Budget = None, workers: Workers = None
) -> None:
    """Simulate a survey, infer its parameters, and compare them with the truth."""
    typer.echo("Simulating a mock survey. The first use also compiles the simulator.", err=True)
    from abcsn.analyses.demo import prepare_demo
    from abcsn.cli.display import run_and_show

    study, truth = prepare_demo(out)
    run_and_show(study, out, truth, simulations=simulations, workers=workers)


@app.command()
def run(
    study: StudyFile,
    out: Folder,
    method: Annotated[str, typer.Option(metavar="NAME", help="The method: abc.")] = "abc",
    seed: Seed = None,
    simulations: Budget = None,
    workers: Workers = None,
) -> None:
    """Infer the posterior of a study."""
    from abcsn.cli.display import run_and_show

    options = {"method": method, "seed": seed, "simulations": simulations, "workers": workers}
    run_and_show(abcsn.Study.load(study), out, None, **options)


@app.command()
def simulate(
    study: StudyFile,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The FITRES file to write.")],
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="A parameter's true value; repeatable."),
    ] = None,
    seed: Seed = None,
) -> None:
    """Write one mock catalogue from a study."""
    values = dict(map(_setting, settings or []))
    mock = abcsn.Study.load(study).simulate(values, seed)
    mock.write(out)
    typer.echo(", ".join(f"{name} = {value:g}" for name, value in mock.truth.items()))
    typer.echo(f"Wrote {len(mock):,} supernovae to {out}.")


def _setting(text: str) -> tuple[str, float]:
    name, _, value = text.partition("=")
    try:
        return name.strip(), float(value)
    except ValueError:
        raise InputError(f"--set {text}: expected NAME=NUMBER, such as Om=0.3") from None


def main() -> None:
    # Results hold ε and σ, which a console in a legacy encoding cannot print.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="abcsn")
    except InputError as error:
        typer.echo(f"error: {error}", err=True)
        sys.exit(2)
