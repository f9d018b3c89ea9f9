"""How much of a GPU's time other programs took while a cell was timed."""

import time
from collections.abc import Collection

import psutil

from cellbench.core.metrics import Missing, Reading
from cellbench.meters.energy import Span
from cellbench.meters.nvml import Gpu

_PERIOD_SECONDS = 1.0


class GpuLoad:
    def __init__(self, gpu: Gpu) -> None:
        self._gpu = gpu
        self._own_pids: set[int] = set()
        self._read_unix = time.time()
        self._stretches: list[tuple[Span, dict[int, float] | Missing]] = []

    def sample(self, pids: Collection[int], *, is_edge: bool) -> None:
        self._own_pids.update(pids)
        now_unix = time.time()
        if is_edge or now_unix - self._read_unix >= _PERIOD_SECONDS:
            # All that this job started is its own: in a pair, the other side too.
            self._own_pids.update(one.pid for one in psutil.Process().children(recursive=True))
            shares = self._gpu.shares_by_process(self._read_unix)
            self._stretches.append(((self._read_unix, now_unix), shares))
            self._read_unix = now_unix

    def foreign_share(self, window: Span | Missing) -> Reading:
        if isinstance(window, Missing):
            return window
        foreign_seconds, listed = 0.0, set[int]()
        for (start, end), shares in self._stretches:
            overlap_seconds = max(0.0, min(end, window[1]) - max(start, window[0]))
            if not isinstance(shares, Missing):
                listed.update(shares)
                foreign = sum(share for pid, share in shares.items() if pid not in self._own_pids)
                foreign_seconds += min(1.0, foreign) * overlap_seconds
            elif overlap_seconds:
                return shares
        # In a container the cell's own work may stand under ids that it does not know.
        if foreign_seconds and not listed & self._own_pids:
            return Missing("NVML shows work on the GPU, but none under this cell's process ids")
        return foreign_seconds and foreign_seconds / (window[1] - window[0])
