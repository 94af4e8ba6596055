"""Which bits of PHOTFLAG mark bad epochs, where no mask says.

Each survey gives the bits its own meanings, and some mark detections. So a bit is rejected only if
the fits show that its epochs disagree with the rest of their light curves.
"""

from collections.abc import Callable

import numpy as np

from abcsn.io.light_curves import LightCurveSet
from abcsn.io.light_curves.bad_epochs import bits_in
from abcsn_sim.arrays import Bools, Floats
from abcsn_sim.catalogue import Catalogue

Refit = Callable[[LightCurveSet], Catalogue]

_BAD_CHI2 = 9.0  # for each flagged epoch: 3σ, where sound epochs give about 1
_MOST_CHI2 = 50.0  # that one light curve counts for, so that one odd supernova condemns no bit
_DETECTED_SNR = 5.0
_CURVES_TRIED = 200  # for each bit


def misfitting_epochs(curves: LightCurveSet, refit: Refit) -> tuple[Bools, dict[str, int]]:
    """The rows to reject, and the mask that does so for each survey that has any."""
    flag = curves.flag_bits
    rejected, masks = np.zeros(len(flag), bool), {}
    for survey in np.unique(curves.survey[curves.owner[flag != 0]]).tolist():
        objects = curves.survey == survey
        if mask := _bad_bits(curves.subset(objects), refit):
            rejected |= objects[curves.owner] & (flag & mask != 0)
            masks[survey] = mask
    return rejected, masks


def _bad_bits(curves: LightCurveSet, refit: Refit) -> int:
    """The worst bit goes first, since a harmless one may be set on the same epochs."""
    detected = curves.flag_bits[curves.flux > _DETECTED_SNR * curves.flux_error]
    # Without a bit that most detections have, too little is left to judge it by.
    bits = [
        bit
        for bit in bits_in(curves.flag_bits)
        if np.count_nonzero(detected & bit) <= len(detected) / 2
    ]
    mask = 0
    while bits:
        misfits = {}
        for bit in bits:
            added = _added_chi2(curves, bit, sum(bits), refit)
            if len(added) and added.clip(0, _MOST_CHI2).mean() > _BAD_CHI2:
                misfits[bit] = added.mean()
        if not misfits:
            break
        worst = max(misfits, key=misfits.__getitem__)
        mask |= worst
        bits.remove(worst)
        curves = curves.subset(np.ones(len(curves), bool), curves.flag_bits & worst == 0)
    return mask


def _added_chi2(curves: LightCurveSet, bit: int, doubtful: int, refit: Refit) -> Floats:
    """By light curve, the χ² that an epoch with this bit adds, over that of an unflagged one."""
    flagged = np.unique(curves.owner[curves.flag_bits & bit != 0])[:_CURVES_TRIED]
    if not len(flagged):
        return np.empty(0)
    curves = curves.subset(np.isin(np.arange(len(curves)), flagged))
    every = np.ones(len(curves), bool)

    def chi2_and_dof(left_out: int) -> tuple[Floats, Floats]:
        fits = refit(curves.subset(every, curves.flag_bits & left_out == 0))
        return fits["chi2"][0], fits["ndof"][0]

    chi2, dof = chi2_and_dof(0)
    chi2_without, dof_without = chi2_and_dof(bit)
    chi2_clean, dof_clean = chi2_and_dof(doubtful)
    usual = np.fmin(
        chi2_without / np.maximum(dof_without, 1), chi2_clean / np.maximum(dof_clean, 1)
    )
    added = (chi2 - chi2_without) / np.maximum(dof - dof_without, 1) / np.maximum(usual, 1)
    # A failed fit is NaN. One that fails only with the flagged epochs counts against them.
    added = np.where(np.isnan(chi2), _MOST_CHI2, added)
    # Flagged epochs outside the fitted phases and bands say nothing.
    telling = (dof_without > 0) & ((dof != dof_without) | (added > 1))
    return np.asarray(added[telling])
