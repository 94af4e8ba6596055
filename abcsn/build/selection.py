"""A survey's selection, read from its files."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from abcsn.config.selection import SelectionSpec, TriggerSpec
from abcsn.config.survey import SurveySpec
from abcsn.files import user_path
from abcsn.io.detection import parse_trigger, read_detection, read_trigger
from abcsn.io.efficiency import read_efficiency
from abcsn_sim.errors import ModelError
from abcsn_sim.survey.efficiency import DetectionCurve, EfficiencyMap
from abcsn_sim.survey.selection import Pipeline, Selection

_CUTS_ON_DRAWS = ("mB", "x1", "c")
_STEP = 1e-4  # in S/N


def load_selection(spec: SurveySpec, folder: Path, bands: Sequence[str] | None) -> Selection:
    """The catalogue level has no `bands`, and there a cut on errors only picks the data's rows."""
    stated = spec.selection
    assert stated is not None

    def maps(name: str | None) -> tuple[EfficiencyMap, ...]:
        return () if name is None else read_efficiency(user_path(name, folder))

    cuts, follow_up = spec.cuts.limits, maps(stated.table)
    if stated.shift and not any(a.quantity in ("peak", "mB") for m in follow_up for a in m.axes):
        raise ModelError("selection.shift: the table has no magnitude to shift")
    return Selection(
        probit=stated.probit is not None,
        probit_band=stated.probit.band if stated.probit else None,
        follow_up=follow_up,
        host_redshift=maps(stated.host),
        pipeline=_pipeline(stated, folder, bands or ()),
        cuts={n: cuts[n] for n in cuts if n in _CUTS_ON_DRAWS or (bands and n != "z")},
    )


def _pipeline(spec: SelectionSpec, folder: Path, bands: Sequence[str]) -> Pipeline | None:
    if spec.trigger is None or spec.detection is None:
        return None
    if isinstance(spec.detection, str):
        curves = read_detection(user_path(spec.detection, folder))
    else:
        step = DetectionCurve("snr", spec.detection + np.array([0, _STEP]), np.arange(2.0))
        curves = dict.fromkeys(bands, step)
    if isinstance(spec.trigger, TriggerSpec):
        rule = read_trigger(user_path(spec.trigger.file, folder), spec.trigger.survey)
    else:
        try:
            rule = parse_trigger(spec.trigger)
        except ValueError as error:
            raise ModelError(f"selection.trigger: {error}") from None
    return Pipeline(rule, curves, spec.epoch_gap, spec.measured)
