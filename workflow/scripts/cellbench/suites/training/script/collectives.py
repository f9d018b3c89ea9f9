"""For how long a rank is held up by the others. The one that is held up least comes last."""

import os
from collections.abc import Callable
from typing import Any

import torch

from cellbench.suites.training.script import link
from cellbench.suites.training.script.device import start_stopwatch
from cellbench.suites.training.script.patches import is_compiling, wrap
from cellbench.suites.training.script.session import session

_BLOCKING = (
    *("all_reduce", "reduce", "broadcast", "barrier", "gather", "scatter", "send", "recv"),
    *("all_gather", "all_gather_into_tensor", "reduce_scatter", "reduce_scatter_tensor"),
    *("all_to_all", "all_to_all_single", "all_gather_object", "broadcast_object_list"),
    "_broadcast_coalesced",  # by which DistributedDataParallel shares its buffers
)


def install() -> None:
    for name in _BLOCKING if torch.distributed.is_available() else ():
        wrap(torch.distributed, name, _timed)


def watch_backward(loss: torch.Tensor) -> Callable[[], None]:
    """Call what it gives once the pass has ended, which it does only with the all-reduce."""
    if not (torch.distributed.is_available() and torch.distributed.is_initialized()):
        return lambda: None
    if not session.watch.steps:  # no rank ends its step before all have come this far
        link.leave_note(f"{link.RANK}-{os.getpid()}.txt", "")
    stops = []

    def before_any_gradient(_: object) -> None:
        """Callbacks run in their order once all gradients are there, so this is the first."""
        engine = torch.autograd.Variable._execution_engine
        engine.queue_callback(lambda: stops.append(start_stopwatch()))

    def note() -> None:
        for stop in stops[:1]:
            session.watch.note_collective(stop())
        stops.clear()

    if loss.requires_grad:
        loss.register_hook(before_any_gradient)  # type: ignore[no-untyped-call]
    return note


def _timed(plain: Callable[..., Any], *given: Any, **named: Any) -> Any:
    if is_compiling() or session.watch.is_inside or not session.watch.is_training_thread:
        return plain(*given, **named)
    stop = start_stopwatch()
    result = plain(*given, **named)
    session.watch.note_collective(stop())
    return result
