"""A torch DataLoader. What is tried beside the script's own loop is tried on a copy."""

import copy
import functools
import itertools
import linecache
import os
import re
import statistics
import sys
import traceback
import weakref
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import torch
from torch.utils.data import DataLoader, IterableDataset, SequentialSampler

from cellbench.suite import PACKAGE_ROOT, Json, clock
from cellbench.suites.training.script import link
from cellbench.suites.training.script.batches import count_samples, leaves
from cellbench.suites.training.script.device import torch_on_gpu
from cellbench.suites.training.script.loaders import Loader

SETTINGS = ("num_workers", "prefetch_factor", "pin_memory", "persistent_workers")
_USUAL_PREFETCH = 2
_TRAINS = re.compile(r"\.backward\(|Trainer|Learner")
_NOT_THE_USERS = ("-packages/", str(PACKAGE_ROOT), os.path.dirname(os.__file__), "<")  # noqa: PTH120
_WATCHERS = (str(PACKAGE_ROOT), os.path.dirname(torch.__file__))  # noqa: PTH120
plain_iter = DataLoader.__iter__  # taken before a trial replaces it


class _Origin(NamedTuple):
    number: int
    place: str


_origins: "weakref.WeakKeyDictionary[DataLoader[Any], _Origin]" = weakref.WeakKeyDictionary()
_numbers = itertools.count(1)


def origin_of(loader: DataLoader[Any]) -> _Origin:
    if loader not in _origins:
        places = (f"{os.path.relpath(file)}:{line}" for file, line in _users_frames())
        _origins[loader] = _Origin(next(_numbers), next(places, "a library"))
    return _origins[loader]


def apply_settings(loader: DataLoader[Any], **attributes: Any) -> None:
    """DataLoader refuses most changes once it is made."""
    own = vars(loader)
    own.update(attributes)
    if "prefetch_factor" in own:  # or it is a wrapper, as accelerate's
        own["prefetch_factor"] = own["prefetch_factor"] or _USUAL_PREFETCH
        own.update({} if own["num_workers"] else {"persistent_workers": False, "timeout": 0})


def changed(loader: DataLoader[Any], **attributes: Any) -> DataLoader[Any]:
    """A plain copy, since a subclass may end the script's workers when it is dropped."""
    other = object.__new__(DataLoader)
    apply_settings(other, **{**vars(loader), **attributes, "_iterator": None})
    return other


def as_loader(loader: Any, iterator: Any) -> Loader:
    if isinstance(loader, DataLoader):
        return TorchLoader(loader)
    return _Iterated(loader, functools.partial(iterator.__class__, loader))


class _Iterated(Loader):
    """Whatever is given to torch's iterators. fastai's is no DataLoader, and cannot be changed."""

    def __init__(self, loader: Any, start: Callable[[], Iterator[Any]]) -> None:
        self._start, self.can_restart = start, True
        (self.number, place), kind = origin_of(loader), type(loader.dataset)
        self.label = f"loader {self.number} ({kind.__name__}, made at {place})"
        self.likeness = place, kind.__qualname__, _merit(loader)
        self.burst = max(loader.num_workers, 1)
        self.depth = loader.num_workers * (loader.prefetch_factor or 0)
        self.is_named = bool(wanted := link.orders()["loader"]) and wanted in _names(loader)

    @functools.cached_property
    def length(self) -> int | None:
        return None

    @property
    def facts(self) -> Json:
        return {"label": self.label, "counts_by_axis": True}

    def start(self) -> Iterator[Any]:
        return self._start()


class TorchLoader(_Iterated):
    def __init__(self, loader: DataLoader[Any]) -> None:
        self.copy = changed(loader)
        super().__init__(loader, functools.partial(plain_iter, self.copy))
        self._batch_size = loader.batch_size or getattr(loader.batch_sampler, "batch_size", None)
        self._axis_tells = not self._batch_size

    @functools.cached_property
    def length(self) -> int | None:
        with suppress(TypeError, NotImplementedError):
            return len(self.copy)
        return None

    @property
    def facts(self) -> Json:
        own = {name: getattr(self.copy, name) for name in SETTINGS}
        own |= {name: bool(own[name]) for name in ("pin_memory", "persistent_workers")}
        return {
            "label": self.label,
            "settings": own | {"threads": torch.get_num_threads()},
            "counts_by_axis": not self._batch_size,
            # Persistent workers would keep the data set as it was in the first epoch.
            "changes_by_epoch": hasattr(self.copy.dataset, "set_epoch"),
        }

    def count(self, batch: Any, index: int) -> int | None:
        """An epoch's last batch may be smaller. The first axis may also be that of time."""
        if not self._batch_size:
            return count_samples(batch)
        if not index:
            self._axis_tells = count_samples(batch) == self._batch_size
        left = self._samples - index * self._batch_size
        seen = count_samples(batch) if self._axis_tells else None
        return int(min(self._batch_size, seen or (left if left > 0 else self._batch_size)))

    def for_profile(self) -> Loader:
        """With several workers, a wait for a core would count as a stage's time."""
        other = copy.copy(self)
        lone = changed(self.copy, num_workers=min(self.copy.num_workers, 1))
        other._start = functools.partial(plain_iter, lone)
        return other

    def seconds_to_copy(self, batch: Any) -> float | None:
        if not torch_on_gpu():
            return None
        tensors = [leaf for leaf in leaves(batch) if isinstance(leaf, torch.Tensor)]

        def once() -> float:
            started = clock.wall_seconds()
            for tensor in tensors:
                tensor.cuda(non_blocking=True)
            torch.cuda.synchronize()
            return clock.wall_seconds() - started

        return statistics.median(once() for _ in range(5))

    def looks_like_training(self) -> bool:
        """For a script with no backward pass, such as jax's."""
        if link.orders()["loader"]:
            return self.is_named
        sources = ("".join(linecache.getlines(file)) for file, _ in _users_frames())
        is_best = _merit(self.copy) >= max(map(_merit, _origins), default=(False, 0))
        return is_best and torch.is_grad_enabled() and not any(map(_TRAINS.search, sources))

    @functools.cached_property
    def _samples(self) -> int:
        with suppress(TypeError, NotImplementedError):
            return len(self.copy.sampler) if self.copy.batch_size else 0  # type: ignore[arg-type]
        return 0


def _users_frames() -> list[tuple[str, int]]:
    """The innermost first."""
    frames = ((frame.f_code.co_filename, line) for frame, line in traceback.walk_stack(None))
    return [
        (file, line) for file, line in frames if not any(map(file.__contains__, _NOT_THE_USERS))
    ]


def _names(loader: DataLoader[Any]) -> set[str]:
    """By which the user may name it."""
    frames = [frame for frame, _ in traceback.walk_stack(sys._getframe())]
    frames = [one for one in frames if not one.f_code.co_filename.startswith(_WATCHERS)]
    scopes = (scope for frame in frames for scope in (frame.f_locals, frame.f_globals))
    variables = {name for scope in scopes for name, value in [*scope.items()] if value is loader}
    return {str(origin_of(loader).number), type(loader.dataset).__name__, *variables}


def _merit(loader: DataLoader[Any]) -> tuple[bool, int]:
    """Training data is shuffled, and there is more of it."""
    if isinstance(dataset := getattr(loader, "dataset", ()), IterableDataset):
        return False, 0
    is_shuffled = not isinstance(getattr(loader, "sampler", None), SequentialSampler)
    return is_shuffled, len(dataset) if hasattr(dataset, "__len__") else 0
