"""The demo: a mock survey with a known answer, which needs no files."""

import tomllib
from importlib.resources import files
from pathlib import Path

from abcsn.errors import InputError
from abcsn.files import write_text
from abcsn.study import Study

_SIZES = {"deep": 800, "nearby": 200}
_COSMOLOGY = {"Om": 0.3, "w": -1.0}


def prepare_demo(folder: Path) -> tuple[Study, dict[str, float]]:
    """Write the demo's study and mock data into `folder`. Returns the study and the truth."""
    text = files("abcsn.analyses").joinpath("demo.toml").read_text(encoding="utf-8")
    study_path, mock_path = folder / "study.toml", folder / "mock.fitres"
    ours = study_path.is_file() and study_path.read_bytes() == text.encode()
    for path in (study_path, mock_path):
        if path.exists() and not ours:
            raise InputError(f"{path} exists and is not the demo's own; choose another folder")
    content = tomllib.loads(text)
    for survey in content["survey"]:
        del survey["data"], survey["where"]
        survey["supernovae"] = _SIZES[survey["name"]]
    mock = Study(content, origin="the demo").simulate(_COSMOLOGY)
    write_text(study_path, text)
    if not mock_path.exists():
        mock.write(mock_path)
    return Study.load(study_path), mock.truth
