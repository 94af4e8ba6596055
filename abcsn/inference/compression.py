"""Summaries learned from simulations: estimates of the parameters (Fearnhead & Prangle 2012)."""

import warnings
from collections.abc import Callable

import numpy as np

from abcsn.inference.history import Simulations
from abcsn.posterior import Floats

Transform = Callable[[Floats], Floats]

_MAX_TRAINING = 30_000
_MIN_NETWORK_TRAINING = 200  # with fewer simulations, a linear fit stands in for the network
_MAX_INPUT = 50.0  # interquartile ranges; one wild summary must not decide a fit


def as_given(summaries: Floats) -> Floats:
    return summaries


def learn_summaries(kind: str, training: Simulations, rng: np.random.Generator) -> Transform:
    """A function from summaries [n, k] to new ones.

    `kind` is "given" (the same k), "compressed" (d linear estimates of the parameters) or "learned"
    (a neural network's 2d estimates of the parameters and their squares).
    """
    if kind == "given" or not training.can_be_emulated:
        return as_given
    training = training.thinned(_MAX_TRAINING)
    low, centre, high = np.percentile(training.summaries, [25, 50, 75], axis=0)
    scale = np.where(high > low, high - low, training.summaries.std(axis=0))
    scale[scale == 0] = np.inf

    def standardised(summaries: Floats) -> Floats:
        return np.asarray(np.clip((summaries - centre) / scale, -_MAX_INPUT, _MAX_INPUT))

    inputs = standardised(training.summaries)
    targets = (training.points - training.points.mean(axis=0)) / training.points.std(axis=0)
    if kind == "learned" and len(training) >= _MIN_NETWORK_TRAINING:
        predict = _network(inputs, targets, rng)
    else:
        predict = _linear_fit(inputs, targets)

    def transform(summaries: Floats) -> Floats:
        failed = ~np.isfinite(summaries[:, :1])
        return np.where(failed, np.nan, predict(standardised(np.nan_to_num(summaries))))

    return transform


def _linear_fit(inputs: Floats, targets: Floats) -> Transform:
    slopes = np.linalg.lstsq(inputs - inputs.mean(axis=0), targets, rcond=1e-10)[0]
    return lambda values: values @ slopes


def _network(inputs: Floats, targets: Floats, rng: np.random.Generator) -> Transform:
    # scikit-learn is slow to import, and most runs do without it.
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPRegressor

    # Squares tell mirror modes apart from their common mean.
    squares = (targets**2 - 1) / np.maximum((targets**2).std(axis=0), 1.0)
    network = MLPRegressor(
        hidden_layer_sizes=(64, 64),
        learning_rate_init=3e-3,
        early_stopping=True,
        random_state=int(rng.integers(2**31)),
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        network.fit(inputs, np.hstack([targets, squares]))
    return lambda values: np.asarray(network.predict(values))
