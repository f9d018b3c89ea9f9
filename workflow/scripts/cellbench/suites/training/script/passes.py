"""One pass over a loader. Its batches can be loaded ahead, and are still handed over in order."""

import os
import shutil
import signal
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from cellbench.suites.training.script.batches import leaves, size_bytes
from cellbench.suites.training.script.loaders import Loader

_MOST_AHEAD_BYTES = 2**30
_MOST_AHEAD_ARRAYS = 256  # each that a worker has sent holds an open file


@dataclass
class _Raised:
    error: Exception


class Pass:
    def __init__(
        self, loader: Loader, reach: Callable[[], Any], take: Callable[[Any], Any]
    ) -> None:
        """`reach` gives the iterator, or None once the script has dropped it."""
        self.loader, self._reach, self._take = loader, reach, take
        self.handed = self.most_ahead_bytes = 0
        self.started_step, self.drawn_step = 0, -2
        self.has_ended = self.lacks_gradients = self._is_halted = False
        self.ahead: deque[Any] = deque()
        self._lock = threading.RLock()

    @property
    def is_over(self) -> bool:
        return self.has_ended or self._reach() is None

    def draw(self, iterator: Any, *, halts: bool) -> Any:
        with self._lock:
            if not self.ahead:
                self.resume(iterator)
                batch = self._take(iterator)
                if halts:
                    self._halt(iterator)
            elif isinstance(batch := self.ahead.popleft(), _Raised):
                raise batch.error
            return batch

    def load_ahead(self, count: int, still_working: Callable[[], None]) -> None:
        """As far as memory allows. Its workers then stand still, or they would take cores."""
        with self._lock:
            if (iterator := self._reach()) is None or self.has_ended or self._is_cut_off:
                return
            self.resume(iterator)
            while len(self.ahead) < count and not self._is_cut_off:
                try:
                    self.ahead.append(batch := self._take(iterator))
                except Exception as error:  # the script gets it in its turn
                    is_end = isinstance(error, StopIteration)  # whose frames hold the iterator
                    self.ahead.append(_Raised(StopIteration() if is_end else error))
                    break
                count = min(count, self._room_for(batch))
                still_working()
            self.most_ahead_bytes = max(self.most_ahead_bytes, sum(map(size_bytes, self.ahead)))
            self._halt(iterator)

    def resume(self, iterator: Any = None) -> None:
        if self._is_halted:
            self._is_halted = False
            _signal_workers(self._reach() if iterator is None else iterator, signal.SIGCONT)

    def close(self) -> None:
        """No thread of the script's gets another batch."""
        self._lock.acquire()
        self.resume()
        self.ahead.clear()
        getattr(self._reach(), "_shutdown_workers", int)()

    @property
    def _is_cut_off(self) -> bool:
        return bool(self.ahead) and isinstance(self.ahead[-1], _Raised)

    def _halt(self, iterator: Any) -> None:
        self._is_halted = True
        _signal_workers(iterator, signal.SIGSTOP)

    def _room_for(self, batch: Any) -> int:
        most_bytes, most = _MOST_AHEAD_BYTES, _MOST_AHEAD_BYTES
        if self.loader.depth:
            with suppress(OSError):
                most_bytes = min(most_bytes, shutil.disk_usage("/dev/shm").free // 4)
            most = _MOST_AHEAD_ARRAYS // max(1, sum(hasattr(one, "shape") for one in leaves(batch)))
        return min(most, most_bytes // max(1, size_bytes(batch)))


def _signal_workers(iterator: Any, number: int) -> None:
    for worker in getattr(iterator, "_workers", ()):
        if worker.is_alive():
            os.kill(worker.pid, number)
