"""Starts jax on exactly the device that was asked for. It runs in a measuring process."""

import os

from cellbench.worker.channel import CellFailed

# The packages that give jax its CUDA backend.
JAX_PLUGINS = ["jax_cuda12_plugin", "jax_cuda13_plugin"]


def start_jax(device: str, xla_flags: str, *, is_inline: bool = False) -> None:
    import jax

    # Flags from the caller's environment are in no spec, so they must change no number.
    os.environ["XLA_FLAGS"] = xla_flags.strip()
    # By default jax takes most of a GPU's memory at once, which hides what it needs.
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    # Nor would it ever take more than 75%, which a capacity search would mistake for the limit.
    if "XLA_PYTHON_CLIENT_MEM_FRACTION" not in os.environ:  # jax refuses both names at once
        os.environ.setdefault("XLA_CLIENT_MEM_FRACTION", "1")
    jax.config.update("jax_platforms", device)
    jax.config.update("jax_enable_compilation_cache", False)
    jax.config.update("jax_cpu_enable_async_dispatch", not is_inline)
    try:
        jax.devices()
    except (RuntimeError, AssertionError) as error:
        raise CellFailed(
            f"jax {jax.__version__} cannot use the device {device} ({error}); "
            "install jax[cuda13], which needs driver 580 or newer, or set device: cpu"
        ) from None
