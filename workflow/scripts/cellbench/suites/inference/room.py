"""Lets builds run side by side, as far as the cores and the memory allow."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from cellbench.suite import Json


class Room:
    def __init__(self, cores: int, free_mib: float) -> None:
        self._cores, self._free_mib = cores, free_mib
        self._held_mib: list[float] = []
        self._changed = threading.Condition()

    @contextmanager
    def taken(self, need_mib: float) -> Iterator[None]:
        """A build that needs more than there is runs alone."""

        def has_room() -> bool:
            fits = sum(self._held_mib) + need_mib <= self._free_mib
            return not self._held_mib or (fits and len(self._held_mib) < self._cores)

        with self._changed:
            self._changed.wait_for(has_room)
            self._held_mib.append(need_mib)
        try:
            yield
        finally:
            with self._changed:
                self._held_mib.remove(need_mib)
                self._changed.notify_all()


def side_by_side(jobs: list[Callable[[], Json]]) -> list[Json]:
    from multiprocessing.pool import ThreadPool  # whose threads do not hold up an interrupt

    with ThreadPool(max(1, min(len(jobs), 32))) as pool:
        return pool.map(lambda job: job(), jobs, 1)
