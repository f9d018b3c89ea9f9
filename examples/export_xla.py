"""Writes the programs of config/hlo/ from jax functions. Copy it to export your own.

python examples/export_xla.py config/hlo
"""

import sys
from pathlib import Path

import jax
import jax.numpy as jnp


def attention(query: jax.Array, key: jax.Array, value: jax.Array) -> jax.Array:
    return jax.nn.dot_product_attention(query, key, value, is_causal=True)


def layer_norm(values: jax.Array, scale: jax.Array, shift: jax.Array) -> jax.Array:
    return jax.nn.standardize(values) * scale + shift


def convolution(images: jax.Array, filters: jax.Array) -> jax.Array:
    layout = ("NHWC", "HWIO", "NHWC")
    convolved = jax.lax.conv_general_dilated(images, filters, (1, 1), "SAME", None, None, layout)
    return jax.nn.relu(convolved)


def recurrent_scan(inputs: jax.Array, weights: jax.Array) -> jax.Array:
    def advance(state: jax.Array, step: jax.Array) -> tuple[jax.Array, None]:
        return jnp.tanh(state @ weights + step), None

    return jax.lax.scan(advance, jnp.zeros_like(inputs[0]), inputs)[0]


def sgd_step(weights: jax.Array, inputs: jax.Array, targets: jax.Array) -> jax.Array:
    slopes = jax.grad(lambda w: jnp.square(jnp.tanh(inputs @ w) - targets).mean())(weights)
    return weights - 0.01 * slopes


PROGRAMS = {
    "attention": (jax.jit(attention), [(2, 256, 8, 64)] * 3),
    "layer_norm": (jax.jit(layer_norm), [(2048, 768), (768,), (768,)]),
    "convolution": (jax.jit(convolution), [(4, 56, 56, 64), (3, 3, 64, 64)]),
    "recurrent_scan": (jax.jit(recurrent_scan), [(256, 32, 128), (128, 128)]),
    "sgd_step": (jax.jit(sgd_step, donate_argnums=0), [(512, 512), (512, 512), (512, 512)]),
}

if __name__ == "__main__":
    for name, (function, shapes) in PROGRAMS.items():
        arguments = [jax.ShapeDtypeStruct(shape, jnp.float32) for shape in shapes]
        Path(sys.argv[1], f"{name}.mlir").write_text(function.lower(*arguments).as_text())
