"""Every parameter's usual value, default prior and range, and which ones a survey reads."""

import math
from dataclasses import dataclass, replace

from abcsn.config.schema import StudySpec
from abcsn.config.survey import SurveySpec
from abcsn_sim.model.cosmology import COSMOLOGY_PARAMETERS
from abcsn_sim.model.population import CONTAMINATION_PARAMETERS, DUST_PARAMETERS
from abcsn_sim.model.sample import USUAL_SIGMA_LENS, USUAL_SIGMA_V
from abcsn_sim.model.standard_rulers import SHIFT_PARAMETERS


@dataclass(frozen=True)
class Definition:
    usual: float  # held, or used for mocks, when a study leaves the parameter out
    prior: tuple[float, float] | None = None  # what "free" stands for
    least: float = -math.inf
    most: float = math.inf


def _width(usual: float, low: float, high: float) -> Definition:
    return Definition(usual, (low, high), least=0.0)


_SHARE = Definition(0.25, (0.0, 1.0), 0.0, 1.0)
_DUST = {
    "ebv_tau": _width(0.1, 0.0, 0.3),
    "rv_mean": Definition(2.3, (0.5, 5.0), least=0.5),
    "rv_sigma": _width(0.9, 0.0, 2.0),
}
DEFINITIONS = {
    "Om": _width(0.3, 0.0, 1.0),
    "w": Definition(-1.0, (-3.0, 0.0)),
    "wa": Definition(0.0, (-3.0, 2.0)),
    "Ok": Definition(0.0, (-0.7, 0.7)),
    "H0": Definition(70.0, (50.0, 90.0), least=1.0),
    "rd_h": Definition(101.0, (60.0, 140.0), least=1.0),
    "Obh2": Definition(0.0224, (0.018, 0.027), least=0.001),
    "M": Definition(-19.36, (-20.0, -18.5)),
    "alpha": Definition(0.14, (0.0, 0.3)),
    "beta": Definition(3.1, (1.0, 5.0)),
    "sigma_int": _width(0.1, 0.0, 0.3),
    "x1_mean": Definition(0.0, (-1.5, 1.5)),
    "x1_sigma": _width(1.0, 0.2, 2.0),
    "x1_peak": Definition(0.6, (-1.5, 2.5)),
    "x1_sigma_low": _width(1.2, 0.0, 3.0),
    "x1_sigma_high": _width(0.5, 0.0, 2.0),
    "x1_mean1": Definition(0.4, (-0.5, 1.5)),
    "x1_sigma1": _width(0.6, 0.0, 1.5),
    "x1_fraction2": _SHARE,
    "x1_mean2": Definition(-1.2, (-3.0, -0.5)),
    "x1_sigma2": _width(0.55, 0.0, 1.5),
    "c_mean": Definition(0.0, (-0.2, 0.2)),
    "c_sigma": _width(0.08, 0.01, 0.2),
    "c_peak": Definition(-0.05, (-0.2, 0.15)),
    "c_sigma_low": _width(0.03, 0.0, 0.15),
    "c_sigma_high": _width(0.1, 0.0, 0.3),
    "c_mean1": Definition(-0.03, (-0.15, 0.05)),
    "c_sigma1": _width(0.05, 0.0, 0.15),
    "c_fraction2": _SHARE,
    "c_mean2": Definition(0.1, (0.05, 0.3)),
    "c_sigma2": _width(0.08, 0.0, 0.2),
    "gamma": Definition(0.0, (-0.2, 0.2)),
    "sigma_v": _width(USUAL_SIGMA_V, 0.0, 600.0),
    "sigma_lens": _width(USUAL_SIGMA_LENS, 0.0, 0.2),
    "x1_drift": Definition(0.0, (-3.0, 3.0)),
    "c_drift": Definition(0.0, (-0.3, 0.3)),
    "x1_step": Definition(0.0, (-2.0, 2.0)),
    "c_step": Definition(0.0, (-0.1, 0.1)),
    "x1_widening": Definition(0.0, (-1.5, 1.5)),
    "c_widening": Definition(0.0, (-1.5, 1.5)),
    "beta_sigma": _width(0.2, 0.0, 1.0),
    **_DUST,
    **{f"{name}_massive": definition for name, definition in _DUST.items()},
    "contamination": Definition(0.0, (0.0, 0.3), 0.0, 1.0),
    "contamination_offset": Definition(1.0, (0.0, 2.5)),
    "contamination_sigma": _width(0.6, 0.0, 1.5),
    "m50": Definition(math.nan),
    "width": Definition(0.3, (0.02, 1.0), least=1e-6),
    "shift": Definition(0.0, (-1.0, 1.0)),
}
# These scatter models leave no room for grey scatter, and dust takes over part of the colour.
_BY_SCATTER = {
    "C11": {"beta": replace(DEFINITIONS["beta"], usual=3.8), "sigma_int": _width(0.0, 0.0, 0.3)},
    "dust": {
        "beta": Definition(2.0, (0.0, 4.0)),
        "sigma_int": _width(0.0, 0.0, 0.3),
        "c_mean": Definition(-0.08, (-0.2, 0.2)),
        "c_sigma": _width(0.042, 0.0, 0.2),
    },
}
_SHAPES = {
    "gaussian": ("mean", "sigma"),
    "asymmetric": ("peak", "sigma_low", "sigma_high"),
    "two-component": ("mean1", "sigma1", "fraction2", "mean2", "sigma2"),
    "asymmetric two-component": ("peak", "sigma_low", "sigma_high", "fraction2", "mean2", "sigma2"),
}
_MASSIVE = tuple(f"{name}_massive" for name in DUST_PARAMETERS)

