"""Hidden, reproducible shifts of the cosmological parameters."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Self

import numpy as np

from abcsn.errors import InputError
from abcsn.io.fitres import is_mock
from abcsn.posterior import Posterior
from abcsn.study.ensemble import Ensemble
from abcsn.study.parameters import base_name
from abcsn.study.probes import MEASURED

# Each shift is uniform within this reach, several times the error of today's surveys.
REACH = {"Om": 0.1, "w": 0.3, "wa": 1.0, "Ok": 0.1, "H0": 5.0, "rd_h": 5.0, "M": 0.15}


@dataclass(frozen=True)
class Blinding:
    offsets: dict[str, float] = field(repr=False)

    @classmethod
    def of(cls, ensemble: Ensemble, data_hashes: Iterable[str]) -> Self:
        """The secret is the study's phrase, or else its data."""
        setting, inferred = ensemble.spec.blind, ensemble.parameters.inferred
        secret = setting if isinstance(setting, str) else "".join(sorted(set(data_hashes)))
        # Where H0 is measured, M would give it away.
        bases = REACH.keys() - (set() if "H0" in inferred else {"M"}) if setting else set()
        names = [name for name in inferred if base_name(name) in bases]
        return cls({n: _offset(secret + _foreknowledge(ensemble, n), base_name(n)) for n in names})

    def hide(self, posterior: Posterior) -> Posterior:
        hidden = tuple(name for name in posterior.names if name in self.offsets)
        # Beside shifted samples, a prior's ends would mislead, and shifted they would tell.
        ranges = {name: ends for name, ends in posterior.ranges.items() if name not in hidden}
        posterior = replace(self._shifted(posterior, 1), blinded=hidden, ranges=ranges)
        # How far a direct measurement is from its prediction says where the posterior lies.
        kept = [not name.startswith(MEASURED) for name in posterior.summary_names]
        if not hidden or all(kept):
            return posterior
        return replace(
            posterior,
            summary_names=tuple(compress(posterior.summary_names, kept)),
            observed=posterior.observed[kept],
            predictive=posterior.predictive[:, kept],
            pulls=dict(compress(posterior.pulls.items(), kept)),
        )

    def reveal(self, posterior: Posterior) -> Posterior:
        """For abcsn's own use, where an answer needs the true values but does not show them."""
        if not self.offsets.keys() >= set(posterior.blinded):
            raise InputError("the posterior is blinded, but this study is not")
        return self._shifted(posterior, -1) if posterior.blinded else posterior

    def _shifted(self, posterior: Posterior, sign: int) -> Posterior:
        shifts = {name: sign * self.offsets.get(name, 0.0) for name in posterior.names}
        row, particles = np.array(list(shifts.values())), posterior.particles
        return replace(
            posterior,
            samples=posterior.samples + row,
            particles=particles + row if particles.size else particles,
            populations=tuple(
                replace(own, particles=own.particles + row) for own in posterior.populations
            ),
            best_fit={name: value + shifts[name] for name, value in posterior.best_fit.items()},
        )


def _foreknowledge(ensemble: Ensemble, name: str) -> str:
    """An answer known beforehand shows its offset, so no other study may share that one."""
    known: list[object] = [p.mean for p in ensemble.spec.probe if name in p.quantities]
    known += filter(None, [ensemble.parameters.specs[name].normal])
    tables = [own.observations.data.table for own in ensemble.surveys if own.observations]
    known += ["mock"] * any(is_mock(table) for table in tables)
    return "".join(map(str, known))


def _offset(secret: str, name: str) -> float:
    """From a hash alone, so that no release of any library changes it."""
    digest = hashlib.sha256(f"{name}:{secret}".encode()).digest()
    return REACH[name] * (int.from_bytes(digest[:8]) / 2**63 - 1)
