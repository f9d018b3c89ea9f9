"""A host's line to the launcher. It needs only the standard library, so it beats from the start."""

import json
import os
import queue
import re
import sys
import threading
import time
from pathlib import Path

from cellbench.core.spec import Json

_TICK_SECONDS = 0.02
_BEAT_SECONDS = 0.5
_STATUS = Path("/proc/self/status")


class Pulse:
    def __init__(self) -> None:
        self._output = os.fdopen(os.dup(1), "w")
        os.dup2(2, 1)  # what a library prints goes to the log
        self._lock, self._orders = threading.Lock(), queue.Queue[Json]()
        self.stage = "its start"
        self.stalled_seconds = 0.0  # in which it did not run at all
        self._peak_kib = 0
        for job in (self._listen, self._beat):
            threading.Thread(target=job, daemon=True).start()

    def order(self) -> Json:
        return self._orders.get()

    def send(self, **message: object) -> None:
        with self._lock:
            print(json.dumps({"stage": self.stage, **message}), file=self._output, flush=True)

    def peak_mib(self) -> float | str:
        """Of anonymous and shared memory, as for a cell on one host."""
        status = _STATUS.read_bytes() if _STATUS.exists() else b""
        sizes = re.findall(rb"Rss(?:Anon|Shmem):\s*(\d+)", status)
        self._peak_kib = max(self._peak_kib, sum(map(int, sizes)))
        return self._peak_kib / 1024 or f"this system gives no RssAnon in {_STATUS}"

    def _listen(self) -> None:
        for line in sys.stdin:
            self._orders.put(json.loads(line))
        os._exit(1)  # the launcher is gone

    def _beat(self) -> None:
        beaten = ticked = time.monotonic()
        while True:
            time.sleep(_TICK_SECONDS)
            late_seconds = (now := time.monotonic()) - ticked - _TICK_SECONDS
            self.stalled_seconds += late_seconds if late_seconds > _TICK_SECONDS else 0
            if now - beaten > _BEAT_SECONDS:
                self.peak_mib()
                self.send()
                beaten = now
            ticked = now
