"""Which parts of a study each method infers, and which it leaves unused."""

from collections.abc import Iterator, Mapping

from abcsn.build.definitions import HELD, SHARED
from abcsn.build.ensemble import Ensemble
from abcsn.build.parameters import base_name
from abcsn.errors import InputError
from abcsn.likelihood.hierarchical import QUANTITIES

METHODS = ("abc", "synthetic", "hierarchical", "chi2", "chi2-corrected")
SIMULATING = ("abc", "synthetic")  # these have a budget of simulations
_TRIPP = {*SHARED, *HELD, "M", "alpha", "beta", "gamma", "sigma_int"}
_LINE_OF_SIGHT = {"sigma_v", "sigma_lens"}
OF_SCATTER = {"sigma_int", *_LINE_OF_SIGHT}  # χ² only falls as these grow; ln det C must weigh them


def check_arguments(
    method: str, level: str, arguments: Mapping[str, object], abc_options: Mapping[str, object]
) -> None:
    """Refuse an argument of a run that is given, but would do nothing."""
    used = {"engine", *abc_options} if method == "abc" else {"sampler"}
    if method in SIMULATING:
        used |= {"simulations", "summary", "scheduler", "device"}
    if method == "hierarchical" and level != "distance":
        used.add("latents")
    for name, given in {**arguments, **abc_options}.items():
        if given and name not in used:
            raise InputError(f"{name}: is not used by the method {method} at the {level} level")


def knows_M(ensemble: Ensemble) -> bool:
    """Whether the study says more of one shared M than its default prior does."""
    parameters = ensemble.parameters
    shared = [name for name in parameters.specs if base_name(name) == "M"] == ["M"]
    probed = any("M" in probe.quantities for probe in ensemble.spec.probe)
    return shared and (probed or "M" not in parameters.defaulted)


def inferred_by(method: str, ensemble: Ensemble) -> list[str]:
    """The study's inferred parameters that this method's model has."""
    probed = {name for probe in ensemble.spec.probe for name in probe.quantities}
    known = {
        "chi2": _inferred_by_chi2(ensemble),
        "chi2-corrected": SHARED | ({"M"} if knows_M(ensemble) else set()),
    }.get(method)
    names = ensemble.parameters.inferred
    if method == "hierarchical" and ensemble.spec.level == "light-curve":
        return [name for name in names if base_name(name) != "width"]
    return [name for name in names if not known or base_name(name) in known or name in probed]


def _inferred_by_chi2(ensemble: Ensemble) -> set[str]:
    if not ensemble.spec.chi2.log_determinant:
        return _TRIPP - OF_SCATTER
    return _TRIPP - _LINE_OF_SIGHT if ensemble.spec.chi2.errors == "none" else _TRIPP


def unused_by(method: str, ensemble: Ensemble) -> Iterator[str]:
    spec, surveys = ensemble.spec, ensemble.spec.survey
    if method in ("synthetic", "hierarchical") and spec.chi2.errors != "full":
        yield "chi2.errors"
    if method != "chi2" and spec.chi2.log_determinant:
        yield "chi2.log_determinant"
    if method == "synthetic":
        yield from (f"abc.{key}" for key in spec.abc.options)
        return
    names = {base_name(name) for name in inferred_by(method, ensemble)}
    if method == "chi2":
        names.add("sigma_int")  # it is set, if it is not inferred
    if method == "chi2" and spec.chi2.errors != "none":
        values = ensemble.parameters.truth({})
        for name in ensemble.parameters.inferred:
            if base_name(name) in _LINE_OF_SIGHT - names:
                yield f"the prior of {name} (held at {values[name]:g})"
        names |= _LINE_OF_SIGHT
    if dropped := [n for n in ensemble.parameters.inferred if base_name(n) not in names]:
        held = " (held at a hierarchical fit's values)" * (method == "chi2-corrected")
        yield f"the parameters {', '.join(dropped)}{held}"
    stated = {
        "zero-point errors": any(s.zero_point_error for s in surveys)
        or spec.systematics.zero_point_covariance,
        "Milky Way dust errors": spec.systematics.mwebv_scale or spec.systematics.mwebv_scatter,
    }
    if method == "chi2":
        stated["selection"] = spec.level == "light-curve" or any(
            (s.selection and s.selection.selects) or s.cuts.limits.keys() & {*QUANTITIES}
            for s in surveys
        )
        stated[f"{spec.scatter} scatter"] = spec.scatter != "grey"
        stated["contamination"] = "contamination" in map(base_name, ensemble.parameters.specs)
    elif method == "hierarchical":
        stated[f"{spec.scatter} scatter"] = spec.scatter in ("G10", "C11")
        stated["x1_range and c_range"] = any(
            s.simulator and s.simulator.bounds for s in ensemble.surveys
        )
    if method != "hierarchical":
        stated["correlations"] = spec.chi2.errors != "full" and any(s.covariance for s in surveys)
        stated["the errors"] = spec.chi2.errors == "none"
    yield from (part for part, present in stated.items() if present)
