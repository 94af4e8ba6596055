"""Noise whose shape depends on the parameters: a mixture density network (Bishop 1994).

scikit-learn's networks take no likelihood as their loss, so this small one is trained here. It has
two hidden layers of x·sigmoid(x) units. For each Gaussian component it puts out a share, a mean and
a triangular factor of the inverse covariance.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from abcsn.posterior import Floats, resample

_WIDTH = 64  # units in each hidden layer
_MAX_INPUT = 6.0  # standard deviations; the network is not extrapolated farther
_MAX_LOG_SCALE = 6.0  # keeps a component from collapsing onto one simulation
# By default there are as many components as hold this many elements of means and covariances.
_MIXTURE_NUMBERS = 48
_MIN_COMPONENTS, _MAX_COMPONENTS = 2, 10

_BATCH = 256
_EPOCHS = 120
_MIN_STEPS = 1200
QUICK_STEPS = 500  # the most for a network that only guides a proposal
FULL_STEPS = 6000  # the most for one that gives an answer
# The learning rate rises over the first steps, and falls linearly to zero.
_LEARNING_RATE = 5e-3
_WARM_UP_STEPS = 50
_WEIGHT_DECAY = 0.02
_MAX_GRADIENT_NORM = 2.0
# The share of each running mean that one step replaces.
_GRADIENT_UPDATE = 0.1  # Adam's 1 − β₁
_SQUARED_GRADIENT_UPDATE = 0.01  # Adam's 1 − β₂
_AVERAGE_UPDATE = 0.02
# Training stops after this many checks on held-out simulations have brought no improvement.
_STEPS_PER_CHECK = 100
_PATIENCE = 8
_MIN_LOG_DENSITY = -100  # so that one held-out outlier does not decide


class Components(NamedTuple):
    """One Gaussian mixture for each of n points.

    Under each component, scale × (I + shear)(x − mean) is a standard normal.
    """

    log_share: Floats  # [n, component]
    mean: Floats  # [n, component, size]
    log_scale: Floats  # [n, component, size]; a scale is the inverse of a width
    shear: Floats  # [n, component, size, size], strictly lower triangular

    def standardise(self, values: Floats) -> Floats:
        """`values` [n, size] in the units of each component, as [n, component, size]."""
        offset = values[:, None, :] - self.mean
        return np.asarray(
            np.exp(self.log_scale) * (offset + np.einsum("nkij,nkj->nki", self.shear, offset))
        )

    def log_parts(self, standardised: Floats) -> Floats:
        """ln(share × density) [n, component], without the Gaussian's factor of 2π."""
        return np.asarray(self.log_share + (self.log_scale - 0.5 * standardised**2).sum(axis=2))


@dataclass(frozen=True)
class NoiseModel:
    centre: Floats  # [d], of the training points
    scale: Floats  # [d]
    layers: list[Floats]  # weights and biases, in turn
    size: int  # of the noise vector

    def components(self, points: Floats) -> Components:
        """The distribution of the noise at each of `points` [n, d]."""
        outputs = _forward(self.layers, self.inputs(points)).outputs
        return _unpack(outputs.astype(float), self.size)

    def inputs(self, points: Floats) -> Floats:
        scaled = np.clip((points - self.centre) / self.scale, -_MAX_INPUT, _MAX_INPUT)
        return np.asarray(scaled, np.float32)

    def log_density(self, points: Floats, noise: Floats) -> Floats:
        """ln p [n] of `noise` [n, size], on a scale where a unit Gaussian gives −|noise|²/2."""
        parts = self.components(points)
        return np.asarray(logsumexp(parts.log_parts(parts.standardise(noise)), axis=1))


