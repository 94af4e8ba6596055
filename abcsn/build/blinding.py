"""Blinding: the model's predictions are shifted by a hidden cosmology, and the data left alone.

The model gains the difference between a fiducial universe and a hidden one, so data from the first
are fitted by the second (after Muir et al. 2020). Priors, best fits and stored simulations are then
all in the blinded parameters, and none of them shows the offset.
"""

import gzip
import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import compress
from typing import Any, Self

import numpy as np

from abcsn.build.ensemble import Ensemble
from abcsn.build.parameters import base_name
from abcsn.build.surveys import LoadedSurvey
from abcsn.inference.verdict import with_misfit
from abcsn.io.fitres import is_mock
from abcsn.likelihood.probes import Predict, Probe
from abcsn.likelihood.term import Values
from abcsn.posterior import Posterior
from abcsn_sim.arrays import Floats
from abcsn_sim.model.cosmology import COSMOLOGY_PARAMETERS, HiddenCosmology

# Each offset is uniform within this reach, several times the error of today's surveys.
REACH = {"Om": 0.1, "w": 0.3, "wa": 1.0, "Ok": 0.1, "H0": 5.0, "rd_h": 5.0, "M": 0.15}
# BAO and the CMB measure far better. Larger offsets would spoil their fit, and w + wa above zero
# would leave the hidden universe no era of matter.
REACH_WITH_RULERS = REACH | {"Om": 0.03, "w": 0.15, "wa": 0.5, "Ok": 0.01, "H0": 3.0, "rd_h": 3.0}

# Simulated light curves, ours or SNANA's, text or FITS, name their truth in the header.
_TRUE_MAGNITUDE, _HEADER_BYTES = re.compile(rb"SIM_(SALT2)?mB"), 100_000


@dataclass(frozen=True)
class Blinding:
    offsets: dict[str, float] = field(repr=False)  # by inferred parameter

    @classmethod
    def of(cls, ensemble: Ensemble, data_hashes: Iterable[str]) -> Self:
        """The secret is the study's phrase, or else its data."""
        setting, priors = ensemble.spec.blind, ensemble.parameters.priors
        if not setting:
            return cls({})
        secret = setting if isinstance(setting, str) else "".join(sorted(set(data_hashes)))
        secret += _foreknowledge(ensemble)
        has_rulers = any(probe.kind != "gaussian" for probe in ensemble.spec.probe)
        usual, names = REACH_WITH_RULERS if has_rulers else REACH, _hidden_names(ensemble)
        offsets = {}
        for name in names:
            # An offset wider than the prior would carry the answer out of it.
            base = base_name(name)
            widths = [float(priors[other].std()) for other in names if base_name(other) == base]
            offsets[name] = _offset(secret, base, min(usual[base], *widths))
        return cls(offsets)

    @property
    def fingerprint(self) -> str:
        """Tells one hidden cosmology from another, and shows neither. Empty if none is hidden."""
        if not self.offsets:
            return ""
        listed = sorted((name, f"{offset:.9g}") for name, offset in self.offsets.items())
        return hashlib.sha256(repr(listed).encode()).hexdigest()[:16]

    def applied_to(self, ensemble: Ensemble) -> Ensemble:
        """The same study, with the hidden cosmology in every survey's distances and every probe."""
        if not self.offsets:
            return ensemble
        parameters = ensemble.parameters
        fiducial = {name: parameters[name].usual for name in parameters.specs} | parameters.fixed
        hidden = {name: value + self.offsets.get(name, 0.0) for name, value in fiducial.items()}
        cosmology = HiddenCosmology(
            fiducial={name: fiducial[name] for name in COSMOLOGY_PARAMETERS},
            hidden={name: hidden[name] for name in COSMOLOGY_PARAMETERS},
            magnitude=next((v for name, v in self.offsets.items() if base_name(name) == "M"), 0.0),
        )
        probes = []
        for probe, spec in zip(ensemble.probes, ensemble.spec.probe, strict=True):
            is_distance = np.array([name not in fiducial for name in spec.quantities] or [True])
            probes.append(_blinded_probe(probe, is_distance, fiducial, hidden))
        surveys = [_blinded_survey(survey, cosmology) for survey in ensemble.surveys]
        return replace(ensemble, surveys=surveys, probes=probes)


