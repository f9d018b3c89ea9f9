"""The training's loaders by themselves: their rate, what an epoch's start costs, and a profile."""

import operator
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from cellbench.suite import Json, clock
from cellbench.suites.training.script import link
from cellbench.suites.training.script.loaders import Loader
from cellbench.suites.training.script.sources import Source


class RanOut(Exception):
    """Such as Keras's, which wraps a generator of one epoch."""


class Drain:
    """Epoch after epoch, each as long as the script's."""

    def __init__(self, loader: Loader, length: int | None) -> None:
        self.loader, self._length = loader, length
        self._iterator: Iterator[Any] | None = None
        self._drawn = self.batches = self.samples = self.starts = 0

    def draw(self) -> Any:
        link.still_working()
        if self._iterator is None or self._drawn == self._length:
            self.restart()
        assert self._iterator is not None
        try:
            batch = next(self._iterator)
        except StopIteration:
            if not (self._drawn and self.loader.can_restart):
                raise RanOut from None
            self.restart()
            return self.draw()
        self.samples += self.loader.count(batch, self._drawn) or 0
        self.batches += 1
        self._drawn += 1
        return batch

    def restart(self) -> None:
        self._iterator = None  # its workers end first
        self._iterator, self._drawn = self.loader.start(), 0
        self.starts += 1

    def close(self) -> None:
        getattr(self._iterator, "_shutdown_workers", int)()


class Drains:
    def __init__(self, shares: dict[Source, float]) -> None:
        """Each with its batches for one of the first's."""
        self._shares = shares
        self._drains = [Drain(one.latest.loader, one.last_length) for one in shares]

    def measure(self, unit: int, seconds: float, times_starts: bool) -> Json:
        """In whole units of batches, after the workers' first."""
        main = self._drains[0]
        self._draw(unit if main.loader.depth else 1)
        before = reached = main.batches, main.samples, main.starts
        link.tell("opened")
        started = ended = clock.wall_seconds()
        with suppress(RanOut):
            while main.batches < before[0] + unit * (1 + times_starts) or ended < started + seconds:
                for _ in range(unit):
                    self._draw(1)
                    reached, ended = (main.batches, main.samples, main.starts), clock.wall_seconds()
        link.tell("closed")
        batches, samples, starts = map(operator.sub, reached, before)
        if not batches:
            raise RanOut
        start_seconds = {}
        for source, drain in zip(self._shares, self._drains, strict=True) if times_starts else ():
            with suppress(RanOut):
                if drain.loader.can_restart:
                    start_seconds[source.key] = _start_seconds(drain, (ended - started) / batches)
        found = {"seconds": max(ended - started, 1e-9), "batches": batches, "samples": samples}
        return {**found, "starts": starts, "start_seconds": start_seconds}

    def profile(self) -> Json:
        """The launcher profiles this process and its workers meanwhile."""
        self.close()
        self._drains = [Drain(s.latest.loader.for_profile(), s.last_length) for s in self._shares]
        copy_seconds = self._drains[0].loader.seconds_to_copy(self._drains[0].draw())
        link.tell("done")
        started, count, is_told = clock.wall_seconds(), 0, False
        with suppress(Exception):  # the profile then has what there was
            while not is_told:
                self._draw(1)
                count, is_told = count + 1, bool(link.hear(0))
        batch_seconds = (clock.wall_seconds() - started) / max(count, 1)
        if not is_told:
            link.hear()
        return {"copy_seconds": copy_seconds, "batch_seconds": batch_seconds}

    def close(self) -> None:
        for drain in self._drains:
            drain.close()

    def _draw(self, count: int) -> None:
        for _ in range(count):
            due = self._drains[0].batches + 1
            for drain, share in zip(self._drains, self._shares.values(), strict=True):
                while drain.batches < round(due * share):
                    drain.draw()


def _start_seconds(drain: Drain, batch_seconds: float) -> float:
    """From one epoch's end to the next one's first batch."""
    time.sleep((drain.loader.depth + bool(drain.loader.depth)) * batch_seconds)  # until they rest
    started = clock.wall_seconds()
    drain.restart()
    drain.draw()
    return clock.wall_seconds() - started
