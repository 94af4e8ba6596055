"""What makes two runs the same: the parsed study, its files' contents, the method and the seed."""

import hashlib
from pathlib import Path
from typing import Any

from abcsn.files import user_path
from abcsn.study.parameters import ParameterSet
from abcsn.study.schema import StudySpec


def study_identity(spec: StudySpec, parameters: ParameterSet, folder: Path) -> dict[str, Any]:
    """Files count by content, so a study and its run can be moved together."""

    def fingerprint(section: dict[str, Any] | None, key: str) -> None:
        if section and key in section:
            section[key] = _digest(user_path(section[key], folder)) or section[key]

    identity = spec.model_dump(exclude={"abc": {"simulations"}, "seed": True}, exclude_none=True)
    identity["parameters"] = [
        (n, p.model_dump(exclude_none=True)) for n, p in parameters.specs.items()
    ]
    fingerprint(identity.get("model"), "source")
    for survey in identity["survey"]:
        for key in ("data", "covariance", "cadence"):
            fingerprint(survey, key)
        fingerprint(survey.get("selection"), "table")
    return identity


def _digest(path: Path) -> str | None:
    files = sorted(path.glob("[Ss][Aa][Ll][Tt][23]*")) if path.is_dir() else [path]
    contents = [hashlib.sha256(file.read_bytes()).digest() for file in files if file.is_file()]
    return hashlib.sha256(b"".join(contents)).hexdigest() if contents else None
