import builtins
import io
import shutil
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table

import abcsn
from abcsn.build.identity import file_hash

MOCK = {"level": "light-curve", "model": {"source": "builtin"}}
SURVEY = {"cadence": "des", "selection": "none", "supernovae": 12, "redshifts": [0.2, 0.4]}


def write_kcor(path, zero_point):
    wave = np.arange(3000.0, 11000, 10)
    curves = {f"CAM-{b}": 1.0 * (abs(wave - at) < 600) for b, at in (("g", 4800), ("r", 6400))}
    rows = {"Filter Name": [*curves], "Primary Name": ["AB"] * 2, "Primary Mag": [zero_point] * 2}
    tables = {
        "ZPoff": rows | {"ZPoff(Primary)": [0.0] * 2, "ZPoff(SNpot)": [0.0] * 2},
        "FilterTrans": {"wavelength": wave} | curves,
        "PrimarySED": {"wavelength": wave, "AB": 0.10885 / wave**2},
    }
    parts = [fits.BinTableHDU(Table(columns), name=name) for name, columns in tables.items()]
    fits.HDUList([fits.PrimaryHDU(), *parts]).writeto(path, overwrite=True)


@pytest.fixture
def content(tmp_path):
    """A study whose files no key names outright."""
    folder = tmp_path / "here"
    (listing,) = abcsn.Study(MOCK | {"survey": SURVEY}).simulate().write_light_curves(folder / "lc")
    listing.with_suffix(".IGNORE").write_text("# nothing yet\n")
    write_kcor(folder / "k.fits", 0.0)
    (folder / "i.dat").write_text("6900 0\n7000 1\n8400 1\n8500 0\n")
    survey = {"cadence": {"light_curves": "lc", "targeted": True}, "selection": "none"}
    survey |= {"bands": "k.fits,i=i.dat,z=none", "redshifts": [0.2, 0.4]}
    return MOCK | {"survey": survey}


def test_every_file_that_is_opened_is_in_the_identity(content, tmp_path, monkeypatch):
    folder, opened, real_open = tmp_path / "here", set(), builtins.open

    def recording(file, *arguments, **options):
        if isinstance(file, str | Path) and Path(file).is_relative_to(folder):
            opened.add(Path(file))
        return real_open(file, *arguments, **options)

    hashed = []
    with monkeypatch.context() as patch:
        for module in (builtins, io):
            patch.setattr(module, "open", recording)
        patch.setattr("abcsn.build.identity.file_hash", lambda p: hashed.append(p) or file_hash(p))
        identity = abcsn.Study(content, folder).identity
    assert opened == set(hashed)
    assert {".fits", ".dat", ".IGNORE", ".LIST"} <= {path.suffix for path in opened}

    moved = shutil.move(folder, tmp_path / "there")
    assert abcsn.Study(content, moved).identity == identity
    write_kcor(moved / "k.fits", 0.01)
    assert abcsn.Study(content, moved).identity != identity
