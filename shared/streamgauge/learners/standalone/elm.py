"""A set of binary extreme learning machines (ELMs): fixed random hidden layers, least-squares outputs.

The published network has an output for each class, trained on 0 and 1. Least squares is linear in its
targets, so one output trained on -1 and 1 is exactly their difference, the margin.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamgauge.arrays import Bools, Floats, Ints
from streamgauge.kernel import inline, kernel, routine
from streamgauge.learners.common.one_hot import compute_input_offsets, get_category_input
from streamgauge.learners.common.scaling import MAX_ABS_VALUE, is_valid_value
from streamgauge.serialization import stored_as

Float32s = NDArray[np.float32]

_INPUTS_PER_CATEGORICAL = 32
_MIN_EIGENVALUE = 1e-5
_MAX_INPUT = 100.0


@stored_as("categorical", "starts", "centre", "scale")
class InputScaler(NamedTuple):
    """The one-hot layout and range scaling that map features to the inputs of a hidden layer."""

    categorical: Bools
    offsets: Ints
    centre: Floats
    scale: Floats


@stored_as("layers", "outputs", "inverses", "pending")
class ElmWeights(NamedTuple):
    """The hidden units of all networks are interleaved, so that one loop computes them all."""

    layers: Float32s  # [input, unit * network_count + network]; the last input is the bias
    outputs: Floats  # [unit * network_count + network]
    inverses: Floats  # [network, unit, unit]: the inverse of H'H, before the pending update
    pending: Floats  # [network, unit]: g, where g'g has yet to be subtracted from the inverse


def create_input_scaler(categorical: Bools) -> InputScaler:
    offsets = compute_input_offsets(categorical, _INPUTS_PER_CATEGORICAL)
    return InputScaler(categorical, offsets, np.zeros(len(categorical)), np.zeros(len(categorical)))


def fit_range(scaler: InputScaler, X: Floats) -> None:
    """Map each feature's range in `X` to [-1, 1], where the sigmoids do not saturate."""
    is_present = np.abs(X) <= MAX_ABS_VALUE
    low = X.min(axis=0, where=is_present, initial=MAX_ABS_VALUE)
    high = X.max(axis=0, where=is_present, initial=-MAX_ABS_VALUE)
    scaler.centre[:] = (low + high) / 2
    scaler.scale[:] = 2 / np.where(high - low > 1 / MAX_ABS_VALUE, high - low, 2)


def create_random_layers(scaler: InputScaler, unit_count: int, rng: np.random.Generator) -> Float32s:
    return rng.uniform(-1, 1, (scaler.offsets[-1] + 1, unit_count)).astype(np.float32)


def get_layer(networks: ElmWeights, network: int) -> Float32s:
    return networks.layers[:, network :: len(networks.pending)].copy()


def compute_hidden_rows(scaler: InputScaler, layer: Float32s, X: Floats) -> Floats:
    hidden = np.empty((len(X), layer.shape[1]), np.float32)
    _compute_hidden_rows(scaler, layer, X, hidden)
    return hidden.astype(np.float64)


def create_weights(layers: Float32s, network_count: int) -> ElmWeights:
    shape = network_count, layers.shape[1] // network_count
    return ElmWeights(layers, np.zeros(layers.shape[1]), np.zeros((*shape, shape[1])), np.zeros(shape))


def compute_gram(rows: Floats) -> Floats:
    """Return H'H. At this size, NumPy's matrix product is dominated by thread start-up."""
    gram = np.zeros((rows.shape[1], rows.shape[1]))
    _add_products(rows, gram)
    return gram


def fit_network(networks: ElmWeights, network: int, layer: Float32s, gram: Floats, moments: Floats) -> None:
    """Set one network to the least-squares fit on `layer`, given H'H and H'y."""
    values, vectors = np.linalg.eigh(gram)
    mask = values >= _MIN_EIGENVALUE
    columns = slice(network, None, len(networks.pending))
    networks.layers[:, columns] = layer
    networks.inverses[network] = compute_gram((vectors[:, mask] / np.sqrt(values[mask])).T.copy())
    networks.outputs[columns] = networks.inverses[network] @ moments
    networks.pending[network] = 0.0