def without_probe_checks(posterior: Posterior, probes: Iterable[Probe]) -> Posterior:
    """A probe's data are public, so its pull would show where the supernovae truly lie.

    The study's misfit test leaves probes out itself. This is for a run that it did not reach.
    """
    names = {name for probe in probes for name in probe.names}
    kept = [name not in names for name in posterior.summary_names]
    if all(kept):
        return posterior
    if posterior.misfit_p is not None:
        posterior = with_misfit(posterior, posterior.misfit_p, finding="")
    return replace(
        posterior,
        summary_names=tuple(compress(posterior.summary_names, kept)),
        observed=posterior.observed[kept],
        predictive=posterior.predictive[:, kept],
        pulls={name: pull for name, pull in posterior.pulls.items() if name not in names},
    )


def _hidden_names(ensemble: Ensemble) -> list[str]:
    parameters = ensemble.parameters
    # Where H0 is measured, M would give it away. One offset in μ moves every survey's M alike.
    hides_M = "H0" in parameters.inferred and "M" not in map(base_name, parameters.fixed)
    bases = REACH.keys() if hides_M else REACH.keys() - {"M"}
    return [name for name in parameters.inferred if base_name(name) in bases]


def _foreknowledge(ensemble: Ensemble) -> str:
    """An answer known beforehand shows its offset, so no other study may share that one."""
    known: list[object] = []
    if ensemble.probes:
        known += sorted(probe.observed.tolist() for probe in ensemble.probes)
        known += [bool(ensemble.surveys), sorted(set(ensemble.parameters.inferred) & REACH.keys())]
    if any(map(_has_mock_data, ensemble.surveys)):
        known.append("mock")
    return repr(known)


def _has_mock_data(survey: LoadedSurvey) -> bool:
    observations = survey.observations
    if observations is None:
        return False
    if observations.fits is None:
        return is_mock(observations.data.table)
    for path in observations.fits.curves.files[:1]:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            return bool(_TRUE_MAGNITUDE.search(file.read(_HEADER_BYTES)))
    return False


def _offset(secret: str, name: str, reach: float) -> float:
    """From a hash alone, so that no release of any library changes it."""
    digest = hashlib.sha256(f"{name}:{reach:.6g}:{secret}".encode()).digest()
    return reach * (int.from_bytes(digest[:8]) / 2**63 - 1)


def _blinded_survey(survey: LoadedSurvey, cosmology: HiddenCosmology) -> LoadedSurvey:
    simulator = survey.simulator
    if simulator:
        simulator = replace(simulator, sample=replace(simulator.sample, hidden=cosmology))
    return replace(survey, sample=replace(survey.sample, hidden=cosmology), simulator=simulator)


def _blinded_probe(
    probe: Probe, is_distance: np.ndarray, fiducial: dict[str, float], hidden: dict[str, float]
) -> Probe:
    """A distance is scaled, as Δμ scales a supernova's. A parameter itself is shifted."""
    both = {name: np.array([fiducial[name], hidden[name]]) for name in fiducial}
    at_fiducial, at_hidden = probe.predict(both, np)
    scale = np.divide(at_fiducial, at_hidden, out=np.ones(len(at_hidden)), where=is_distance)
    shift = at_fiducial - scale * at_hidden
    return replace(probe, predict=partial(_shifted, probe.predict, scale, shift))


def _shifted(predict: Predict, scale: Floats, shift: Floats, values: Values, xp: Any) -> Any:
    return predict(values, xp) * scale + shift
