"""Each model's weights, by name. Every built-in engine starts from these very arrays.

Names and layouts are torch's: a matrix is outputs × inputs, a filter is outputs × inputs × H × W.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from cellbench.core.spec import Json

Array = np.ndarray[Any, Any]

WEIGHT_SEED = 42
DENSE_INPUTS, LSTM_INPUTS = 28, 15
EXPANSION = 4  # of a bottleneck block, and of a transformer's feed-forward layer
PAD, UNKNOWN, START, END = range(4)
NORM_EPSILON, NORM_MOMENTUM = 1e-5, 0.1
ADAM_BETAS, ADAM_EPSILON = (0.9, 0.999), 1e-8
LEARNING_RATES = {"dense": 1e-3, "cnn": 1e-3, "transformer": 1e-4, "lstm": 1e-3}


@dataclass(frozen=True)
class Weight:
    name: str
    shape: tuple[int, ...]
    centre: float = 0.0  # it starts uniform, within `spread` of this
    spread: float = 0.0


def is_statistic(name: str) -> bool:
    """Batch normalisation keeps these beside the weights, and nothing trains them."""
    return ".running_" in name


def parameter_count(kind: str, model: Json) -> int:
    weights = _WEIGHTS[kind](model)
    return sum(math.prod(weight.shape) for weight in weights if not is_statistic(weight.name))


def initial_weights(kind: str, model: Json, seed: int = WEIGHT_SEED) -> Iterator[tuple[str, Array]]:
    """One at a time, so that no engine's peak memory holds a second copy of the model."""
    random = np.random.RandomState(seed)  # its stream is the same in every NumPy
    for weight in _WEIGHTS[kind](model):
        noise = random.uniform(-weight.spread, weight.spread, weight.shape)
        yield weight.name, (weight.centre + noise).astype(np.float32)


def head_count(width: int) -> int:
    return max(1, width // 64)


def positions(length: int, width: int) -> Array:
    angles = np.arange(length)[:, None] / 10000 ** (np.arange(0, width, 2) / width)
    pairs = np.stack([np.sin(angles), np.cos(angles)], axis=-1)
    return pairs.reshape(length, width).astype(np.float32)


@dataclass(frozen=True)
class Block:
    inputs: int
    width: int
    stride: int
    has_shortcut: bool


def resnet_blocks(model: Json) -> Iterator[Block]:
    inputs = model["width"]
    for stage, count in enumerate(model["blocks"]):
        width = model["width"] * 2**stage
        for index in range(count):
            yield Block(inputs, width, 2 if stage and not index else 1, has_shortcut=not index)
            inputs = width * EXPANSION


def _linear(name: str, inputs: int, outputs: int) -> Iterator[Weight]:
    yield Weight(f"{name}.weight", (outputs, inputs), spread=inputs**-0.5)
    yield Weight(f"{name}.bias", (outputs,), spread=inputs**-0.5)


def _norm(name: str, width: int, scale: float = 1.0) -> Iterator[Weight]:
    yield Weight(f"{name}.weight", (width,), centre=scale)
    yield Weight(f"{name}.bias", (width,))


def _convolution(
    name: str, inputs: int, outputs: int, size: int, scale: float = 1.0
) -> Iterator[Weight]:
    spread = math.sqrt(6 / (inputs * size**2))
    yield Weight(f"{name}.conv.weight", (outputs, inputs, size, size), spread=spread)
    yield from _norm(f"{name}.norm", outputs, scale)
    yield Weight(f"{name}.norm.running_mean", (outputs,))
    yield Weight(f"{name}.norm.running_var", (outputs,), centre=1.0)


def _dense(model: Json) -> Iterator[Weight]:
    widths = [DENSE_INPUTS, *[model["hidden"]] * model["layers"], 1]
    for index in range(len(widths) - 1):
        yield from _linear(f"layers.{index}", widths[index], widths[index + 1])


def _cnn(model: Json) -> Iterator[Weight]:
    yield from _convolution("stem", 3, model["width"], 7)
    for index, block in enumerate(resnet_blocks(model)):
        name, outputs = f"blocks.{index}", block.width * EXPANSION
        yield from _convolution(f"{name}.reduce", block.inputs, block.width, 1)
        yield from _convolution(f"{name}.spatial", block.width, block.width, 3)
        # A small last scale keeps rounding errors from growing with the depth.
        yield from _convolution(f"{name}.expand", block.width, outputs, 1, scale=0.2)
        if block.has_shortcut:
            yield from _convolution(f"{name}.shortcut", block.inputs, outputs, 1)
    yield from _linear("head", outputs, model["classes"])


def _transformer(model: Json) -> Iterator[Weight]:
    width, vocabulary = model["width"], model["vocabulary"]
    for side, attentions in (("encoder", ["own"]), ("decoder", ["own", "cross"])):
        yield Weight(f"{side}_embedding.weight", (vocabulary, width), spread=(3 / width) ** 0.5)
        for layer in (f"{side}.{index}" for index in range(model["layers"])):
            for attention in attentions:
                for part in ("query", "key", "value", "output"):
                    yield from _linear(f"{layer}.{attention}.{part}", width, width)
                yield from _norm(f"{layer}.{attention}.norm", width)
            yield from _linear(f"{layer}.widen", width, width * EXPANSION)
            yield from _linear(f"{layer}.narrow", width * EXPANSION, width)
            yield from _norm(f"{layer}.norm", width)
    yield from _linear("head", width, vocabulary)


def _lstm(model: Json) -> Iterator[Weight]:
    hidden = model["hidden"]
    yield Weight("lstm.weight_ih_l0", (4 * hidden, LSTM_INPUTS), spread=hidden**-0.5)
    yield Weight("lstm.weight_hh_l0", (4 * hidden, hidden), spread=hidden**-0.5)
    yield Weight("lstm.bias_ih_l0", (4 * hidden,), spread=hidden**-0.5)
    yield from _linear("head", hidden, 1)


_WEIGHTS: dict[str, Callable[[Json], Iterator[Weight]]] = {
    "dense": _dense,
    "cnn": _cnn,
    "transformer": _transformer,
    "lstm": _lstm,
}