@kernel
def _add_products(rows: Floats, gram: Floats) -> None:
    for row in range(len(rows)):
        for unit in range(len(gram)):
            value = rows[row, unit]
            for other in range(len(gram)):
                gram[unit, other] += value * rows[row, other]


@kernel
def _compute_hidden_rows(scaler: InputScaler, layer: Float32s, X: Floats, hidden: Float32s) -> None:
    for row in range(len(X)):
        compute_hidden(scaler, layer, X[row], hidden[row])


@routine
def compute_hidden(scaler: InputScaler, layer: Float32s, x: Floats, hidden: Float32s) -> None:
    bias = layer[-1]
    for unit in range(len(hidden)):
        hidden[unit] = bias[unit]
    for feature in range(len(x)):
        if not is_valid_value(x[feature]):
            continue
        if scaler.categorical[feature]:
            weights, value = layer[get_category_input(scaler.offsets, feature, x[feature])], np.float32(1.0)
        else:
            scaled = (x[feature] - scaler.centre[feature]) * scaler.scale[feature]
            weights = layer[scaler.offsets[feature]]
            value = np.float32(max(-_MAX_INPUT, min(scaled, _MAX_INPUT)))
        for unit in range(len(hidden)):
            hidden[unit] += value * weights[unit]
    for unit in range(len(hidden)):
        hidden[unit] = _compute_sigmoid(hidden[unit])


@inline
def _compute_sigmoid(value: np.float32) -> np.float32:
    """Within 5e-5, by Lambert's continued fraction for tanh(value / 2). Unlike exp, it vectorises."""
    f32 = np.float32
    clipped = value if value < f32(9.94) else f32(9.94)
    clipped = clipped if clipped > f32(-9.94) else f32(-9.94)
    square = clipped * clipped
    numerator = ((square + f32(1512)) * square + f32(277200)) * square + f32(8648640)
    denominator = ((f32(112) * square + f32(50400)) * square + f32(3991680)) * square + f32(34594560)
    return f32(f32(0.5) + clipped * numerator / denominator)


@inline
def compute_margins(networks: ElmWeights, hidden: Float32s, margins: Floats) -> None:
    """Write each network's margin to the start of `margins`, which is as long as `hidden`."""
    network_count, unit_count = networks.pending.shape
    for index in range(len(margins)):
        margins[index] = hidden[index] * networks.outputs[index]
    # Pairwise reduction vectorises; a running sum would not.
    while unit_count > 1:
        half = unit_count // 2
        upper = margins[(unit_count - half) * network_count : unit_count * network_count]
        for index in range(len(upper)):
            margins[index] += upper[index]
        unit_count -= half


@routine
def learn(networks: ElmWeights, network: int, hidden: Float32s, error: float, gain: Floats) -> None:
    """Apply one step of recursive least squares. `gain` is scratch space, with a value per unit.

    The update of the inverse is deferred to the next step, so that each step makes one pass over the matrix.
    """
    inverse, pending, stride = networks.inverses[network], networks.pending[network], len(networks.pending)
    for unit in range(len(gain)):
        gain[unit] = 0.0
    for unit in range(len(gain)):
        row, pending_value = inverse[unit], pending[unit]
        activation = np.float64(hidden[unit * stride + network])
        for other in range(len(gain)):
            value = row[other] - pending_value * pending[other]
            row[other] = value
            gain[other] += activation * value
    variance = 0.0
    for unit in range(len(gain)):
        variance += gain[unit] * hidden[unit * stride + network]
    # The variance is negative only through rounding, which an update would amplify.
    shrink = 1.0 / math.sqrt(1.0 + variance) if variance >= 0.0 else 0.0
    for unit in range(len(gain)):
        pending[unit] = gain[unit] * shrink
        networks.outputs[unit * stride + network] += pending[unit] * shrink * error
