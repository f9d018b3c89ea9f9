"""Tells the watch what the script does with torch. No hook changes what the script gets."""

import concurrent.futures
import multiprocessing.queues
import queue
import sys
import weakref
from collections.abc import Callable
from typing import Any

import torch
from torch.optim.optimizer import register_optimizer_step_post_hook
from torch.utils.data import DataLoader
from torch.utils.data.dataloader import _BaseDataLoaderIter

from cellbench.suites.training.script import accounts, collectives, link, trial
from cellbench.suites.training.script.passes import Pass
from cellbench.suites.training.script.patches import in_subclasses, outside_compiler, wrap
from cellbench.suites.training.script.session import session
from cellbench.suites.training.script.torch_loader import as_loader, origin_of

Plain = Callable[..., Any]
_PASS = "_cellbench_pass"
_QUEUES = (
    (queue.Queue, "get"),
    (multiprocessing.queues.Queue, "get"),
    (concurrent.futures.Future, "result"),
)
_plain_next = _BaseDataLoaderIter.__next__
_worker_info = torch.utils.data.get_worker_info
_iterated: dict[str, None] = {}
_backwards_under_way: list[None] = []


def install() -> None:
    """On the iterators, which every subclass and wrapper of a DataLoader ends up with."""
    wrap(DataLoader, "__init__", _make_loader)
    wrap(_BaseDataLoaderIter, "__next__", _draw)
    in_subclasses(
        _BaseDataLoaderIter, {"__init__": _start, "_reset": _start, "_shutdown_workers": _drop}
    )
    wrap(torch.autograd, "backward", _backward)  # which a tensor's calls
    collectives.install()
    if not link.orders()["build"]:
        wrap(torch.optim.Optimizer, "__init__", _make_optimizer)
        register_optimizer_step_post_hook(outside_compiler(_optimizer_stepped))
        for owner, name in _QUEUES:
            wrap(owner, name, _wait_for_queue)
    if link.orders()["tuning"]:
        trial.install()


def _is_unwatched() -> bool:
    return session.watch.is_inside or _worker_info() is not None


def _make_loader(plain: Plain, loader: DataLoader[Any], *given: Any, **named: Any) -> None:
    plain(loader, *given, **named)
    origin_of(loader)


def _start(plain: Plain, iterator: Any, loader: Any, *given: Any, **named: Any) -> None:
    def begin() -> Pass:
        if earlier := vars(iterator).get(_PASS):  # its workers are persistent
            earlier.resume()
            earlier.has_ended = True
        plain(iterator, loader, *given, **named)
        return Pass(as_loader(loader, iterator), weakref.ref(iterator), _plain_next)

    if _is_unwatched():
        plain(iterator, loader, *given, **named)
        return
    vars(iterator)[_PASS] = own = session.watch.start(begin)
    if not session.watch.steps:
        _iterated[own.loader.facts["label"]] = None
        link.leave_note(link.LOADERS, "; ".join(_iterated))


def _draw(plain: Plain, iterator: Any) -> Any:
    if not (own := vars(iterator).get(_PASS)) or _is_unwatched():
        return plain(iterator)
    own.lacks_gradients = not torch.is_grad_enabled()
    return session.watch.draw(own, iterator)


def _drop(plain: Plain, iterator: Any) -> None:
    own = vars(iterator).get(_PASS)
    if own and not sys.is_finalizing():
        own.resume(iterator)
    if not own or sys.is_finalizing() or iterator._shutdown or _is_unwatched():
        plain(iterator)
        return
    with session.watch.timed(accounts.DROP, own):
        plain(iterator)


def _wait_for_queue(plain: Plain, *given: Any, **named: Any) -> Any:
    if session.watch.is_inside or not session.watch.is_training_thread:
        return plain(*given, **named)
    with session.watch.timed(accounts.QUEUE):
        return plain(*given, **named)


def _backward(plain: Plain, tensors: Any, *given: Any, **named: Any) -> Any:
    if _backwards_under_way or _is_unwatched():  # as in checkpointing
        return plain(tensors, *given, **named)
    note_collective = _before_backward(tensors)
    try:
        plain(tensors, *given, **named)
    finally:
        _backwards_under_way.clear()
    return _after_backward(note_collective)


@outside_compiler
def _before_backward(tensors: Any) -> Callable[[], None]:
    _backwards_under_way.append(None)
    loss = tensors if isinstance(tensors, torch.Tensor) else next(iter(tensors))
    trial.note_loss(loss)
    return collectives.watch_backward(loss)


@outside_compiler
def _after_backward(note_collective: Callable[[], None]) -> None:
    note_collective()
    if not link.orders()["build"]:
        session.watch.note_backward()


def _make_optimizer(plain: Plain, *given: Any, **named: Any) -> None:
    plain(*given, **named)
    session.watch.is_told_of_steps = True


def _optimizer_stepped(optimizer: Any, *_: object) -> None:
    if not _is_unwatched():
        session.watch.note_optimizer(optimizer)
