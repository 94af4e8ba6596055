"""A stated prior as a scipy distribution, and in words."""

import math
from typing import Any

import scipy

from abcsn.config.parameters import ParameterSpec
from abcsn.inference.simple_priors import SimplePrior
from abcsn_sim.model.parameters import Parameter

_NEGLIGIBLE_TAIL = 9  # σ; a normal prior whose bounds lie farther out is not cut off
_LEAST_SHARE_WITHIN = 0.5  # as for a normal prior, whose mean must be physical


def distribution_of(spec: ParameterSpec, parameter: Parameter) -> Any:
    """Frozen, and cut off at the parameter's physical bounds."""
    if spec.uniform:
        return SimplePrior("uniform", spec.uniform[0], spec.uniform[1] - spec.uniform[0])
    if spec.distribution:
        return spec.distribution.cut_off(parameter.least, parameter.most)
    assert spec.normal
    mean, sd = spec.normal
    low, high = (parameter.least - mean) / sd, (parameter.most - mean) / sd
    if low < -_NEGLIGIBLE_TAIL and high > _NEGLIGIBLE_TAIL:
        return SimplePrior("norm", mean, sd)
    return scipy.stats.truncnorm(low, high, mean, sd)


def describe_prior(spec: ParameterSpec, parameter: Parameter, is_default: bool) -> str:
    if spec.uniform:
        text = f"uniform from {spec.uniform[0]:g} to {spec.uniform[1]:g}"
        return f"{text} (default)" if is_default else text
    if spec.distribution:
        low, high = distribution_of(spec, parameter).interval(0.68)
        return f"{spec.distribution.name}, 68% from {low:.4g} to {high:.4g}"
    assert spec.normal
    ends = {"above": parameter.least, "below": parameter.most}
    cut = "".join(f", {word} {end:g}" for word, end in ends.items() if math.isfinite(end))
    return f"normal {spec.normal[0]:g} ± {spec.normal[1]:g}{cut}"


def range_problem(spec: ParameterSpec, parameter: Parameter) -> str | None:
    """Why this value or prior cannot be the parameter's, if it cannot."""
    if spec.formula:
        return None
    if spec.free:
        return None if parameter.prior else "has no default prior; give { uniform = [low, high] }"
    if spec.distribution:
        if spec.distribution.share_within(parameter.least, parameter.most) >= _LEAST_SHARE_WITHIN:
            return None
        return (
            f"most of its prior lies outside its physical range, {parameter.least:g} to "
            f"{parameter.most:g}"
        )
    if spec.uniform:
        low, high = spec.uniform
    else:
        low = high = spec.normal[0] if spec.normal else spec.fixed or 0.0
    if low < parameter.least:
        return f"cannot be below {parameter.least:g}"
    if high > parameter.most:
        return f"cannot be above {parameter.most:g}"
    return None
