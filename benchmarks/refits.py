"""Real light curves refitted by abcsn and by sncosmo, against their published fits."""

import argparse
from pathlib import Path

import numpy as np

from tests.references.refits import (
    FITTED,
    OUTLIER,
    SAMPLES,
    by_sncosmo,
    offset_and_scatter,
    ours,
    refit,
)


def report(label, differences):
    cells = zip(FITTED, *offset_and_scatter(differences), strict=True)
    print(f"  {label} ({len(differences)}):", *(f"{q} {m:+.4f} ({s:.4f})" for q, m, s in cells))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data")
    data = parser.parse_args().data
    for name in SAMPLES:
        fits, bands, rows, published = refit(data, name)
        print(f"{name}: {len(fits)} fitted, {len(fits.failed)} failed")
        other, _, other_rows, _ = refit(data, name, "sncosmo")
        by_name = dict(zip(other.columns["CID"][other_rows], ours(other, other_rows), strict=True))
        like_sncosmo = np.array([by_name.get(n, [np.nan] * 3) for n in fits.columns["CID"][rows]])
        mine, theirs = ours(fits, rows), np.array([by_sncosmo(fits, bands, i) for i in rows])
        both = np.isfinite(theirs[:, 0] + like_sncosmo[:, 0])
        report("abcsn - published", mine - published)
        report("abcsn - published, where sncosmo settles", (mine - published)[both])
        report("sncosmo - published", (theirs - published)[both])
        report("abcsn with sncosmo's covariance - sncosmo", (like_sncosmo - theirs)[both])
        for k in np.flatnonzero(
            (abs(mine - published) > OUTLIER).any(axis=1) & (name == "Foundation")
        ):
            row = {key: column[rows[k]] for key, column in fits.columns.items()}
            print(
                f"  {row['CID']}: abcsn {(mine - published)[k].round(3)}, sncosmo "
                f"{(theirs - published)[k].round(3)}; x1 = {row['x1']:.2f} ± {row['x1ERR']:.2f}, "
                f"χ² {row['FITCHI2']:.0f}/{row['NDOF']:.0f}, phases {row['TrestMIN']:.1f} to "
                f"{row['TrestMAX']:.1f}, peak at {row['PKMJD']:.1f}"
            )


if __name__ == "__main__":
    main()
