"""All that the script's side knows of a device, whose work runs behind Python."""

import sys
from collections.abc import Callable
from typing import Any

from cellbench.suite import clock, wait_for_jax


def torch_on_gpu() -> Any:
    torch = sys.modules.get("torch")
    return torch if torch and torch.cuda.is_initialized() else None


def wait_for_device() -> None:
    if torch := torch_on_gpu():
        torch.cuda.synchronize()
    wait_for_jax()


def start_stopwatch() -> Callable[[], Callable[[], float]]:
    """Call it to stop it. What that gives tells the seconds, once the device is done."""
    if not (torch := torch_on_gpu()):
        started = clock.wall_seconds()
        return lambda: (clock.wall_seconds() - started).__float__
    first, last = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    first.record()

    def stop() -> Callable[[], float]:
        last.record()
        return lambda: float(first.elapsed_time(last) / 1e3)

    return stop
