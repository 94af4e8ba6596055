"""The columns that a user's summary reads."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from abcsn.errors import InputError, suggestion
from abcsn.summaries.inputs import SurveyInputs
from abcsn_sim.catalogue import FITTED, LIGHT_CURVE_FIT, Catalogue

_COVARIANCES = ("cov_mB_x1", "cov_mB_c", "cov_x1_c")
# A light curve's fit also gives these: by a user's name for each, the catalogue's.
FIT_DETAILS = {"t0_err" if name == "var_t0" else name: name for name in LIGHT_CURVE_FIT}


class KnownColumns:
    """What is the same in the data and in every simulation, as arrays [supernova]."""

    def __init__(self, surveys: Sequence[SurveyInputs]) -> None:
        self._surveys = surveys
        sizes = [len(survey.sample) for survey in surveys]
        self._read: dict[str, np.ndarray] = {
            "z": np.concatenate([survey.sample.z for survey in surveys]),
            "survey": np.repeat([survey.name for survey in surveys], sizes),
        }

    @property
    def table_names(self) -> list[str]:
        return [name for survey in self._surveys for name in survey.table]

    def __contains__(self, name: str) -> bool:
        return name in self._read or all(name in survey.table for survey in self._surveys)

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self._read:
            parts = [survey.table[name] for survey in self._surveys]
            if len({part.dtype.kind for part in parts}) > 1:
                raise InputError(f"summary: '{name}' is text in one survey and numbers in another")
            self._read[name] = np.concatenate(parts)
        return self._read[name]


class Columns(dict[str, Any]):
    """Arrays [data set, supernova] by name. Those that few summaries need are read on demand."""

    def __init__(self, catalogue: Catalogue, known: KnownColumns) -> None:
        self._catalogue, self._known = catalogue, known
        super().__init__({name: self._repeated(name) for name in ("z", "survey")})
        if "mu" in catalogue:
            self["mu"] = catalogue["mu"]
            return
        self.update({name: catalogue[name] for name in (*FITTED, *_COVARIANCES)})
        self.update({f"{name}_err": np.sqrt(catalogue[f"var_{name}"]) for name in FITTED})

    def __contains__(self, name: object) -> bool:
        if super().__contains__(name):
            return True
        if name in FIT_DETAILS:
            detail = FIT_DETAILS[name]
            return detail in self._catalogue and bool(np.isfinite(self._catalogue[detail]).all())
        return isinstance(name, str) and name in self._known

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self else default  # noqa: SIM401

    def __missing__(self, name: str) -> np.ndarray:
        self[name] = self._fit_detail(name) if name in FIT_DETAILS else self._from_table(name)
        return np.asarray(self[name])

    def _fit_detail(self, name: str) -> np.ndarray:
        if FIT_DETAILS[name] not in self._catalogue:
            raise InputError(
                f"summary: these simulations have no '{name}'. It needs level = \"light-curve\" "
                'without features = "fluxes", and the function must also read it for the real data'
            )
        values = self._catalogue[FIT_DETAILS[name]]
        if lacking := int(np.isnan(values).any(axis=0).sum()):
            raise InputError(f"summary: the data have no '{name}' for {lacking:,} supernovae")
        return np.sqrt(values) if name == "t0_err" else values

    def _from_table(self, name: str) -> np.ndarray:
        try:
            return self._repeated(name)
        except KeyError:
            choices = [*self, *(other for other in FIT_DETAILS if other in self)]
            if name in self._known.table_names:
                raise InputError(f"summary: not every survey's data have '{name}'") from None
            advice = suggestion(str(name), choices + self._known.table_names)
            raise InputError(f"summary: there is no column '{name}'; {advice}") from None

    def _repeated(self, name: str) -> np.ndarray:
        values = self._known[name]
        return np.broadcast_to(values, (len(self._catalogue), len(values)))


def with_missing_values(columns: Mapping[str, np.ndarray]) -> list[str]:
    """The names of the columns that hold a NaN."""
    numeric = {name: values for name, values in columns.items() if values.dtype.kind == "f"}
    return [name for name, values in numeric.items() if np.isnan(values).any()]