HELD = {"w", "wa", "Ok", "H0", "sigma_v", "sigma_lens"}  # unless a study frees them
SHARED = {*COSMOLOGY_PARAMETERS, "rd_h", "Obh2"}  # by every survey and probe
BY_HOST = {"gamma", "x1_step", "c_step", "x1_widening", "c_widening", *_MASSIVE}
OPTIONAL = (BY_HOST - {"gamma"}) | {"x1_drift", "c_drift", *CONTAMINATION_PARAMETERS}
GAUSSIAN = {*SHARED, "M", "alpha", "beta", "sigma_int", "gamma", *HELD}
GAUSSIAN |= {f"{q}_{ending}" for q in ("x1", "c") for ending in ("mean", "sigma", "drift")}


def needs_hosts(name: str, value: float | None) -> bool:
    """Whether this value, or None for an inferred one, tells the two kinds of host apart.

    A step of zero is no step. Dust in massive hosts is a value of its own, even if that is zero.
    """
    return name in _MASSIVE or (name in BY_HOST and value != 0)


def definitions_for(spec: StudySpec) -> dict[str, Definition]:
    return DEFINITIONS | _BY_SCATTER.get(spec.scatter, {})


def shape_parameters(spec: StudySpec, survey: SurveySpec, quantity: str) -> list[str]:
    shape = getattr(survey.population, quantity) or getattr(spec.population, quantity)
    return [f"{quantity}_{ending}" for ending in _SHAPES[shape or "gaussian"]]


def names_read(spec: StudySpec, survey: SurveySpec) -> list[str]:
    """The parameters that can act on this survey, in the order of their definitions."""
    if spec.level == "distance":
        return list(COSMOLOGY_PARAMETERS)
    names = (GAUSSIAN | OPTIONAL) - {
        "rd_h",
        "Obh2",
        *_MASSIVE,
        "x1_mean",
        "x1_sigma",
        "c_mean",
        "c_sigma",
    }
    names |= {*shape_parameters(spec, survey, "x1"), *shape_parameters(spec, survey, "c")}
    if spec.scatter == "dust":
        names |= {"beta_sigma", *DUST_PARAMETERS, *_MASSIVE}
    if survey.selection:
        names |= survey.selection.parameters.keys() | (
            {"shift"} if survey.selection.table else set()
        )
    return [name for name in DEFINITIONS if name in names]


def measured_by_probes(spec: StudySpec) -> set[str]:
    """Probes and calibrators free these, even those that are otherwise held."""
    names = {name for probe in spec.probe for name in probe.quantities}
    if names & {*SHIFT_PARAMETERS}:
        names |= {"H0", "Obh2"}
    if any(probe.kind == "bao" for probe in spec.probe):
        names.add("rd_h")
    if any(survey.calibrators for survey in spec.survey):
        names.add("H0")
    return names - {*SHIFT_PARAMETERS}
