"""Finds the training loader among the script's DataLoaders, and hands it to the session.

It is the first one whose batch is followed by a backward pass.
"""

import functools
import linecache
import os
import re
import sys
import traceback
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils.data import DataLoader, IterableDataset, SequentialSampler

from cellbench.suite import PACKAGE_ROOT, clock
from cellbench.suites.training.script import link, repeats
from cellbench.suites.training.script.session import Session
from cellbench.suites.training.script.torch_feed import LoaderFeed, plain_iter, shut_down

_MOST_BACKWARDS_FOR_A_BATCH = 16
_DRAWS_OF_A_LOOP = 3  # fewer may be a mere look
_TRAINS = re.compile(r"\.backward\(|Trainer|Learner")
_NOT_THE_USERS = ("-packages/", str(PACKAGE_ROOT), os.path.dirname(os.__file__), "<")  # noqa: PTH120


@dataclass
class _Known:
    number: int
    place: str
    backwards_at_last_draw: int | None = None


_known: "weakref.WeakKeyDictionary[DataLoader[Any], _Known]" = weakref.WeakKeyDictionary()
_made = _backwards = 0
_iterated: dict[str, None] = {}
_chosen: DataLoader[Any] | None = None
_session: Session | None = None
_batches: Iterator[Any] = iter(())


def watch_loaders() -> None:
    make = DataLoader.__init__

    @functools.wraps(make)
    def make_and_note(self: DataLoader[Any], *given: Any, **named: Any) -> None:
        make(self, *given, **named)
        _know(self)

    def iterate(self: DataLoader[Any]) -> Any:
        return plain_iter(self) if repeats.plain_worker_info() else _Pass(self)

    DataLoader.__init__ = make_and_note  # type: ignore[method-assign]
    torch.utils.data.get_worker_info = repeats.get_worker_info
    if not link.orders()["build"]:
        DataLoader.__iter__ = iterate  # type: ignore[method-assign]
        torch.autograd.backward = _counted(torch.autograd.backward)  # which a tensor's calls


def feed_of(loader: DataLoader[Any], label: str) -> tuple[LoaderFeed, dict[str, Any]]:
    """With the settings that are on trial, and the gates that they need."""
    settings, gates = link.orders()["tuning"], {}
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        processes = torch.distributed.get_world_size()
        if processes > 1:
            link.stop_script(
                f"it trains in {processes} processes, as under torchrun, and cellbench measures "
                "one. Start it on one device"
            )
    if settings:
        torch.set_num_threads(settings["threads"])
        workers = settings["num_workers"]
        if isinstance(loader.dataset, IterableDataset) and workers != loader.num_workers:
            gates["same_samples"] = repeats.same_samples(loader, workers)
    return LoaderFeed(loader, label, settings), gates


def _counted(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def counted(*given: Any, **named: Any) -> Any:
        global _backwards
        if not _session:
            _backwards += 1
        return function(*given, **named)

    return counted


def _know(loader: DataLoader[Any]) -> _Known:
    global _made
    if loader not in _known:
        _made += 1
        places = [f"{os.path.relpath(file)}:{line}" for file, line in _users_frames()]
        _known[loader] = _Known(_made, places[0] if places else "a library")
    return _known[loader]


def _users_frames() -> list[tuple[str, int]]:
    """The innermost first."""
    frames = ((frame.f_code.co_filename, line) for frame, line in traceback.walk_stack(None))
    return [
        (file, line) for file, line in frames if not any(map(file.__contains__, _NOT_THE_USERS))
    ]


def _label(loader: DataLoader[Any]) -> str:
    known = _know(loader)
    return f"loader {known.number} ({type(loader.dataset).__name__}, made at {known.place})"


def _names(loader: DataLoader[Any]) -> set[str]:
    """By which the user may name it."""
    frames = [frame for frame, _ in traceback.walk_stack(sys._getframe())]
    scopes = (scope for frame in frames for scope in (frame.f_locals, frame.f_globals))
    variables = {name for scope in scopes for name, value in [*scope.items()] if value is loader}
    return {str(_know(loader).number), type(loader.dataset).__name__, *variables}


def _merit(loader: DataLoader[Any]) -> tuple[bool, int]:
    """Training data is shuffled, and there is more of it."""
    is_iterable = isinstance(loader.dataset, IterableDataset)
    is_shuffled = not (is_iterable or isinstance(loader.sampler, SequentialSampler))
    return is_shuffled, len(loader.dataset) if hasattr(loader.dataset, "__len__") else 0


class _Pass:
    """Stands for the script's iterator. That of the training loader never ends."""

    def __init__(self, loader: DataLoader[Any]) -> None:
        self._loader, self._draws = loader, 0
        self._first_unix: float | None = None
        self._inner: Any = None
        if _session:
            _session.note_break()
        else:
            _iterated[_label(loader)] = None
            link.leave_note(link.LOADERS, "; ".join(_iterated))
        if loader is not _chosen:
            self._inner = plain_iter(loader)

    def __iter__(self) -> "_Pass":
        return self

    def __len__(self) -> int:
        return len(self._loader)

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self).get("_inner"), name)

    def __next__(self) -> Any:
        if not _session and (why := self._why_training(has_ended=False)) is not None:
            self._take_over(why)
        if self._loader is _chosen:
            return next(_batches)
        try:
            batch = next(self._inner)
        except StopIteration:
            if _session or (why := self._why_training(has_ended=True)) is None:
                raise
            self._take_over(why)
            return next(_batches)
        self._draws += 1
        self._first_unix = self._first_unix or clock.unix_seconds()
        _know(self._loader).backwards_at_last_draw = _backwards
        if _session:
            _session.note_other_loader(_label(self._loader))
        return batch

    def _why_training(self, *, has_ended: bool) -> str | None:
        """None if it is not, so far. Else what the user should know of the choice."""
        is_loop = self._draws == _DRAWS_OF_A_LOOP or (has_ended and self._draws < _DRAWS_OF_A_LOOP)
        if wanted := link.orders()["loader"]:
            return "" if is_loop and wanted in _names(self._loader) else None
        if not torch.is_grad_enabled():
            return None
        earlier = _know(self._loader).backwards_at_last_draw
        if earlier is not None and 0 < _backwards - earlier <= _MOST_BACKWARDS_FOR_A_BATCH:
            return ""
        if not is_loop or _backwards or _merit(self._loader) < max(map(_merit, _known)):
            return None
        if any(_TRAINS.search("".join(linecache.getlines(file))) for file, _ in _users_frames()):
            return None
        return f"no backward pass was seen, so {_label(self._loader)} is taken to be for training"

    def _take_over(self, remark: str) -> None:
        global _chosen, _session, _batches
        shut_down(self._inner)
        vars(self._loader)["_iterator"] = self._inner = None
        feed, gates = feed_of(self._loader, _label(self._loader))
        _chosen, _session = self._loader, Session(feed, self._first_unix, gates, remark)
        _batches = _session.batches()
