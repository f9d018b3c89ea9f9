"""The settings of a row's loader, as plain values: for the measured one, and for the printed."""

from cellbench.core.spec import Json
from cellbench.suites.augment.context import Context


def torch_settings(context: Context) -> Json:
    parallel = {
        "num_workers": context.workers,
        "prefetch_factor": context.prefetch,
        "multiprocessing_context": context.start_method,
    }
    own = {"batch_size": context.batch, "pin_memory": context.device == "cuda"}
    return own | (parallel if context.workers else {})


def graph_settings(context: Context) -> Json:
    """For DALI."""
    full_scale = 1 if context.is_float else 255
    return {
        "normalize": {
            "output_layout": "CFHW" if context.frames else "CHW",
            "mean": [full_scale * value for value in context.mean],
            "std": [full_scale * value for value in context.std],
        },
        "is_half": context.dtype == "float16",
        "to_gpu": context.device == "cuda",
        "enable_conditionals": any(
            s.p < 1 or s.name.endswith("Augment") for s in context.recipe.stages
        ),
        "batch_size": context.batch,
        "num_threads": max(context.workers, 1),
        "prefetch_queue_depth": context.prefetch,
        "seed": context.seed,
    }


def chain_settings(context: Context, on_device: bool) -> Json:
    """A backend's `chain` functions are given those of these that they name."""
    own = {key: getattr(context, key) for key in ("seed", "device", "mean", "std")}
    return {**own, "on_device": on_device}
