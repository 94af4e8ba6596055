"""A simulated data set, and how it is written."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from abcsn.errors import InputError
from abcsn.files import PathText, user_path
from abcsn.io.fitres import Columns, as_cell, write_fitres

if TYPE_CHECKING:
    from abcsn.io.light_curves import LightCurveSet

CurveMaker = Callable[[], tuple["LightCurveSet", Columns]]


@dataclass(frozen=True)
class Mock:
    """A simulated catalogue. `astropy.table.Table(mock.columns)` makes it a table."""

    columns: Columns
    truth: dict[str, float]
    conventions: dict[str, float]  # that a run on the mock must share
    based_on: tuple[Path, ...]  # the study's data files
    counts: dict[str, int]  # of the supernovae that reached each stage
    curve_makers: Mapping[str, CurveMaker] = field(repr=False)  # by survey

    def __len__(self) -> int:
        return len(self.columns["CID"])

    def write(self, path: PathText) -> None:
        """Write FITRES. An earlier mock is replaced; any other file is refused."""
        self._spare_data(user_path(path))
        write_fitres(user_path(path), self.columns, self.truth | self.conventions)

    def write_light_curves(self, folder: PathText, form: str = "text") -> list[Path]:
        """Write SNANA "text" or "fits", each of several surveys in a subfolder of its name.

        Returns the LIST files. Light curves of an earlier mock are replaced; no other file is.
        """
        if not self.curve_makers:
            raise InputError('light curves need level = "light-curve"')
        from abcsn.io.light_curves import write_light_curves

        places = [user_path(folder)]
        if len(self.curve_makers) > 1:
            places = [
                places[0] / as_cell(n.replace("/", " ").strip(".")) for n in self.curve_makers
            ]
        for place in places:
            self._spare_data(place)
        made = (make() for make in self.curve_makers.values())
        return [
            write_light_curves(c, p, form, extra)
            for p, (c, extra) in zip(places, made, strict=True)
        ]

    def _spare_data(self, path: Path) -> None:
        if path.resolve() in self.based_on:
            raise InputError(f"{path} is the study's own data; write the mock somewhere else")
