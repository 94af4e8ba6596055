"""The names that choose a population."""

from abcsn_sim.model.model import Bounds as Bounds
from abcsn_sim.model.model import Model
from abcsn_sim.model.sample import Parameters, Sample

DUST_PARAMETERS = ("ebv_tau", "rv_mean", "rv_sigma")
CONTAMINATION_PARAMETERS = ("contamination", "contamination_offset", "contamination_sigma")


def is_gaussian(sample: Sample, parameters: Parameters, bounds: Bounds) -> bool:
    return Model(bounds=bounds).is_gaussian(sample, parameters)
