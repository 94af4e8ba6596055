"""What each level would make of a table of supernovae, before there is a study of it."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from abcsn.errors import InputError
from abcsn.io.sifting import sifted
from abcsn.io.supernovae import Supernovae
from abcsn.io.table import TextTable
from abcsn.study.observations import read_rows
from abcsn.study.schema import Level, StudySpec


@dataclass(frozen=True)
class Reading:
    data: Supernovae  # the valid rows
    faults: list[str]  # of the others
    needs_covariance: bool = False

    @property
    def columns(self) -> dict[str, str]:
        """The table's column for each quantity that is used."""
        data, unread = self.data, {"mu_err"} if self.needs_covariance else set()
        wanted = ["name", *(quantity for quantity in data.values if quantity not in unread)]
        wanted += ["x0", "cov_x1_x0", "cov_c_x0"] * ("mB" in wanted and data.has("cov_c_x0"))
        return {q: column for q in wanted if (column := data.format.column(data.table, q))}


def readings(table: TextTable, levels: tuple[Level, ...]) -> dict[Level, Reading | str]:
    """By level, how the table is read or why it cannot be. At least one of them can."""
    found = {level: _reading(table, level) for level in levels}
    if all(isinstance(own, str) for own in found.values()):
        refusals = list(dict.fromkeys(map(str, found.values())))
        # One that only points to the other level says nothing more.
        telling = [text for text in refusals if "use level =" not in text]
        raise InputError("\n".join(telling or refusals))
    return found


def _reading(table: TextTable, level: Level) -> Reading | str:
    study = StudySpec.model_validate({"level": level, "survey": {}})
    read = partial(read_rows, spec=study.survey[0], study=study, limits={})
    causes = []
    for covariances in [(), (Path(),)] if level == "distance" else [()]:
        try:
            (data, _), faults = sifted(partial(read, covariances=covariances), table)
            return Reading(data, faults, bool(covariances))
        except InputError as error:
            causes.append(str(error))
    return causes[-1]
