"""A study's limits. A nuisance parameter that is merely weak leaves the verdict as it is."""

from dataclasses import replace

import numpy as np

from abcsn.inference.verdict import with_limits
from abcsn.parameters import ParameterSet
from abcsn.posterior import Posterior

_LEAST_WIDTH = 0.5  # of the prior's; data that push a parameter against an edge leave it narrower
_MOST_CORRELATION = 0.3  # so a shift of 1σ in the nuisance moves the cosmology by at most 0.3σ


def with_study_limits(posterior: Posterior, parameters: ParameterSet) -> Posterior:
    """Rich models often have weak parameters, and an alarm for each would come to be ignored."""
    limited = with_limits(posterior, parameters.physical)
    weak = tuple(name for name in limited.limits if _is_weak(name, posterior, parameters))
    if not weak:
        return limited
    excused = {name: posterior.ranges[name] for name in weak}
    warnings = with_limits(posterior, {**parameters.physical, **excused}).warnings
    return replace(limited, warnings=warnings, weak_nuisances=weak)


def _is_weak(name: str, posterior: Posterior, parameters: ParameterSet) -> bool:
    """A stated prior is never excused: it may be wide in the posterior only by being narrow."""
    columns = dict(zip(posterior.names, posterior.samples.T, strict=True))
    cosmology = [columns[other] for other in parameters.cosmological & columns.keys()]
    if name in parameters.cosmological or name not in parameters.defaulted or not cosmology:
        return False
    if columns[name].std() < _LEAST_WIDTH * parameters.priors[name].std():
        return False
    return bool(np.abs(np.corrcoef(columns[name], cosmology)[0, 1:]).max() < _MOST_CORRELATION)
