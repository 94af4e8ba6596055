"""The Tripp relation that a classical analysis would use for one survey's population."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from abcsn_sim.arrays import Floats, new_keys
from abcsn_sim.errors import ModelError
from abcsn_sim.levels.catalogue import perfect_survey
from abcsn_sim.levels.survey import ONE_TRY_EACH
from abcsn_sim.model.model import Model
from abcsn_sim.model.sample import Parameters, Sample
from abcsn_sim.model.tripp import TrippRelation

_CONTAMINATIONS = ("contamination", "contamination_massive")
_DECIMALS = 10  # so that rounding errors leave a stated M as it was written


@dataclass(frozen=True)
class Standardisation:
    """μ = mB − M + α·x1 − β·c − γ·(host step), beside the survey's offset.

    Where formulas or the kind of host change these from one supernova to the next, they are means.
    """

    M: float
    alpha: float
    beta: float
    gamma: float
    M_from_formulas: float = 0.0  # the parts of M and γ that are such means
    gamma_from_formulas: float = 0.0

    @classmethod
    def of(
        cls, model: Model, values: Parameters, sample: Sample, rng: np.random.Generator
    ) -> tuple[Self, float]:
        """The slopes and scatter of the population itself, with no errors and no selection.

        They are the model's own, unless dust makes the relation another one. Then they are fitted
        to one supernova drawn for each of `sample`.
        """
        model.check_finite(replace(sample, redshift_error=0.0), values)
        relation = TrippRelation.of(model, sample, values)
        M, gamma = _stated_magnitudes(values)
        varying = relation.standard - model.offset(sample, values) - M - gamma * sample.host_step
        by_host = np.column_stack([np.ones(len(sample)), sample.host_step])
        means = np.linalg.lstsq(by_host, varying.reshape(-1))[0].round(_DECIMALS) + 0.0
        from_formulas = float(means[0]), float(means[1])
        M, gamma = M + from_formulas[0], gamma + from_formulas[1]
        if not model.has("ebv_tau", values):
            alpha, beta, scatter = (
                float(np.mean(value))
                for value in (relation.alpha, relation.beta, relation.sigma_int)
            )
            return cls(M, alpha, beta, gamma, *from_formulas), scatter
        mB, x1, c = unselected_fits(model, values, sample, rng)
        excess = (mB - model.modulus(sample, values) - relation.standard)[0]
        drawn = np.isfinite(mB)
        terms = np.column_stack([np.ones(len(sample)), -x1, c, sample.host_step])[drawn]
        slopes = np.linalg.lstsq(terms, excess[drawn])[0]
        dimming, alpha, beta, step = map(float, slopes)
        scatter = float(np.std(excess[drawn] - terms @ slopes))
        return cls(M + dimming, alpha, beta, gamma + step, *from_formulas), scatter

    def relation(
        self, scatter: float, model: Model, values: Parameters, sample: Sample
    ) -> TrippRelation:
        """For these supernovae, with each one's own value of any formula."""
        relation = TrippRelation.of(model, sample, values)
        if not model.has("ebv_tau", values):
            return relation
        M, gamma = _stated_magnitudes(values)
        M, gamma = M + self.M_from_formulas, gamma + self.gamma_from_formulas
        from_dust = (self.M - M) + (self.gamma - gamma) * sample.host_step
        return relation._replace(
            standard=relation.standard + from_dust,
            alpha=self.alpha,
            beta=self.beta,
            sigma_int=scatter,
        )


def _stated_magnitudes(values: Parameters) -> tuple[float, float]:
    """M and γ, with zero for one that is a formula."""
    M, gamma = (float(values[name][0]) if name in values else 0.0 for name in ("M", "gamma"))
    return M, gamma


def unselected_fits(
    model: Model, values: Parameters, sample: Sample, rng: np.random.Generator
) -> Floats:
    """[mB, x1 or c, supernova] of Type Ia supernovae as they are, behind their hosts' dust.

    It holds NaN for one that could not be drawn within the population's ranges.
    """
    exact = replace(sample, redshift_error=0.0, errors_hold_scatter=True)
    only_ia = {
        **values,
        **{name: np.zeros(1) for name in _CONTAMINATIONS if model.has(name, values)},
    }
    found = perfect_survey(exact, model).simulate(only_ia, new_keys(rng, 1), ONE_TRY_EACH).catalogue
    if not found.kept.any():
        raise ModelError("the population lies outside its x1_range or c_range")
    return np.asarray(found.fits[0], dtype=float)
