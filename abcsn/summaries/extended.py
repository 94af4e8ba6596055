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
from abcsn_sim.catalogue import Catalogue
from abcsn_sim.device import Device
from abcsn_sim.kernels import summary_terms as passes
from abcsn_sim.model.sample import Sample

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
    basis: Floats  # [supernova, column]: each group's contrast, then 1 and polynomials in z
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
        polynomials = moments.regressors[:, : min(_CORE_TERMS, moments.mean_terms)]
        basis = np.hstack([contrasts - contrasts.mean(axis=0), polynomials])
        return cls(moments, basis / np.float32(len(owner)), list(groups))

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
        return int(self.basis.shape[1]) - len(self.group_names)

    def __call__(self, catalogue: Catalogue) -> Floats:
        return self.features(self.moments.detrend(catalogue, with_pulls=True), catalogue.device)

    def features(self, detrended: Detrended, device: Device) -> Floats:
        moments, batch, groups = self.moments, len(detrended.trends), len(self.group_names)
        variances, roots = np.split(detrended.means[:, passes.SQUARES :, 0], 2, axis=1)
        scales = np.hstack([variances**-0.5, 1 / roots])
        terms = device.terms(
            passes.SHAPE, passes.SHAPE_ROWS, detrended.scored, moments.known, scales
        )
        means = device.sums(terms, passes.SHAPE_ROWS, self.basis)
        by_group = means[:, : len(_OF_GROUPS + _OF_BOTH), :groups].swapaxes(1, 2)
        parts = (
            moments.features(detrended),
            means[:, len(_OF_GROUPS) : -1, groups],
            means[:, -1, groups:],
            detrended.trends[:, 1:, moments.mean_terms :].reshape(batch, -1),
            # The means by host are among the trends, so the residuals have none.
            by_group.reshape(batch, -1)[:, 3 * self._by_host :],
        )
        return np.hstack(parts)
