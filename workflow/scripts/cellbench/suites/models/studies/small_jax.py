"""The small applications on jax. A script that stands alone, as an application would.

python small_jax.py FAMILY DEVICE PRECISION
"""

# ruff: noqa: E402 (the clock is read before the imports)
import sys
import time

MAIN_NS, AT_START = time.monotonic_ns(), set(sys.modules)

import json
import os
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax, nn

Weights = dict[str, Array]


def linear_shapes(**layers: tuple[int, ...]) -> dict[str, tuple[int, ...]]:
    return layers | {f"{name}_bias": shape[-1:] for name, shape in layers.items()}


def linear(weights: Weights, name: str, values: Array) -> Array:
    return values @ weights[name] + weights[f"{name}_bias"]


def dense(weights: Weights, values: Array) -> Array:
    for name in ("first", "second"):
        values = nn.relu(linear(weights, name, values))
    return linear(weights, "head", values)


def cnn(weights: Weights, values: Array) -> Array:
    for name in ("first", "second"):
        values = lax.conv_general_dilated(
            values, weights[name], (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC")
        )
        values = nn.relu(values + weights[f"{name}_bias"])
        values = lax.reduce_window(values, -jnp.inf, lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")
    return linear(weights, "head", nn.relu(linear(weights, "hidden", values.reshape(2, -1))))


def lstm(weights: Weights, values: Array) -> Array:
    def advance(state: tuple[Array, Array], row: Array) -> tuple[tuple[Array, Array], None]:
        gates = linear(weights, "gates", jnp.concatenate([row, state[0]], -1))
        enter, forget, candidate, leave = jnp.split(gates, 4, -1)
        cell = nn.sigmoid(forget) * state[1] + nn.sigmoid(enter) * jnp.tanh(candidate)
        return (nn.sigmoid(leave) * jnp.tanh(cell), cell), None

    zeros = jnp.zeros((2, 128), values.dtype)
    return linear(weights, "head", lax.scan(advance, (zeros, zeros), values.swapaxes(0, 1))[0][0])


def transformer(weights: Weights, tokens: Array) -> Array:
    def add(name: str, values: Array, branch: Array) -> Array:
        return (
            nn.standardize(values + branch) * weights[f"{name}_norm"] + weights[f"{name}_norm_bias"]
        )

    def attend(name: str, values: Array, memory: Array, is_causal: bool = False) -> Array:
        query, key, value = (
            linear(weights, f"{name}_{part}", inputs).reshape(2, 8, 4, 8)
            for part, inputs in zip("qkv", (values, memory, memory), strict=True)
        )
        mixed = nn.dot_product_attention(query, key, value, is_causal=is_causal).reshape(2, 8, 32)
        return add(name, values, linear(weights, f"{name}_o", mixed))

    def feed(name: str, values: Array) -> Array:
        wide = nn.relu(linear(weights, f"{name}_in", values))
        return add(name, values, linear(weights, f"{name}_out", wide))

    angles = np.arange(8)[:, None] / 10000 ** (np.arange(0, 32, 2) / 32)
    positions = np.stack([np.sin(angles), np.cos(angles)], -1).reshape(8, 32)
    source, target = (
        weights[side][tokens] * 32**0.5 + positions.astype(weights[side].dtype)
        for side in ("source", "target")
    )
    memory = feed("encoder", attend("own", source, source))
    values = attend("cross", attend("causal", target, target, is_causal=True), memory)
    return linear(weights, "head", feed("decoder", values))


ATTENTIONS, FEEDS = ("own", "causal", "cross"), ("encoder", "decoder")
MODELS: dict[str, tuple[Any, tuple[int, ...], dict[str, tuple[int, ...]]]] = {
    "dense": (dense, (2, 28), linear_shapes(first=(28, 128), second=(128, 128), head=(128, 1))),
    "lstm": (lstm, (2, 8, 15), linear_shapes(gates=(15 + 128, 512), head=(128, 1))),
    "cnn": (
        cnn,
        (2, 32, 32, 3),
        linear_shapes(
            first=(3, 3, 3, 16), second=(3, 3, 16, 32), hidden=(2048, 128), head=(128, 10)
        ),
    ),
    "transformer": (
        transformer,
        (2, 8),
        {"source": (128, 32), "target": (128, 32)}
        | linear_shapes(
            **{f"{name}_{part}": (32, 32) for name in ATTENTIONS for part in "qkvo"},
            **{f"{name}_norm": (32,) for name in (*ATTENTIONS, *FEEDS)},
            **{f"{name}_in": (32, 64) for name in FEEDS},
            **{f"{name}_out": (64, 32) for name in FEEDS},
            head=(32, 128),
        ),
    ),
}


def predict(kind: str, device: str, precision: str) -> tuple[int, int, Any]:
    jax.config.update("jax_platforms", device)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)  # or none would be kept
    dtype, random = jnp.bfloat16 if precision == "bf16" else np.float32, np.random.default_rng(42)
    forward, shape, shapes = MODELS[kind]
    weights = {name: random.uniform(-0.1, 0.1, size).astype(dtype) for name, size in shapes.items()}
    inputs = np.ones(shape, np.int32) if kind == "transformer" else np.full(shape, 0.1, dtype)
    count = sum(weight.size for weight in weights.values())
    return count, count, np.asarray(jax.jit(forward)(weights, inputs))


if __name__ == "__main__":
    kind, device, precision = sys.argv[1:]
    parameters, stored, output = predict(kind, device, precision)
    ready_ns = time.monotonic_ns()
    told = {
        **{"main_ns": MAIN_NS, "ready_ns": ready_ns, "engine": "jax"},
        **{"device": device, "precision": precision},
        **{"parameters": parameters, "stored_parameters": stored},
        **{"output_values": output.size, "first": float(output.flatten()[0])},
    }
    if os.environ.get("LIST_MODULES"):
        files = (
            getattr(sys.modules[name], "__file__", None) for name in sys.modules.keys() - AT_START
        )
        told["modules"] = [__file__, *(file for file in files if isinstance(file, str))]
    print("STARTUP_READY", json.dumps(told))
