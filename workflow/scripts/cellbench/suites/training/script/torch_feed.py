"""The script's DataLoader as a feed. It works on a copy, so the script's own is never changed."""

import collections
import copy
import itertools
import statistics
import time
from collections.abc import Iterable, Iterator, Sized
from contextlib import suppress
from typing import Any

import torch
from torch.utils.data import DataLoader, IterableDataset

from cellbench.suite import Json, clock
from cellbench.suites.training.script.batches import count_samples, leaves
from cellbench.suites.training.script.feeds import Drawn, Feed

_SETTINGS = ("num_workers", "prefetch_factor", "pin_memory", "persistent_workers")
_USUAL_PREFETCH = 2
plain_iter = DataLoader.__iter__  # taken before it is replaced


def settings_of(loader: DataLoader[Any]) -> Json:
    own = {name: getattr(loader, name) for name in _SETTINGS}
    return own | {
        "prefetch_factor": own["prefetch_factor"] or _USUAL_PREFETCH,
        "pin_memory": bool(own["pin_memory"]),
        "persistent_workers": bool(own["persistent_workers"]),
        "threads": torch.get_num_threads(),
    }


def changed(loader: DataLoader[Any], **attributes: Any) -> DataLoader[Any]:
    """A copy. DataLoader refuses most changes once it is made, and a subclass has its own start."""
    other = copy.copy(loader)
    vars(other).update(attributes, _iterator=None)
    if not other.num_workers:
        vars(other).update(persistent_workers=False, timeout=0)
    vars(other)["prefetch_factor"] = other.prefetch_factor or _USUAL_PREFETCH
    return other


def shut_down(iterator: object) -> None:
    getattr(iterator, "_shutdown_workers", lambda: None)()


class _Endless:
    """A sampler's epochs, joined, so that a steady window may be longer than one."""

    def __init__(self, sampler: Iterable[Any]) -> None:
        self._sampler = sampler
        self.goes_on = True
        self.sizes: collections.deque[int | None] = collections.deque()  # of the batches under way

    def __iter__(self) -> Iterator[Any]:
        epochs = itertools.chain.from_iterable(itertools.repeat(self._sampler))
        for indices in itertools.takewhile(lambda _: self.goes_on, epochs):
            is_list = isinstance(indices, Sized) and not isinstance(indices, (str, tuple))
            is_scalar = getattr(indices, "ndim", None) == 0
            self.sizes.append(len(indices) if is_list and not is_scalar else None)
            yield indices


class LoaderFeed(Feed):
    def __init__(self, loader: DataLoader[Any], label: str, settings: Json) -> None:
        super().__init__(())
        self._original, self._label = loader, label
        self._loader = changed(loader, **{k: v for k, v in settings.items() if k in _SETTINGS})
        self._sampler = None
        self.batches_in_an_epoch = None
        with suppress(TypeError):
            self.batches_in_an_epoch = len(loader)
        is_iterable = isinstance(loader.dataset, IterableDataset)
        if is_iterable:
            self.miscounts_tail = bool(loader.batch_size and not loader.drop_last)
        else:
            key = "sampler" if loader.batch_sampler is None else "batch_sampler"
            self._sampler = vars(self._loader)[key] = _Endless(getattr(loader, key))
        if loader.batch_sampler is not None:
            self.counted_by = ""
        workers = self._loader.num_workers
        self.burst, self.depth = max(workers, 1), workers * (self._loader.prefetch_factor or 0)
        self.facts = {
            "label": label,
            "settings": settings_of(self._loader),
            "is_iterable": is_iterable,
            # Persistent workers would keep the data set as it was in the first epoch.
            "changes_by_epoch": hasattr(loader.dataset, "set_epoch"),
        }

    def restart(self) -> None:
        if self._sampler:
            self._sampler.goes_on = True
            self._sampler.sizes.clear()
        self._iterator = plain_iter(self._loader)

    def draw(self) -> Drawn:
        batch = next(self._iterator)
        size = self._sampler.sizes.popleft() if self._sampler else self._loader.batch_size
        return batch, size or count_samples(batch)

    def end_epoch(self, batch_seconds: float) -> float:
        if not self._sampler:  # its end may be far off. Its workers come to rest on a full queue
            time.sleep(self.depth * batch_seconds)
            started = clock.wall_seconds()
            if not self._loader.persistent_workers:
                self.close()
            return clock.wall_seconds() - started
        self._sampler.goes_on = False
        while True:
            started = clock.wall_seconds()
            try:
                next(self._iterator)
            except StopIteration:
                return clock.wall_seconds() - started

    def close(self) -> None:
        shut_down(self._iterator)
        super().close()

    def for_profile(self) -> Feed:
        """With several workers, a wait for a core would count as a stage's time."""
        self.close()
        workers = min(self._loader.num_workers, 1)
        (alone := LoaderFeed(self._original, self._label, {"num_workers": workers})).restart()
        return alone

    def seconds_to_copy(self, batch: Any) -> float | None:
        if not uses_gpu():
            return None
        tensors = [leaf for leaf in leaves(batch) if isinstance(leaf, torch.Tensor)]

        def once() -> float:
            started = clock.wall_seconds()
            for tensor in tensors:
                tensor.cuda(non_blocking=True)
            torch.cuda.synchronize()
            return clock.wall_seconds() - started

        return statistics.median(once() for _ in range(5))


def uses_gpu() -> bool:
    return bool(torch.cuda.is_initialized())  # type: ignore[no-untyped-call]
