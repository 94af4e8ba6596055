"""The moments, and what they leave out: shapes, tails, and differences between hosts and surveys.

Each added feature is a mean of bounded functions of the standardised residuals, so that one wild
supernova cannot dominate it and its noise is close to Gaussian.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from abcsn.summaries.moments import Detrended, MomentSummary
from abcsn_sim.arrays import Floats
from abcsn_sim.sample import Sample

_FEWEST_IN_A_GROUP = 10
_CORE_TERMS = 3
_BY_HOST = "by host"

# What is compared between groups, and then what is also taken over the whole sample.
_OF_GROUPS = (
    *("mean Hubble residual", "mean x1", "mean c"),
    *("Hubble residual scatter", "x1 scatter", "c scatter"),
    *("Hubble residual against x1", "Hubble residual against c"),
)
_OF_BOTH = ("x1 skewness", "x1 kurtosis", "c skewness", "Hubble scatter against c")
_OF_ALL = (
    *("x1 fifth moment", "c kurtosis", "c fifth moment"),
    *("Hubble residual skewness", "Hubble residual kurtosis", "Hubble residual core"),
    *("Hubble residual against c²", "Hubble scatter against c²", "Hubble scatter against x1"),
)


@dataclass(frozen=True)
class ExtendedSummary:
    moments: MomentSummary
    groups: Floats  # [supernova, group]: each column's contrast, over the number of supernovae
    group_names: list[str]

    @classmethod
    def of(cls, moments: MomentSummary, samples: Mapping[str, Sample]) -> Self:
        sizes = [len(sample) for sample in samples.values()]
        owner = np.repeat(np.arange(len(sizes)), sizes)
        large = [i for i, size in enumerate(sizes) if size >= _FEWEST_IN_A_GROUP]
        groups = {f"in {list(samples)[i]}": owner == i for i in large[1:]}
        if moments.regressors.shape[1] > moments.mean_terms:
            groups = {_BY_HOST: moments.regressors[:, -1]} | groups
        contrasts = np.array(list(groups.values()), np.float32).reshape(-1, len(owner)).T
        return cls(moments, (contrasts - contrasts.mean(axis=0)) / len(owner), list(groups))

    @property
    def names(self) -> list[str]:
        names = [*self.moments.names, *_OF_BOTH, *_OF_ALL]
        names += [f"Hubble residual mode, order {k} in z" for k in range(self._core_terms)]
        names += ["x1 host step", "c host step"] * self._by_host
        split = [f"{n}, {group}" for group in self.group_names for n in _OF_GROUPS + _OF_BOTH]
        return names + split[3 * self._by_host :]

    @property
    def _by_host(self) -> bool:
        return self.group_names[:1] == [_BY_HOST]

    @property
    def _core_terms(self) -> int:
        return min(_CORE_TERMS, self.moments.mean_terms)

    def __call__(self, catalogue: Floats) -> Floats:
        detrended = self.moments.detrend(catalogue)
        batch, count = len(catalogue), len(self.groups)
        of_groups, of_both, of_all, mode = _terms(detrended)
        by_group = np.stack([term @ self.groups for term in of_groups + of_both], axis=2)
        parts = (
            self.moments.features(detrended),
            np.stack([term.mean(axis=1) for term in of_both + of_all], axis=1),
            mode @ self.moments.regressors[:, : self._core_terms] / count,
            detrended.trends[:, 1:, self.moments.mean_terms :].reshape(batch, -1),
            # The means by host are among the trends, so the residuals have none.
            by_group.reshape(batch, -1)[:, 3 * self._by_host :],
        )
        return np.hstack(parts)


def _terms(detrended: Detrended) -> tuple[list[Floats], list[Floats], list[Floats], Floats]:
    """Each supernova's part in _OF_GROUPS, _OF_BOTH, _OF_ALL and the mode's trend."""
    roots = np.sqrt(detrended.weights[:, :3])
    pulls = detrended.residuals * roots
    pulls[:, 0] = detrended.scores[:, 0] / roots[:, 0]  # what x1 and c do not explain
    squares = pulls * pulls
    variance = squares.mean(axis=2, keepdims=True)
    pulls /= np.sqrt(variance)
    squares /= variance
    # Hermite polynomials under a wide Gaussian; well-measured supernovae say most about shape.
    window = np.exp(squares * np.float32(-1 / 8))
    first, second = pulls * window, (squares - np.float32(0.8)) * window
    window *= roots / roots.mean(axis=2, keepdims=True)
    third = pulls * (squares - np.float32(2.4)) * window
    fourth = (squares * (squares - np.float32(4.8)) + np.float32(1.92)) * window
    fifth = (pulls * fourth - np.float32(3.2) * third)[:, 1:]
    (mu, x1, c), (mu2, x12, c2) = first.swapaxes(0, 1), second.swapaxes(0, 1)
    core = np.exp(-squares[:, 0])
    of_groups = [mu, x1, c, mu2, x12, c2, mu * x1, mu * c]
    of_both = [third[:, 1], fourth[:, 1], third[:, 2], mu2 * c]
    of_all = [fifth[:, 0], fourth[:, 2], fifth[:, 1], third[:, 0], fourth[:, 0], core * core]
    return of_groups, of_both, [*of_all, mu * c2, mu2 * c2, mu2 * x1], pulls[:, 0] * core
