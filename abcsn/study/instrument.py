"""The light-curve level's own parts: the SALT model, a cadence and its bands."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from abcsn.errors import InputError, suggestion
from abcsn.files import user_path
from abcsn.io.simlib import read_simlib
from abcsn.study.schema import ModelSpec, SurveySpec
from abcsn_sim.bands import load_band
from abcsn_sim.cadence import Cadence, longest_entry
from abcsn_sim.errors import ModelError
from abcsn_sim.levels.light_curve import LightCurveSurvey
from abcsn_sim.presets import PRESETS
from abcsn_sim.sample import Sample
from abcsn_sim.selection import Selection, make_filters
from abcsn_sim.sources import SaltModel, folder_model, named_model
from abcsn_sim.tables import build_tables


def load_model(spec: ModelSpec, folder: Path) -> SaltModel:
    path = user_path(spec.source, folder)
    is_folder = spec.source != "builtin" and path.is_dir()
    model = folder_model(path) if is_folder else named_model(spec.source)
    return replace(model, **spec.model_dump(exclude={"source"}, exclude_none=True))


@dataclass(frozen=True)
class Instrument:
    cadence: Cadence
    bands: list[Any]
    notes: list[str]

    def survey(
        self, model: SaltModel, sample: Sample, selection: Selection, spec: SurveySpec
    ) -> LightCurveSurvey:
        if selection and selection.band and selection.band not in self.cadence.bands:
            raise ModelError(
                f"selection: the cadence has no band '{selection.band}'; "
                + suggestion(selection.band, self.cadence.bands)
            )
        visits, z = self.cadence.visits(), sample.z_helio
        return LightCurveSurvey(
            sample=sample,
            filters=make_filters(
                selection, spec.cuts.limits, self.cadence.bands, longest_entry(visits)
            ),
            tables=build_tables(model, self.bands, float(z.min()), float(z.max())),
            cadence=self.cadence,
            visits=visits,
        )


def load_instrument(spec: SurveySpec, folder: Path) -> Instrument:
    assert spec.cadence is not None
    names, notes = spec.bands, []
    if spec.cadence in PRESETS:
        cadence, names = PRESETS[spec.cadence].cadence(), PRESETS[spec.cadence].bands | names
    else:
        path = user_path(spec.cadence, folder)
        if not path.exists():
            raise InputError(f"{path}: no such cadence file; the presets are {', '.join(PRESETS)}")
        cadence, unapplied = read_simlib(path)
        if unapplied:
            notes.append(f"{path.name}: {', '.join(unapplied)} not applied.")
    if unnamed := [band for band in cadence.bands if band not in names]:
        raise ModelError(
            f"bands: name each band of the cadence ({', '.join(unnamed)} missing), as in "
            'bands = { g = "ps1::g", u = "none" }'
        )
    for band in names.keys() - set(cadence.bands):
        raise ModelError(
            f"bands: the cadence has no band '{band}'; {suggestion(band, cadence.bands)}"
        )
    cadence = cadence.without([band for band in cadence.bands if names[band] == "none"])
    if not cadence.entries:
        raise ModelError('bands: every band is "none"')
    return Instrument(
        cadence.by_redshift(), [load_band(names[band]) for band in cadence.bands], notes
    )
