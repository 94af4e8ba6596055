"""The distance level: moduli at the observed redshifts, with their full covariance."""

from dataclasses import dataclass

from abcsn_sim.arrays import Floats, Keys
from abcsn_sim.sample import Parameters, Sample, normal_rows


@dataclass(frozen=True)
class HubbleDiagram:
    sample: Sample
    error: Floats  # independent errors, beside the sample's systematics

    def simulate(self, parameters: Parameters, keys: Keys) -> Floats:
        """Measured μ[simulation, supernova]."""
        noise = self.error * normal_rows(keys, len(self.sample), stream=1)
        return self.sample.modulus(parameters) + noise + self.sample.correlated_offsets(keys)
