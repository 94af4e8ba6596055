"""Hidden, reproducible shifts of the cosmological parameters."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from abcsn.errors import InputError
from abcsn.posterior import Posterior
from abcsn.study.parameters import base_name

# Each shift is uniform within this reach, several times the error of today's surveys.
REACH = {"Om": 0.1, "w": 0.3, "wa": 1.0, "Ok": 0.1, "H0": 5.0, "rd_h": 5.0, "M": 0.15}


@dataclass(frozen=True)
class Blinding:
    offsets: dict[str, float] = field(repr=False)

    @classmethod
    def of(cls, setting: bool | str, inferred: list[str], data_hashes: Iterable[str]) -> Self:
        """The secret is the study's phrase, or else its data."""
        secret = setting if isinstance(setting, str) else "".join(sorted(set(data_hashes)))
        # Where H0 is measured, M would give it away.
        bases = REACH.keys() - (set() if "H0" in inferred else {"M"}) if setting else set()
        return cls({n: _offset(secret, base_name(n)) for n in inferred if base_name(n) in bases})

    def hide(self, posterior: Posterior) -> Posterior:
        hidden = tuple(name for name in posterior.names if name in self.offsets)
        # Beside shifted samples, a prior's ends would mislead, and shifted they would tell.
        ranges = {name: ends for name, ends in posterior.ranges.items() if name not in hidden}
        return replace(self._shifted(posterior, 1), blinded=hidden, ranges=ranges)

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


def _offset(secret: str, name: str) -> float:
    """From a hash alone, so that no release of any library changes it."""
    digest = hashlib.sha256(f"{name}:{secret}".encode()).digest()
    return REACH[name] * (int.from_bytes(digest[:8]) / 2**63 - 1)
