"""A jax step, as a recipe's build."""

import jax
import jax.numpy as jnp
import numpy as np


def draw(random):
    return random.normal(size=(256, 512)).astype("float32")


def build(context):
    random = np.random.default_rng(context.seed)
    weights = jnp.eye(512)
    gradient = jax.jit(jax.grad(lambda w, x: jnp.mean(jnp.tanh(x @ w) ** 2)))

    def batches():
        while True:
            yield draw(random)

    def step(batch):
        nonlocal weights
        weights -= 0.01 * gradient(weights, batch)
        return weights

    return batches(), step
