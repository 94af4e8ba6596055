"""What makes two runs the same: the parsed study, its files' contents, the method and the seed."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from abcsn.files import user_path
from abcsn.study.parameters import ParameterSet
from abcsn.study.schema import StudySpec


def study_identity(spec: StudySpec, parameters: ParameterSet, folder: Path) -> dict[str, Any]:
    """Files count by content, so a study and its run can be moved together."""
    identity = spec.model_dump(
        exclude={"abc": {"simulations"}, "seed": True, "sampling": True}, exclude_none=True
    )
    identity["parameters"] = [
        (n, p.model_dump(exclude_none=True)) for n, p in parameters.specs.items()
    ]

    def fingerprint(section: Any) -> None:
        for key, value in section.items() if isinstance(section, dict) else enumerate(section):
            if isinstance(value, dict | list) and key not in (
                "where",
                "zero_point_bands",
                "quantities",
            ):
                fingerprint(value)
            elif isinstance(value, str) and key not in ("name", "kind"):
                section[key] = _digest(user_path(value, folder), key, spec.level) or value

    fingerprint(
        [identity["survey"], identity["probe"], identity["systematics"], identity.get("model", {})]
    )
    return identity


def _digest(path: Path, key: object, level: str) -> str | None:
    files: Sequence[Path] = [path]
    if key == "source" and path.is_dir():
        files = sorted(path.glob("[Ss][Aa][Ll][Tt][23]*"))
    elif key in ("data", "light_curves") and level == "light-curve":
        from abcsn.io.light_curves import is_light_curves, light_curve_files

        files = light_curve_files(path) if is_light_curves(path) else files
    contents = [hashlib.sha256(file.read_bytes()).digest() for file in files if file.is_file()]
    return hashlib.sha256(b"".join(contents)).hexdigest() if contents else None
