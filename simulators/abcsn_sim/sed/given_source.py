"""An sncosmo source that a user passed from Python, known by its content."""

import hashlib
from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from abcsn_sim.arrays import Floats
from abcsn_sim.errors import ModelError
from abcsn_sim.sed.lazy import sncosmo
from abcsn_sim.sed.rest_waves import WAVE_LIMITS

# Finer than the flux tables resolve, so a change that could move a result changes the digest.
_PHASE_STEP, _LOG_WAVE_STEP = 0.5, 1e-3
_PHASE_LIMITS = (-200.0, 500.0)  # days; a source may claim to last for ever
_NUDGE = 0.05  # the share of its value by which each parameter is moved, to see what it does


@dataclass(frozen=True)
class GivenSource:
    source: Any
    name: str  # for messages, and for the headers of the files that it makes
    digest: str  # stands for it in a run's identity

    @classmethod
    def of(cls, source: Any) -> Self:
        """A copy, so that later changes to the user's parameters do not reach the study."""
        name = str(getattr(source, "name", None) or type(source).__name__)
        digest = hashlib.sha256()
        try:
            source = copy(source)
            with np.errstate(all="ignore"):
                for values in _contents(source):
                    # Single precision rounds away the last bits, which differ between machines.
                    digest.update(np.nan_to_num(np.asarray(values, "<f4")).tobytes())
        except Exception as error:  # a user's source may raise anything
            raise ModelError(f"'{name}' cannot give its flux: {error}") from error
        source.name, source.version = name, getattr(source, "version", None)
        return cls(source, name, digest.hexdigest())


def _contents(source: Any) -> Iterator[Floats]:
    first, last = np.clip([source.minphase(), source.maxphase()], *_PHASE_LIMITS)
    bluest, reddest = np.clip([source.minwave(), source.maxwave()], *WAVE_LIMITS)
    phases = np.linspace(first, last, 2 + int((last - first) / _PHASE_STEP))
    waves = np.geomspace(bluest, reddest, 2 + int(np.log(reddest / bluest) / _LOG_WAVE_STEP))
    yield from (phases, waves, source.parameters, source.flux(phases, waves))
    for name in source.param_names[1:]:  # sncosmo puts the amplitude first
        nudged = copy(source)
        nudged[name] += _NUDGE * (abs(source[name]) or 1.0)
        yield nudged.flux(phases, waves)
    if isinstance(source, sncosmo.SALT2Source):
        yield source._colordisp(waves)
        yield from (source._model[name](phases, waves) for name in sorted(source._model))
