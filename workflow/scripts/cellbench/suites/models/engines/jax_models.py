"""The four models as jax functions of their weights."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import jax
import jax.numpy as jnp
from jax import Array, lax

from cellbench.core.spec import Json
from cellbench.suites.models import architecture
from cellbench.suites.models.architecture import NORM_EPSILON, NORM_MOMENTUM, PAD

Weights = dict[str, Array]


def native_layout(name: str, array: architecture.Array) -> architecture.Array:
    """Matrices as inputs × outputs and filters as H × W × inputs × outputs, as is usual in jax."""
    if array.ndim == 4:
        return array.transpose(2, 3, 1, 0)
    return array if "embedding" in name else array.T


@dataclass
class Pass:
    """One forward pass. In training it collects batch normalisation's new statistics."""

    model: Json
    weights: Weights
    statistics: Weights
    is_training: bool
    new_statistics: Weights = field(default_factory=dict)

    def dense(self, values: Array) -> Array:
        activation = jax.nn.relu if self.model["activation"] == "relu" else jnp.tanh
        for index in range(self.model["layers"] + 1):
            values = self._linear(f"layers.{index}", activation(values) if index else values)
        return values

    def cnn(self, images: Array) -> Array:
        values = images.astype(self.weights["head.weight"].dtype) / 255
        values = jax.nn.relu(self._convolve("stem", values, 2))
        padding = ((0, 0), (1, 1), (1, 1), (0, 0))
        values = lax.reduce_window(values, -jnp.inf, lax.max, (1, 3, 3, 1), (1, 2, 2, 1), padding)
        for index, block in enumerate(architecture.resnet_blocks(self.model)):
            name = f"blocks.{index}"
            branch = jax.nn.relu(self._convolve(f"{name}.reduce", values))
            branch = jax.nn.relu(self._convolve(f"{name}.spatial", branch, block.stride))
            if block.has_shortcut:
                values = self._convolve(f"{name}.shortcut", values, block.stride)
            values = jax.nn.relu(values + self._convolve(f"{name}.expand", branch))
        return self._linear("head", values.mean((1, 2)))

    def transformer(self, source: Array, target: Array) -> Array:
        source_mask = (source != PAD)[:, None, None, :]
        target_mask = (target != PAD)[:, None, None, :] & jnp.tri(target.shape[1], dtype=bool)
        memory = self._embed("encoder", source)
        for name in (f"encoder.{index}" for index in range(self.model["layers"])):
            memory = self._attend(f"{name}.own", memory, memory, source_mask)
            memory = self._feed_forward(name, memory)
        values = self._embed("decoder", target)
        for name in (f"decoder.{index}" for index in range(self.model["layers"])):
            values = self._attend(f"{name}.own", values, values, target_mask)
            values = self._attend(f"{name}.cross", values, memory, source_mask)
            values = self._feed_forward(name, values)
        return self._linear("head", values)

    def lstm(self, values: Array) -> Array:
        def advance(
            state: tuple[Array, Array], projected: Array
        ) -> tuple[tuple[Array, Array], None]:
            hidden, cell = state
            gates = projected + hidden @ self.weights["lstm.weight_hh_l0"]
            enter, forget, candidate, leave = jnp.split(gates, 4, axis=-1)
            cell = jax.nn.sigmoid(forget) * cell + jax.nn.sigmoid(enter) * jnp.tanh(candidate)
            return (jax.nn.sigmoid(leave) * jnp.tanh(cell), cell), None

        projected = values.swapaxes(0, 1) @ self.weights["lstm.weight_ih_l0"]
        zeros = jnp.zeros((len(values), self.model["hidden"]), values.dtype)
        (hidden, _), _ = lax.scan(
            advance, (zeros, zeros), projected + self.weights["lstm.bias_ih_l0"]
        )
        return self._linear("head", hidden)

    def _linear(self, name: str, values: Array) -> Array:
        return values @ self.weights[f"{name}.weight"] + self.weights[f"{name}.bias"]

    def _scale(self, name: str, values: Array, mean: Array, variance: Array) -> Array:
        """The statistics are float32 in every precision, as in torch."""
        factor = lax.rsqrt(variance + NORM_EPSILON) * self.weights[f"{name}.weight"]
        return ((values - mean) * factor + self.weights[f"{name}.bias"]).astype(values.dtype)

    def _convolve(self, name: str, values: Array, stride: int = 1) -> Array:
        filters = self.weights[f"{name}.conv.weight"]
        padding = [(len(filters) // 2,) * 2] * 2
        values = lax.conv_general_dilated(
            values, filters, (stride, stride), padding, dimension_numbers=("NHWC", "HWIO", "NHWC")
        )
        keys = (f"{name}.norm.running_mean", f"{name}.norm.running_var")
        mean, variance = (self.statistics[key] for key in keys)
        if self.is_training:
            exact, count = values.astype(jnp.float32), math.prod(values.shape[:3])
            mean, variance = exact.mean((0, 1, 2)), exact.var((0, 1, 2))
            for key, new in zip(keys, (mean, variance * count / max(1, count - 1)), strict=True):
                old = self.statistics[key]
                self.new_statistics[key] = old + NORM_MOMENTUM * (new - old)
        return self._scale(f"{name}.norm", values, mean, variance)

    def _layer_norm(self, name: str, values: Array) -> Array:
        exact = values.astype(jnp.float32)
        return self._scale(
            name, values, exact.mean(-1, keepdims=True), exact.var(-1, keepdims=True)
        )

    def _embed(self, side: str, tokens: Array) -> Array:
        table, width = self.weights[f"{side}_embedding.weight"], self.model["width"]
        positions = jnp.asarray(architecture.positions(tokens.shape[1], width), table.dtype)
        return table[tokens] * math.sqrt(width) + positions

    def _attend(self, name: str, values: Array, memory: Array, mask: Array) -> Array:
        heads = architecture.head_count(self.model["width"])
        query, key, value = (
            self._linear(f"{name}.{part}", inputs).reshape(*inputs.shape[:2], heads, -1)
            for part, inputs in (("query", values), ("key", memory), ("value", memory))
        )
        mixed = jax.nn.dot_product_attention(query, key, value, mask=mask).reshape(values.shape)
        return self._layer_norm(f"{name}.norm", values + self._linear(f"{name}.output", mixed))

    def _feed_forward(self, name: str, values: Array) -> Array:
        wide = jax.nn.relu(self._linear(f"{name}.widen", values))
        return self._layer_norm(f"{name}.norm", values + self._linear(f"{name}.narrow", wide))


def _cross_entropies(logits: Array, labels: Array) -> Array:
    chosen = jnp.take_along_axis(logits, labels[..., None], axis=-1)[..., 0]
    return jax.nn.logsumexp(logits, axis=-1) - chosen


LOSSES: dict[str, Callable[[Array, Array], Array]] = {
    "dense": lambda logits, labels: (jax.nn.softplus(logits) - labels * logits).mean(),
    "cnn": lambda logits, labels: _cross_entropies(logits, labels).mean(),
    "transformer": lambda logits, labels: _cross_entropies(logits, labels).mean(
        where=labels != PAD
    ),
    "lstm": lambda outputs, labels: jnp.square(outputs - labels).mean(),
}
