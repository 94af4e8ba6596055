"""A posterior for other tools: ArviZ, GetDist and LaTeX. No export replaces a file."""

import io
import re
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from abcsn.errors import InputError, require_extra
from abcsn.files import PathText, replacing, require_new, user_path, write_text
from abcsn.notation import decimals, symbol_of
from abcsn.posterior import Posterior

_LATEX = {character: f"\\{character}" for character in "&%$#_{}"}
_LATEX |= {"\\": r"$\backslash$", "~": r"\~{}", "^": r"\^{}", "[": "{[}", "*": "{*}"}
_LATEX |= {character: f"${character}$" for character in "<>|"}


def to_arviz(posterior: Posterior, path: PathText | None = None) -> Any:
    """The samples as one chain, also written as netCDF if a path is given.

    They are resampled, so ArviZ's own effective sample size is too high; use the attribute `ess`.
    """
    require_extra("arviz", "ArviZ", "arviz", "h5netcdf")
    _require_samples(posterior)
    import arviz

    # netCDF takes a slash for a group, and these two names for its dimensions.
    names = _distinct([re.sub(r"/|(?<=^chain)$|(?<=^draw)$", "_", n) for n in posterior.names])
    draws = dict(zip(names, posterior.samples.T[:, None], strict=True))
    is_old = arviz.__version__.startswith("0.")
    data = arviz.from_dict(posterior=draws) if is_old else arviz.from_dict({"posterior": draws})
    data.posterior.attrs.update(
        inference_library="abcsn",
        method=posterior.method,
        ess=float(posterior.ess),
        converged=int(posterior.converged),
        warnings="\n".join(posterior.cautions),
    )
    if path is not None:
        require_new(target := user_path(path))
        with replacing(target) as file, tempfile.TemporaryDirectory() as scratch:
            data.to_netcdf(draft := str(Path(scratch, "draft.nc")))
            file.write(Path(draft).read_bytes())
    return data


def getdist_files(root: PathText) -> list[Path]:
    stem = str(user_path(root)).removesuffix(".txt")
    return [
        Path(f"{stem}.{ending}") for ending in ("txt", "paramnames", "ranges", "properties.ini")
    ]


def to_getdist(posterior: Posterior, root: PathText) -> None:
    """Write ROOT.txt and its companions, for `getdist.loadMCSamples(ROOT)`."""
    _require_samples(posterior)
    chain, labels, ranges, properties = paths = getdist_files(root)
    require_new(*paths)
    # GetDist splits names at spaces, and reads * and ? as patterns.
    names = _distinct([re.sub(r"[^\w.-]", "_", name) for name in posterior.names])
    rows, text = np.insert(posterior.samples, [0, 0], [1, 0], axis=1), io.StringIO()
    np.savetxt(
        text, rows, "%.9g", header="\n".join(["weight 0 " + " ".join(names), *posterior.cautions])
    )
    write_text(chain, text.getvalue())
    described, bounded = "", ""
    for name, own in zip(names, posterior.names, strict=True):
        symbol, rest = symbol_of(own)
        rest = re.sub(r"[^A-Za-z0-9().+-]", r"\\ ", rest)
        described += f"{name}\t{symbol}" + f"\\mathrm{{{rest}}}" * bool(rest) + "\n"
        ends = (f"{end:.9g}" if np.isfinite(end) else "N" for end in posterior.ranges.get(own, ()))
        bounded += f"{name} {' '.join(ends) or 'N N'}\n"
    write_text(labels, described)
    write_text(ranges, bounded)
    write_text(properties, "burn_removed = T\n")


def to_latex(posterior: Posterior, path: PathText | None = None) -> str:
    """A `tabular` of means and of medians with 68% intervals. It needs no package."""
    _require_samples(posterior)
    lines = [f"% {' '.join(caution.split())}" for caution in posterior.cautions]
    lines += [r"\begin{tabular}{lrr}", r"\hline"]
    lines += [r"Parameter & Mean $\pm$ s.d. & Median and 68\% interval \\", r"\hline"]
    for name, row in posterior.summary().items():
        symbol, rest = symbol_of(name)
        label = f"${symbol}$" * bool(symbol) + re.sub(r"\s+", " ", rest).translate(
            str.maketrans(_LATEX)
        )
        label += " (blinded)" * (name in posterior.blinded)
        values = (
            row["mean"],
            row["sd"],
            row["q50"],
            row["q84"] - row["q50"],
            row["q50"] - row["q16"],
        )
        mean, sd, median, above, below = (f"{value:.{decimals(row)}f}" for value in values)
        lines.append(rf"{label} & ${mean} \pm {sd}$ & ${median}^{{+{above}}}_{{-{below}}}$ \\")
    if not posterior.converged:
        lines.append(r"Not converged & & \\")
    text = "\n".join([*lines, r"\hline", r"\end{tabular}", ""])
    if path is not None:
        require_new(target := user_path(path))
        write_text(target, text)
    return text


def _require_samples(posterior: Posterior) -> None:
    if len(posterior.samples) < 2:
        raise InputError("the run has only a best fit, and no samples to export")


def _distinct(names: list[str]) -> list[str]:
    return [f"{name}_{i}" if names.count(name) > 1 else name for i, name in enumerate(names, 1)]
