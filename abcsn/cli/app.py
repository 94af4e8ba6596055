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
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Simulate on this Dask cluster.")
]
Method = Annotated[
    str, typer.Option(metavar="NAME", help="abc, synthetic, hierarchical, chi2 or chi2-corrected.")
]
Sampler = Annotated[
    str | None,
    typer.Option(
        metavar="NAME", help="ensemble (default), metropolis, gibbs, nested, hmc, smc or anneal."
    ),
]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="A parameter's true value; repeatable."),
]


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
    method: Method = "abc",
    sampler: Sampler = None,
    latents: Annotated[
        bool, typer.Option("--latents", help="Write the hierarchical model's latents.csv.")
    ] = False,
    engine: Annotated[str, typer.Option(metavar="NAME", help="native or pyabc.")] = "native",
    seed: Seed = None,
    simulations: Budget = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Infer the posterior of a study."""
    from abcsn.cli.display import run_and_show

    options = {"sampler": sampler, "seed": seed, "simulations": simulations, "workers": workers}
    run_and_show(
        abcsn.Study.load(study),
        out,
        None,
        method,
        engine=engine,
        scheduler=scheduler,
        latents=latents,
        **options,
    )


@app.command()
def compare(
    study: StudyFile,
    out: Folder,
    methods: Annotated[
        str | None, typer.Option(metavar="A,B,...", help="Default: all that differ at this level.")
    ] = None,
    seed: Seed = None,
    simulations: Budget = None,
    workers: Workers = None,
) -> None:
    """Run a study under each method, and set the results side by side."""
    from abcsn.cli.display import compare_and_show

    chosen = None if methods is None else methods.replace(",", " ").split()
    options = {"seed": seed, "simulations": simulations, "workers": workers}
    compare_and_show(abcsn.Study.load(study), chosen, out, **options)


@app.command()
def simulate(
    study: StudyFile,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The FITRES file to write.")],
    settings: Settings = None,
    light_curves: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also write SNANA light curves here.")
    ] = None,
    fits: Annotated[
        bool, typer.Option("--fits", help="Write the light curves as a FITS pair, not as text.")
    ] = False,
    seed: Seed = None,
) -> None:
    """Write one mock catalogue from a study."""
    from abcsn.cli.display import show_mock
    from abcsn.files import user_path
    from abcsn.io.fitres import check_replaceable

    if fits and not light_curves:
        raise InputError("--fits needs --light-curves DIR")
    check_replaceable(user_path(out), "mock")
    mock = abcsn.Study.load(study).simulate(dict(map(_setting, settings or [])), seed)
    lists = (
        mock.write_light_curves(light_curves, "fits" if fits else "text") if light_curves else []
    )
    mock.write(out)
    show_mock(mock, [out, *lists])


@app.command()
def fit(
    light_curves: Annotated[
        list[str],
        typer.Argument(metavar="LIGHT_CURVE...", help="Files, .LIST files, folders or patterns."),
    ],
    source: Annotated[
        str, typer.Option(metavar="NAME_OR_DIR", help="An sncosmo SALT model, or a model folder.")
    ],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The FITRES file to write.")],
    bands: Annotated[
        str | None,
        typer.Option(metavar="KCOR_OR_MAP", help="A kcor file, a preset, or g=desg,r=desr."),
    ] = None,
    mag_offset: Annotated[
        float | None, typer.Option(metavar="MAG", help="SNANA's MAG_OFFSET, usually 0.27.")
    ] = None,
    phase_range: Annotated[
        tuple[float, float] | None,
        typer.Option(metavar="FIRST LAST", help="Rest-frame days to fit. Default: -15 45."),
    ] = None,
    wave_range: Annotated[
        tuple[float, float] | None,
        typer.Option(metavar="LOW HIGH", help="Rest-frame mean wavelengths of the bands, in Å."),
    ] = None,
) -> None:
    """Fit light curves with the simulator's SALT fitter, and write FITRES."""
    from abcsn.files import user_path
    from abcsn.io.fitres import check_replaceable

    check_replaceable(user_path(out), "fit")
    fits = abcsn.fit(
        light_curves,
        source,
        bands,
        mag_offset=mag_offset,
        phase_range=phase_range,
        wave_range=wave_range,
    )
    fits.write(out)
    for note in fits.notes:
        typer.echo(note)
    typer.echo(f"Wrote {len(fits):,} of {len(fits) + len(fits.failed):,} supernovae to {out}.")


