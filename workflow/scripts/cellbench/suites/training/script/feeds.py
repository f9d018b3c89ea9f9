"""Where a session's batches come from."""

import copy
import itertools
from collections.abc import Iterable, Iterator, Sized
from typing import Any

from cellbench.suite import Json
from cellbench.suites.training.script.batches import count_samples, fingerprint

Drawn = tuple[Any, int | None]  # a batch, and its samples if they can be counted


class Feed:
    """Any iterable. `draw` raises StopIteration at the end of an epoch."""

    burst = 1  # the batches that arrive together
    depth = 0  # those that may wait in its queue
    miscounts_tail = False  # whether an epoch's last batches may be smaller than they are counted
    counted_by = "along the first axis of each batch's arrays"

    def __init__(self, batches: Iterable[Any]) -> None:
        self._batches = batches
        self._iterator: Iterator[Any] = iter(())
        self.can_restart = not isinstance(batches, Iterator)
        self.batches_in_an_epoch = len(batches) if isinstance(batches, Sized) else None
        self.facts: Json = {"label": f"the {type(batches).__name__} that build returned"}

    def restart(self) -> None:
        self._iterator = iter(self._batches)

    def draw(self) -> Drawn:
        batch = next(self._iterator)
        return batch, count_samples(batch)

    def end_epoch(self, batch_seconds: float) -> float:
        """The seconds that its very end took, such as to stop its workers."""
        return 0

    def close(self) -> None:
        self._iterator = iter(())

    def for_profile(self) -> "Feed":
        return self

    def seconds_to_copy(self, batch: Any) -> float | None:
        """To the device, if there is one."""
        return None


class Replay(Feed):
    """Batches in memory. A step that changes its batch gets a fresh copy each time."""

    def __init__(self, held: list[Drawn]) -> None:
        super().__init__(itertools.cycle(held))
        self._trial, self._samples = copy.deepcopy(held[0][0]), held[0][1]
        self._mark: str | None = None
        self.copies: bool | None = None  # known after the first step

    def draw(self) -> Drawn:
        if self._mark is None:
            self._mark = fingerprint(self._trial)
            return self._trial, self._samples
        if self.copies is None:
            self.copies = fingerprint(self._trial) != self._mark
        batch, samples = next(self._iterator)
        return copy.deepcopy(batch) if self.copies else batch, samples
