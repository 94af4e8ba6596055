"""What each level would make of a table of supernovae, before there is a study of it."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from abcsn.build.covariances import check_errors_are_absent
from abcsn.build.observations import read_rows
from abcsn.config.schema import Level, StudySpec
from abcsn.errors import InputError
from abcsn.io.flags import failed_rows
from abcsn.io.sifting import sifted
from abcsn.io.supernovae import Supernovae
from abcsn.io.table import TextTable
from abcsn.io.unread import columns_read


@dataclass(frozen=True)
class Reading:
    data: Supernovae  # the valid rows
    faults: list[str]  # of the others
    flagged: list[str]  # the rows that the table itself marks as failed
    needs_covariance: bool = False

    @property
    def columns(self) -> dict[str, str]:
        """The table's column for each quantity that is used."""
        unread = "mu_err" if self.needs_covariance else None
        return {q: column for q, column in columns_read(self.data).items() if q != unread}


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
    flagged = {
        row: f"{table.place(row)}: {column} marks it as failed"
        for column, failed in failed_rows(table, level).items()
        for row in np.flatnonzero(failed).tolist()
    }
    table = table.subset(~np.isin(np.arange(len(table)), list(flagged)))
    if not len(table):
        return f"{table.path}: every row is marked as failed: {flagged[0]}"
    causes = []
    for survey in [{}, {"covariance": "any"}] if level == "distance" else [{}]:
        study = StudySpec.model_validate({"level": level, "survey": survey})
        read = partial(read_rows, spec=study.survey[0], study=study, limits={})
        try:
            (data, _), faults = sifted(read, table)
            if survey:
                check_errors_are_absent(data)
            return Reading(data, faults, list(flagged.values()), bool(survey))
        except InputError as error:
            causes.append(str(error))
    return causes[-1]