def fit_noise(
    points: Floats,
    noise: Floats,
    held_out: np.ndarray,
    rng: np.random.Generator,
    components: int | None = None,
    most_steps: int = FULL_STEPS,
    weights: Floats | None = None,
) -> NoiseModel:
    """Learn the distribution of `noise` [n, size] given `points` [n, d], by maximum likelihood.

    The rows `held_out` [n] are not trained on. The network that fits them best is returned.
    """
    size = noise.shape[1]
    if not components:
        affordable = _MIXTURE_NUMBERS // (size * (size + 3) // 2)
        components = int(np.clip(affordable, _MIN_COMPONENTS, _MAX_COMPONENTS))
    layers = _initial_layers(points.shape[1], size, components, rng)
    model = NoiseModel(points.mean(axis=0), points.std(axis=0).clip(min=1e-300), layers, size)
    inputs, targets = model.inputs(points[~held_out]), noise[~held_out].astype(np.float32)
    weights = np.ones(len(noise)) if weights is None else weights
    steps = min(max(_EPOCHS * len(inputs) // _BATCH, _MIN_STEPS), most_steps)
    batches = resample(weights[~held_out], steps * _BATCH, rng).reshape(steps, _BATCH)
    optimiser = _Adam(layers)
    best, best_score, best_step = model, -np.inf, 0
    for step, rows in enumerate(batches, 1):
        rate = _LEARNING_RATE * min(step / _WARM_UP_STEPS, 1.0) * (1 - step / (steps + 1))
        optimiser.step(loss_gradients(layers, inputs[rows], targets[rows]), rate)
        if step % _STEPS_PER_CHECK == 0:
            candidate = replace(model, layers=[layer.copy() for layer in optimiser.averaged])
            densities = candidate.log_density(points[held_out], noise[held_out])
            score = float(np.maximum(densities, _MIN_LOG_DENSITY) @ weights[held_out])
            if score > best_score:
                best, best_score, best_step = candidate, score, step
            elif step - best_step >= max(_PATIENCE * _STEPS_PER_CHECK, best_step // 2):
                break
    return best


class _Adam:
    """Adam (Kingma & Ba 2015), with decoupled weight decay. It changes `layers` in place."""

    def __init__(self, layers: list[Floats]) -> None:
        self.layers = layers
        self.averaged = [layer.copy() for layer in layers]  # over recent steps, and so less noisy
        self._means = [np.zeros_like(layer) for layer in layers]  # of the gradients
        self._mean_squares = [np.zeros_like(layer) for layer in layers]

    def step(self, gradients: list[Floats], rate: float) -> None:
        norm = float(np.sqrt(sum(np.vdot(g, g) for g in gradients)) + 1e-12)
        shrinkage = min(1.0, _MAX_GRADIENT_NORM / norm)
        for layer, gradient, mean, mean_square, average in zip(
            self.layers, gradients, self._means, self._mean_squares, self.averaged, strict=True
        ):
            clipped = shrinkage * gradient
            mean += _GRADIENT_UPDATE * (clipped - mean)
            mean_square += _SQUARED_GRADIENT_UPDATE * (clipped**2 - mean_square)
            decay = _WEIGHT_DECAY if layer.ndim == 2 else 0.0  # biases do not decay
            layer -= rate * (mean / (np.sqrt(mean_square) + 1e-7) + decay * layer)
            average += _AVERAGE_UPDATE * (layer - average)


def _initial_layers(
    dimension: int, size: int, count: int, rng: np.random.Generator
) -> list[Floats]:
    start = np.zeros((count, 1 + 2 * size + size**2))  # the outputs' biases; see `_unpack`
    # Components that start alike stay alike, so each gets its own mean and scale.
    start[:, 1 : 1 + size] = rng.normal(0, 0.7 / size, (count, size))
    start[:, 1 + size : 1 + 2 * size] = np.linspace(-0.3, 2.0, count)[:, None] / size
    layers = [
        rng.normal(0, np.sqrt(2 / dimension), (dimension, _WIDTH)),
        rng.normal(0, 0.5, _WIDTH),
        rng.normal(0, np.sqrt(2 / _WIDTH), (_WIDTH, _WIDTH)),
        np.zeros(_WIDTH),
        np.zeros((_WIDTH, start.size)),
        start.ravel(),
    ]
    return [layer.astype(np.float32) for layer in layers]


class _Activations(NamedTuple):
    """Each hidden layer's values and their derivatives, and the network's outputs."""

    first: Floats
    first_slope: Floats
    second: Floats
    second_slope: Floats
    outputs: Floats


def _forward(layers: list[Floats], inputs: Floats) -> _Activations:
    first_weights, first_bias, second_weights, second_bias, output_weights, output_bias = layers
    first, first_slope = _activate(inputs @ first_weights + first_bias)
    second, second_slope = _activate(first @ second_weights + second_bias)
    outputs = second @ output_weights + output_bias
    return _Activations(first, first_slope, second, second_slope, outputs)


def _activate(summed: Floats) -> tuple[Floats, Floats]:
    """x·sigmoid(x), and its derivative."""
    sigmoid = 0.5 + 0.5 * np.tanh(0.5 * summed)
    values = summed * sigmoid
    return values, sigmoid + values * (1 - sigmoid)


def _unpack(outputs: Floats, size: int) -> Components:
    """Each component's outputs are, in order: its logit, mean, ln scale and shear."""
    blocks = outputs.reshape(len(outputs), -1, 1 + 2 * size + size**2)
    logits = blocks[:, :, 0] - blocks[:, :, 0].max(axis=1, keepdims=True)
    shear = blocks[:, :, 1 + 2 * size :].reshape(*blocks.shape[:2], size, size)
    return Components(
        logits - np.log(np.exp(logits).sum(axis=1, keepdims=True)),
        blocks[:, :, 1 : 1 + size],
        np.clip(blocks[:, :, 1 + size : 1 + 2 * size], -_MAX_LOG_SCALE, _MAX_LOG_SCALE),
        shear * np.tri(size, k=-1, dtype=outputs.dtype),
    )


def loss_gradients(layers: list[Floats], inputs: Floats, noise: Floats) -> list[Floats]:
    """The gradient of the mean of −ln p in each of `layers`, by backpropagation."""
    count, size = noise.shape
    _, _, second_weights, _, output_weights, _ = layers
    first, first_slope, second, second_slope, outputs = _forward(layers, inputs)
    parts = _unpack(outputs, size)
    standardised = parts.standardise(noise)
    # Each component's share of each simulation. The floor avoids denormal numbers, which are slow.
    share = np.maximum(softmax(parts.log_parts(standardised), axis=1), 1e-12)[:, :, None]
    pull = share * standardised * np.exp(parts.log_scale)

    # `by_x` is the derivative of the loss by x.
    by_logit = np.exp(parts.log_share)[:, :, None] - share
    by_mean = -pull - np.einsum("nkij,nki->nkj", parts.shear, pull)
    by_log_scale = share * (standardised**2 - 1)
    by_shear = pull[..., None] * (noise[:, None, :] - parts.mean)[:, :, None, :]
    by_shear = (by_shear * np.tri(size, k=-1, dtype=outputs.dtype)).reshape(count, -1, size**2)
    by_output = np.concatenate([by_logit, by_mean, by_log_scale, by_shear], axis=2)
    by_output = by_output.reshape(count, -1) / count
    by_second = (by_output @ output_weights.T) * second_slope
    by_first = (by_second @ second_weights.T) * first_slope
    gradients = []
    for layer_inputs, by_layer in ((inputs, by_first), (first, by_second), (second, by_output)):
        gradients += [layer_inputs.T @ by_layer, by_layer.sum(axis=0)]
    return gradients
