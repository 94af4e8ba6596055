"""The cache gives what the work would give, whatever has happened to its files or the user's."""

import os
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields, is_dataclass
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest
import sncosmo
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import abcsn
from abcsn.cache import Deferred, cached, keys, store
from abcsn.files import read_text, recording_reads
from abcsn.io.simlib import read_simlib
from abcsn_sim.sed.builtin import builtin_source
from abcsn_sim.sed.salt_form import PHASES, SaltForm, stretch_derivative

CALLS = []
VISITS = "".join(f"S: {60000 + i} {i} {'gr'[i % 2]} 1 4 90 1.9 0 0 31 0.01 99\n" for i in range(60))
SIMLIB = f"SURVEY: X\nBEGIN LIBGEN\nLIBID: 1\n{VISITS}END_LIBID: 1\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("ABCSN_CACHE_DIR", str(tmp_path / "cache"))
    CALLS.clear()
    return tmp_path / "cache"


@pytest.fixture
def counted(monkeypatch):
    """Lets the functions of this file be cached."""
    monkeypatch.setattr(keys, "_KNOWN_CODE", {*keys._KNOWN_CODE, __name__.partition(".")[0]})


def ramp(count):
    CALLS.append(count)
    return {"values": np.arange(count, dtype=np.float32), "about": ("ramp", None, np.int64(3))}


def contents(value):
    """Nested lists with every type, for an exact comparison."""
    if is_dataclass(value):
        return [type(value), *(contents(getattr(value, field.name)) for field in fields(value))]
    if isinstance(value, np.ndarray):
        return [value.dtype, value.shape, value.tobytes()]
    if isinstance(value, tuple | list | dict):
        return [type(value), *map(contents, value.items() if isinstance(value, dict) else value)]
    return [type(value), repr(value)]


def test_a_second_call_is_read_back_exactly_and_aligned(counted, folder):
    first, second = cached(ramp, 50), cached(ramp, 50)
    assert CALLS == [50] and contents(first) == contents(second)
    assert second["values"].ctypes.data % 64 == 0 and second["values"].flags.writeable
    (entry,) = folder.iterdir()
    assert zipfile.ZipFile(entry).namelist() == ["layout.json", "arrays"]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.floats(0, 1, exclude_max=True), st.integers(0, 255))
def test_a_damaged_entry_is_never_believed(counted, folder, place, flipped_bits):
    expected = contents(cached(ramp, 50))
    (entry,) = folder.iterdir()
    whole = entry.read_bytes()
    damaged, byte = bytearray(whole), int(place * len(whole))
    damaged[byte] ^= flipped_bits
    entry.write_bytes(damaged if flipped_bits else whole[:byte])
    assert contents(cached(ramp, 50)) == expected
    entry.write_bytes(whole)


def test_an_entry_cannot_name_code_to_run(counted, folder, tmp_path):
    cached(ramp, 5)
    (entry,) = folder.iterdir()
    with zipfile.ZipFile(entry, "w") as archive:
        made = (tmp_path / "made").as_posix()
        archive.writestr("layout.json", f'["record", "os", "mkdir", {{"path": "{made}"}}]')
        archive.writestr("arrays", b"")
    assert len(cached(ramp, 5)["values"]) == 5 and not (tmp_path / "made").exists()


def test_a_cache_that_is_off_blocked_or_full_only_costs_time(counted, folder, write, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.chdir(folder.parent)
    monkeypatch.setattr(os, "fsync", full)
    for place in (folder, write("file", "") / "below", "off"):
        monkeypatch.setenv("ABCSN_CACHE_DIR", str(place))
        assert len(cached(ramp, 5)["values"]) == len(cached(ramp, 5)["values"]) == 5
    assert len(CALLS) == 6
    assert sorted(path.name for path in folder.parent.rglob("*")) == ["cache", "file"]


def test_many_writers_at_once_leave_one_whole_entry(counted, folder):
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: cached(ramp, 300_000)["values"], range(12)))
    assert all((values == np.arange(300_000)).all() for values in results)
    CALLS.clear()
    cached(ramp, 300_000)
    assert not CALLS and len(list(folder.iterdir())) == 1


def test_the_least_recently_used_go_and_other_files_stay(counted, folder, monkeypatch):
    monkeypatch.setattr(store, "MOST_BYTES", 10_000)  # room for two
    cached(ramp, 1000), cached(ramp, 1001)
    (folder / "thesis.tex").write_bytes(bytes(20_000))
    (folder / ".killed.abcsn-cache.1.partial").write_bytes(bytes(4000))
    for path in folder.iterdir():
        os.utime(path, (0, 0))
    cached(ramp, 1000), cached(ramp, 1002), cached(ramp, 1000)
    assert CALLS == [1000, 1001, 1002]
    assert len(list(folder.iterdir())) == 3 and (folder / "thesis.tex").exists()


def test_other_code_or_libraries_give_another_key(monkeypatch, tmp_path):
    hash_now = keys._code_hash.__wrapped__
    monkeypatch.setattr(keys, "_code_has_changed", lambda: False)
    monkeypatch.setattr("abcsn_sim.__file__", str(source := tmp_path / "__init__.py"))
    found = []
    for text in ("a = 1", "a = 2"):
        source.write_text(text)
        found.append(hash_now())
    monkeypatch.setattr(keys, "version", lambda _: "0")
    assert len({*found, hash_now()}) == 3