@app.command()
def selection(
    study: StudyFile,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Tables and plots go here.")],
    settings: Settings = None,
    sweep: Annotated[
        str | None,
        typer.Option(metavar="KEY=A,B,...", help="Values to try for a key of [[survey]]."),
    ] = None,
    bins: Annotated[int, typer.Option(metavar="N", help="Redshift bins in each survey.")] = 12,
    draws: Annotated[int, typer.Option(metavar="N", help="Supernovae kept in each bin.")] = 10_000,
    seed: Seed = None,
    workers: Workers = None,
) -> None:
    """Measure selection's efficiency and biases, and write a bias-corrected Hubble diagram."""
    from abcsn.analyses.sweep import parse_sweep
    from abcsn.cli.display import select_and_show

    values, swept = dict(map(_setting, settings or [])), parse_sweep(sweep) if sweep else None
    options = {"sweep": swept, "bins": bins, "draws": draws, "seed": seed, "workers": workers}
    select_and_show(abcsn.Study.load(study), values, out, **options)


@app.command()
def calibrate(
    study: StudyFile,
    out: Folder,
    mocks: Annotated[int, typer.Option(metavar="N", help="Mocks, each a complete run.")] = 100,
    method: Method = "abc",
    sampler: Sampler = None,
    seed: Seed = None,
    simulations: Budget = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Check a study's error bars on mocks drawn from its prior."""
    from abcsn.cli.display import calibrate_and_show

    options = {"mocks": mocks, "seed": seed, "simulations": simulations, "workers": workers}
    calibrate_and_show(
        abcsn.Study.load(study), out, method, sampler=sampler, scheduler=scheduler, **options
    )


@app.command()
def choose(
    studies: Annotated[
        list[Path],
        typer.Argument(
            metavar="STUDY...", help="Studies of the same data, or one, as ΛCDM, wCDM and w0-wa."
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Results go here.")],
    mocks: Annotated[
        int | None,
        typer.Option(
            metavar="N", help="Mocks of each model, for the confusion matrix of ABC. Default: 20."
        ),
    ] = None,
    method: Annotated[str, typer.Option(metavar="NAME", help="abc, chi2 or hierarchical.")] = "abc",
    seed: Seed = None,
    simulations: Budget = None,
    workers: Workers = None,
) -> None:
    """Find the probability of each of several models, such as flat ΛCDM and wCDM."""
    from abcsn.cli.display import choose_and_show, weigh_and_show

    distinct = len({path.stem for path in studies}) == len(studies)
    models = {path.stem if distinct else str(path): abcsn.Study.load(path) for path in studies}
    if len(studies) == 1:
        models = abcsn.cosmologies(*models.values())
    if method == "abc":
        mocks = 20 if mocks is None else mocks
        choose_and_show(
            models, out, mocks=mocks, seed=seed, simulations=simulations, workers=workers
        )
    elif mocks is None and simulations is None:
        weigh_and_show(models, method, out, seed=seed, workers=workers)
    else:
        raise InputError("--mocks and --simulations are used only with --method abc")


@app.command()
def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A finished run.")],
    pyabc: Annotated[Path, typer.Option(metavar="FILE", help="The pyabc database to write.")],
) -> None:
    """Write a run as a pyabc History, for pyabc's own plots."""
    abcsn.to_pyabc(abcsn.load(folder), pyabc)
    typer.echo(f"Wrote {pyabc}.")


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
