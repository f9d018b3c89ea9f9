"""The engine `jax`."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from cellbench.suites.jax_start import start_jax
from cellbench.suites.models import architecture
from cellbench.suites.models.architecture import ADAM_BETAS, Array, is_statistic
from cellbench.suites.models.engines.interface import Batch, Setup
from cellbench.suites.models.engines.jax_models import LOSSES, Pass, Weights, native_layout

State = dict[str, Any]


class JaxEngine:
    def __init__(self, setup: Setup) -> None:
        # Otherwise a CPU could overlap steps that do not depend on each other.
        start_jax(setup.device, setup.xla_flags, is_inline=True)
        jax.config.update(
            "jax_default_matmul_precision", "highest" if setup.precision == "strict" else "default"
        )
        self._setup = setup
        self._dtype = jnp.bfloat16 if setup.precision == "bf16" else jnp.float32
        self._stored_dtype = self._dtype if setup.mode == "infer" else jnp.float32
        self._state: State = {"weights": {}, "statistics": {}}
        for name, array in architecture.initial_weights(setup.kind, setup.model, setup.seed):
            if is_statistic(name):
                self._state["statistics"][name] = jax.device_put(array)
            else:
                native = native_layout(name, array).astype(self._stored_dtype, order="C")
                self._state["weights"][name] = jax.device_put(native)
        weights = self._state["weights"]
        self.parameters = sum(weight.size for weight in weights.values())
        if setup.mode == "train":
            for moment in ("first", "second"):
                self._state[moment] = {
                    name: jax.device_put(np.zeros(w.shape, np.float32))
                    for name, w in weights.items()
                }
            self._state["steps"] = jax.device_put(np.float32(0))
        self._train = jax.jit(self._adam_step, donate_argnums=0)
        self._predict = jax.jit(lambda *three: self._forward(*three, is_training=False)[0])

    @staticmethod
    def check_device() -> None:
        (jax.device_put(np.float32(0)) + 1).block_until_ready()

    def to_device(self, arrays: tuple[Array, ...]) -> Batch:
        *inputs, labels = arrays
        copies = (np.array(x, self._stored_dtype if x.dtype.kind == "f" else None) for x in inputs)
        batch: Batch = jax.device_put((*copies, np.array(labels)))
        return batch

    def to_host(self, value: jax.Array) -> Array:
        return np.asarray(value, np.float32)

    def train(self, batch: Batch) -> Any:
        self._state, loss = self._train(self._state, batch)
        return loss

    def predict(self, batch: Batch) -> Any:
        return self._predict(self._state["weights"], self._state["statistics"], batch[:-1])

    def loss(self, outputs: jax.Array, batch: Batch) -> jax.Array:
        return LOSSES[self._setup.kind](outputs.astype(jnp.float32), batch[-1])

    def wait(self, value: jax.Array) -> None:
        value.block_until_ready()

    def _forward(
        self, weights: Weights, statistics: Weights, inputs: Batch, *, is_training: bool
    ) -> tuple[jax.Array, Weights]:
        weights, inputs = jax.tree.map(
            lambda x: x.astype(self._dtype) if x.dtype == jnp.float32 else x, (weights, inputs)
        )
        forward = Pass(self._setup.model, weights, statistics, is_training)
        return getattr(forward, self._setup.kind)(*inputs), forward.new_statistics

    def _adam_step(self, state: State, batch: Batch) -> tuple[State, jax.Array]:
        def objective(weights: Weights) -> tuple[jax.Array, Weights]:
            outputs, statistics = self._forward(
                weights, state["statistics"], batch[:-1], is_training=True
            )
            return self.loss(outputs, batch), statistics

        (loss, statistics), slopes = jax.value_and_grad(objective, has_aux=True)(state["weights"])
        (beta1, beta2), steps = ADAM_BETAS, state["steps"] + 1
        first = jax.tree.map(lambda m, g: beta1 * m + (1 - beta1) * g, state["first"], slopes)
        second = jax.tree.map(lambda v, g: beta2 * v + (1 - beta2) * g * g, state["second"], slopes)
        setup = self._setup
        rate = (setup.rate or architecture.LEARNING_RATES[setup.kind]) / (1 - beta1**steps)
        correction = 1 - beta2**steps
        weights = jax.tree.map(
            lambda w, m, v: w - rate * m / (jnp.sqrt(v / correction) + setup.epsilon),
            *(state["weights"], first, second),
        )
        moments = {"first": first, "second": second, "steps": steps}
        return {"weights": weights, "statistics": statistics, **moments}, loss


ENGINE = JaxEngine