@pytest.mark.parametrize("has_hashed_the_code", [False, True])
def test_a_process_that_runs_on_after_an_upgrade_keeps_nothing(
    counted, folder, write, monkeypatch, has_hashed_the_code
):
    monkeypatch.setattr(keys, "_code_hash", cache(keys._code_hash.__wrapped__))
    if has_hashed_the_code:
        keys._code_hash()
    os.utime(source := write("upgraded.py", ""), (0, 0))
    monkeypatch.setitem(sys.modules, "abcsn_sim.upgraded", SimpleNamespace(__file__=str(source)))
    assert len(cached(ramp, 3)["values"]) == 3
    assert not list(folder.glob("*"))


def test_an_edit_that_keeps_the_size_and_date_is_seen(write):
    path = write("a.simlib", SIMLIB)
    assert contents(cached(read_simlib, path)) == contents(cached(read_simlib, path))
    before = path.stat()
    write("a.simlib", SIMLIB.replace("60000", "59999"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    with recording_reads() as read:
        assert cached(read_simlib, path).entries[0].time[0] == 59999
    assert path in read


def named_file(path):
    return read_text(path.with_name(read_text(path)))


def test_nothing_is_kept_that_rests_on_a_file_outside_its_key(counted, folder, write):
    write("target", "old")
    assert cached(named_file, write("pointer", "target")) == "old"
    late = Deferred(read_text, write("edited", "before"))
    write("edited", "after")
    assert cached(str.upper, late) == "AFTER"
    assert not folder.exists()


def tables_of(model, bands, folder, **keys):
    survey = {"cadence": "a.simlib", "bands": bands, "selection": "none", "supernovae": 10}
    content = {
        "level": "light-curve",
        "model": model,
        "survey": survey | {"redshifts": [0.1, 0.11]},
    }
    (folder / "a.simlib").write_text(SIMLIB)
    return contents(abcsn.Study(content | keys, folder).problem.surveys[0].simulator.tables)


def test_each_input_of_a_table_is_in_its_key(write, tmp_path, folder, monkeypatch):
    def salt_files(tilt):
        waves = np.arange(2000.0, 9001.0, 250.0)
        grid = np.stack(np.meshgrid(PHASES, waves, indexing="ij"), -1).reshape(-1, 2)
        m0 = (builtin_source().flux(PHASES, waves) * (waves / 4400) ** tilt).ravel() * 1e12
        stems = ["template_0", "template_1", "lc_variance_0", "lc_variance_1", "lc_covariance_01"]
        (tmp_path / "salt").mkdir(exist_ok=True)
        for stem, factor in zip(stems, [1, 0.1, 1e-4, 1e-5, 0], strict=True):
            np.savetxt(tmp_path / f"salt/salt3_{stem}.dat", np.c_[grid, factor * m0])
        write("salt/salt3_color_correction.dat", "1\n-0.5\nSalt2ExtinctionLaw.version 1\n")
        write("salt/salt3_color_dispersion.dat", "2000 0.02\n9000 0.02\n")

    def register(top):
        band = sncosmo.Bandpass([5500, 6000, 7000], [0, top, 0.1], name="cache-test")
        sncosmo.register(band, force=True)

    model, bands, keys = {"source": "salt"}, {"g": "g.txt", "r": "cache-test"}, {}
    changes = [
        lambda: (salt_files(0), register(1), write("g.txt", "4000 0\n4500 1\n5500 0")),
        lambda: salt_files(0.1),
        lambda: write("salt/SALT3.INFO", "MAG_OFFSET: 0.27\n"),
        lambda: write("g.txt", "4000 0\n4600 1\n5500 0"),
        lambda: register(0.5),
        lambda: model.update(phase_range=[-10, 40]),
        lambda: keys.update(scatter="G10"),
    ]
    seen = []
    for change in changes:
        change()
        seen.append(tables_of(model, bands, tmp_path, **keys))
        assert seen[-1] not in seen[:-1]
    monkeypatch.setenv("ABCSN_CACHE_DIR", "off")
    assert tables_of(model, bands, tmp_path, **keys) == seen[-1]
    monkeypatch.setenv("ABCSN_CACHE_DIR", str(folder))
    monkeypatch.setattr("abcsn.build.instrument.build_tables", None)
    assert tables_of(model, bands, tmp_path, **keys) == seen[-1]


def test_sources_from_python_are_known_by_content_or_not_kept(tmp_path):
    waves = np.arange(2000.0, 9001.0, 100.0)
    m0 = builtin_source().flux(PHASES, waves)

    def tables(kind, scale=1):
        source = kind("same name", waves, scale * m0, stretch_derivative(m0))
        return tables_of({"source": source}, "des", tmp_path)

    plain = tables(SaltForm)
    assert tables(SaltForm, 1.001) != plain
    assert tables(Edited) == plain
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Edited, "colorlaw", lambda _, wave: 0 * wave)
        assert tables(Edited) != plain


class Edited(SaltForm):
    """A user's class, whose code changes between two studies."""
